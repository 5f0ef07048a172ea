import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, clean_env, conda_env

sys.path.insert(0, str(ROOT / "tests" / "cli"))

from cli_support import Ckpt

JOBS = Path(__file__).parent / "jobs"


@pytest.fixture
def ckpt(server, tmp_path):
    return Ckpt(server.url, tmp_path)


@pytest.fixture(scope="session")
def saves_of(tmp_path_factory):
    """Runs a job, once for all of the session's workers, and returns the folder with its variants."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-saves"
    shared.mkdir(exist_ok=True)

    def run_job(job, environment):
        out = shared / job
        with (shared / f"{job}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (out / "expected.json").exists():
                shutil.rmtree(out, ignore_errors=True)
                command = [conda_env(environment) / "bin" / "python", "-B", JOBS / f"{job}_job.py", out]
                result = subprocess.run(command, env=clean_env(), capture_output=True, text=True, check=False)
                assert result.returncode == 0, result.stderr
        return out

    return run_job
