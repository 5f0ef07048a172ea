import contextlib

import pytest

pytest.register_assert_rewrite("cli_support")

from cli_support import BRISK, Ckpt, MockServer, Relay, name_of  # noqa: E402

from harness import free_port  # noqa: E402


@pytest.fixture
def lone_ckpt(tmp_path):
    """A ckpt whose server is a loopback port that nothing listens on."""
    ckpt = Ckpt(f"http://127.0.0.1:{free_port()}", tmp_path)
    yield ckpt
    for background in ckpt.started:
        background.kill()


@pytest.fixture
def ckpt(lone_ckpt, server):
    """A ckpt for the shared server."""
    lone_ckpt.env["CKPT_URL"] = server.url
    return lone_ckpt


@pytest.fixture
def watch(ckpt, run, out):
    """Starts a watcher on the test file's `out`, and returns once it has had its first look."""

    def start(*options, **env):
        watcher = ckpt.start("watch", out, name_of(run), *BRISK, *options, **env)
        watcher.says("watching")
        return watcher

    return start


def _closing_factory(kind):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(contextlib.closing(kind(*arguments, **options)))


@pytest.fixture
def make_relay():
    yield from _closing_factory(Relay)


@pytest.fixture
def make_mock():
    yield from _closing_factory(MockServer)
