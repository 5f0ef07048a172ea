"""The local cache in front of S3, measured by what S3 is asked for."""

import threading

import pytest

from harness import in_parallel, random_bytes, sha256
from harness.stores import S3Store
from harness.wire import Wire

pytestmark = pytest.mark.own_store

MIB = 1 << 20
CHUNK = 4 * MIB


def read_from_s3(server, data):
    return server.store.s3.bytes_read[server.store.prefix + server.blob_key(data)]


def cached_files(server):
    return list((server.data / "cache").iterdir())


def cached_bytes(server):
    return sum(path.stat().st_size for path in cached_files(server))


@pytest.mark.concurrent
def test_many_readers_cost_one_read_and_an_upload_costs_none(s3, make_server):
    server = make_server(store=S3Store(s3))
    run, data = server.run(), random_bytes(5 * CHUNK + 1)
    digest = run.save(1, data)["files"][0]["sha256"]
    server.restart()
    assert (sha256(run.load()), read_from_s3(server, data)) == (digest, 0)

    server.drop_caches()
    server.restart()
    assert in_parallel(lambda _: sha256(run.load()), range(12)) == [digest] * 12
    # Each reader that finds nothing cached also asks for one byte, to learn that the object is there.
    fetched = read_from_s3(server, data)
    assert len(data) <= fetched <= len(data) + 12
    server.restart()
    assert (sha256(run.load()), read_from_s3(server, data)) == (digest, fetched)


def test_a_cold_object_streams_before_it_is_whole_and_a_range_costs_a_chunk(s3, make_server):
    server = make_server(store=S3Store(s3))
    run, data = server.run(), random_bytes(4 * CHUNK)
    run.save(1, data)
    server.drop_caches()
    middle = run.download(1, headers={"Range": f"bytes={2 * CHUNK + 5}-{2 * CHUNK + 14}"}).ok(206)
    assert middle == data[2 * CHUNK + 5 : 2 * CHUNK + 15]
    assert read_from_s3(server, data) == CHUNK + 1

    released = threading.Event()

    def hold_the_last_chunk(exchange):
        if exchange.headers.get("Range", "").startswith(f"bytes={3 * CHUNK}-"):
            released.wait(60)
        return exchange.perform()

    with s3.always("get", hold_the_last_chunk), Wire(server) as wire:
        reply = wire.start("GET", run.target("checkpoints/1/file")).begin_reply()
        start = reply.read(2 * CHUNK)
        assert read_from_s3(server, data) <= 3 * CHUNK + 1
        released.set()
        assert sha256(start + reply.read()) == sha256(data)


def test_the_cache_is_bounded_and_evicts_the_least_recently_used(s3, make_server):
    server = make_server("--cache-size", "10MiB", store=S3Store(s3))
    run = server.run()
    used, unused, newest, huge = (random_bytes(size) for size in (CHUNK, CHUNK, CHUNK, 5 * CHUNK))
    run.save(1, used)
    run.save(2, unused)
    run.load(1)
    run.save(3, newest)
    run.save(4, huge)
    assert [run.load(step) for step in (1, 3, 2)] == [used, newest, unused]
    assert [read_from_s3(server, data) for data in (used, newest, unused)] == [0, 0, CHUNK]

    assert in_parallel(lambda _: sha256(run.load(4)), range(4)) == [sha256(huge)] * 4
    assert 0 < cached_bytes(server) <= 10 * MIB
    server.flags = ["--cache-size", "0"]
    server.restart()
    assert (sha256(run.load(4)), cached_files(server)) == (sha256(huge), [])


def test_a_bad_local_copy_is_no_damage_and_a_good_one_hides_none_from_scrub(s3, make_server):
    server = make_server(store=S3Store(s3))
    run, data = server.run(), random_bytes(MIB)
    run.save(1, data)
    for spoiled in (data[:-1] + bytes([data[-1] ^ 1]), data[:100]):
        [copy] = cached_files(server)
        copy.write_bytes(spoiled)
        assert run.load() == data
        assert run.load() == data
        assert [path.read_bytes() for path in cached_files(server)] == [data]
    assert run.checkpoint()["health"] == "ok"

    server.store.write(server.blob_key(data), bytes(len(data)))
    assert server.post("/v1/admin/scrub", wait=1).ok()["damaged"] == 1
    run.download(1).fails(409, "damaged_blob")
