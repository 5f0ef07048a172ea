"""One run's crowd, lock or size stays its own."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from registry_tools import listing, log, make_tar, paths

from harness import Gate, wait_until
from harness.wire import Wire


def use_another_project(server):
    other = server.run()
    other.save(1)
    log(other, None, [2])
    assert other.checkpoint()["step"] == 1


@pytest.mark.concurrent
def test_writers_that_wait_for_a_run_hold_no_connection(make_server):
    gate = Gate(1)
    server = make_server("--database-pool", "4", failpoints={"write.before_commit": gate})
    run = server.run()
    with ThreadPoolExecutor(30) as pool:
        writes = [pool.submit(log, run, "a", [step]) for step in range(30)]
        gate.wait()
        wait_until(lambda: server.stat("ckptd_http_requests_in_flight") > 30, "all to arrive")
        use_another_project(server)
        gate.open()
    assert [write.result()["points"] for write in writes] == [1] * 30


@pytest.mark.concurrent
def test_workers_that_wait_for_a_runs_lock_leave_others_a_turn(make_server):
    gate = Gate(3)
    server = make_server(failpoints={"write.before_commit": gate})
    stuck, other = server.run(), server.run()
    for run in (stuck, other):
        run.save(1)
    with ThreadPoolExecutor(8) as pool:
        claims = [pool.submit(stuck.post, "claims", json={"metric": "m", "worker": f"w{n}"}) for n in range(8)]
        gate.wait()
        wait_until(lambda: server.stat("ckptd_http_connections") > 8, "all to arrive")
        assert other.post("claims", json={"metric": "m", "worker": "w"}).ok(200)["step"] == 1
        gate.open()
    assert sorted(claim.result().status for claim in claims) == [200] + [204] * 7


@pytest.mark.once
def test_a_frozen_node_holds_up_only_its_runs_and_not_for_long(make_server):
    gate = Gate()
    live = make_server("--database-pool", "4")
    frozen = make_server.node(live, failpoints={"write.before_commit": gate})
    runs = [live.run(f"stuck{number}") for number in range(6)]
    holders = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
    for run in runs:
        log(run, "a", [0])
    with ThreadPoolExecutor(30) as pool:
        lost = [pool.submit(run.via(frozen).post, "metrics", json={"step": 9, "loss": 9}) for run in runs]
        wait_until(lambda: live.sql(holders + " AND state_change < now() - interval '0.3 s'") == [(6,)], "the locks")
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            writes = [pool.submit(log, run, "a", [step]) for run in runs for step in (1, 2, 3)]
            use_another_project(live)
            assert not any(write.done() for write in writes)
            assert [write.result()["points"] for write in writes] == [1] * 18
        finally:
            gate.open()
            frozen.process.send_signal(signal.SIGCONT)
        assert [write.result().status for write in lost] == [503] * 6
    assert [run.items("metrics")[0]["count"] for run in runs] == [4] * 6


def begin_upload(server, run, rank):
    target = run.target(f"checkpoints/1/files/rank{rank}", attempt="a", files=60)
    return Wire(server).start("PUT", target, "Content-Length: 2").send(b"x")


@pytest.mark.concurrent
def test_more_ranks_than_places_wait_their_turn_and_leave_room(make_server):
    server = make_server("--max-connections", "48")
    run = server.run()
    run.put("attempts/a").ok()
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(begin_upload(server, run, rank)) for rank in range(60)]
        wait_until(lambda: server.stat("ckptd_http_requests_queued") == 24, "the last ranks to queue")
        use_another_project(server)
        run.post("attempts/a/heartbeat").ok()
        for rank in ranks:
            rank.send(b"y")
        assert [rank.reply().status for rank in ranks] == [201] * 60
    assert run.checkpoint()["file_count"] == 60


def test_a_queue_is_bounded_and_ends_with_the_server(make_server):
    server = make_server("--max-connections", "40", "--max-waiters", "2", "--shutdown-timeout", "2s")
    run = server.run()
    with contextlib.ExitStack() as stack:
        for rank in range(32):
            stack.enter_context(begin_upload(server, run, rank))
        wait_until(lambda: server.stat("ckptd_http_requests_in_flight") > 32, "all to arrive")
        queued = [stack.enter_context(Wire(server).start("GET", run.target("status"))) for _ in range(2)]
        wait_until(lambda: server.stat("ckptd_http_requests_queued") == 2, "a full queue")
        run.get("status").fails(503, "busy")
        server.process.terminate()
        assert [wire.reply().status for wire in queued] == [503] * 2
    server.stop()


def test_a_rank_of_a_large_draft_is_told_only_of_its_own_files(run):
    run.put("checkpoints/1/tar", make_tar(dict.fromkeys(["0", "1"], b"x")), attempt="a", draft=True).ok()
    body = {"attempt": "a", "world_size": 4, "rank": 1, "files": ["1"]}
    assert paths(run.post("checkpoints/1/commit", json=body).ok(202)) == ["0", "1"]
    more = listing(dict.fromkeys(map(str, range(2, 1001)), b"x"))
    assert len(run.put("checkpoints/1", json={"files": more}, attempt="a", draft=True).ok()["files"]) == 999
    reply = run.post("checkpoints/1/commit", json=body | {"rank": 2}).ok(202)
    assert (paths(reply), reply["file_count"], reply["missing_ranks"]) == (["1"], 1001, [0, 3])
    assert len(run.checkpoint(1, state="draft")["files"]) == 1001


@pytest.mark.parametrize("whose", ["run", "project"])
def test_a_config_and_notes_outlive_changes_that_do_not_load_them(run, whose):
    path = "" if whose == "run" else f"/v1/projects/{run.project}"
    run.patch(path, json={"config": {"lr": 1}, "notes": "first"}).ok()
    run.patch(path, json={"status": "running"}).ok()
    run.save(1)
    shown = run.patch(path, json={"notes": "second"}).ok()
    assert (shown["config"], shown["notes"], shown["status"]) == ({"lr": 1}, "second", "running")
    assert run.patch(path, json={"config": None}).ok()["notes"] == run.get().ok()["notes"] == "second"
