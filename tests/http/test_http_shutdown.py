"""Stopping and restarting while transfers run."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gate, random_bytes, sha256, wait_until
from harness.wire import Wire

PATIENT = ("--shutdown-timeout", "5m")
DATA = random_bytes(1 << 20)
HALF = len(DATA) // 2
REST = {"Content-Range": f"bytes {HALF}-{len(DATA) - 1}/{len(DATA)}"}


def upload_target(run):
    return run.target("checkpoints/2/files/model.bin", sha256=sha256(DATA))


def kept_bytes(run):
    return run.get(f"/v1/uploads/{run.project}/{sha256(DATA)}").ok()["offset"]


def send_half(server, run):
    wire = Wire(server).start("PUT", upload_target(run), f"Content-Length: {len(DATA)}").send(DATA[:HALF])
    wait_until(lambda: kept_bytes(run) == HALF, "the first half")
    return wire


def send_rest(run):
    return run.upload(2, DATA[HALF:], sha256=sha256(DATA), headers=REST)


def ask_to_stop(server):
    server.process.terminate()
    wait_until(lambda: "signal again" in server.log, "the signal to be taken")


@pytest.mark.concurrent
def test_requests_are_served_while_transfers_finish(make_server):
    server = make_server(*PATIENT)
    run = server.run()
    large = random_bytes(24 << 20)
    run.save(1, large)
    with send_half(server, run) as upload, Wire(server, receive_buffer=65536) as download:
        downloading = download.start("GET", run.target("checkpoints/1/file")).begin_reply()
        ask_to_stop(server)
        assert "shutting down" in server.get("/readyz").fails(503, "busy")["message"]
        assert run.checkpoint("latest")["step"] == 1
        server.run().save(1)
        upload.send(DATA[HALF:]).reply().ok(201)
        with downloading:
            assert downloading.read() == large
        assert server.process.wait() == 0
    assert run.via(server.start()).load() == DATA


@pytest.mark.parametrize("flags", [("--shutdown-timeout", "0s"), PATIENT], ids=["timeout", "second signal"])
def test_transfers_can_be_cut(make_server, flags):
    server = make_server(*flags)
    run = server.run()
    with send_half(server, run) as wire:
        ask_to_stop(server)
        if flags == PATIENT:
            server.process.terminate()
        assert server.process.wait() == 0
        assert wire.is_closed()
    assert kept_bytes(run.via(server.start())) == HALF


@pytest.mark.parametrize("embedded", [False, pytest.param(True, marks=pytest.mark.once)], ids=["external", "embedded"])
def test_a_server_that_is_started_at_once_takes_over_and_the_cut_upload_resumes(make_server, embedded):
    server = make_server(embedded=embedded)
    run = server.run()
    with send_half(server, run) as wire:
        ask_to_stop(server)
        old, server.process = server.process, None
        server.start()
        assert old.wait() == 0
        assert wire.is_closed()
    assert "waiting for the ckptd" in server.log
    send_rest(run).ok(201)
    assert run.load() == DATA


@pytest.mark.concurrent
def test_a_resumed_upload_that_is_cut_while_it_is_hashed_again_keeps_its_bytes(make_server):
    gate = Gate()
    server = make_server("--shutdown-timeout", "0s", failpoints={"copy.before_read": gate})
    run = server.run()
    send_half(server, run).socket.close()
    with ThreadPoolExecutor() as pool:
        cut = pool.submit(send_rest, run)
        gate.wait()
        server.process.terminate()
        assert cut.exception()
        gate.open()
        assert server.process.wait() == 0
    assert kept_bytes(run.via(server.start())) == HALF
    send_rest(run).ok(201)
