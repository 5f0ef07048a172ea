"""A blob that one bad read has marked is looked at again: soon, and before a resume passes over it."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from blob_tools import BLOCK, status

from harness import Gate, in_parallel, random_bytes, wait_until

SIZE = 40 * BLOCK


def counter(server, name):
    [line] = [line for line in server.get("/metrics").text.splitlines() if line.startswith(f"{name} ")]
    return int(line.split()[1])


def verified_bytes(server):
    return counter(server, "ckptd_verified_bytes_total")


def two_steps(server):
    run, data = server.run(), random_bytes(SIZE)
    run.save(1, metrics={"val_loss": 2})
    run.save(2, data, metrics={"val_loss": 1})
    return run, data


def flip(data, *offsets):
    changed = bytearray(data)
    for offset in offsets:
        changed[offset] ^= 1
    return bytes(changed)


def misread(server, run, data, then=None):
    """Has step 2 read while its object is away, and then puts these bytes there; by default the right ones."""
    key = server.blob_key(data)
    server.remove_blob(data)
    run.download(2).fails(409, "damaged_blob")
    server.store.write(key, then or data)


RESUMES = {
    "latest": lambda run: run.checkpoint("latest"),
    "best": lambda run: run.checkpoint("best"),
    "an attempt": lambda run: run.put("attempts/next").ok()["resume"],
    "an attempt from the step": lambda run: run.put("attempts/next", json={"from": "2"}).ok()["resume"],
}


@pytest.mark.parametrize("resume", RESUMES)
def test_a_resume_does_not_pass_over_a_blob_that_is_back(server, resume):
    run, data = two_steps(server)
    misread(server, run, data)
    found = RESUMES[resume](run)
    assert (found["step"], found["health"]) == (2, "ok")
    assert run.load(2) == data


def test_an_open_attempt_and_a_rewind_keep_their_checkpoint(server):
    run, data = two_steps(server)
    run.save(3)
    run.put("attempts/rewind", json={"from": "2"}).ok()
    for name in "rewind", "after-it":
        misread(server, run, data)
        assert run.put(f"attempts/{name}").ok()["resume"]["step"] == 2


def test_a_mark_is_cleared_with_nobody_asking(make_server):
    server = make_server()
    run, data = two_steps(server)
    misread(server, run, data)
    wait_until(lambda: status(server)["damaged"]["count"] == 0, "the mark to be cleared")
    assert counter(server, "ckptd_damage_cleared_total") == 1


def test_true_damage_is_read_up_to_once_and_then_costs_a_block(make_server):
    server = make_server()
    run, data = two_steps(server)
    misread(server, run, data, then=flip(data, SIZE - 1))
    before = verified_bytes(server)
    assert [item["step"] for item in run.checkpoint("latest")["skipped"]] == [2]
    assert verified_bytes(server) - before == SIZE - BLOCK

    server.restart()
    assert {reply["resume"]["step"] for reply in in_parallel(lambda _: run.put("attempts/a").ok(), range(16))} == {1}
    assert [run.checkpoint("latest")["step"] for _ in range(5)] == [1] * 5
    assert verified_bytes(server) == 0

    server.store.write(server.blob_key(data), data)
    assert run.put("attempts/b", json={"from": "2"}).ok()["resume"]["step"] == 2


def test_a_checkpoint_returns_only_when_all_its_files_have(server, run):
    files = {"a": random_bytes(100), "b": random_bytes(100)}
    run.save(1, attempt="a")
    run.save_files(2, files)
    keys = {name: server.blob_key(data) for name, data in files.items()}
    for name, data in files.items():
        server.remove_blob(data)
        run.download(2, name).fails(409, "damaged_blob")
    server.store.write(keys["a"], files["a"])
    assert run.checkpoint("latest")["step"] == 1
    server.store.write(keys["b"], files["b"])
    assert run.checkpoint("latest")["step"] == 2


@pytest.mark.concurrent
def test_ranks_share_one_reading_which_holds_no_connection_and_no_lock(make_server):
    gate = Gate(hit=1)
    server = make_server("--database-pool", "2", failpoints={"review.before_block": gate})
    run, data = two_steps(server)
    misread(server, run, data)
    before = verified_bytes(server)
    with ThreadPoolExecutor(16) as pool:
        ranks = [pool.submit(lambda: run.put("attempts/next").ok()["resume"]["step"]) for _ in range(16)]
        gate.wait()
        wait_until(lambda: counter(server, "ckptd_http_requests_in_flight") > 16, "the ranks to wait")
        run.patch(json={"notes": "this takes the run's lock"}).ok()
        gate.open()
        assert [rank.result() for rank in ranks] == [2] * 16
    assert verified_bytes(server) - before == SIZE


def test_a_long_reading_is_503_and_goes_on_in_the_background(make_server):
    server = make_server("--review-wait", "0s")
    run, data = two_steps(server)
    misread(server, run, data)
    before = verified_bytes(server)
    refusal = run.put("attempts/next")
    refusal.fails(503, "busy")
    assert int(refusal.headers["Retry-After"]) > 0
    wait_until(lambda: status(server)["damaged"]["count"] == 0, "the reading to end")
    assert verified_bytes(server) - before == SIZE
    assert run.put("attempts/next").ok()["resume"]["step"] == 2


def test_a_store_that_is_away_sends_no_job_back(make_server):
    server = make_server()
    run, data = two_steps(server)
    marker, key = server.store.read("registry.json"), server.blob_key(data)
    server.remove_blob(data)
    run.download(2).fails(409, "damaged_blob")
    with contextlib.ExitStack() as stack:
        server.store.remove("registry.json")
        stack.callback(server.store.write, "registry.json", marker)
        run.put("attempts/next").fails(503, "storage_unavailable")
    server.store.write(key, data)
    assert run.put("attempts/next").ok()["resume"]["step"] == 2
