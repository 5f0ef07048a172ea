"""POST /v1/uploads/PROJECT/inspect keeps nothing, and disturbs nothing that is kept."""

import pytest
from blob_tools import MIB, cut_upload, gc, spool, upload_path, upload_state, wait_idle, wait_spooled

from harness import SAMPLES, random_bytes, sha256
from harness.wire import Wire


@pytest.fixture
def server(make_server):
    """Its own, so that its spool and its store hold only what the test put there."""
    return make_server("--draft-ttl", "1h")


def inspection(run, data):
    return f"/v1/uploads/{run.project}/inspect?sha256={sha256(data)}"


@pytest.mark.parametrize("with_digest", [False, True])
def test_it_works_at_the_quota(server, run, with_digest):
    data = (SAMPLES / "single-file-prev" / "ckpt_step_10.pt").read_bytes()
    server.patch(f"/v1/projects/{run.project}", json={"quota_bytes": 0}).ok()
    found = run.post(f"/v1/uploads/{run.project}/inspect", data, sha256=sha256(data) if with_digest else None).ok(200)
    assert (found["state"], found["step"]) == ("inspected", 10)
    assert (server.blob_keys(), spool(server)) == ([], [])


def test_a_cut_one_leaves_nothing(server, run):
    data = random_bytes(2 * MIB)
    with Wire(server) as wire:
        wire.start("POST", inspection(run, data), f"Content-Length: {len(data)}").send(data[:MIB])
        wait_spooled(server, MIB)
    wait_idle(server)
    assert (upload_state(run, data), spool(server)) == (("absent", 0), [])


def test_it_leaves_a_cut_upload_of_the_same_bytes_alone(server, run):
    data = random_bytes(2 * MIB)
    cut_upload(server, run, 1, data, MIB)
    run.post(inspection(run, data), data).ok(200)
    assert upload_state(run, data) == ("partial", MIB)


def test_it_does_not_reserve_stored_bytes(server, run):
    data = random_bytes(100)
    run.put(upload_path(run, data), data).ok()
    server.sql("UPDATE blob_owners SET touched_at = now() - interval '61 min', promised_at = now() - interval '61 min'")
    with Wire(server) as wire:
        reply = wire.start("POST", inspection(run, data), "Content-Length: 100", "Expect: 100-continue").reply()
    assert reply.ok(200)["size"] == 100
    assert gc(server)["freed_bytes"] == 100
