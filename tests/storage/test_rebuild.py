"""`ckptd rebuild` and `ckptd fsck`."""

import shutil
import signal

import pytest
from sample_registry import collect_garbage, describe, manifest_key, manifest_of, populate, settle

pytestmark = pytest.mark.concurrent  # objects are read on many threads


@pytest.fixture(scope="module")
def lost(make_module_server):
    """A stopped server whose store is complete, and what it used to say. Tests only read its store."""
    server = make_module_server()
    populate(server)
    described = describe(server)
    server.stop()
    return server, described


def successor(make_server, server):
    """A server on the same store with an empty database, not started."""
    return make_server(store=server.store, start=False)


def test_every_checkpoint_comes_back_as_it_was(make_server):
    old = make_server()
    populate(old)
    before = describe(old)
    resume = old.run("lm", "Base").put("attempts/m-third").ok()
    old.stop()
    keys = old.store.keys()

    server = successor(make_server, old)
    assert "ckptd rebuild" in server.refuses_to_start()
    assert "Brought back 13 checkpoints" in server.command("rebuild").stdout
    assert server.sql("SELECT name FROM stale_manifests") == []
    server.start()
    assert describe(server) == before

    run = server.run("lm", "Base")
    assert run.put("attempts/m-third").ok() == resume
    run.put("attempts/z-first").fails(409, "attempt_reused")
    assert run.get("metrics", name="mmlu").ok()["series"] == {"mmlu": [[10, 0.1 + 0.2]]}
    assert server.run("lm", "base").get("checkpoints/1/tensors").ok()["items"]

    server.command("adopt")
    collect_garbage(server)
    assert server.store.keys() == keys
    assert run.save(5, attempt="fourth")["id"] == run.checkpoint()["id"]
    server.run("vision", "gone").post("restore").ok()
    assert server.run("vision", "gone").load() == b"replacement"
    assert "No problems found" in server.command("fsck").stdout


def test_a_rebuilt_run_still_tells_the_job_from_visitors_and_looks(make_server):
    old = make_server()
    run = old.run("p", "run")
    run.patch(json={"stall_after_s": 600}).ok()
    run.put("attempts/job").ok()
    run.post("attempts/job/heartbeat").ok()
    run.save(1)
    run.save(1, b"an average", kind="extra", tag="average")
    run.put("attempts/look").ok()
    newest = run.save(2, attempt="job")
    run.post("attempts/look/heartbeat", json={"status": "finished"}).ok()
    run.save(9, attempt="visitor")
    before = run.items("checkpoints"), run.get().ok()["attempts"]
    old.stop()

    server = successor(make_server, old)
    server.command("rebuild")
    run = run.via(server.start())
    shown = run.get().ok()
    assert (run.items("checkpoints"), shown["attempts"]) == before
    assert (shown["stall_after_s"], shown["activity"], run.load("average")) == (600, None, b"an average")
    assert run.put("attempts/restart").ok()["resume"]["id"] == newest["id"]


@pytest.mark.parametrize("point", ["rebuild.after_blob=kill@5", "rebuild.after_manifest=kill@11"])
def test_a_rebuild_that_is_cut_short_goes_on(make_server, lost, point):
    old, before = lost
    server = successor(make_server, old)
    assert server.command("rebuild", failpoints=dict([point.split("=")]), check=False).returncode == -signal.SIGKILL
    assert "has not finished" in server.refuses_to_start()
    server.command("rebuild")
    assert "Read 0 blobs" in server.command("rebuild").stdout
    assert describe(server.start()) == before


@pytest.mark.once
def test_the_embedded_database_is_rebuilt_in_place(make_server):
    server = make_server(embedded=True)
    run = server.run()
    saved = run.save(1, b"weights", tag="t")
    server.stop()
    shutil.rmtree(server.data / "postgres")

    server.refuses_to_start()
    server.command("rebuild")
    server.start()
    assert run.checkpoint("t") == saved


def test_new_manifests_alone_are_enough(make_server):
    """The server died before anything that follows in the background had been written."""
    old = make_server()
    run = old.run()
    first = run.save(100, attempt="z", tag="t")
    replaced = run.save(5, attempt="a")
    stale = {manifest_key(item): old.store.read(manifest_key(item)) for item in (first, replaced)}
    last = run.save(5, attempt="a", replace=1, tag="t")
    old.stop()
    for key in old.store.keys("manifests/runs/") + old.store.keys("manifests/projects/"):
        old.store.remove(key)
    for key, content in stale.items():
        old.store.write(key, content)

    server = successor(make_server, old)
    server.command("rebuild")
    run = run.via(server.start())
    assert [run.checkpoint(ref)["id"] for ref in ("latest", 5, "t", 100)] == [last["id"]] * 3 + [first["id"]]
    server.command("adopt")
    settle(server)
    assert manifest_of(server, first)["tags"] == []
    assert len(server.store.keys("manifests/runs/")) == 1


def test_lost_bytes_come_back_as_damage_and_bad_manifests_are_named(make_server):
    old = make_server()
    run = old.run()
    saved = {
        name: run.save(step, name.encode()) for step, name in enumerate(["whole", "lost", "rotten", "x", "purged"])
    }
    run.delete("checkpoints/4").ok()
    old.stop()
    old.remove_blob(b"lost")
    old.remove_blob(b"purged")
    old.corrupt_blob(b"rotten")
    tampered = manifest_key(saved["x"])
    old.store.write(tampered, old.store.read(tampered).replace(b'"step":3', b'"step":9'))

    server = successor(make_server, old)
    result = server.command("rebuild", check=False)
    assert result.returncode == 1
    assert "2 damaged checkpoints and 1 unusable manifest" in result.stderr
    assert f"cannot use {tampered}" in result.stdout

    run = run.via(server.start())
    assert [item["health"] for item in run.items("checkpoints")] == ["ok", "damaged", "damaged"]
    assert run.items("checkpoints", state="trashed") == []
    assert run.load() == b"whole"
    run.save(1, b"lost")
    assert run.load() == b"lost"


def test_there_is_nothing_to_rebuild_from_an_empty_store(make_server):
    result = make_server(start=False).command("rebuild", check=False)
    assert (result.returncode, "there is no registry" in result.stderr) == (1, True)


def test_a_rebuild_from_the_wrong_store_changes_nothing(make_server, lost):
    server = make_server()
    saved = server.run("p").save(1)
    mistaken = make_server(database=server.database, store=lost[0].store, start=False)
    assert "belongs to registry" in mistaken.command("rebuild", check=False).stderr
    assert server.restart().run("p").checkpoint() == saved
    assert collect_garbage(server)["enabled"]


def test_fsck_finds_each_kind_of_problem_beside_a_running_server(make_server):
    server = make_server()
    run = server.run()
    rotten, lost, unlisted = (run.save(step, data) for step, data in enumerate([b"rotten", b"lost", b"unlisted"]))
    settle(server)
    server.store.write("v1/00/not-ours", b"123")
    clean = server.command("fsck").stdout
    assert "Blobs: 3 read (18 B), 0 damaged" in clean
    assert 'unknown object "v1/00/not-ours"' in clean

    server.corrupt_blob(b"rotten")
    server.remove_blob(b"lost")
    server.store.remove(manifest_key(unlisted))
    quick = server.command("fsck", "--quick", check=False)
    assert quick.returncode == 1
    assert [item["id"] in quick.stdout for item in (rotten, lost, unlisted)] == [False, True, True]
    full = server.command("fsck", "--repair", check=False)
    assert f"{run.project}/run step 0 ({rotten['id']}) is damaged: model.bin" in full.stdout
    assert "problems found: 2" in full.stderr
    assert manifest_of(server, unlisted)["step"] == 2

    run.save(0, b"rotten")
    run.save(1, b"lost")
    server.command("fsck")
    assert "v1/00/not-ours" in server.store.keys("")

    server.sql("DELETE FROM files WHERE checkpoint_pk = (SELECT pk FROM checkpoints WHERE step = 2)")
    assert "should have 1 files of 8 bytes, and has 0 of 0" in server.command("fsck", "--repair", check=False).stdout
    assert len(manifest_of(server, unlisted)["files"]) == 1


def test_a_rebuild_keeps_apart_a_quota_and_its_ceiling(make_server):
    server = make_server("--auth", "on")
    admin = server.admin
    token = admin.post("/v1/tokens", json={"name": "own", "role": "admin", "projects": ["p*"]}).ok()["token"]
    admin.patch("/v1/projects/p1", json={"quota_bytes": 1000}).ok()
    for name in ("p1", "p2"):
        server.with_token(token).patch(f"/v1/projects/{name}", json={"quota_bytes": 10}).ok()
    settle(server)
    server.stop()

    rebuilt = make_server(store=server.store, start=False)
    rebuilt.command("rebuild")
    projects = rebuilt.start().items("/v1/projects")
    assert [(item["quota_bytes"], item["quota_ceiling_bytes"]) for item in projects] == [(10, 1000), (10, None)]
