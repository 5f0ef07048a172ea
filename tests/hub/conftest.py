"""A stand-in Hub, and servers that mirror it."""

import pytest

pytest.register_assert_rewrite("hub_client", "push_tools")

from push_tools import Repo  # noqa: E402

from harness import free_port, unique_name  # noqa: E402
from harness.hub import RateLimits, StandInHub  # noqa: E402


@pytest.fixture(scope="module")
def _module_hub():
    with StandInHub(free_port()) as hub:
        yield hub


@pytest.fixture(scope="module")
def _module_mirror(_module_hub, make_module_server):
    return make_module_server(*_module_hub.flags, "--hub-ref-ttl", "0s")


@pytest.fixture
def hub(_module_hub):
    """The upstream of `mirror`, put back in order after each test."""
    yield _module_hub
    _module_hub.start()
    _module_hub.limits = RateLimits()
    _module_hub.bytes_per_second = 0
    _module_hub.page_size = 1000
    _module_hub.sizes_on_head = True
    _module_hub.link_url = _module_hub.url


@pytest.fixture
def mirror(_module_mirror, hub):
    """A server that the test file shares. It checks `main` upstream at every request."""
    if not _module_mirror.running:
        _module_mirror.start()
    yield _module_mirror
    _module_mirror.check()


@pytest.fixture
def name():
    """A repo name that no other test uses."""
    return f"{unique_name('org')}/model"


@pytest.fixture
def repo(run):
    """A new repo on the shared server."""
    run.patch(f"/v1/projects/{run.project}", json={}).ok()
    made = Repo(run)
    made.create().ok(200)
    return made
