"""Logs from the real writers: torch.utils.tensorboard, tensorboardX and Lightning's loggers."""

import subprocess
from pathlib import Path

import pytest

from harness import curl
from harness.support import clean_env, conda_env

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    command = [conda_env("torch") / "bin/python", Path(__file__).with_name("log_writers.py"), folder]
    result = subprocess.run(command, env=clean_env(OMP_NUM_THREADS=1), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.parametrize(
    ("writer", "tensors"), [("torch", {"new": [[1, 0.5]], "double": [[2, 0.1]]}), ("tensorboardX", {})]
)
def test_a_job_that_restarted_reads_the_same_joined_or_as_two_attempts(server, logs, writer, tensors):
    files = sorted((logs / writer).iterdir(), key=lambda path: path.suffix)
    joined, apart = server.run(), server.run()
    reply = joined.post("metrics", b"".join(path.read_bytes() for path in files)).ok()
    for path in files:
        curl("--fail", "--data-binary", f"@{path}", f"{apart.url}/metrics?attempt={path.suffix[1:]}")

    loss = [[0, 2.5], [1, 0], [2, "NaN"], [3, "-Infinity"], [4, 1.5]]
    for run in (joined, apart):
        assert run.get("metrics", points=100).ok()["series"] == {"train/loss": loss, **tensors}
    assert reply["ignored"] == ["weights", "note/text_summary"]
    assert "1 point at a negative step" in " ".join(reply["notices"])


@pytest.mark.parametrize("pattern", ["metrics.csv", "events.*"])
def test_lightning_s_log_scores_its_checkpoints(run, logs, pattern):
    run.save(4)
    reply = run.post("metrics", next((logs / "lightning").glob(pattern)).read_bytes()).ok()
    run.save(8)
    run.save(12)

    assert run.get("metrics", name=["loss", "val_loss"]).ok()["series"] == {
        "loss": [[step, step] for step in range(12)],
        "val_loss": [[3, 3], [7, 1], [11, 2]],
    }
    assert [run.checkpoint(step)["metrics"]["val_loss"] for step in (4, 8, 12)] == [3, 1, 2]
    assert run.checkpoint("best")["step"] == 8
    assert ("hparams" in " ".join(reply.get("notices", []))) == (pattern != "metrics.csv")
