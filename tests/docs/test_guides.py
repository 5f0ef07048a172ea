"""Each guide works from top to bottom, as it stands. tests/web/test_web_sign_on.py runs the one for teams."""

import json
import os
import signal

import pytest
import yaml
from reader import Reader, blocks

from harness import SAMPLES, conda_env, free_port, wait_until
from harness.hub import StandInHub

pytestmark = [pytest.mark.once, pytest.mark.timeout(400)]
SAVES = SAMPLES / "single-file-prev"
TRAINER = SAMPLES / "hf-trainer"


def attempts(run):
    return run.get().ok()["attempts"]


def test_training(make_server, tmp_path):
    server = make_server()
    reader = Reader(server.url, tmp_path, python=conda_env("torch") / "bin/python")
    # The package comes from the guide's own pip line.
    reader.env.update(PIP_TARGET=str(tmp_path / "site"), PYTHONPATH=str(tmp_path / "site"))
    printed = reader.follow("docs/guides/training.md")
    run = server.run("tinylm", "first")
    assert run.steps() == sorted({40, 50, run.checkpoint("best")["step"]})
    assert [step for step, _ in run.get("metrics", name="loss").ok()["series"]["loss"]] == list(range(1, 51))
    assert "loop.py 50" in printed
    assert (tmp_path / "best/state.pt").read_bytes() == run.load("best")
    assert server.run("tinylm", "old").steps() == [5, 10, 15]


def test_preemption(make_server, tmp_path):
    server, page = make_server(), "docs/guides/preemption.md"
    reader = Reader(server.url, tmp_path)
    run = server.run("tinylm", "preempted")
    assert "exit status 143" in reader.follow(page)

    def preempt(command, **variables):
        """Runs the job until it has saved again, and returns its status and what it printed."""
        resumed = run.checkpoint()["step"]
        job = reader.start(command, **variables)
        wait_until(lambda: run.checkpoint()["step"] > resumed)
        os.kill(int((tmp_path / "pid").read_text()) if (tmp_path / "pid").exists() else job.pid, signal.SIGTERM)
        printed = job.communicate()[0]
        assert printed.startswith(f"going on from step {resumed}\n")
        assert json.loads(run.load()) == {"step": run.checkpoint()["step"]}
        return job.returncode, printed

    [manifest] = map(yaml.safe_load, blocks(page, "yaml"))
    [container] = manifest["spec"]["template"]["spec"]["containers"]
    variables = {item["name"]: reader.local(item["value"]) for item in container["env"]}
    assert variables["CKPT_SPOOL"] == container["volumeMounts"][0]["mountPath"]
    assert preempt(container["command"], **{**variables, "CKPT_SPOOL": tmp_path / "volume"})[0] == 143

    reader.add_command("srun", 'echo $$ >pid; exec "$@"')
    reader.add_command("scontrol", 'echo "$@"')
    [script] = blocks(page, "sh")
    status, printed = preempt(["bash", "-c", reader.local(script)], SLURM_JOB_ID=4711)
    assert (status, printed.splitlines()[-1]) == (0, "requeue 4711")
    assert [attempt["status"] for attempt in attempts(run)] == ["failed"] * 3


def test_diverged(make_server, tmp_path):
    server = make_server()
    printed = Reader(server.url, tmp_path, python=conda_env("torch") / "bin/python").follow("docs/guides/diverged.md")
    run = server.run("tinylm", "unstable")
    assert [attempt["rewind"] for attempt in attempts(run)] == [False, True]
    latest = run.checkpoint()
    assert (latest["step"], latest["health"], latest["doubts"]) == (100, "ok", [])
    losses = [loss for _, loss in run.get("metrics", name="loss").ok()["series"]["loss"]]
    assert losses == sorted(losses, reverse=True)
    for said in ("last sound", '"action":"unhealthy"', '"action":"doubted"'):
        assert said in printed


def test_release(make_server, tmp_path):
    server = make_server()
    Reader(server.url, tmp_path).follow("docs/guides/release.md")
    chat = server.run("zoo", "chat")
    assert [chat.checkpoint(ref)["source"]["step"] for ref in (1, 2, "prod")] == [10, 15, 10]
    assert server.get("/v1/projects/zoo").ok()["protected_tags"] == ["prod"]
    assert b'"BF16"' in (tmp_path / "chat/model.safetensors").read_bytes()


def test_mirror(make_server, tmp_path):
    with StandInHub(free_port()) as hub:
        repo = hub.add("Qwen/Qwen3-0.6B", {"config.json": b"{}", "model.safetensors": b"weights"})
        server = make_server(*hub.flags)
        Reader(server.url, tmp_path, python=conda_env("torch") / "bin/python").follow("docs/guides/mirror.md")
    assert server.get(repo.url("model.safetensors")).ok() == b"weights"
    weights = (TRAINER / "checkpoint-10/model.safetensors").read_bytes()
    assert server.run("shared", "tiny").get("checkpoints/1/files/model.safetensors").ok() == weights


def test_storage_bill(make_server, tmp_path):
    server = make_server()
    Reader(server.url, tmp_path).follow("docs/guides/storage-bill.md")
    kept = server.run("costly", "long").items("checkpoints")
    assert [(checkpoint["step"], checkpoint["slim"]) for checkpoint in kept] == [(10, True), (15, False)]
    assert server.get("/v1/usage", project="costly").ok()["trash"] == 0
    assert server.get("/v1/projects/costly").ok()["quota_bytes"] == 2 * 10**12


@pytest.mark.own_store
def test_disaster(make_server):
    folder = make_server(embedded=True, start=False).folder  # one that PostgreSQL's account can reach
    printed = Reader(f"http://127.0.0.1:{free_port()}", folder).follow("docs/guides/disaster.md")
    assert "fsck found damage" in printed
    assert "loads step 10" in printed
    for pulled in ("after-rebuild/ckpt_step_20.pt", "after-restore/ckpt_step_10.pt"):
        assert (folder / "drill" / pulled).read_bytes() == (SAVES / pulled.split("/")[1]).read_bytes()
