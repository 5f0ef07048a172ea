"""Garbage collection, alone and against uploads."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from blob_tools import (
    MIB,
    NO_GRACE,
    assert_nothing_leaks,
    begin_upload,
    gc,
    status,
    upload_path,
    upload_state,
    wait_idle,
    wait_spooled,
)
from registry.registry_tools import link, make_tar

from harness import Gate, in_parallel, random_bytes, sha256, wait_until
from harness.wire import Wire


@pytest.fixture(scope="module")
def server(make_module_server):
    return make_module_server(*NO_GRACE)


def test_only_what_others_share_outlives_a_deleted_run(make_server):
    server = make_server(*NO_GRACE)
    doomed, sibling, stranger = server.run("one", "doomed"), server.run("one", "sibling"), server.run("two")
    own, near, far = random_bytes(1000), random_bytes(2000), random_bytes(4000)
    doomed.save_files(1, {"own": own, "near": near, "far": far})
    sibling.save(1, near)
    stranger.save(1, far)
    before = status(server)
    assert before["storage"] == {
        "blobs": 3,
        "stored_bytes": 7000,
        "logical_bytes": 13000,
        "saved_bytes": 6000,
        "unreferenced_bytes": 0,
    }
    usage = [(item["name"], item["logical_bytes"], item["stored_bytes"]) for item in before["projects"]]
    assert usage == [("one", 9000, 7000), ("two", 4000, 4000)]

    doomed.delete().ok()
    assert status(server)["trash"] == {"checkpoints": 1, "logical_bytes": 7000, "runs": 1}
    gc(server, dry_run=1)
    assert len(server.blob_keys()) == 3
    report = gc(server)
    assert (report["owners"], report["blobs"], report["freed_bytes"]) == (2, 1, 1000)
    assert status(server)["gc"]["last"] == report
    assert (sibling.load(), stranger.load()) == (near, far)
    assert upload_state(sibling, far) == ("absent", 0)
    assert_nothing_leaks(server)


def test_unused_uploads_are_safe_for_the_draft_ttl(make_server):
    server = make_server("--draft-ttl", "1h")
    run = server.run()
    fresh, old, asked_for = random_bytes(100), random_bytes(200), random_bytes(400)
    for data in (old, asked_for):
        run.put(upload_path(run, data), data).ok()
    server.sql("UPDATE blob_owners SET touched_at = now() - interval '61 min', promised_at = now() - interval '61 min'")
    run.put(upload_path(run, fresh), fresh).ok()
    assert upload_state(run, asked_for)[0] == "stored"
    assert gc(server, dry_run=1)["freed_bytes"] == 200
    assert gc(server)["freed_bytes"] == 200
    assert [upload_state(run, data)[0] for data in (fresh, old, asked_for)] == ["stored", "absent", "stored"]


def test_gc_runs_in_the_background_and_on_request(make_server):
    for flags, ask in ((["--gc-interval", "100ms"], False), (["--gc-interval", "0s"], True)):
        server = make_server(*NO_GRACE, *flags)
        server.put(upload_path(server.run(), b"bytes"), b"bytes").ok()
        if ask:
            server.post("/v1/admin/gc").ok(202)
        wait_until(lambda server=server: not server.blob_keys(), "the blob to go")


def test_unknown_objects_are_reported_and_kept(make_server):
    server = make_server(*NO_GRACE)
    strays = ["notes.txt", "v1/ab/" + "ab" * 16]
    for key in strays:
        server.store.write(key, b"12345")
    report = gc(server)
    assert (sorted(report["unknown_keys"]), report["unknown_objects"], report["unknown_bytes"]) == (strays, 2, 10)
    assert set(strays) <= set(server.store.keys())


def test_refused_and_repeated_uploads_leave_no_object(server, run):
    data = random_bytes(2 * MIB)
    run.save(1, data)
    keys = server.blob_keys()
    run.upload(2, data, sha256=sha256(b"other")).fails(422, "digest_mismatch")
    run.upload(1, data + b"!", sha256=None).fails(409)
    run.upload(3, bytes(5000), "zeros.safetensors").fails(422, "damaged_file")
    run.save(4, data, sha256=None)
    wait_idle(server)
    assert server.blob_keys() == keys


@pytest.mark.concurrent
def test_the_same_bytes_are_saved_and_deleted_while_gc_loops_on_two_nodes(make_server):
    first = make_server(*NO_GRACE)
    nodes = [first, make_server.node(first, *NO_GRACE)]
    data = random_bytes(3000)
    done = threading.Event()

    def collect(node):
        while not done.is_set():
            gc(node)

    def churn(index):
        run = nodes[index % 2].run("shared", f"run{index}")
        for step in range(25):
            saved = run.save(step, data, sha256=sha256(data) if step % 2 else None)
            assert run.via(nodes[step % 2]).load(saved["id"]) == data
            run.delete(f"checkpoints/{saved['id']}").ok()

    with ThreadPoolExecutor() as pool:
        collectors = [pool.submit(collect, node) for node in nodes]
        try:
            in_parallel(churn, range(3))
        finally:
            done.set()
        for collector in collectors:
            collector.result()
    wait_idle(nodes[1])
    assert_nothing_leaks(first)
    assert first.blob_keys() == []


@pytest.mark.parametrize("point", ["gc.after_owners", "gc.after_blobs", "gc.before_remove"])
def test_an_upload_between_two_steps_of_gc_survives(make_server, point):
    gate = Gate(hit=1)
    server = make_server(*NO_GRACE, failpoints={point: gate})
    run = server.run()
    data = random_bytes(1000)
    run.put(upload_path(run, data), data).ok()
    with ThreadPoolExecutor() as pool:
        collecting = pool.submit(gc, server)
        gate.wait()
        run.save(1, data)
        gate.open()
        collecting.result()
    assert run.load() == data
    assert_nothing_leaks(server)


def test_a_short_life_leaves_gc_few_keys_to_ask_about(make_server):
    server = make_server("--gc-interval", "0s")
    server.run().save(1)
    server.kill()
    assert server.sql("SELECT count(*) FROM loose_keys") == [(1,)]


@pytest.mark.concurrent
def test_gc_spares_the_files_of_a_tar_that_is_still_arriving(server, run):
    files = {f"small{index}": random_bytes(100) for index in range(100)} | {"large": random_bytes(MIB)}
    archive = make_tar(files)
    with contextlib.closing(run.connect()) as connection:
        connection.putrequest("PUT", run.target("checkpoints/1/tar"))
        connection.putheader("Content-Length", len(archive))
        connection.endheaders(archive[: MIB // 2])
        wait_until(lambda: server.sql("SELECT 1 FROM blob_holds"), "the first files")
        gc(server)
        connection.send(archive[MIB // 2 :])
        assert connection.getresponse().status == 201
    assert {path: run.load(1, path) for path in files} == files
    wait_until(lambda: not server.sql("SELECT 1 FROM blob_holds"), "the hold to end")


def test_a_tar_that_failed_leaves_nothing_past_the_next_gc(make_server):
    server = make_server()
    archive = make_tar({f"small{index}": random_bytes(100) for index in range(100)})
    server.run().put("checkpoints/1/tar", archive, files=7).fails(422)
    assert gc(server)["blobs"] == 100
    assert server.blob_keys() == []


@pytest.mark.parametrize("ending", ["file", "link", "list"])
def test_a_tar_whose_first_files_were_collected_is_to_be_sent_again(server, run, ending):
    first = {"SHA256SUMS": b"# none\n"} if ending == "list" else {}
    files = first | {f"small{index}": random_bytes(100) for index in range(100)} | {"large": random_bytes(MIB)}
    archive = make_tar(files, *([link("again", "small0")] if ending == "link" else []))
    with Wire(server) as wire:
        wire.start("PUT", run.target("checkpoints/1/tar"), f"Content-Length: {len(archive)}").send(archive[: MIB // 2])
        wait_until(lambda: server.sql("SELECT 1 FROM blob_holds"), "the first files")
        server.sql("DELETE FROM blob_holds")  # as when the node's lease has run out
        gc(server)
        wire.send(archive[MIB // 2 :]).reply().fails(503, "busy")
    run.put("checkpoints/1/tar", archive).ok(201)


def test_a_live_writer_keeps_its_key(make_server):
    gate = Gate()
    writer = make_server(*NO_GRACE, failpoints={"ingest.before_row": gate})
    collector = make_server.node(writer, *NO_GRACE)
    run = writer.run()
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(run.save, 1, b"slow")
        gate.wait()
        report = gc(collector)
        assert (report["keys"], report["unknown_objects"], len(writer.blob_keys())) == (0, 0, 1)
        gate.open()
        saving.result()
    assert run.via(collector).load() == b"slow"


@pytest.mark.parametrize("point", ["ingest.before_store", "ingest.before_row"])
def test_a_stalled_writer_cannot_publish_a_key_that_gc_took(make_server, point):
    gate = Gate()
    writer = make_server("--writer-lease", "200ms", failpoints={point: gate})
    collector = make_server.node(writer, "--writer-lease", "200ms")
    run = writer.run()
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(run.upload, 1, b"stalled")
        gate.wait()
        writer.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: gc(collector) and not collector.sql("SELECT 1 FROM loose_keys"), "the lease to expire")
        finally:
            writer.process.send_signal(signal.SIGCONT)
        gate.open()
        saving.result().fails(503, "busy")
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    run.save(1, b"stalled")
    assert run.load() == b"stalled"
    assert_nothing_leaks(writer)


def test_an_upload_outlasts_a_database_outage(make_server, postgres):
    server = make_server()
    run = server.run()
    data = random_bytes(3 * MIB)
    with contextlib.closing(begin_upload(run, 1, data, MIB)) as connection:
        wait_spooled(server, MIB)
        with postgres.outage(server.database):
            connection.send(data[MIB : 2 * MIB])
            wait_spooled(server, 2 * MIB)
        wait_until(lambda: server.get("/readyz").status == 200, "the database")
        connection.send(data[2 * MIB :])
        assert connection.getresponse().status == 201
    assert run.load() == data


@pytest.mark.parametrize("action", ["kill", "fail@1"])
@pytest.mark.parametrize(
    "point", ["ingest.key_taken", "ingest.before_store", "ingest.before_row", "ingest.before_commit"]
)
def test_an_upload_that_dies_leaves_nothing_after_gc(server, run, point, action):
    gc(server)
    keys = server.blob_keys()
    data = random_bytes(2 * MIB)
    server.restart({point: action})
    if action == "kill":
        with pytest.raises(ConnectionError):
            run.upload(1, data)
        server.wait_killed()
        server.start()
    else:
        run.upload(1, data).fails(503)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    assert_nothing_leaks(server)
    assert server.blob_keys() == keys
    run.save(1, data)


@pytest.mark.parametrize("point", ["gc.after_owners", "gc.after_blobs", "gc.before_remove", "gc.before_forget"])
def test_the_next_gc_finishes_one_that_was_killed(server, run, point):
    kept, garbage = random_bytes(1000), random_bytes(1000)
    run.save(1, kept)
    run.put(upload_path(run, garbage), garbage).ok()
    key = server.blob_key(garbage)
    server.restart({point: "kill"})
    with pytest.raises(ConnectionError):
        gc(server)
    server.wait_killed()
    server.start()
    assert_nothing_leaks(server)
    assert key not in server.blob_keys()
    assert run.load() == kept


@pytest.mark.parametrize(("role", "state"), [("read", "absent"), ("eval", "absent"), ("write", "stored")])
def test_only_a_writer_keeps_bytes_by_asking_for_them(make_server, role, state):
    server = make_server("--auth", "on", "--draft-ttl", "1h")
    admin = server.admin
    token = admin.post("/v1/tokens", json={"name": "asker", "role": role}).ok()["token"]
    run, data = admin.run(), random_bytes(100)
    run.put(upload_path(run, data), data).ok()
    server.sql("UPDATE blob_owners SET touched_at = now() - interval '61 min', promised_at = now() - interval '61 min'")
    assert upload_state(run.via(server.with_token(token)), data) == ("stored", 100)
    gc(admin)
    assert upload_state(run, data)[0] == state
