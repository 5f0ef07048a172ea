"""Several servers on one database and one bucket are one registry."""

import threading

import pytest
from sample_registry import collect_garbage, settle

from harness import in_parallel, random_bytes, sha256, wait_until
from harness.s3 import Minio
from harness.stores import S3Store
from harness.wire import Wire

pytestmark = [pytest.mark.concurrent, pytest.mark.own_store, pytest.mark.once]

MIB = 1 << 20


def assert_nothing_is_lost_or_doubled(server, contents):
    assert server.blob_keys() == sorted({server.blob_key(data) for data in contents})
    assert server.store.staged() == []
    settle(server)
    assert "Unknown objects: 0" in server.command("fsck").stdout


def test_nodes_that_start_together_migrate_once_and_share_a_checkpoint(make_server):
    first = make_server(store="s3", start=False)
    nodes = [first, *(make_server.node(first, start=False) for _ in range(2))]
    in_parallel(lambda node: node.start(), nodes)
    assert sum("database migrations" in node.log for node in nodes) == 1

    run = first.run()
    shards = {f"rank{rank}.bin": random_bytes(1000, seed=rank // 2) for rank in range(24)}

    def send(rank):
        path = f"rank{rank}.bin"
        return run.via(nodes[rank % 3]).save(100, shards[path], path, attempt="job", files=len(shards))["id"]

    [checkpoint_id] = set(in_parallel(send, range(24))) - {None}
    for node in nodes:
        assert [item["id"] for item in run.via(node).items("checkpoints")] == [checkpoint_id]
        assert {path: run.via(node).load("latest", path) for path in shards} == shards
    wait_until(lambda: collect_garbage(first) and len(first.blob_keys()) == 12, "the spare copies to go")
    assert_nothing_is_lost_or_doubled(first, shards.values())


def test_a_rank_whose_node_dies_finishes_on_another(make_server):
    survivor = make_server(store="s3")
    survivor.run().save(1, b"earlier")
    [(survivors_lease,)] = survivor.sql("SELECT id FROM writer_leases")
    doomed = make_server.node(survivor)
    run = survivor.run()
    small, large = b"rank 0", random_bytes(12 * MIB)
    run.save(1, b"earlier", attempt="job")
    run.via(doomed).save(2, small, "0.bin", attempt="job", files=2)

    with Wire(doomed) as wire:
        target = run.target("checkpoints/2/files/1.bin", attempt="job", files=2, sha256=sha256(large))
        wire.start("PUT", target, f"Content-Length: {len(large)}").send(large[:-1])
        wait_until(survivor.store.staged, "the upload to reach S3")
        collect_garbage(survivor)
        assert survivor.store.staged()
        doomed.kill()
    assert run.checkpoint()["step"] == 1

    run.save(2, large, "1.bin", attempt="job", files=2)
    assert [sha256(run.load("latest", path)) for path in ("0.bin", "1.bin")] == [sha256(small), sha256(large)]
    survivor.sql("DELETE FROM writer_leases WHERE id <> %s", survivors_lease)  # as GC does once it has expired
    collect_garbage(survivor)
    assert_nothing_is_lost_or_doubled(survivor, [b"earlier", small, large])


def test_gc_on_every_node_takes_nothing_that_is_being_saved(make_server):
    flags = ("--trash-ttl", "0s", "--draft-ttl", "0s")
    first = make_server(*flags, store="s3")
    nodes = [first, make_server.node(first, *flags)]
    runs = [first.run() for _ in range(3)]
    contents = [random_bytes(2000) for _ in range(5)]  # few, so that bytes are saved again as they are collected
    done = threading.Event()

    def collect(node):
        while not done.is_set():
            collect_garbage(node)

    def train(run):
        run.patch(json={"keep": {"last": 1}}).ok()
        for step in range(15):
            data = contents[(step + runs.index(run)) % 5]
            run.via(nodes[step % 2]).save(step, data)
            assert run.via(nodes[1 - step % 2]).load() == data

    def train_all():
        try:
            in_parallel(train, runs)
        finally:
            done.set()

    in_parallel(lambda work: work(), [train_all, lambda: collect(nodes[0]), lambda: collect(nodes[1])])
    wait_until(lambda: collect_garbage(first) and len(first.blob_keys()) == 3, "the garbage to go")
    assert_nothing_is_lost_or_doubled(first, [run.load() for run in runs])
    assert len(first.store.keys("manifests/checkpoints/")) == 3


def test_a_second_registry_on_the_bucket_refuses_to_start_and_deletes_nothing(make_server):
    first, other = make_server(store="s3"), make_server(store="s3")
    first.run().save(1)
    first.stop()
    other.stop()
    keys = first.store.keys()
    assert "ckptd rebuild" in make_server(store=first.store, start=False).refuses_to_start()
    other.store = first.store
    assert "belongs to registry" in other.refuses_to_start()
    assert first.store.keys() == keys


def test_every_node_outlives_an_outage_of_s3_and_of_the_database(postgres, make_server):
    minio = Minio()
    try:
        first = make_server("--s3-retry-for", "0s", store=S3Store(minio))
        nodes = [first, make_server.node(first, "--s3-retry-for", "0s")]
        run = first.run()
        run.save(1, b"before")

        minio.stop()
        for node in nodes:
            run.via(node).upload(2, b"during").fails(503, "storage_unavailable")
        run.via(nodes[1]).download().fails(503, "storage_unavailable")
        minio.start()
        with postgres.outage(first.database):
            for node in nodes:
                run.via(node).get("checkpoints/latest").fails(503, "database_unavailable")
                run.via(node).upload(2, b"during").fails(503, "database_unavailable")

        for step, node in enumerate(nodes, 2):
            wait_until(lambda node=node: node.get("/readyz").status == 200, "the node to be ready")
            assert run.via(node).load(1) == b"before"
            run.via(node).save(step)
        assert run.steps() == [1, 2, 3]
        for node in nodes:
            node.stop()
    finally:
        minio.stop()
