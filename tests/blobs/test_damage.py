"""Stored bytes that are lost or changed: never handed over, passed over by names, and healed by an upload."""

import contextlib
import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest
from blob_tools import BLOCK, assert_nothing_leaks, gc, scrub, status, upload_state

from harness import Gate, curl, random_bytes, sha256, wait_until

SIZE = 4 * BLOCK + 100


@pytest.fixture(scope="module")
def server(make_module_server):
    return make_module_server()


def damaged(server):
    return {item["sha256"] for item in status(server)["damaged"]["items"]}


def rewrite(server, data, stored):
    server.store.write(server.blob_key(data), stored)
    server.drop_caches()


HARMS = {
    "flipped": lambda server, data: server.corrupt_blob(data),
    "missing": lambda server, data: server.remove_blob(data),
    "shorter": lambda server, data: rewrite(server, data, data[:-1]),
    "longer": lambda server, data: rewrite(server, data, data + b"\0"),
    "blocks swapped": lambda server, data: rewrite(
        server, data, data[BLOCK : 2 * BLOCK] + data[:BLOCK] + data[2 * BLOCK :]
    ),
}


@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_refused_marked_and_healed(server, run, harm):
    data = random_bytes(SIZE)
    saved = run.save(1, data)
    old_key = server.blob_key(data)
    HARMS[harm](server, data)

    assert run.download(1).fails(409, "damaged_blob")
    assert run.checkpoint(1)["health"] == "damaged"
    assert upload_state(run, data) == ("absent", 0)
    [item] = [item for item in status(server)["damaged"]["items"] if item["sha256"] == sha256(data)]
    assert item["files"] == [{"project": run.project, "run": "run", "step": 1, "id": saved["id"], "path": "model.bin"}]

    assert run.upload(1, data).ok(200)["id"] == saved["id"]
    assert (run.checkpoint()["health"], run.load()) == ("ok", data)
    assert server.blob_key(data) != old_key
    assert_nothing_leaks(server)


@pytest.mark.parametrize("offset", [2 * BLOCK, SIZE - 1])
def test_late_damage_cuts_the_download_before_any_wrong_byte(server, run, offset):
    data = random_bytes(SIZE)
    run.save(1, data)
    server.corrupt_blob(data, offset)
    with pytest.raises(http.client.IncompleteRead) as cut:
        run.download(1)
    assert len(cut.value.partial) <= offset
    assert data.startswith(cut.value.partial)
    assert sha256(data) in damaged(server)


def test_a_damaged_file_fails_the_tar(server, run):
    files = {"a": random_bytes(SIZE), "b": random_bytes(SIZE)}
    run.save_files(1, files)
    server.corrupt_blob(files["b"], SIZE - 1)
    assert curl("-f", "-o", "/dev/null", f"{run.url}/checkpoints/1/tar", check=False).returncode == 18


def test_a_range_is_checked_by_whole_blocks(server, run):
    data = random_bytes(SIZE)
    run.save(1, data)
    server.corrupt_blob(data, 2 * BLOCK + 5000)

    def ranged(first, last):
        return run.download(1, headers={"Range": f"bytes={first}-{last}"})

    assert ranged(10, 2 * BLOCK - 1).ok(206) == data[10 : 2 * BLOCK]
    assert ranged(3 * BLOCK, SIZE - 1).ok(206) == data[3 * BLOCK :]
    assert sha256(data) not in damaged(server)
    ranged(2 * BLOCK, 2 * BLOCK + 9).fails(409, "damaged_blob")
    ranged(0, 9).fails(409, "damaged_blob")


def test_latest_and_best_fall_back_and_say_so(server, run):
    first, second = random_bytes(1000), random_bytes(1000)
    run.save(1, first, metrics={"val_loss": 2.0})
    run.save(2, second, metrics={"val_loss": 1.0})
    server.corrupt_blob(second)
    assert sha256(second) in scrub(server)["damaged_sha256"]
    for ref in ("latest", "best"):
        found = run.checkpoint(ref)
        assert (found["step"], [item["step"] for item in found["skipped"]]) == (1, [2])

    server.remove_blob(first)
    scrub(server)
    run.get("checkpoints/latest").fails(409, "no_healthy_checkpoint")
    server.run().save(7, second)
    assert (run.checkpoint("latest")["step"], run.load("best")) == (2, second)


def test_an_upload_replaces_a_copy_that_rotted_unnoticed(server, run):
    data = random_bytes(SIZE)
    run.save(1, data)
    server.corrupt_blob(data, SIZE - 1)
    run.save(2, data, sha256=None)
    assert (run.load(1), run.load(2)) == (data, data)


def lose_behind_the_cache(server, data):
    server.store.remove(server.blob_key(data))


def test_a_client_is_not_spared_an_upload_whose_copy_is_lost(server, run, tmp_path):
    data = random_bytes(SIZE)
    (tmp_path / "model.bin").write_bytes(data)
    run.save(1, data)
    lose_behind_the_cache(server, data)
    curl("-f", "-T", tmp_path / "model.bin", f"{run.url}/checkpoints/2/files/model.bin?sha256={sha256(data)}")
    server.drop_caches()
    assert (run.load(1), run.load(2)) == (data, data)


@pytest.mark.parametrize("by", ["manifest", "promotion"])
@pytest.mark.parametrize("harm", [lose_behind_the_cache, HARMS["shorter"]], ids=["lost", "shorter"])
def test_no_checkpoint_is_built_on_a_copy_that_is_lost(server, run, by, harm):
    data = random_bytes(SIZE)
    first = run.save(1, data)
    harm(server, data)
    body = {"from": first["id"]} if by == "promotion" else {"files": [{"path": "model.bin", "sha256": sha256(data)}]}

    assert run.put("checkpoints/2", json=body).fails(409, "missing_blobs")["missing"] == [sha256(data)]
    assert upload_state(run, data) == ("absent", 0)

    server.put(f"/v1/uploads/{run.project}/{sha256(data)}", data).ok(201)
    run.put("checkpoints/2", json=body).ok(201)
    assert (run.load(1), run.load(2)) == (data, data)


def test_scrub_clears_the_mark_of_a_blob_that_is_whole_again(server, run):
    data = random_bytes(SIZE)
    run.save(1, data)
    key = server.blob_key(data)
    server.remove_blob(data)
    run.download(1).fails(409, "damaged_blob")
    # A mark from the future is never due for a second look, which could come before the scrub.
    server.sql("UPDATE blobs SET damaged_at = now() + interval '1 hour' WHERE key = %s", key)
    server.store.write(key, data)
    assert scrub(server)["recovered"] == 1
    assert run.load("latest") == data


def test_scrub_checks_the_sha256_too(server, run):
    data = random_bytes(1000)
    run.save(1, data)
    other = sha256(random_bytes(10))
    server.sql("UPDATE blobs SET sha256 = decode(%s, 'hex') WHERE key = %s", other, server.blob_key(data))
    assert other in scrub(server)["damaged_sha256"]


@contextlib.contextmanager
def emptied(store):
    """What a store looks like while it is not mounted."""
    objects = {key: store.read(key) for key in store.keys("")}
    for key in sorted(objects, key=lambda key: key != "registry.json"):
        store.remove(key)
    yield
    for key in sorted(objects, key=lambda key: key == "registry.json"):
        store.write(key, objects[key])


def test_a_store_that_is_away_marks_nothing(make_server):
    server = make_server()
    run = server.run()
    data = random_bytes(1000)
    run.save(1, data)
    with emptied(server.store):
        server.drop_caches()
        run.download(1).fails(503, "storage_unavailable")
        run.upload(2, b"more").fails(503, "storage_unavailable")
        server.post("/v1/admin/scrub", wait=1).fails(503, "storage_unavailable")
        server.post("/v1/admin/gc", wait=1).fails(503, "storage_unavailable")
        assert server.get("/readyz").status == 503
        assert not status(server)["store"]["readable"]
        assert server.blob_keys() == []
    assert (run.load("latest"), damaged(server)) == (data, set())
    run.save(2)


def test_a_blob_that_cannot_be_read_is_not_marked(make_server):
    server = make_server(store="disk")
    run = server.run()
    data = random_bytes(1000)
    run.save(1, data)
    run.save(2)
    path = server.store.root / server.blob_key(data)
    path.unlink()
    path.symlink_to(path.name)  # opening it fails with ELOOP, whoever we are
    run.download(1).fails(503, "storage_unavailable")
    report = scrub(server)
    assert (report["blobs"], report["unreadable"], report["damaged"]) == (1, 1, 0)
    assert run.checkpoint(1)["health"] == "ok"


@pytest.mark.concurrent
def test_a_reader_that_is_overtaken_by_healing_marks_nothing(make_server):
    gate = Gate(hit=1)
    server = make_server(failpoints={"read.before_open": gate})
    run = server.run()
    data = random_bytes(SIZE)
    run.save(1, data)
    with ThreadPoolExecutor() as pool:
        download = pool.submit(run.load, 1)
        gate.wait()
        server.corrupt_blob(data)
        run.save(2, data, sha256=None)
        assert gc(server)["freed_bytes"] == SIZE
        gate.open()
        assert download.result() == data
    assert damaged(server) == set()


def test_the_background_scrub_runs_on_request_and_survives_a_restart(make_server):
    server = make_server("--scrub-rate", "1", "--scrub-interval", "0s")
    data = random_bytes(1000)
    server.run().save(1, data)
    server.corrupt_blob(data)
    server.post("/v1/admin/scrub").ok(202)
    wait_until(lambda: server.sql("SELECT 1 FROM chores WHERE lease_id IS NOT NULL"), "the scrub to start")
    assert status(server)["scrub"] == {"running": True, "last": None}
    server.flags = ["--scrub-interval", "0s"]
    server.restart()
    wait_until(lambda: not status(server)["scrub"]["running"], "the scrub to end")
    assert status(server)["scrub"]["last"]["damaged_sha256"] == [sha256(data)]
