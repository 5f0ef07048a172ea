"""256 ranks save while 256 hosts load, beside clients that are slow or idle. Repeated, it is the soak test."""

import contextlib
import re
import resource
import statistics
import threading
import time
from pathlib import Path

import pytest
from torture_tools import SOAK_S

from harness import in_parallel, random_bytes, wait_until
from harness.wire import Wire

RANKS = HOSTS = 256
STRAGGLERS = 50  # of each of three kinds
MIB = 1 << 20


@pytest.fixture
def run(make_server):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "1m", "--gc-interval", "2s")
    run = server.run()
    run.server = server
    run.patch(json={"keep": {"last": 2}}).ok()
    run.big = random_bytes(8 * MIB)
    run.weights = random_bytes(300_000)
    run.save_files(0, {"big": run.big, "weights": run.weights}, tag="base")
    return run


@contextlib.contextmanager
def stragglers(run):
    """Clients that send nothing, that stop in the middle of a body, and that do not read their download."""
    with contextlib.ExitStack() as stack:
        for n in range(STRAGGLERS):
            stack.enter_context(Wire(run.server))
            sender = stack.enter_context(Wire(run.server))
            sender.start("PUT", run.target(f"checkpoints/1/files/slow{n}", attempt="slow"), f"Content-Length: {MIB}")
            sender.send(b"x" * 1000)
            reader = stack.enter_context(Wire(run.server, receive_buffer=4096))
            reader.start("GET", run.target("checkpoints/base/files/big"))
        yield


def crowd(run, step):
    together = threading.Barrier(RANKS + HOSTS)

    def work(n):
        data = random_bytes(20_000)
        together.wait()
        if n < RANKS:
            return run.save(step, data, f"rank{n}", attempt="a", files=RANKS)["id"]
        assert run.load("base", "weights") == run.weights
        return None

    with stragglers(run):
        [completed] = filter(None, in_parallel(work, range(RANKS + HOSTS)))
    latest = run.checkpoint()
    assert (latest["id"], latest["file_count"]) == (completed, RANKS)


def usage(server):
    process = Path(f"/proc/{server.process.pid}")
    threads = int(re.search(r"Threads:\s+(\d+)", (process / "status").read_text())[1])
    return {"MiB": server.resident_bytes(peak=False) / MIB, "threads": threads, "fds": len(list(process.glob("fd/*")))}


def usage_at_rest(server, most_threads):
    wait_until(lambda: usage(server)["threads"] <= most_threads, "the connections' threads to end")
    return usage(server)


@pytest.mark.once
@pytest.mark.concurrent
def test_stragglers_do_not_starve_a_crowd(run):
    idle_threads = usage(run.server)["threads"]
    crowd(run, 10)
    usage_at_rest(run.server, idle_threads + 16)


@pytest.mark.skipif(not SOAK_S, reason="the soak runs in `make torture`")
@pytest.mark.slow
def test_nothing_grows_over_a_soak(run):
    idle_threads = usage(run.server)["threads"]
    samples = []
    end = time.monotonic() + SOAK_S
    while time.monotonic() < end or len(samples) < 8:
        crowd(run, 10 * (len(samples) + 1))
        samples.append(usage_at_rest(run.server, idle_threads + 16))

    # The first quarter is warm-up: the pool fills, and each connection prepares its statements.
    quarter = len(samples) // 4
    early, late = (
        {name: statistics.median(sample[name] for sample in part) for name in samples[0]}
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"\n{len(samples)} rounds, peak {run.server.resident_bytes() / MIB:.0f} MiB; at rest {early}, then {late}")
    assert late["MiB"] <= early["MiB"] * 1.1 + 2
    assert late["threads"] <= early["threads"] + 1
    assert late["fds"] <= early["fds"] + 2
