"""A disk that fills."""

import pytest
from blob_tools import MIB, assert_nothing_leaks, gc, spool, status, upload_path, upload_state, wait_idle

from harness import curl, in_parallel, random_bytes
from harness.disk import move_to_disk, small_disk

DISK_MIB = 32  # of which a quarter is the reserve
pytestmark = pytest.mark.own_store


@pytest.fixture
def disk():
    with small_disk(DISK_MIB) as path:
        yield path


def start_on(disk, make_server, *folders):
    server = make_server(store="disk", start=False)
    move_to_disk(server, disk, *folders)
    return server.start()


@pytest.fixture
def server(disk, make_server):
    return start_on(disk, make_server, "blobs", "spool")


def pieces(size):
    return (random_bytes(MIB) for _ in range(size // MIB))


def test_a_file_that_cannot_fit_is_refused_before_its_body(server, run, tmp_path):
    (tmp_path / "big").write_bytes(random_bytes(25 * MIB))
    options = ["-o", "/dev/null", "-w", "%{http_code} %{size_upload}", "--expect100-timeout", "60"]
    assert curl(*options, "-T", tmp_path / "big", f"{run.url}/checkpoints/1/files/").stdout == b"507 0"
    run.save(1, random_bytes(23 * MIB))


def test_a_stream_is_stopped_at_the_reserve_and_the_server_recovers(server, run):
    kept = random_bytes(MIB)
    run.save(1, kept)
    assert run.upload(2, pieces(40 * MIB)).fails(507, "no_space")["hint"]
    wait_idle(server)
    assert spool(server) == []
    assert status(server)["disk"]["free_bytes"] > 30 * MIB
    assert run.load("latest") == kept
    run.save(2, random_bytes(10 * MIB))
    assert_nothing_leaks(server)


@pytest.mark.concurrent
def test_many_writers_together_leave_the_reserve(server, run):
    replies = in_parallel(lambda step: run.upload(step, random_bytes(5 * MIB)), range(12))
    assert {reply.status for reply in replies} <= {201, 507}
    assert len(run.steps()) == sum(reply.status == 201 for reply in replies) <= 4
    assert_nothing_leaks(server)


def test_a_disk_that_something_else_has_filled(server, run, disk):
    run.save(1, b"before")
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(DISK_MIB * MIB))
    run.upload(2, b"during").fails(507, "no_space")
    assert gc(server.restart())["enabled"]
    assert run.load() == b"before"
    (disk / "filler").unlink()
    run.save(2, b"after")


def test_only_retentions_unread_trash_gives_way(server, run):
    run.patch(json={"keep": {"last": 1}}).ok()
    deleted_run = server.run()
    deleted = deleted_run.save(1, random_bytes(6 * MIB))
    deleted_run.delete("checkpoints/1").ok()
    promised = random_bytes(2 * MIB)
    run.put(upload_path(run, promised), promised).ok()
    pruned = run.save(1, random_bytes(6 * MIB))
    run.save(2, random_bytes(6 * MIB))
    run.load(pruned["id"])
    run.upload(3, random_bytes(6 * MIB)).fails(507, "no_space")

    server.sql("UPDATE checkpoints SET read_at = read_at - interval '61 min'")
    run.save(3, random_bytes(6 * MIB))
    run.get(f"checkpoints/{pruned['id']}").fails(404)
    assert len(deleted_run.load(deleted["id"])) == 6 * MIB
    assert upload_state(run, promised)[0] == "stored"


def test_a_store_on_a_disk_of_its_own_is_looked_after_too(disk, make_server):
    run = start_on(disk, make_server, "blobs").run()
    run.patch(json={"keep": {"last": 1}}).ok()
    for step in range(4):
        run.save(step, pieces(10 * MIB) if step % 2 else random_bytes(10 * MIB))
    run.upload(4, pieces(15 * MIB)).fails(507, "no_space")
    assert len(run.load()) == 10 * MIB


def test_the_trash_stays_when_emptying_it_would_not_help(disk, make_server):
    run = start_on(disk, make_server, "spool").run()
    run.patch(json={"keep": {"last": 1}}).ok()
    pruned = run.save(1, b"pruned")
    run.save(2)
    assert "--data" in run.upload(3, pieces(40 * MIB)).fails(507, "no_space")["hint"]
    assert run.load(pruned["id"]) == b"pruned"
