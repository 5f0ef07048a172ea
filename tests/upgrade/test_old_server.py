"""This release's clients stop at a server of 0.1.0, say that it must be upgraded, and lose no save."""

import contextlib
import subprocess
import sys

import pytest
from cli.cli_support import Ckpt, MockServer

from harness import ROOT, SAMPLES, clean_env

# What 0.1.0 answers to the first request of each kind that it does not know.
REFUSALS = {
    "/v1/uploads/": (400, "unknown_parameter", "unknown parameter 'run'; the nearest is 'check'"),
    "/attempts/": (400, "unknown_field", 'unknown field "exclusive" in the body; the nearest is "from"'),
    "": (404, "no_route", "there is no route"),
}


@pytest.fixture
def old():
    def answer(request):
        if request.path == "/healthz":
            return request.reply(200, {"status": "ok", "version": mock.version})
        status, code, message = next(refusal for part, refusal in REFUSALS.items() if part in request.path)
        return request.reply(status, {"error": {"code": code, "message": message, "hint": "Did you mean another?"}})

    with contextlib.closing(MockServer(answer=answer)) as mock:
        mock.version = "0.1.0"
        yield mock


def run_python(url, name, code, spool):
    env = clean_env(PYTHONPATH=ROOT / "clients/python", CKPT_URL=url, CKPT_SPOOL=spool)
    command = [sys.executable, "-c", f"import ckpt\nrun = ckpt.Run({name!r})\n{code}"]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "command", [["du"], ["import", SAMPLES / "hf-trainer", "p/r"], ["watch", SAMPLES / "hf-trainer", "p/r"]]
)
def test_the_command_says_to_upgrade(old, tmp_path, command):
    said = Ckpt(old.url, tmp_path).fails(1, *command)
    assert "is ckptd 0.1.0, which is older than this ckpt" in said
    assert "upgrade the server" in said


def test_the_refusal_of_a_later_server_is_passed_on(old, tmp_path):
    old.version = "0.10.0"
    assert "Did you mean" in Ckpt(old.url, tmp_path).fails(4, "du")
    assert "Did you mean" in run_python(old.url, "p/r", "run.resume()", tmp_path).stderr


def test_a_python_job_does_not_start(old, tmp_path):
    result = run_python(old.url, "p/r", "print(run.resume())", tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "is ckptd 0.1.0, which is older than this package" in result.stderr


def test_a_save_waits_in_the_spool_for_the_upgrade(old, make_server, tmp_path):
    result = run_python(old.url, "p/r", "run.save(1, [1])", tmp_path)
    assert (result.returncode, "upgrade the server" in result.stderr) == (1, True)
    old.close()
    make_server("--listen", f"127.0.0.1:{old.server_port}")
    assert run_python(old.url, "p/r", "print(run.resume())", tmp_path).stdout == "[1]\n"


def test_the_slurm_script_does_not_start(old, tmp_path):
    env = clean_env(CKPT_URL=old.url, SLURM_JOB_ID=1, TMPDIR=tmp_path)
    command = ["bash", ROOT / "examples/slurm_job.sh", "p/r", "echo", "trained"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, "upgrade the server" in result.stderr) == (1, "", True)
