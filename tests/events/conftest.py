import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("event_tools")


from harness import wait_until  # noqa: E402
from harness.receiver import Receiver  # noqa: E402


@pytest.fixture
def make_receiver():
    with contextlib.ExitStack() as stack:
        yield lambda *answers: stack.enter_context(contextlib.closing(Receiver(*answers)))


@pytest.fixture
def waiting():
    """waiting(node, request) starts `request()`, and returns its future once the node has one more sleeping waiter."""
    pool = ThreadPoolExecutor(max_workers=16)

    def start(node, request):
        before = node.stat("ckptd_http_waiters")
        future = pool.submit(request)
        wait_until(lambda: future.done() or node.stat("ckptd_http_waiters") > before, "the request to wait")
        assert not future.done(), future.result()
        return future

    yield start
    pool.shutdown(wait=False)
