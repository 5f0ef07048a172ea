"""Late files and replacements. Neither changes what an id names."""

import pytest
from registry_tools import make_tar, paths

from harness import Gate, in_parallel


def test_append_makes_a_new_id_that_inherits(run):
    old = run.save(1, b"weights", metrics={"val_loss": 1}, tag="good")
    new = run.upload("best", b"{}", "eval.json", append=True, metrics={"mmlu": 0.4}).ok(201)
    assert new["id"] != old["id"]
    assert (new["tags"], new["metrics"], new["step"]) == (["good"], {"val_loss": 1, "mmlu": 0.4}, 1)
    assert {run.checkpoint(ref)["id"] for ref in (1, "latest", "best", "good")} == {new["id"]}
    assert paths(run.checkpoint(1)) == ["eval.json", "model.bin"]

    before = run.checkpoint(old["id"])
    assert (before["state"], paths(before), before["tags"]) == ("trashed", ["model.bin"], [])
    assert run.load(old["id"]) == b"weights"


def test_requests_from_before_an_append_can_still_be_retried(run):
    tar = make_tar({"a": b"a"})
    old = run.put("checkpoints/1/tar", tar).ok(201)
    new = run.upload(old["id"], b"b", "b", append=True).ok(201)
    assert run.upload(old["id"], b"b", "b", append=True).ok(200)["id"] == new["id"]
    assert run.put("checkpoints/1/tar", tar).ok(200)["id"] == new["id"]
    run.upload(1, b"other", "b", append=True).fails(409, "conflict")
    run.upload(1, b"other", "b/c", append=True).fails(409, "conflict")


def test_a_score_for_the_old_id_reaches_the_same_weights(run):
    old = run.save(1)
    run.save(1, path="late", append=True)
    run.post(f"checkpoints/{old['id']}/metrics", json={"mmlu": 0.4}).ok()
    assert run.checkpoint("best", metric="mmlu")["file_count"] == 2


@pytest.mark.concurrent
def test_concurrent_appends_add_up(run):
    first = run.save(1)
    in_parallel(lambda n: run.save([1, "latest", first["id"]][n % 3], path=f"late{n}", append=True), range(12))
    assert run.checkpoint()["file_count"] == 13
    assert run.steps() == [1]


def test_append_never_creates_a_checkpoint(run):
    run.upload(1, b"x", append=True).fails(404)
    run.save(1, attempt="a", files=2)
    run.upload(1, b"x", "late", append=True).fails(404, "no_such_ref")
    deleted = run.save(2)
    run.delete("checkpoints/2").ok()
    run.upload(deleted["id"], b"x", "late", append=True).fails(409, "conflict")
    assert run.steps() == []


def test_append_keeps_the_place_in_an_older_attempt(run):
    run.save(100, attempt="a")
    run.save(10, attempt="b")
    assert run.save(100, path="late", append=True)["attempt"] == "a"
    assert run.checkpoint()["step"] == 10


def test_replace_takes_the_place_under_a_new_id(run):
    old = run.save(1, b"old", metrics={"val_loss": 1})
    new = run.upload(1, b"new", replace=True).ok(201)
    assert run.upload(1, b"new", replace=True).ok(200) == new
    assert new["metrics"] == {}
    assert (run.load(1), run.load(old["id"])) == (b"new", b"old")
    assert run.checkpoint(old["id"])["state"] == "trashed"
    run.post(f"checkpoints/{old['id']}/restore").fails(409, "conflict")
    run.post(f"checkpoints/{old['id']}/metrics", json={"mmlu": 1}).ok()
    assert run.checkpoint(1)["metrics"] == {}


def test_a_tag_holds_a_replaced_checkpoint_until_it_leaves(run):
    old = run.save(1, b"old", tag="paper", metrics={"val_loss": 1})
    run.save(1, b"new", replace=True, metrics={"val_loss": 2})
    assert [run.load(ref) for ref in ("paper", 1, "latest", "best")] == [b"old", b"new", b"new", b"new"]
    assert run.checkpoint(old["id"])["state"] == "complete"
    run.put("tags/paper", json={"ref": 1}).ok()
    assert run.checkpoint(old["id"])["state"] == "trashed"


def test_replace_without_an_attempt_means_the_checkpoint_that_the_step_names(run):
    run.save(100, attempt="a")
    run.save(200, attempt="b")
    assert run.save(100, b"new", replace=True)["attempt"] == "a"
    assert run.checkpoint()["step"] == 200


def test_a_replacement_in_pieces_shows_only_when_whole(run):
    old = run.save_files(1, {"config": b"same", "weights": b"old"})
    options = {"attempt": "a", "files": 2, "replace": True}
    assert run.upload(1, b"same", "config", **options).ok(201)["state"] == "draft"
    assert run.checkpoint(1) == old
    new = run.upload(1, b"new", "weights", **options).ok(201)
    assert run.load(1, "weights") == b"new"
    for data, path in ((b"same", "config"), (b"new", "weights")):
        assert run.upload(1, data, path, **options).ok(200)["id"] == new["id"]
    assert run.steps(state="draft") == []


def test_replacing_with_the_same_files_by_commit_changes_nothing(run):
    old = run.save_files(1, {"a": b"a", "b": b"b"})
    for path in "ab":
        run.save(1, path.encode(), path, attempt="a", draft=True, replace=True)
    assert run.post("checkpoints/1/commit", json={"attempt": "a"}).ok(200)["id"] == old["id"]
    assert run.steps(state="all") == [1]


@pytest.mark.parametrize("other", [{"replace": True}, {"draft": True}, {"files": 2}, {"kind": "crash"}])
def test_append_mixes_with_no_other_mode(run, other):
    run.save(1, attempt="a")
    run.upload(1, b"x", "late", append=True, attempt="a", **other).fails(400, "bad_request")


def test_a_retried_piece_and_commit_do_not_cut_a_replacement_down(run):
    options = {"attempt": "a", "draft": True, "replace": True}
    for path in "ab":
        run.save(1, path.encode(), path, **options)
    whole = run.post("checkpoints/1/commit", json={"attempt": "a"}).ok(201)
    run.save(1, b"b", "b", **options)
    run.post("checkpoints/1/commit", json={"attempt": "a"}).fails(409, "missing_files")
    assert run.checkpoint() == whole
    assert paths(run.post("checkpoints/1/commit", json={"attempt": "a", "files": 1}).ok(201)) == ["b"]


@pytest.mark.parametrize("path", ["model.bin/x", "model.bin/x/y/z"])
def test_a_late_file_cannot_make_a_folder_of_a_file(run, path):
    run.save(1)
    run.put("checkpoints/1/tar", make_tar({"model.bin.d": b"", path: b"", "z": b""}), append=True).fails(409)
    run.put("checkpoints/1/tar", make_tar({path.replace("bin", "bin2"): b""}), append=True).ok(201)


@pytest.mark.once
def test_appending_deep_paths_does_not_multiply_their_memory(make_server):
    server = make_server()
    run = server.run()
    digest = run.save(1)["files"][0]["sha256"]
    files = [{"path": f"{n}/{'a/' * 500}f", "sha256": digest} for n in range(1000)]
    before = server.resident_bytes()
    assert run.put("checkpoints/1", json={"files": files}, append=True).ok(201)["file_count"] == 1001
    assert server.resident_bytes() - before < 100 << 20


@pytest.mark.concurrent
def test_a_slow_append_adds_up_though_its_base_has_left_the_trash(make_server):
    gate = Gate(hit=2)
    server = make_server("--trash-ttl", "0s", failpoints={"upload.before_row": gate})
    run = server.run()
    base = run.save(1)

    def overtake():
        gate.wait()
        run.save(1, path="quick", append=True)
        server.post("/v1/admin/gc", wait=True).ok()
        gone = run.get(f"checkpoints/{base['id']}")
        gate.open()
        gone.fails(404, "no_such_ref")

    in_parallel(lambda work: work(), [lambda: run.save(1, path="slow", append=True), overtake])
    assert paths(run.checkpoint()) == ["model.bin", "quick", "slow"]
