"""Saving one file, and what is refused."""

import base64
import hashlib
import re

import pytest
from registry_tools import paths

from harness import SAMPLES, curl, random_bytes, sha256

DATA = b"the weights"
DIGEST = sha256(DATA)
BASE64 = base64.b64encode(hashlib.sha256(DATA).digest()).decode()


def test_curl_takes_a_real_file_up_and_back(run, tmp_path):
    sample = SAMPLES / "single-file-prev" / "best.pt"
    curl("--fail-with-body", "-T", sample, f"{run.url}/checkpoints/1000/files/best.pt?sha256={sha256(sample)}")
    curl("-f", "-o", tmp_path / "back", f"{run.url}/checkpoints/latest/file")
    assert (tmp_path / "back").read_bytes() == sample.read_bytes()


def test_the_reply_is_the_checkpoint(run):
    saved = run.upload(7, DATA, metrics={"val_loss": 0.1}, tag="first", attempt="4711.0").ok(201)
    assert re.fullmatch("[0-9a-f]{40}", saved["id"])
    assert saved == run.checkpoint(7)
    expected = {
        "project": run.project,
        "run": "run",
        "step": 7,
        "attempt": "4711.0",
        "state": "complete",
        "health": "ok",
        "kind": "regular",
        "size": len(DATA),
        "tags": ["first"],
        "metrics": {"val_loss": 0.1},
        "files": [{"path": "model.bin", "size": len(DATA), "sha256": DIGEST}],
    }
    assert {key: saved[key] for key in expected} == expected


def test_a_repeat_returns_the_first_result_and_moves_nothing_back(run):
    first = run.upload(1, DATA, metrics={"loss": 2}, tag="good").ok(201)
    run.post("checkpoints/1/metrics", json={"loss": 1}).ok()
    run.save(2, tag="good")
    again = run.upload(1, DATA, metrics={"loss": 2}, tag="good").ok(200)
    assert (again["id"], again["metrics"], again["tags"]) == (first["id"], {"loss": 1}, [])
    assert run.checkpoint("good")["step"] == 2


def test_a_repeat_with_a_new_metric_or_tag_does_not_lose_it(run):
    run.save(1, DATA)
    again = run.upload(1, DATA, metrics={"acc": 0.5}, tag="late").ok(200)
    assert (again["metrics"], again["tags"]) == ({"acc": 0.5}, ["late"])


@pytest.mark.parametrize(("data", "path"), [(b"other bytes", "model.bin"), (DATA, "other.bin")])
def test_a_complete_checkpoint_never_changes(run, data, path):
    first = run.save(1, DATA)
    hint = run.upload(1, data, path).fails(409, "conflict")["hint"]
    assert "replace=1" in hint
    assert "append=1" in hint
    assert run.checkpoint(1) == first


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        (DIGEST.upper(), {}),
        (f"sha256:{DIGEST}", {}),
        (f"{DIGEST}  model.bin", {}),
        (None, {"X-Checksum-Sha256": DIGEST}),
        (None, {"Content-Digest": f"sha-512=:AAAA:, sha-256=:{BASE64}:"}),
        (None, {"Repr-Digest": f"sha-256=:{BASE64}:"}),
    ],
)
def test_every_way_to_give_a_digest_is_checked(run, query, headers):
    error = run.upload(1, b"other bytes", sha256=query, headers=headers).fails(422, "digest_mismatch")
    assert (error["expected"], error["actual"]) == (DIGEST, sha256(b"other bytes"))
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    assert run.get(f"/v1/uploads/{run.project}/{sha256(b'other bytes')}").ok()["state"] == "absent"
    run.upload(1, DATA, sha256=query, headers=headers).ok(201)


@pytest.mark.parametrize("digest", ["", "abc", "g" * 64, DIGEST + "0"])
def test_a_malformed_digest_is_refused(run, digest):
    run.upload(1, DATA, sha256=digest).fails(400, "bad_digest")


def test_digests_that_disagree_are_refused(run):
    run.upload(1, DATA, headers={"X-Checksum-Sha256": "0" * 64}).fails(400, "bad_digest")


def test_the_server_hashes_unless_a_digest_is_required(run, make_server):
    assert run.save(1, DATA, sha256=None)["files"][0]["sha256"] == DIGEST
    strict = make_server("--require-digest").run()
    strict.upload(1, DATA, sha256=None).fails(400, "digest_required")
    strict.upload(1, DATA).ok(201)


def test_a_refused_upload_creates_no_project(run):
    run.upload(1, DATA, sha256="0" * 64).fails(422)
    run.get(f"/v1/projects/{run.project}").fails(404, "no_project")


@pytest.mark.parametrize(
    "path",
    ["../x", "a/../b", "a//b", "./a", "a/", "%2e%2e/x", "a%2F..%2Fb", "%2Fetc", "a%5Cb", "a%0Ab", "a%00b", "%ff", ""],
)
def test_stray_paths_are_refused(run, path):
    run.put(f"checkpoints/1/files/{path}", DATA).fails(400)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_a_path_past_the_limit_is_refused(run):
    run.save(1, path="x" * 1024)
    run.upload(2, DATA, "x" * 1025).fails(413, "too_large")


def test_an_awkward_name_round_trips_through_curl(run, tmp_path):
    name = "模型 č+1%.pt"
    (tmp_path / name).write_bytes(DATA)
    curl("-f", "-T", tmp_path / name, f"{run.url}/checkpoints/1/files/")
    assert paths(run.checkpoint()) == [name]
    assert run.load(1, name) == DATA


def test_an_empty_file_is_fine_but_curl_on_a_folder_is_not(run, tmp_path):
    run.save(1, b"", "done")
    assert run.load(1) == b""
    assert b"tar c -C" in curl("-T", tmp_path, f"{run.url}/checkpoints/2/files/").stdout
    # What most versions of curl send for -T FILE "…/files/?tag=x".
    assert "before any ?" in run.put("checkpoints/2/files/", DATA, tag="x").fails(400, "bad_path")["hint"]
    run.put("checkpoints/2/files/x", iter([])).fails(400, "empty_body")
    assert run.steps() == [1]


def test_a_url_without_the_last_slash_gets_a_hint(run):
    assert run.put("checkpoints/1/files", DATA, sha256=DIGEST).fails(400, "bad_path")["hint"].endswith("/files/")


@pytest.mark.parametrize(("text", "value"), [("1e+03", 1000), ("-0.5", -0.5), ("nan", "NaN"), ("-inf", "-Infinity")])
def test_metrics_in_the_query(run, text, value):
    assert run.put(f"checkpoints/1/files/f?m.eval/lr={text}", DATA).ok()["metrics"] == {"eval/lr": value}


@pytest.mark.parametrize(
    "query",
    ["m.loss=", "m.loss=1,5", "m.=1", "kind=best", "files=0", "tag=latest", "tag=12", "draft=maybe", "attempt="],
)
def test_bad_parameters_are_refused(run, query):
    run.put(f"checkpoints/1/files/f?{query}", DATA).fails(400)


def test_a_misspelt_parameter_names_the_right_one(run):
    error = run.put("checkpoints/1/files/f", DATA, atempt="a").fails(400, "unknown_parameter")
    assert "attempt" in error["hint"]


@pytest.mark.parametrize("step", ["-1", "1.5", "9223372036854775808", "latest", "final"])
def test_a_save_needs_a_step(run, step):
    run.upload(step, DATA).fails(400)


def test_the_ends_of_the_step_range(run):
    assert [run.save(step)["step"] for step in ("0000000000", 2**63 - 1)] == [0, 2**63 - 1]
    assert run.checkpoint()["step"] == 2**63 - 1


def test_a_bad_name_gets_a_suggestion_that_works(server, project):
    error = server.put(f"/v1/runs/{project}/lr%3D3e-4%20big/checkpoints/1/files/f", DATA).fails(400, "bad_name")
    suggestion = re.search(r"lr[\w.-]*big", error["hint"])[0]
    server.run(project, suggestion).save(1)


def uploaded_by_curl(url, file):
    status, size = curl("-T", file, "-o", "/dev/null", "-w", "%{http_code} %{size_upload}", url).stdout.split()
    return int(status), int(size)


def test_what_can_be_answered_before_the_body_is(server, run, tmp_path):
    data = random_bytes(2_000_000)
    file = tmp_path / "model.bin"
    file.write_bytes(data)
    query = f"files/model.bin?sha256={sha256(data)}"
    assert uploaded_by_curl(f"{run.url}/checkpoints/1/{query}", file) == (201, len(data))
    assert uploaded_by_curl(f"{run.url}/checkpoints/1/{query}", file) == (200, 0)
    assert uploaded_by_curl(f"{run.url}/checkpoints/2/{query}", file) == (201, 0)
    assert run.load(2) == data

    run.save(3)
    assert uploaded_by_curl(f"{run.url}/checkpoints/3/{query}", file) == (409, 0)
    assert uploaded_by_curl(f"{run.url}/checkpoints/3/files/", file) == (409, 0)
    assert uploaded_by_curl(f"{run.url}/checkpoints/4/{query}&files=2", file) == (400, 0)
    # A digest is no key to another project's bytes.
    assert uploaded_by_curl(f"{server.run().url}/checkpoints/1/{query}", file) == (201, len(data))


@pytest.mark.parametrize("header", ["bytes 0-3/11", "bytes 4-10/*", "items 0-10/11", "bytes 12-10/11"])
def test_a_content_range_that_is_not_the_rest_of_the_file_is_refused(run, header):
    run.upload(1, DATA, headers={"Content-Range": header}).fails(400)
