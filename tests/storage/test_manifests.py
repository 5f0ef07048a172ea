"""The store's manifests follow the database."""

import json
import signal

import pytest
from sample_registry import collect_garbage, manifest_key, manifest_of, settle

from harness import Gate, in_parallel, sha256, wait_until


def test_a_save_is_answered_only_once_its_manifest_is_stored(server, run):
    saved = run.save_files(7, {"b/x.bin": b"x", "a.bin": b"yy"}, attempt="job.1", metrics={"loss": 0.1}, tag="good")

    stored = server.store.read(manifest_key(saved))
    assert json.loads(stored)["format"] == 1
    assert json.loads(stored)["sha256"] == sha256(stored.partition(b'"manifest":')[2].removesuffix(b"}\n"))
    manifest = manifest_of(server, saved)
    assert [manifest[name] for name in ("project", "run", "attempt", "step")] == [run.project, "run", "job.1", 7]
    assert manifest["tags"] == ["good"]
    assert manifest["metrics"] == [{"name": "loss", "value": 0.1, "origin": 2}]
    assert manifest["files"] == [
        {"path": "a.bin", "size": 2, "sha256": sha256(b"yy"), "checked": True},
        {"path": "b/x.bin", "size": 1, "sha256": sha256(b"x"), "checked": True},
    ]


@pytest.mark.concurrent
def test_concurrent_saves_to_one_run_each_wait_for_their_own(server, run):
    def save_and_look(step):
        return manifest_of(server, run.save(step))["step"]

    assert in_parallel(save_and_look, range(16)) == list(range(16))


def test_changes_follow_and_a_purge_removes_only_what_is_ours(make_server):
    server = make_server("--trash-ttl", "0s")
    run = server.run()
    first, second, third = (run.save(step, attempt="a") for step in (1, 2, 3))
    run.put("tags/t", json={"ref": "2"}).ok()
    run.post("checkpoints/1/metrics", json={"mmlu": 0.5}).ok()
    run.delete("checkpoints/3").ok()
    settle(server)
    assert manifest_of(server, second)["tags"] == ["t"]
    assert manifest_of(server, first)["metrics"][0]["value"] == 0.5
    assert manifest_of(server, third)["state"] == "trashed"

    foreign = manifest_key({"id": "f" * 40})
    server.store.write(foreign, b"someone else's")
    run.put("tags/t", json={"ref": "1"}).ok()
    run.put("attempts/b", json={"from": "1"}).ok()
    collect_garbage(server)
    server.stop()
    assert (manifest_of(server, first)["tags"], manifest_of(server, second)["tags"]) == (["t"], [])
    assert manifest_of(server, second)["abandoned"]
    assert manifest_key(third) not in server.store.keys("")

    server.start()
    run.delete(force=1).ok()
    collect_garbage(server)
    server.stop()
    assert server.store.keys("manifests/runs/") == []
    assert server.store.keys("manifests/checkpoints/") == [foreign]


@pytest.mark.parametrize("point", ["write.after_commit", "manifest.before_store", "manifest.after_store"])
def test_a_crash_after_the_commit_only_delays_the_manifest(make_server, point):
    server = make_server()
    run = server.run()
    run.patch(json={"notes": "x"}).ok()
    run.put("attempts/a").ok()
    server.restart({point: "kill"})
    with pytest.raises(ConnectionError):
        run.upload(1, b"weights")
    server.wait_killed()

    server.sql(
        "UPDATE stale_manifests SET claimed_at = claimed_at - interval '1 min', due_at = due_at - interval '1 min'"
    )
    server.start()
    settle(server)
    assert manifest_of(server, run.checkpoint())["step"] == 1


def test_a_start_removes_what_a_crash_left_staged_on_disk(make_server):
    server = make_server(store="disk")
    server.stop()
    assert server.command("adopt", failpoints={"disk.staged": "kill"}, check=False).returncode == -signal.SIGKILL
    assert len(server.store.staged()) == 1
    assert server.start().store.staged() == []


def test_a_manifest_that_cannot_be_written_does_not_fail_the_save(make_server):
    server = make_server()
    run = server.run()
    run.put("attempts/a").ok()
    server.restart({"manifest.before_store": "fail"})
    saved = run.save(1)
    assert manifest_key(saved) not in server.store.keys("")
    assert "\nckptd_manifests_stale 0" not in server.get("/metrics").text

    server.stop()
    server.sql("UPDATE stale_manifests SET due_at = now()")
    server.start()
    settle(server)
    assert manifest_of(server, saved)["step"] == 1
    assert "\nckptd_manifests_stale 0" in server.get("/metrics").text


@pytest.mark.concurrent
def test_a_stalled_writer_that_lands_late_is_put_right(make_server):
    slow = make_server()
    run = slow.run()
    saved = run.save(1)
    gate = Gate(hit=1)
    slow.restart({"manifest.before_store": gate})
    run.put("tags/early", json={"ref": "1"}).ok()
    gate.wait()

    other = make_server.node(slow)
    run.via(other).delete("tags/early").ok()
    run.via(other).put("tags/late", json={"ref": "1"}).ok()
    slow.sql("UPDATE stale_manifests SET claimed_at = claimed_at - interval '1 hour'")
    settle(slow)
    assert manifest_of(slow, saved)["tags"] == ["late"]

    other.stop()
    gate.open()
    wait_until(lambda: "\nckptd_manifest_writes_total 2" in slow.get("/metrics").text, "the late write and its repair")
    assert manifest_of(slow, saved)["tags"] == ["late"]


def test_a_clone_leaves_the_manifests_alone_until_it_is_adopted(make_server, postgres):
    original = make_server()
    run = original.run()
    saved = run.save(1)
    original.stop()
    before = {key: original.store.read(key) for key in original.store.keys("manifests/")}

    clone = make_server(database=postgres.create_database(copy_of=original.database), store=original.store)
    run = run.via(clone)
    run.delete("checkpoints/1").ok()
    added = run.save(2)
    clone.restart()
    assert {key: clone.store.read(key) for key in clone.store.keys("manifests/")} == before

    clone.command("adopt")
    settle(clone)
    assert manifest_of(clone, saved)["state"] == "trashed"
    assert manifest_of(clone, added)["step"] == 2
