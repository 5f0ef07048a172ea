"""Downloads."""

import re

import pytest
from registry_tools import read_tar

from harness import curl, random_bytes, sha256, shared_cases

FILES = {"config.json": b"{}", "optim/state": b"optimizer", "weights": b"0123456789"}


def test_headers_say_what_the_bytes_are(run):
    saved = run.save(7, b"<html>", "page.html")
    for response in (run.download(), run.download(7, "page.html"), run.head("checkpoints/latest/file")):
        assert response.status == 200
        assert {name: response.headers[name] for name in ("Content-Type", "X-Content-Type-Options")} == {
            "Content-Type": "application/octet-stream",
            "X-Content-Type-Options": "nosniff",
        }
        assert response.headers["Content-Length"] == "6"
        assert response.headers["ETag"] == f'"{sha256(b"<html>")}"'
        assert response.headers["X-Checksum-Sha256"] == sha256(b"<html>")
        assert (response.headers["X-Checkpoint-Id"], response.headers["X-Checkpoint-Step"]) == (saved["id"], "7")
    assert run.get("checkpoints/0000007/id").ok().decode().strip() == saved["id"]


def test_file_needs_there_to_be_only_one(run):
    run.save_files(1, FILES)
    assert run.download().fails(409, "ambiguous")["files"] == list(FILES)
    run.download(1, "absent").fails(404, "no_file")


@pytest.mark.parametrize("ref", ["latest", "best", "v1"])
def test_a_download_is_not_resumed_from_a_name_that_moves(run, ref):
    saved = run.save_files(1, FILES, tag="v1", metrics={"val_loss": 1})
    tail = {"Range": "bytes=4-"}
    hint = run.download(ref, "weights", headers=tail).fails(428, "precondition_required")["hint"]
    url = re.search(rf"http://\S*/{saved['id']}/files/weights", hint)[0]
    assert curl("-f", "-r", "4-", url).stdout == b"456789"
    assert run.download(ref, "weights", headers={"Range": "bytes=0-3"}).ok(206) == b"0123"
    assert run.download(ref, "weights", headers={**tail, "If-Range": f'"{sha256(b"0123456789")}"'}).ok(206) == b"456789"
    assert run.download(ref, "weights", headers={**tail, "If-Range": '"other"'}).ok(200) == b"0123456789"
    assert "/tar?include=" in run.get(f"checkpoints/{ref}/tar", include="w*", headers=tail).fails(428)["hint"]


def test_curl_resumes_a_tar_by_id(run, tmp_path):
    saved = run.save_files(1, {**FILES, "big": random_bytes(700_000)})
    whole = run.get("checkpoints/latest/tar").ok()
    (tmp_path / "part").write_bytes(whole[:300_001])
    curl("-f", "-C", "-", "-o", tmp_path / "part", f"{run.url}/checkpoints/{saved['id']}/tar")
    assert (tmp_path / "part").read_bytes() == whole


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, list(FILES)),
        ({"include": "*.json"}, ["config.json"]),
        ({"include": ["*.json", "weights"]}, ["config.json", "weights"]),
        ({"exclude": "optim"}, ["config.json", "weights"]),
        ({"include": "*", "exclude": ["optim/*", "w*"]}, ["config.json"]),
        ({"include": "", "exclude": ""}, list(FILES)),
    ],
)
def test_tar_and_sums_take_patterns(run, query, expected):
    run.save_files(1, FILES)
    assert read_tar(run.get("checkpoints/1/tar", **query).ok()) == {path: FILES[path] for path in expected}
    sums = run.get("checkpoints/1/sha256sums", **query).ok().decode()
    assert sums == "".join(f"{sha256(FILES[path])}  {path}\n" for path in expected)


def test_patterns_that_leave_nothing_are_an_error(run):
    run.save_files(1, FILES)
    run.get("checkpoints/1/tar", include="*.pt").fails(404, "no_file")


@shared_cases.each_choice()
def test_include_and_exclude_choose_as_the_table_says(run, choice):
    run.save_files(1, shared_cases.FILES)
    tar, sums = (
        run.get(f"checkpoints/1/{route}", include=choice.include, exclude=choice.exclude)
        for route in ("tar", "sha256sums")
    )
    if choice.chosen:
        assert list(read_tar(tar.ok())) == [line[66:] for line in sums.text.splitlines()] == choice.chosen
    else:
        tar.fails(404, "no_file")
        sums.fails(404, "no_file")
