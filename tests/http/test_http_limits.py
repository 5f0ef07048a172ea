"""The connection limit and timeouts."""

import contextlib
import resource
import select

import pytest

from harness import Gate, wait_until
from harness.support import PATIENCE_S
from harness.wire import Wire

BODY = b'{"name": "slow", "role": "read"}'


def hold(server):
    """A request that the server has admitted, and whose body has not been sent."""
    wire = Wire(server).start("POST", "/v1/tokens", f"Content-Length: {len(BODY)}", "Expect: 100-continue")
    return wire.await_continue()


def in_flight(server):
    """Not counting the request that asks."""
    return server.stat("ckptd_http_requests_in_flight") - 1


@pytest.mark.concurrent
def test_past_the_limit_is_503_until_a_request_ends(make_server):
    server = make_server("--max-connections", "3")
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(hold(server)) for _ in range(3)]
        response = server.get("/v1/tokens")
        assert "--max-connections" in response.fails(503, "busy")["message"]
        assert int(response.headers["Retry-After"]) > 0
        server.get("/healthz").ok(200)
        assert in_flight(server) == 3

        held[0].send(BODY).reply().ok(201)
        wait_until(lambda: server.get("/v1/tokens").status == 200, "room")


def test_the_default_limit_holds_512_requests(server):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        for _ in range(512):
            stack.enter_context(hold(server))
        server.get("/readyz").ok(200)


@pytest.mark.concurrent
def test_idle_and_half_sent_requests_take_no_room(make_server):
    server = make_server("--max-connections", "2")
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(Wire(server)) for _ in range(20)]
        for wire in idle[::2]:
            wire.send(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
        server.get("/readyz").ok(200)
        assert idle[0].is_closed()
        assert idle[1].is_closed()


def test_a_trickling_request_makes_way_when_the_server_is_full(make_server):
    server = make_server("--max-connections", "1", "--stall-timeout", "10s")
    with Wire(server) as slow:
        slow.start("POST", "/v1/tokens", "Content-Length: 60000", "Expect: 100-continue").await_continue()

        def trickle_and_try():
            with contextlib.suppress(OSError):
                slow.send(b" ")
            return server.get("/readyz").status == 200

        wait_until(trickle_and_try, "the slow request to be cut")


def test_timeouts_count_the_clients_silence_and_not_our_work(make_server):
    gate = Gate()
    server = make_server("--idle-timeout", "2s", "--stall-timeout", "2s", failpoints={"http.handled": gate})
    with hold(server) as worked_on:
        worked_on.send(BODY)
        gate.wait()
        with Wire(server) as idle, hold(server) as stalled:
            assert idle.is_closed()
            assert stalled.is_closed()
        gate.open()
        worked_on.reply().ok(201)


def test_large_bodies_share_a_memory_budget(make_server):
    server = make_server("--max-json-size", "8MiB", "--max-body-memory", "64MiB")
    run = server.run()
    body = b" " * ((8 << 20) - 2) + b"{}"
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(server)) for _ in range(11)]
        for wire in wires:
            wire.start("PATCH", run.target(), f"Content-Length: {len(body)}").send(body[: 6 << 20])
        answered, _, _ = select.select([wire.socket for wire in wires], [], [], PATIENCE_S)
        next(wire for wire in wires if wire.socket in answered).reply().fails(503, "busy")
        run.patch("", json={"notes": "small bodies go on"}).ok()
    wait_until(lambda: in_flight(server) == 0, "the requests to end")
    run.patch("", body).ok()
    run.patch("", b" " + body).fails(413, "too_large")
