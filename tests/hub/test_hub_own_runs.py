"""Runs as Hub repos."""

import pytest
from hub_support import hub_error

from harness import SAMPLES, random_bytes, sha256


@pytest.fixture
def repo(run):
    return f"{run.project}/{run.name}"


def test_every_ref_is_a_revision(server, run, repo):
    first = run.save(100, b"first", metrics={"val_loss": 1.0}, tag="release")
    second = run.save(200, b"second", metrics={"val_loss": 2.0})
    revisions = {"main": second, "latest": second, "200": second, "refs%2Fheads%2Fmain": second}
    revisions.update({"best": first, "release": first, "0000100": first})
    for revision, checkpoint in revisions.items():
        expected = b"first" if checkpoint is first else b"second"
        moved = server.head(f"/{repo}/resolve/{revision}/model.bin")
        assert (moved.status, moved.headers["Location"]) == (307, f"/{repo}/resolve/{checkpoint['id']}/model.bin")
        head = server.head(moved.headers["Location"])
        assert (head.status, head.headers["X-Repo-Commit"]) == (200, checkpoint["id"])
        assert (head.headers["ETag"], head.headers["Content-Length"]) == (f'"{sha256(expected)}"', str(len(expected)))
        assert server.get(f"/{repo}/resolve/{revision}/model.bin").ok(200) == expected
        assert server.get(f"/api/models/{repo}/revision/{revision}").ok()["sha"] == checkpoint["id"]
    assert server.get(f"/{repo}/resolve/main/model.bin", headers={"Range": "bytes=2-3"}).ok(206) == b"co"


def test_best_moving_between_head_and_get_keeps_bytes_with_their_etag(server, run, repo):
    run.patch(json={"keep": {"last": 1}}).ok()
    run.save(1, b"old", metrics={"val_loss": 2.0})
    location = server.head(f"/{repo}/resolve/best/model.bin").headers["Location"]
    run.save(2, b"new", metrics={"val_loss": 1.0})
    assert run.steps() == [2]
    assert server.get(location).ok() == b"old"


def test_info_tree_refs_and_commits(server, run, repo):
    first = run.save(1, tag="v1")
    second = run.save_files(2, {"a/b/c é.txt": b"x", "a.txt": b"", "a/d": b"yy"})
    api = f"/api/models/{repo}"
    info = server.get(api).ok()
    assert (info["id"], info["sha"], info["tags"]) == (repo, second["id"], [])
    assert [sibling["rfilename"] for sibling in info["siblings"]] == ["a.txt", "a/b/c é.txt", "a/d"]
    tree = server.get(f"{api}/tree/main", recursive="true").ok()
    assert [item["path"] for item in tree] == ["a.txt", "a", "a/b", "a/b/c é.txt", "a/d"]
    assert (tree[-1]["size"], tree[-1]["lfs"]["oid"]) == (2, sha256(b"yy"))
    assert server.post(f"{api}/paths-info/2", "paths=a%2Fd&paths=absent").ok() == tree[-1:]

    refs = server.get(f"{api}/refs").ok()
    assert {ref["name"]: ref["targetCommit"] for ref in refs["branches"]} == dict.fromkeys(
        ("main", "latest"), second["id"]
    )
    assert refs["tags"] == [{"name": "v1", "ref": "refs/tags/v1", "targetCommit": first["id"]}]
    history = server.get(f"{api}/commits/main").ok()
    assert [(commit["id"], commit["title"]) for commit in history] == [
        (second["id"], "Step 2"),
        (first["id"], "Step 1"),
    ]
    assert server.get(f"{api}/commits/v1").ok() == history[1:]
    server.get(f"{api}/auth-check").ok(200)


def test_torch_weights_with_a_config_are_also_offered_as_safetensors(server, run, repo):
    torch_file = (SAMPLES / "single-file-prev" / "best.pt").read_bytes()
    files = {"config.json": b"{}", "ckpt.pt": torch_file, "vocab.txt": b"a"}
    ids = [run.save_files(step, files)["id"] for step in (1, 2)]
    converted = run.get("checkpoints/1/weights.safetensors").ok()
    heads = [server.head(f"/{repo}/resolve/{each}/model.safetensors").headers for each in ids]
    assert heads[0]["ETag"] == heads[1]["ETag"]
    assert heads[0]["Content-Length"] == str(len(converted))
    url = f"/{repo}/resolve/main/model.safetensors"
    assert server.get(url).ok() == converted
    assert server.get(url, headers={"Range": "bytes=9-99"}).ok(206) == converted[9:100]
    paths = ["ckpt.pt", "config.json", "model.safetensors", "vocab.txt"]
    assert [sibling["rfilename"] for sibling in server.get(f"/api/models/{repo}").ok()["siblings"]] == paths
    entry = server.get(f"/api/models/{repo}/tree/main").ok()[2]
    assert (entry["path"], entry["size"], "lfs" in entry) == ("model.safetensors", len(converted), False)

    for step, without in enumerate([{"ckpt.pt": torch_file}, {"config.json": b"{}", "ckpt.bin": b"opaque"}], 3):
        run.save_files(step, without)
        hub_error(server.get(url), 404, "EntryNotFound")
        assert len(server.get(f"/api/models/{repo}/tree/main").ok()) == len(without)


def test_error_codes(server, run, repo):
    run.patch(json={"notes": "nothing saved yet"}).ok()
    hub_error(server.head(f"/{repo}/resolve/main/model.bin"), 404, "RevisionNotFound")
    saved = run.save(1)
    missing = server.head(f"/{repo}/resolve/main/absent.json")
    hub_error(missing, 404, "EntryNotFound")
    assert missing.headers["X-Repo-Commit"] == saved["id"]
    hub_error(server.get(f"/api/models/{repo}/tree/main/absent"), 404, "EntryNotFound")
    for revision in ("2", "best", "no-tag", "refs%2Fpr%2F1", "0" * 40):
        hub_error(server.get(f"/{repo}/resolve/{revision}/model.bin"), 404, "RevisionNotFound")
    for other in (f"{run.project}/absent", f"datasets/{repo}", "absent/run"):
        hub_error(server.get(f"/{other}/resolve/main/model.bin"), 404, "RepoNotFound")
    run.delete().ok()
    hub_error(server.get(f"/{repo}/resolve/main/model.bin"), 409, "RevisionNotFound")


@pytest.mark.parametrize("odd", ["%ff", "%00", "%0a", "%25s%25n", "'", "x" * 5000], ids=lambda odd: odd[:9])
def test_odd_text_in_any_part_of_a_path_is_a_plain_refusal(server, run, repo, odd):
    run.save(1)
    targets = [f"/{repo}/resolve/main/{odd}", f"/{repo}/resolve/{odd}/model.bin", f"/{odd}/run/resolve/main/model.bin"]
    targets += [f"/api/models/{repo}/tree/main/{odd}", f"/api/models/{repo}/commits/{odd}", f"/api/models/{odd}"]
    for target in targets:
        assert server.get(target).status in (400, 404, 413), target
    assert server.post(f"/api/models/{repo}/paths-info/main", f"paths={odd}").status in (200, 400)
    assert server.delete(f"/v1/mirror/repos/{odd}").status in (400, 404)


def test_a_damaged_file_is_an_error_and_never_an_absent_one(server, run, repo):
    run.save(1, b"older")
    weights = random_bytes(1000)
    pinned = f"/{repo}/resolve/{run.save(2, weights)['id']}/model.bin"
    server.corrupt_blob(weights)
    for _ in range(2):
        hub_error(server.get(pinned), 409)
    assert server.head(pinned).status == 200
    assert server.get(f"/{repo}/resolve/main/model.bin").ok() == b"older"
    run.save(2, weights)
