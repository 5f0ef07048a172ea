"""A project's quota, against uploads that overlap."""

import contextlib

import pytest
from registry_tools import listing, make_tar, set_quota, used_bytes

from harness import in_parallel, random_bytes, sha256, wait_until
from harness.wire import Wire


def request_for(run, way, size):
    """The target and the body that bring `size` new bytes."""
    data = random_bytes(size)
    if way == "file":
        return run.target("checkpoints/1/files/f"), data
    if way == "bytes":
        return f"/v1/uploads/{run.project}/{sha256(data)}", data
    piece = size // (1 if way == "tar" else 300)
    return run.target("checkpoints/1/tar"), make_tar({f"f{at}": data[at : at + piece] for at in range(0, size, piece)})


@pytest.fixture
def begin(server):
    """Sends the first half of a request that has been admitted. Returns a function that ends it, with its status."""
    with contextlib.ExitStack() as wires:

        def begin(target, body):
            wire = wires.enter_context(Wire(server))
            wire.start("PUT", target, f"Content-Length: {len(body)}", "Expect: 100-continue").await_continue()
            wire.send(body[: len(body) // 2])
            return lambda: wire.send(body[len(body) // 2 :]).reply().status

        yield begin


WAYS = ["file", "bytes", "tar", "tar of many files"]


@pytest.mark.parametrize("way", WAYS)
def test_of_uploads_that_began_together_the_first_to_finish_gets_the_room(server, run, begin, way):
    set_quota(run, 1_000_000)
    finishes = [begin(*request_for(server.run(run.project, name), way, 900_000)) for name in "abc"]
    assert [finish() for finish in finishes] == [201, 507, 507]
    assert used_bytes(run) == 900_000


@pytest.mark.concurrent
def test_uploads_that_finish_together_cannot_share_the_room(server, run, begin):
    set_quota(run, 1_000_000)
    finishes = [begin(*request_for(server.run(run.project, f"r{n}"), way, 900_000)) for n, way in enumerate(WAYS * 2)]
    assert sorted(in_parallel(lambda finish: finish(), finishes)) == [201] + [507] * 7
    assert used_bytes(run) == 900_000


@pytest.mark.parametrize("way", WAYS)
def test_a_quota_holds_for_an_upload_that_began_before_it_was_set(run, begin, way):
    finish = begin(*request_for(run, way, 900_000))
    set_quota(run, 500_000)
    assert (finish(), used_bytes(run)) == (507, 0)


def test_a_tar_gets_the_room_that_was_made_while_it_came(run, begin):
    set_quota(run, 600_000)
    finish = begin(*request_for(run, "tar of many files", 900_000))
    set_quota(run, None)
    assert finish() == 201


def test_tars_that_come_to_a_full_project_do_not_fill_the_store(make_server):
    server = make_server()
    run = server.run()
    set_quota(run, 1_000_000)
    run.save(1, random_bytes(990_000))
    for way in ("tar", "tar of many files"):
        run.put(*request_for(run, way, 900_000)).fails(507, "over_quota")
    wait_until(lambda: len(server.blob_keys()) == 1, "the refused bytes to leave the store")


def test_a_refused_tar_takes_no_room_and_gives_no_bytes(run):
    files = {f"f{n}": random_bytes(1000) for n in range(200)}
    set_quota(run, 150_000)
    run.put("checkpoints/1/tar", make_tar(files)).fails(507, "over_quota")
    run.put("checkpoints/1/tar", make_tar(dict(list(files.items())[:100])), files=7).fails(422)
    assert used_bytes(run) == 0
    missing = run.put("checkpoints/1", json={"files": listing(files)}).fails(409, "missing_blobs")["missing"]
    assert len(missing) == 200


def test_a_tar_that_cannot_fit_is_refused_before_its_end(run):
    set_quota(run, 10_000)
    whole = make_tar({f"f{n}": random_bytes(1000) for n in range(200)})
    run.put("checkpoints/1/tar", whole[: len(whole) // 2]).fails(507, "over_quota")  # and not as a cut tar


def test_a_tar_pays_once_for_bytes_that_repeat_and_not_for_those_of_the_project(run):
    had, repeated = random_bytes(1000), random_bytes(1000)
    run.save(1, had)
    set_quota(run, 2000)
    run.put("checkpoints/2/tar", make_tar({f"f{n}": (had, repeated)[n % 2] for n in range(200)})).ok(201)
    assert used_bytes(run) == 2000


def test_damage_can_be_healed_at_the_quota(make_server):
    server = make_server()
    run, data = server.run(), random_bytes(1000)
    run.save(1, data)
    set_quota(run, 1000)
    server.corrupt_blob(data)
    assert server.post("/v1/admin/scrub", wait=1).ok()["damaged"] == 1
    run.save(1, data)
    assert run.load() == data
