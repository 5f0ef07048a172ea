import pytest

pytest.register_assert_rewrite("release_tools")

from release_tools import Team  # noqa: E402

from harness import unique_name  # noqa: E402


@pytest.fixture(scope="module")
def _guarded(make_module_server):
    return make_module_server("--auth", "on", "--webhook-hosts", "127.0.0.1")


@pytest.fixture
def team(_guarded):
    yield Team(_guarded)
    _guarded.check()


@pytest.fixture
def zoo(server):
    """A run for releases, in another project than `run`."""
    return server.run(unique_name("zoo"), "chat")
