import contextlib

import pytest

pytest.register_assert_rewrite("cli_support")

from cli_support import Ckpt, MockServer, Relay  # noqa: E402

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


def _closing_factory(kind):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(contextlib.closing(kind(*arguments, **options)))


@pytest.fixture
def make_relay():
    yield from _closing_factory(Relay)


@pytest.fixture
def make_mock():
    yield from _closing_factory(MockServer)
