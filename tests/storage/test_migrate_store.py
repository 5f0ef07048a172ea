"""`ckptd migrate-store`, from disk to MinIO."""

import signal

import pytest
from sample_registry import collect_garbage, describe, populate

from harness import random_bytes
from harness.stores import S3Store

pytestmark = [pytest.mark.own_store, pytest.mark.concurrent]  # objects are copied on many threads


def migrate(server, target, **options):
    env = {name: value for name, value in target.env.items() if name != "CKPTD_STORE"}
    return server.command("migrate-store", target.address, env=env, **options)


def kill_at(server, target, point):
    assert migrate(server, target, failpoints={point: "kill"}, check=False).returncode == -signal.SIGKILL


def test_a_move_survives_being_cut_at_every_step(minio, make_server):
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "0s", "--gc-interval", "0s", store="disk")
    disk, target = server.store, S3Store(minio)
    run = server.run()
    run.save(1, random_bytes(9 << 20))
    kill_at(server, target, "s3.before_complete")
    assert target.staged()

    run.save(2, b"collected between the passes")
    assert "has not moved yet" in migrate(server, target).stdout
    assert target.staged() == []
    run.delete("checkpoints/2").ok()
    collect_garbage(server)
    populate(server)
    before = describe(server)
    server.stop()

    for point in ("copy.before_commit", "move.before_retiring", "move.after_retiring"):
        kill_at(server, target, point)
        server.store = target
        assert "no marker" in server.refuses_to_start()
        server.store = disk
    kill_at(server, target, "move.after_marker")
    assert "no marker" in server.refuses_to_start()
    assert "The registry has moved" in migrate(server, target).stdout
    assert set(target.keys()) ^ set(disk.keys()) == {"registry.json", "moved.json"}

    server.store = target
    assert describe(server.start()) == before
    assert "GC is off" not in server.command("fsck").stdout
    assert "has moved from" in migrate(server, S3Store(minio), check=False).stderr


def test_a_move_waits_for_other_nodes_and_stops_at_damage_or_a_used_prefix(minio, make_server):
    server = make_server(store="disk")
    other = make_server.node(server)
    run = server.run()
    run.save(1, b"rotten")
    run.save(2, b"whole")
    server.stop()
    target = S3Store(minio)
    target.write("theirs", b"x")
    assert "is not empty" in migrate(server, target, check=False).stderr
    target.remove("theirs")

    server.corrupt_blob(b"rotten")
    assert "ckptd fsck" in migrate(server, target, check=False).stderr
    server.command("fsck", check=False)
    assert "has not moved yet" in migrate(server, target).stdout
    other.stop()
    assert "The registry has moved" in migrate(server, target).stdout

    server.store = target
    server.start()
    assert [item["health"] for item in run.items("checkpoints")] == ["damaged", "ok"]
