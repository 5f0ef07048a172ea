"""The clients of 0.1.0, which send no heartbeat, work as before.

clients/0.1.0.zip is `git archive` of that release's clients/python/ckpt and examples/slurm_job.sh. Never change it.
"""

import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, clean_env, free_port

RELEASE = Path(__file__).parent / "clients/0.1.0.zip"
PACKAGES = {"old": RELEASE / "clients/python", "new": ROOT / "clients/python"}


def python(release, code, url, name, spool, status=0):
    env = clean_env(PYTHONPATH=PACKAGES[release], CKPT_URL=url, CKPT_SPOOL=spool)
    start = f"import ckpt, os\nassert ckpt.__file__.startswith({str(PACKAGES[release])!r})\nrun = ckpt.Run({name!r})\n"
    result = subprocess.run([sys.executable, "-c", start + code], env=env, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout


def test_the_python_client_saves_restarts_and_rewinds(server, run, tmp_path):
    def life(code, status=0):
        return python("old", code, server.url, f"{run.project}/run", tmp_path, status)

    train = "\nfor step in {}: run.log(step, loss=step); run.save(step, [step])\nrun.flush()\n"
    life("assert run.resume() is None" + train.format((1, 2)) + "os.kill(os.getpid(), 9)", -signal.SIGKILL)
    assert life("print(run.resume())" + train.format((3, 4))) == "[2]\n"
    assert life("print(run.resume(3))" + train.format((5,))) == "[3]\n"
    assert (run.load(), run.checkpoint(4)["abandoned"], run.get().ok()["activity"]) == (b"[5]", True, None)
    assert [step for step, _ in run.get("metrics", name="loss").ok()["series"]["loss"]] == [1, 2, 3, 5]


@pytest.mark.parametrize(("writer", "reader"), [("old", "new"), ("new", "old")])
def test_releases_deliver_what_the_other_left_in_the_spool(make_server, project, tmp_path, writer, reader):
    port = free_port()
    job = (f"http://127.0.0.1:{port}", f"{project}/run", tmp_path)
    python(writer, "run.log(1, loss=1); run.save(1, [1]); os.kill(os.getpid(), 9)", *job, -signal.SIGKILL)
    make_server("--listen", f"127.0.0.1:{port}")
    assert python(reader, "print(run.resume())", *job) == "[1]\n"


def test_the_slurm_script_resumes(server, run, tmp_path):
    with zipfile.ZipFile(RELEASE) as release:
        script = release.extract("examples/slurm_job.sh", tmp_path)
    command = ["bash", script, f"{run.project}/run", "bash", "-c", 'seq $(($2 + 1)) $3 >>"$1/steps"', "train"]
    for job, said in ((1, ""), (2, "resumed from step 100\n")):
        env = clean_env(CKPT_URL=server.url, SLURM_JOB_ID=job, STEPS=100 * job, TMPDIR=tmp_path)
        assert subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout == said
    assert run.load().split() == [b"%d" % step for step in range(1, 201)]
