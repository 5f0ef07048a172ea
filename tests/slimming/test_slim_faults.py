"""Slimming beside saves, downloads, other nodes and failures, and in backups and rebuilds."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from formats import format_builders as build
from layouts.layout_tools import send
from registry.registry_tools import keep, open_attempt, read_tar
from slim_tools import NO_TRASH, apart, collect, files_of, save, slim, slim_steps, together, weights
from storage.sample_registry import describe, manifest_key, settle

from harness import Gate, random_bytes, wait_until

pytestmark = pytest.mark.concurrent


def two_saves(server):
    run = server.run("p")
    whole = save(run, 1)
    save(run, 2)
    return run, whole


@pytest.mark.parametrize(
    "need",
    [
        lambda run: open_attempt(run, "rewind", from_=1),
        lambda run: run.delete("checkpoints/2").ok(),
        lambda run: [run.post("claims", json={"metric": "m", "worker": worker}).ok() for worker in "ab"],
        lambda run: run.save(1, b"late", "notes.txt", append=1),
    ],
)
def test_one_that_comes_to_be_needed_meanwhile_stays_whole(make_server, need):
    gate = Gate()
    run, _ = two_saves(make_server(failpoints={"slim.after_verify": gate}))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(slim, run, 1)
        gate.wait()
        need(run)
        gate.open()
        reply.result().fails(409, "cannot_slim")
    assert (slim_steps(run), run.load(1, "state.pt")) == ([], together(1)["state.pt"])


def test_saves_go_on_and_a_second_node_waits_for_the_first(make_server):
    gate = Gate()
    first = make_server(failpoints={"slim.after_write": gate})
    run, whole = two_saves(first)
    keep(run, full=1)
    run.post("prune").ok()
    gate.wait()
    second = make_server.node(first)
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(slim, run.via(node), whole["id"]) for node in (first, second)]
        save(run, 3)
        wait_until(lambda: slim_steps(run) == [2], "the second node to take the next one")
        gate.open()
        assert {reply.result().ok()["id"] for reply in replies} == {run.checkpoint(1)["id"]}
    assert [node.stat("ckptd_checkpoints_slimmed_total") for node in (first, second)] == [1, 1]


def test_new_bytes_that_do_not_read_back_drop_nothing(make_server):
    gate = Gate()
    server = make_server(*NO_TRASH, failpoints={"slim.after_store": gate})
    run, whole = two_saves(server)
    before = weights(run, 1)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(slim, run, 1)
        gate.wait()
        server.corrupt_blob(before, len(before) - 1)
        gate.open()
        reply.result().fails(409, "damaged_blob")
    assert run.checkpoint(1) == whole
    slim(run, 1).ok()
    assert weights(run, 1) == before


def test_a_restart_takes_up_the_work(make_server):
    server = make_server(failpoints={"slim.after_store": "kill"})
    run, _ = two_saves(server)
    keep(run, full=1)
    with contextlib.suppress(ConnectionError):
        run.post("prune")
    server.wait_killed()
    server.start()
    wait_until(lambda: slim_steps(run) == [1], "the work to be taken up")


def test_the_work_on_a_deleted_run_ends_and_is_taken_up_after_its_restore(make_server):
    gate = Gate()
    server = make_server(failpoints={"slim.after_plan": gate})
    run, _ = two_saves(server)
    for step in (3, 4):
        save(run, step)
    keep(run, full=1)
    run.post("prune").ok()
    gate.wait()
    run.delete().ok()
    gate.open()
    wait_until(lambda: not server.sql("SELECT 1 FROM slim_tasks"), "the work to end")
    run.post("restore").ok()
    assert slim_steps(run) == []
    save(run, 5)
    wait_until(lambda: slim_steps(run) == [1, 2, 3, 4], "the work to be taken up")


def test_a_rebuild_trashes_a_whole_one_whose_manifest_is_from_before(make_server):
    old = make_server()
    run, whole = two_saves(old)
    stale = old.store.read(manifest_key(whole))
    new = slim(run, 1).ok()
    old.stop()
    old.store.write(manifest_key(whole), stale)
    server = make_server(store=old.store, start=False)
    server.command("rebuild")
    run = run.via(server.start())
    assert (run.steps(), run.checkpoint(whole["id"])["slimmed_to"]) == ([1, 2], new["id"])


def test_the_rate_holds_it_back_and_a_shutdown_does_not_wait_for_it(make_server):
    server = make_server("--slim-rate", "1")
    run, _ = two_saves(server)
    received = server.stat("ckptd_ingest_bytes_total")
    keep(run, full=1)
    run.post("prune").ok()
    wait_until(lambda: server.stat("ckptd_ingest_bytes_total") > received, "the work to begin")
    assert slim_steps(run) == []
    server.flags = []
    server.restart()
    wait_until(lambda: slim_steps(run) == [1], "the work to be taken up")


@pytest.mark.parametrize("route", ["tar", "files/optimizer.pt"])
def test_a_running_download_ends_whole(make_server, route):
    server = make_server(*NO_TRASH)
    other = make_server.node(server, *NO_TRASH)
    run = server.run("p")
    files = {**apart(), "a.bin": random_bytes(16 << 20)}
    files["optimizer.pt"] = build.zipped(build.unzipped(files["optimizer.pt"]) | {"archive/pad": files["a.bin"]})
    whole = send(run, 1, files).ok()
    send(run, 2, files).ok()
    with contextlib.closing(run.connect()) as connection:
        connection.request("GET", run.target(f"checkpoints/1/{route}"))
        reply = connection.getresponse()
        start = reply.read(100)
        slim(run.via(other), 1).ok()
        collect(other)
        body = start + reply.read()
    assert read_tar(body) == files if route == "tar" else body == files["optimizer.pt"]
    wait_until(lambda: collect(other) and run.get(f"checkpoints/{whole['id']}/tar").status == 410, "it to go")


def populate(server):
    """Returns the old ids: one whose whole checkpoint is gone, and one that is in the trash."""
    run = server.run("p")
    gone, kept, _ = (save(run, step, attempt="a", tag=f"t{step}")["id"] for step in (1, 2, 3))
    slim(run, 1).ok()
    collect(server)
    slim(run, 2).ok()
    open_attempt(run, "b", from_=1, weights_only=True)
    settle(server)
    return gone, kept


@pytest.mark.parametrize("how", ["rebuild", "restore"])
def test_recovery_knows_slim_checkpoints_and_their_old_ids(make_server, tmp_path, how):
    def answers(server):
        run = server.run("p")
        return describe(server), run.checkpoint(gone), weights(run, gone), run.put("attempts/b").ok()

    old = make_server(*NO_TRASH)
    gone, kept = populate(old)
    before = answers(old)
    assert "No problems found" in old.command("fsck").stdout
    old.command("backup", tmp_path)
    old.stop()
    server = make_server(store=old.store, start=False) if how == "rebuild" else make_server(start=False)
    server.command(*(["rebuild"] if how == "rebuild" else ["restore", tmp_path]))
    assert answers(server.start()) == before
    assert "No problems found" in server.command("fsck").stdout
    run = server.run("p")
    run.get(f"checkpoints/{gone}/tar").fails(410, "slimmed")
    assert run.post("checkpoints/t2/unslim").ok()["id"] == kept
    assert files_of(run, kept) == together(2)
