"""Fixtures for every test. Each pytest process has its own PostgreSQL cluster, S3 servers and shared ckptd."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

# pytest puts this folder on the path. Its setting for others is newer than Ubuntu 22.04's pytest.
sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "clients" / "python"))
pytest.register_assert_rewrite("harness", "registry.running_model")

from harness.factory import ServerFactory  # noqa: E402
from harness.postgres import Postgres  # noqa: E402
from harness.s3 import Garage, Minio  # noqa: E402
from harness.schedule import place_in_line, pytest_xdist_make_scheduler  # noqa: E402, F401
from harness.server import Server  # noqa: E402
from harness.skips import pytest_terminal_summary  # noqa: E402, F401
from harness.support import NO_CLOUD, STORE_KIND, is_foreign, scratch_dir, unique_name  # noqa: E402

LOG_TAIL_CHARACTERS = 6000


def pytest_configure():
    if STORE_KIND not in ("disk", "s3"):
        raise pytest.UsageError(f"CKPTD_TEST_STORE is '{STORE_KIND}'; use disk or s3")


def pytest_collection_modifyitems(config, items):
    """Long files go first. The run on S3 repeats only the tests whose servers it would change."""
    items.sort(key=place_in_line)
    if STORE_KIND == "s3":
        kept = {item for item in items if "postgres" in item.fixturenames and not item.get_closest_marker("own_store")}
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session", autouse=True)
def _clean_environment():
    """Keeps the user's tokens, endpoints and proxies from clients that run inside pytest."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in filter(is_foreign, list(os.environ)):
            patch.delenv(variable)
        for variable, value in NO_CLOUD.items():
            patch.setenv(variable, value)
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of each server's log beside a failure."""
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for value in getattr(item, "funcargs", {}).values():
            for server in value.servers if isinstance(value, ServerFactory) else [value]:
                if isinstance(server, Server):
                    report.sections.append((f"log of {server.url}", server.log[-LOG_TAIL_CHARACTERS:]))


@pytest.fixture(scope="session")
def postgres():
    """The cluster that all servers share. To stop one, make your own with `own_postgres`."""
    cluster = Postgres(in_memory=True)
    yield cluster
    cluster.stop(crash=True)


@pytest.fixture
def own_postgres():
    cluster = Postgres()
    yield cluster
    cluster.stop(crash=True)


@pytest.fixture(scope="session")
def minio(request):
    stays_small = not any(item.get_closest_marker("slow") for item in request.session.items)
    s3 = Minio(scratch_dir("minio", in_memory=stays_small))
    yield s3
    s3.stop()


@pytest.fixture(scope="session")
def garage():
    s3 = Garage()
    yield s3
    s3.stop()


@pytest.fixture
def make_server(request, postgres):
    """A ServerFactory whose servers last for one test."""
    with contextlib.closing(ServerFactory(request)) as factory:
        yield factory


@pytest.fixture(scope="module")
def make_module_server(request, postgres):
    """A ServerFactory for fixtures that a whole test file shares."""
    with contextlib.closing(ServerFactory(request)) as factory:
        yield factory


@pytest.fixture(scope="session")
def _shared_server(request, postgres):
    if STORE_KIND == "s3":
        request.getfixturevalue("minio")  # set up first, so that it outlives the server
    with contextlib.closing(ServerFactory(request)) as factory:
        yield factory()


@pytest.fixture
def server(_shared_server):
    """The server that tests share, with default settings. Work in a project of your own, and leave it running."""
    if not _shared_server.running:
        _shared_server.start()
    yield _shared_server
    _shared_server.check()


@pytest.fixture
def project():
    """A project name that no other test uses."""
    return unique_name("project")


@pytest.fixture
def run(server, project):
    """A client for the run `project`/run on the shared server."""
    return server.run(project)
