"""Whole checkpoints in one request: a tar, a manifest, a promotion."""

import gzip
import subprocess
import tarfile

import pytest
from registry_tools import link, listing, make_tar, paths, read_tar

from harness import SAMPLES, curl, sha256

FILES = {"a.txt": b"first", "sub/b.txt": b"second"}
SUMS = "".join(f"{sha256(data)}  ./{path}\n" for path, data in FILES.items()).encode()


def test_a_sharded_folder_goes_up_and_back_with_tar_and_curl(run, tmp_path):
    folder = SAMPLES / "dcp-sharded" / "0000000020"
    tar = subprocess.run(["tar", "c", "-C", folder, "."], capture_output=True, check=True).stdout
    curl("--fail-with-body", "-T", "-", f"{run.url}/checkpoints/20/tar", stdin=tar)
    subprocess.run(
        ["tar", "x", "-C", tmp_path], input=curl("-f", f"{run.url}/checkpoints/latest/tar").stdout, check=True
    )
    subprocess.run(["diff", "-r", folder, tmp_path], check=True)
    sums = run.get("checkpoints/20/sha256sums").ok()
    assert sums.count(b"\n") == 8
    subprocess.run(["sha256sum", "-c", "--quiet"], input=sums, cwd=tmp_path, check=True)


def test_a_tar_can_be_repeated_but_not_changed(run):
    first = run.put("checkpoints/1/tar", make_tar(FILES), files=2).ok(201)
    assert run.put("checkpoints/1/tar", make_tar(FILES)).ok(200) == first
    for files in ({**FILES, "c": b""}, {**FILES, "a.txt": b"other"}, {"a.txt": b"first"}):
        run.put("checkpoints/1/tar", make_tar(files)).fails(409, "conflict")


def test_hard_links_are_resolved(run):
    run.put("checkpoints/1/tar", make_tar(FILES, link("./copy", "./a.txt"))).ok(201)
    assert run.load(1, "copy") == b"first"


@pytest.mark.parametrize(
    ("tar", "status"),
    [
        (make_tar(FILES, link("s", "a.txt", tarfile.SYMTYPE)), 422),
        (make_tar(FILES, link("copy", "absent")), 422),
        (make_tar({"empty": b""}, link("model.pt", "empty")), 422),
        (make_tar(FILES)[:2048], 422),
        (make_tar(FILES)[:1030], 422),
        (gzip.compress(make_tar(FILES)), 422),
        (make_tar({}), 422),
        (b"", 400),
        (make_tar({"../x": b"x"}), 400),
        (make_tar({"/etc/x": b"x"}), 400),
        (make_tar({"a": b"x", "a/b": b"y"}), 400),
        (make_tar({"a": b"x", "./a": b"y"}), 400),
        (make_tar({**FILES, "a.txt": b"changed", "SHA256SUMS": SUMS}), 422),
        (make_tar({"a.txt": b"first", "SHA256SUMS": SUMS}), 422),
        (make_tar({**FILES, "SHA256SUMS": b"not a list"}), 422),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_tar_leaves_nothing(run, tar, status):
    run.put("checkpoints/1/tar", tar).fails(status)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_a_tar_is_checked_against_its_count_and_digest(run):
    tar = make_tar(FILES)
    run.put("checkpoints/1/tar", tar, files=3).fails(422, "incomplete_checkpoint")
    run.put("checkpoints/1/tar", tar, sha256="0" * 64).fails(422, "digest_mismatch")
    run.put("checkpoints/1/tar", tar, sha256=sha256(tar)).ok(201)


def test_where_digests_are_required_sums_must_cover_every_file(make_server):
    run = make_server("--require-digest").run()
    run.put("checkpoints/1/tar", make_tar({**FILES, "extra": b"", "SHA256SUMS": SUMS})).fails(400, "digest_required")
    with_itself = SUMS + b"0" * 64 + b"  SHA256SUMS\n"
    run.put("checkpoints/1/tar", make_tar({**FILES, "SHA256SUMS": with_itself})).ok(201)


def test_a_manifest_says_what_to_send(run):
    uploads = f"/v1/uploads/{run.project}"
    body = {"files": listing({**FILES, "twin": b"first"}), "metrics": {"loss": 1}, "kind": "crash", "attempt": 4711}
    missing = run.put("checkpoints/1", json=body).fails(409, "missing_blobs")["missing"]
    assert missing == [sha256(data) for data in FILES.values()]
    for data in FILES.values():
        assert run.get(f"{uploads}/{sha256(data)}").ok() == {"state": "absent", "offset": 0}
        assert [run.put(f"{uploads}/{sha256(data)}", data).status for _ in range(2)] == [201, 200]
        status = run.get(f"{uploads}/{sha256(data)}").ok()
        assert (status["state"], status["offset"]) == ("stored", len(data))

    saved = run.put("checkpoints/1", json=body).ok(201)
    assert (paths(saved), saved["kind"], saved["attempt"]) == (["a.txt", "sub/b.txt", "twin"], "crash", "4711")
    assert run.put("checkpoints/1", json=body).ok(200) == saved
    assert read_tar(run.get("checkpoints/1/tar").ok()) == {**FILES, "twin": b"first"}


def test_a_digest_resolves_only_in_the_project_that_sent_the_bytes(server, run):
    saved = run.save_files(1, FILES)
    other = server.run()
    other.save(1)
    assert other.get(f"/v1/uploads/{other.project}/{sha256(b'first')}").ok()["state"] == "absent"
    other.put("checkpoints/2", json={"files": listing(FILES)}).fails(409, "missing_blobs")
    other.put("checkpoints/2", json={"from": saved["id"]}).fails(404, "no_such_ref")
    other.get(f"checkpoints/{saved['id']}").fails(404, "no_such_ref")


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"files": []},
        {"files": listing(FILES), "from": "0" * 40},
        {"from": "latest"},
        {"files": [{"path": "a"}]},
        {"files": [{"path": "a", "sha256": "xyz"}]},
        {"files": listing({"../a": b"first"})},
        {"files": listing({"a": b"first", "a/b": b"first"})},
        {"files": listing({"a": b"first"}) + listing({"a": b"second"})},
        {"files": listing(FILES), "metircs": {}},
        [],
    ],
)
def test_a_bad_manifest_is_refused(run, body):
    run.save_files(1, FILES)
    run.put("checkpoints/2", json=body).fails(400)
    assert run.steps(state="all") == [1]


def test_a_manifest_with_a_wrong_size_is_refused(run):
    run.save_files(1, FILES)
    run.put("checkpoints/2", json={"files": [{"path": "a", "sha256": sha256(b"first"), "size": 6}]}).fails(422)


def test_promotion_moves_no_bytes_and_outlives_its_source(server, run):
    source = run.save_files(10, FILES, metrics={"loss": 1, "acc": 0.5}, tag="mine")
    release = server.run(run.project, "release")
    body = {"from": source["id"], "tags": ["v1"], "metrics": {"acc": 0.6}}
    promoted = release.put("checkpoints/1", json=body).ok(201)
    assert promoted["id"] != source["id"]
    assert (promoted["files"], promoted["tags"]) == (source["files"], ["v1"])
    assert promoted["metrics"] == {"loss": 1, "acc": 0.6}
    assert release.put("checkpoints/1", json=body).ok(200) == promoted
    run.delete(force=True).ok()
    assert release.load("v1", "a.txt") == b"first"


def test_inspection_keeps_nothing(run):
    data = (SAMPLES / "single-file-prev" / "ckpt_step_10.pt").read_bytes()
    assert run.post(f"/v1/uploads/{run.project}/inspect", data).ok(200)["step"] == 10
    assert run.get(f"/v1/uploads/{run.project}/{sha256(data)}").ok()["state"] == "absent"


def test_a_checksum_list_counts_when_it_is_a_hard_link(run):
    def tar(listed):
        files = {"model": b"weights", "sums.txt": f"{sha256(listed)}  model\n".encode()}
        return make_tar(files, link("./SHA256SUMS", "sums.txt"))

    wrong, right = tar(b"other weights"), tar(b"weights")
    assert "'model'" in run.put("checkpoints/1/tar", wrong).fails(422, "digest_mismatch")["message"]
    assert paths(run.put("checkpoints/1/tar", right).ok(201)) == ["SHA256SUMS", "model", "sums.txt"]
