"""Ranges and conditions on downloads."""

import pytest

from harness import curl, random_bytes

PIECE = 256 * 1024
DATA = random_bytes(3 * PIECE + 1000, seed=1)
SIZE = len(DATA)


@pytest.fixture
def saved(run):
    """The id of a checkpoint whose only file is DATA."""
    return run.save(1, DATA)["id"]


def test_ranges_give_exactly_their_bytes(run, saved):
    for text, first, end in [
        ("0-0", 0, 1),
        ("0-", 0, SIZE),
        ("5-9", 5, 10),
        (f"{PIECE - 1}-{PIECE}", PIECE - 1, PIECE + 1),
        (f"7-{2 * PIECE + 7}", 7, 2 * PIECE + 8),
        (f"{SIZE - 1}-", SIZE - 1, SIZE),
        (f"10-{10**30}", 10, SIZE),
        ("-3", SIZE - 3, SIZE),
        (f"-{SIZE + 5}", 0, SIZE),
    ]:
        response = run.download(saved, headers={"Range": f"bytes={text}"})
        assert response.ok(206) == DATA[first:end], text
        assert response.headers["Content-Range"] == f"bytes {first}-{end - 1}/{SIZE}"


def test_impossible_ranges_are_416_with_the_size(run, saved):
    for text in (f"{SIZE}-", f"{10**30}-", "-0", "9-5", "x-y", "", "-"):
        response = run.download(saved, headers={"Range": f"bytes={text}"})
        response.fails(416, "bad_range")
        assert response.headers["Content-Range"] == f"bytes */{SIZE}"


def test_other_units_and_several_ranges_give_the_whole(run, saved):
    for text in ("items=0-1", "bytes=0-1,5-6"):
        assert run.download(saved, headers={"Range": text}).ok(200) == DATA


def test_an_empty_file_downloads_from_zero(run):
    saved = run.save(1, b"", "empty.txt")["id"]
    assert run.download(saved, headers={"Range": "bytes=0-"}).ok(200) == b""


def test_conditions(run, saved):
    etag = run.download(saved).headers["ETag"]
    for listed in (etag, f'"other", W/{etag}', "*"):
        response = run.download(saved, headers={"If-None-Match": listed})
        assert (response.status, response.body, response.headers["ETag"]) == (304, b"", etag)
    assert run.download(saved, headers={"If-None-Match": '"other"'}).ok(200) == DATA
    assert run.download(saved, headers={"If-Match": etag}).ok(200) == DATA
    run.download(saved, headers={"If-Match": f"W/{etag}"}).fails(412, "precondition_failed")


def test_resuming_from_a_name_that_moves_needs_proof(run, saved):
    etag = run.download().headers["ETag"]
    for unsafe in ({"Range": "bytes=5-"}, {"Range": f"bytes={SIZE}-"}, {"Range": "bytes=5-", "If-Match": "*"}):
        assert saved in run.download(headers=unsafe).fails(428, "precondition_required")["hint"]
    assert run.download(headers={"Range": "bytes=0-4"}).ok(206) == DATA[:5]
    assert run.download(headers={"Range": "bytes=5-", "If-Range": etag}).ok(206) == DATA[5:]

    run.save(2, b"a later checkpoint")
    assert run.download(headers={"Range": "bytes=5-", "If-Range": etag}).ok(200) == b"a later checkpoint"
    run.download(headers={"Range": "bytes=5-", "If-Match": etag}).fails(412, "precondition_failed")


def test_curl_resumes_by_id(run, saved, tmp_path):
    (tmp_path / "part").write_bytes(DATA[: PIECE + 17])
    curl("-f", "-C", "-", "-o", tmp_path / "part", f"{run.url}/checkpoints/{saved}/file")
    assert (tmp_path / "part").read_bytes() == DATA


def test_head_reads_no_bytes_and_early_damage_is_an_error(server, run):
    data = random_bytes(2 * PIECE)
    run.save(1, data)
    server.corrupt_blob(data)
    assert run.head("checkpoints/1/file").headers["Content-Length"] == str(len(data))
    assert run.checkpoint(1)["health"] == "ok"
    run.download(1).fails(409, "damaged_blob")


def test_late_damage_cuts_the_reply(server, run):
    data = random_bytes(2 * PIECE)
    run.save(1, data)
    server.corrupt_blob(data, offset=len(data) - 1)
    result = curl("-f", f"{run.url}/checkpoints/1/file", check=False)
    assert (result.returncode, result.stdout) == (18, data[:PIECE])


def test_a_file_name_stays_one_header(run):
    run.save(1, b"x", 'dir/模 "a".bin')
    assert run.download().headers["Content-Disposition"] == (
        "attachment; filename=\"___ _a_.bin\"; filename*=UTF-8''%E6%A8%A1%20%22a%22.bin"
    )
