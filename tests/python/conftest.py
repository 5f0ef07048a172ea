"""Fixtures for the Python package. Tests without torch use it inside pytest; the others start jobs."""

import contextlib
import os

import pytest
from python_support import Proxy, TorchJobs

import ckpt


@pytest.fixture(autouse=True)
def environment(monkeypatch, server, tmp_path):
    """The variables of a job that has the shared server and a spool of its own, and no launcher or login."""
    for name in list(os.environ):
        if name.startswith(("SLURM_", "TORCHELASTIC_")) or name in ("RANK", "WORLD_SIZE"):
            monkeypatch.delenv(name)
    variables = {"CKPT_URL": server.url, "CKPT_SPOOL": str(tmp_path / "spool"), "CKPT_RETRY_FOR": "1m"}
    variables["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture
def name(project):
    return f"{project}/run"


@pytest.fixture
def new_run(name, proxy_to):
    """Makes a ckpt.Run for the same run as the `run` fixture, and closes it while the proxies are still there."""
    runs = []

    def make(**options):
        runs.append(ckpt.Run(name, **options))
        return runs[-1]

    yield make
    for run in runs:
        with contextlib.suppress(ckpt.Error):
            run.close()


@pytest.fixture
def proxy_to():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(contextlib.closing(Proxy(server.port)))


@pytest.fixture
def proxy(proxy_to, server):
    return proxy_to(server)


@pytest.fixture(scope="session")
def torch_jobs():
    with contextlib.closing(TorchJobs()) as jobs:
        yield jobs
