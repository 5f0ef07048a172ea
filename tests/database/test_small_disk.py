"""The embedded database on a disk of 256 MiB that fills."""

import contextlib
import itertools
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pytest

from harness import Gate, bodies, random_bytes, wait_until
from harness.disk import run_on_disk, small_disk
from harness.postgres import query

MIB = 1 << 20
pytestmark = pytest.mark.once


@pytest.fixture
def disk():
    with small_disk(256) as path:
        yield path


@pytest.fixture
def server(disk, make_server):
    server = make_server("--trash-ttl", "0s", embedded=True, store="disk", start=False)
    run_on_disk(server, disk)
    return server.start()


def free_bytes(disk):
    space = os.statvfs(disk)
    return space.f_bavail * space.f_frsize


def fill(disk, leaving=0):
    def take_the_rest():
        """It fails if PostgreSQL has just taken some."""
        with (disk / "filler").open("ab") as filler, contextlib.suppress(OSError):
            if (rest := free_bytes(disk) - leaving) > 0:
                os.posix_fallocate(filler.fileno(), filler.tell(), rest)
            return True
        return False

    wait_until(take_the_rest, "the disk to fill")


def address(disk):
    return f"host={disk}/data/postgres user=ckptd dbname=postgres"


def sql(disk, statement):
    return query(address(disk), statement)


def database_bytes(disk):
    return sql(disk, "SELECT sum(pg_database_size(oid))::bigint FROM pg_database")[0][0]


def spares(disk):
    return len(list((disk / "data/postgres").glob("ckptd-spare-*")))


def events(server, action):
    return server.get("/v1/events", action=action, after=0).ok()["items"]


def log_until_refused(*runs):
    """Sends values that do not compress, to the runs in turn. Returns the refusal."""
    chooser = random.Random(1)
    rows = "step,a,b,c,d\n" + "".join(
        f"{step},{','.join(repr(chooser.random()) for _ in range(4))}\n" for step in range(25_000)
    )
    for number, run in zip(range(1000), itertools.cycle(runs)):
        reply = run.post("metrics", rows, step_offset=number * 25_000)
        if reply.status != 200:
            return reply
    pytest.fail("the disk never filled")


def test_logged_rows_are_refused_in_time_and_deleting_them_makes_room(server, disk):
    run, bulky = server.run("p", "kept"), server.run("p", "bulky")
    run.save(1, b"weights")
    fill(disk, leaving=100 * MIB)
    log_until_refused(*[bulky] * 7, run).fails(507, "no_space")
    assert free_bytes(disk) > 24 * MIB
    assert sql(disk, "SELECT sum(size) FROM pg_ls_waldir()")[0][0] <= 64 * MIB
    assert "PANIC" not in server.log

    assert run.load() == b"weights"
    server.restart()
    assert run.get("metrics", name="a", points=10).ok()
    fill(disk, leaving=60 * MIB)  # a restart may give up segments of the WAL
    before = database_bytes(disk)
    bulky.delete().ok()
    assert server.post("/v1/admin/gc", wait=1).ok()["runs"] == 1
    wait_until(lambda: database_bytes(disk) < before - 8 * MIB, "the tables to shrink")
    wait_until(lambda: run.upload(2, random_bytes(MIB)).status == 201, "the deleted rows' room")
    run.post("metrics", json={"step": 0, "after": 1}).ok()


def sessions(disk, condition="true"):
    """The processes that serve the server's pool."""
    rows = sql(disk, f"SELECT pid FROM pg_stat_activity WHERE application_name = 'ckptd' AND {condition}")
    return {pid for (pid,) in rows}


def test_the_disk_gets_back_a_wal_segment_that_an_idle_session_had_open(server, disk):
    def holds_a_segment(pid):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # it has just closed that file
                if "/pg_wal/" in os.readlink(link):
                    return True
        return False

    server.run().save(1, b"weights")
    holders = set(filter(holds_a_segment, sessions(disk)))
    assert holders
    fill(disk, leaving=70 * MIB)
    sql(disk, "CHECKPOINT")
    wait_until(lambda: not holders & sessions(disk), "the idle sessions to end")
    server.run().save(2, b"more")


def test_a_session_that_was_busy_when_the_idle_ones_were_closed_ends_too(server, disk):
    gate = Gate()
    server.restart({"write.before_commit": gate})
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(server.run().save, 1, b"weights")
        try:
            gate.wait()
            idle = wait_until(lambda: sessions(disk, "state = 'idle'"), "an idle session")
            earlier = sessions(disk)
            fill(disk, leaving=70 * MIB)
            wait_until(lambda: not idle & sessions(disk), "the idle sessions to end")
            assert earlier & sessions(disk, "state = 'idle in transaction'")
        finally:
            gate.open()
        assert saving.result()["step"] == 1
    wait_until(lambda: not earlier & sessions(disk), "the busy session to end")


def test_every_write_is_refused_and_all_else_goes_on(server, disk):
    run = bodies.prepare(server.run("p"))
    run.put("attempts/job").ok()
    deleted = run.save(1, attempt="job")
    run.post("attempts/job/heartbeat").ok()
    fill(disk, leaving=40 * MIB)

    for reply in [
        run.post("metrics", json={"step": 2, "loss": 1}),
        run.patch(json={"notes": "n"}),
        run.put("attempts/next"),
        run.put("tags/t", json={"ref": "1"}),
        run.upload(2, b"more"),
        run.post("checkpoints/1/metrics", json={"score": 1}),
        run.post("claims", json={"metric": "score"}),
        bodies.manifest(1).send(run),
        server.run("p", "new").post("metrics", json={"step": 2, "loss": 1}),
        server.patch("/v1/projects/p", json={"notes": "n"}),
        server.post("/v1/tokens", json={"name": "t", "role": "read"}),
    ]:
        reply.fails(507, "no_space")
    [event] = events(server, "refused")
    assert (event["run"], event["data"]["code"]) == ("run", "no_space")

    beaten = run.get("status").ok()["job"]["heartbeat_at"]
    run.post("attempts/job/heartbeat").ok()
    assert run.get("status").ok()["job"]["heartbeat_at"] > beaten
    run.delete("checkpoints/1").ok()
    run.post(f"checkpoints/{deleted['id']}/restore").ok()
    run.post("prune").ok()
    server.post("/v1/admin/gc", wait=1).ok()
    server.get("/readyz").ok()
    assert run.load(0) == bodies.SHARD

    (disk / "filler").unlink()
    run.post("metrics", json={"step": 2, "loss": 1}).ok()


def test_retentions_trash_gives_way_to_rows_too(disk, make_server):
    server = make_server(embedded=True, store="disk", start=False)
    run_on_disk(server, disk)
    run = server.start().run()
    run.patch(json={"keep": {"last": 1}}).ok()
    pruned = run.save(1, random_bytes(30 * MIB))
    run.save(2, random_bytes(30 * MIB))
    fill(disk, leaving=40 * MIB)
    run.post("metrics", json={"step": 2, "loss": 1}).ok()
    run.get(f"checkpoints/{pruned['id']}").fails(404)


def test_a_large_write_is_refused_where_a_small_one_fits(server, disk):
    run = bodies.prepare(server.run())
    fill(disk, leaving=52 * MIB)
    bodies.manifest(10_000).send(run).fails(507, "no_space")
    bodies.points_as_csv(200_000).send(run).fails(507, "no_space")
    bodies.points_as_csv(100).send(run).ok()


def test_it_starts_after_a_crash_on_a_disk_that_something_else_has_filled(server, disk):
    run = server.run()
    run.save(1, b"weights")
    wait_until(lambda: spares(disk) == 2, "the spare files")
    fill(disk)
    wait_until(lambda: spares(disk) == 1, "a spare file to be given up")
    postmaster = int((disk / "data/postgres/postmaster.pid").read_text().split()[0])
    with contextlib.closing(psycopg2.connect(address(disk))) as connection:
        os.kill(postmaster, signal.SIGSTOP)  # or it could end this session when another process runs out of room
        # The next record then needs a new segment, for which there is no room.
        connection.cursor().execute("SELECT pg_switch_wal()")
    server.kill()
    fill(disk)
    os.kill(postmaster, signal.SIGQUIT)
    os.kill(postmaster, signal.SIGCONT)

    assert run.via(server.start()).load() == b"weights"
    run.upload(2, b"more").fails(507, "no_space")
    run.delete("checkpoints/1").ok()
    (disk / "filler").unlink()
    run.save(2)
    wait_until(lambda: spares(disk) == 2, "the spare files to be made again")


def test_it_starts_on_a_full_disk_even_without_spare_files(server, disk):
    run = server.run()
    run.save(1, b"weights")
    server.stop()
    for spare in (disk / "data/postgres").glob("ckptd-spare-*"):
        spare.unlink()
    fill(disk)
    assert run.via(server.start()).load() == b"weights"


def test_the_wal_follows_the_disk_in_any_cluster_unless_its_operator_chose(server, disk):
    settings = disk / "data/postgres/postgresql.conf"
    assert "\nmax_wal_size = 1GB" in settings.read_text()  # as every release has left it
    assert sql(disk, "SHOW max_wal_size") == [("32MB",)]
    settings.write_text(settings.read_text() + "max_wal_size = 96MB\n")
    server.restart()
    assert sql(disk, "SHOW max_wal_size") == [("96MB",)]


def test_a_job_whose_heartbeats_find_no_space_is_not_lost(make_server):
    server = make_server("--lost-after", "2s")
    run = server.run()
    run.put("attempts/job").ok()
    run.post("attempts/job/heartbeat").ok()
    server.sql(
        "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
        "CREATE TRIGGER full_disk BEFORE UPDATE OF beat_at ON heartbeats FOR EACH ROW EXECUTE FUNCTION full_disk()"
    )

    def refused_for_twice_the_limit():
        run.post("attempts/job/heartbeat").fails(507, "no_space")
        return server.sql("SELECT now() - max(beat_at) > interval '4 s' FROM heartbeats") == [(True,)]

    wait_until(refused_for_twice_the_limit, "time to pass")
    assert run.get("status").ok()["activity"] == "running"
    assert events(server, "lost") == []
