"""Cut uploads, and continuing them."""

import contextlib
import hashlib
import subprocess

import pytest
from blob_tools import (
    BLOCK,
    MIB,
    NO_GRACE,
    assert_nothing_leaks,
    begin_upload,
    cut_upload,
    gc,
    resume,
    spool,
    upload_state,
    wait_idle,
    wait_spooled,
)

from harness import clean_env, curl, in_parallel, random_bytes, sha256, wait_until


@pytest.fixture(scope="module")
def server(make_module_server):
    return make_module_server(*NO_GRACE)


@pytest.fixture(autouse=True)
def _no_leftovers(server):
    yield
    assert_nothing_leaks(server)
    assert spool(server) == []


@pytest.mark.parametrize("size", [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 4 * MIB + 1, 13 * MIB + 17])
def test_sizes_around_blocks_and_the_hashing_thread(run, size):
    data = random_bytes(size)
    assert run.save(1, data, "data.raw", sha256=None)["files"][0]["sha256"] == sha256(data)
    assert run.load(1) == data


@pytest.mark.concurrent
def test_more_long_streams_than_hashing_threads(run):
    files = [random_bytes(9 * MIB + step) for step in range(8)]
    in_parallel(lambda step: run.save(step, files[step]), range(8))
    assert [sha256(run.load(step)) for step in range(8)] == [sha256(data) for data in files]


def test_a_cut_body_without_a_digest_leaves_nothing(server, run):
    data = random_bytes(3 * MIB)
    cut_upload(server, run, 1, data, 2 * MIB, digest=False)
    assert spool(server) == []
    assert upload_state(run, data) == ("absent", 0)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


@pytest.mark.parametrize(("size", "sent"), [(1000, 400), (9 * MIB, 6 * MIB + 5), (3 * MIB, 3 * MIB - 1)])
def test_curl_resumes_a_cut_upload(server, run, tmp_path, size, sent):
    data = random_bytes(size)
    (tmp_path / "model.bin").write_bytes(data)
    cut_upload(server, run, 1, data, sent)
    assert upload_state(run, data) == ("partial", sent)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")

    url = f"{run.url}/checkpoints/1/files/model.bin?sha256={sha256(data)}"
    reply = curl("-o", "/dev/null", "-w", "%{http_code} %{size_upload}", "-C", sent, "-T", tmp_path / "model.bin", url)
    assert reply.stdout.decode() == f"201 {size - sent}"
    assert run.load() == data
    assert upload_state(run, data)[0] == "stored"


def test_an_upload_may_be_cut_again_and_resumed_from_an_earlier_byte(server, run):
    data = random_bytes(4 * MIB)
    cut_upload(server, run, 1, data, MIB)
    cut_upload(server, run, 1, data, 3 * MIB, offset=MIB)
    assert upload_state(run, data) == ("partial", 3 * MIB)
    resume(run, 1, data, 2 * MIB).ok(201)
    assert run.load() == data


def test_a_gap_is_refused_with_the_real_offset(server, run):
    data = random_bytes(5000)
    assert resume(run, 1, data, 10).fails(409, "bad_offset")["offset"] == 0
    cut_upload(server, run, 1, data, 1000)
    error = resume(run, 1, data, 1001).fails(409, "bad_offset")
    assert error["offset"] == 1000
    assert "-C 1000" in error["hint"]
    resume(run, 1, data, 1000).ok(201)


def test_another_project_cannot_continue_or_see_a_partial(server, run):
    data = random_bytes(5000)
    cut_upload(server, run, 1, data, 4999)
    other = server.run()
    assert upload_state(other, data) == ("absent", 0)
    assert resume(other, 1, data, 4999).fails(409, "bad_offset")["offset"] == 0


@pytest.mark.concurrent
def test_one_writer_continues_at_a_time(server, run):
    data = random_bytes(5000)
    cut_upload(server, run, 1, data, 1000)
    with contextlib.closing(begin_upload(run, 1, data, 2000, offset=1000)) as first:
        wait_spooled(server, 2000)
        resume(run, 1, data, 2000).fails(409, "upload_busy")
        assert gc(server)["partial_uploads"] == 0
        first.send(data[2000:])
        assert first.getresponse().status == 201
    assert run.load() == data


@pytest.mark.concurrent
def test_a_stuck_writer_does_not_keep_others_from_sending_the_whole_file(server, run):
    data = random_bytes(2 * MIB)
    with contextlib.closing(begin_upload(run, 1, data, 1000)):
        wait_spooled(server, 1000)
        in_parallel(lambda step: run.save(step, data), range(2, 10))
    assert [run.load(step) == data for step in range(2, 10)] == [True] * 8


def test_the_kept_start_is_hashed_again(server, run):
    data = random_bytes(2 * MIB)
    cut_upload(server, run, 1, data, MIB)
    [partial] = (server.data / "spool").iterdir()
    with partial.open("r+b") as file:
        file.write(bytes([data[0] ^ 1]))
    assert resume(run, 1, data, MIB).fails(422, "digest_mismatch")["expected"] == sha256(data)
    wait_idle(server)
    assert upload_state(run, data) == ("absent", 0)


def test_a_kill_keeps_only_what_can_be_resumed(server, run):
    data = random_bytes(4 * MIB)
    with (
        contextlib.closing(begin_upload(run, 1, data, 3 * MIB)),
        contextlib.closing(begin_upload(run, 2, data, 2 * MIB, digest=False)),
    ):
        wait_spooled(server, 3 * MIB)
        wait_spooled(server, 2 * MIB)
        server.kill()
    server.start()
    assert len(spool(server)) == 1
    assert upload_state(run, data) == ("partial", 3 * MIB)
    resume(run, 1, data, 3 * MIB).ok(201)
    assert run.load() == data


def test_a_partial_that_has_a_second_name_is_never_written_to(server, run):
    data = random_bytes(5000)
    cut_upload(server, run, 1, data, 3000)
    [partial] = (server.data / "spool").iterdir()
    twin = server.data / "twin"
    twin.hardlink_to(partial)
    assert resume(run, 1, data, 1000).fails(409, "bad_offset")["offset"] == 0
    assert twin.read_bytes() == data[:3000]


def test_gc_removes_a_partial_after_the_draft_ttl(server, run):
    data = random_bytes(5000)
    cut_upload(server, run, 1, data, 1234)
    assert gc(server, dry_run=1)["partial_bytes"] == 1234
    assert upload_state(run, data) == ("partial", 1234)
    assert gc(server)["partial_bytes"] == 1234
    assert upload_state(run, data) == ("absent", 0)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_six_gibibytes_are_cut_resumed_and_read_back_in_little_memory(make_server, tmp_path):
    server = make_server()
    run = server.run()
    path = tmp_path / "model.bin"
    noise = random_bytes(MIB - 8)
    with path.open("wb") as file:
        for index in range(6 << 10):
            file.write(noise + index.to_bytes(8, "big"))
    digest = sha256(path)
    url = f"{run.url}/checkpoints/1/files/model.bin?sha256={digest}"

    def offset():
        return run.get(f"/v1/uploads/{run.project}/{digest}").ok()["offset"]

    with subprocess.Popen(["curl", "-qs", "-T", path, url], env=clean_env()) as first:
        wait_until(lambda: offset() > 4500 * MIB, "most of the upload", timeout=900)
        first.kill()
    wait_idle(server)
    assert 4500 * MIB < offset() < 6144 * MIB
    curl("--fail-with-body", "-C", offset(), "-T", path, url)
    with path.open("rb") as file:
        file.seek((5 << 30) - 100)
        across_pages = file.read(200)
    path.unlink()

    whole = hashlib.sha256()
    with contextlib.closing(run.connect()) as connection:
        connection.request("GET", run.target("checkpoints/1/file"))
        reply = connection.getresponse()
        while chunk := reply.read(MIB):
            whole.update(chunk)
    assert whole.hexdigest() == digest
    ranged = run.download(1, headers={"Range": f"bytes={(5 << 30) - 100}-{(5 << 30) + 99}"})
    assert ranged.ok(206) == across_pages
    assert server.sql("SELECT count(*), sum(length(sums)) FROM block_sums") == [(6, 6 * 4096 * 8)]
    print(f"peak resident memory: {server.resident_bytes() / MIB:.1f} MiB")
    assert server.resident_bytes() < (128 if server.store.env else 64) * MIB
