"""Fills: shared, streamed, verified, and safe across cuts and crashes."""

import pytest
from hub_support import MIB, Download, cached, hub_error

from harness import Gate, in_parallel, random_bytes, sha256, wait_until


@pytest.fixture
def weights():
    return random_bytes(MIB)


@pytest.fixture
def repo(hub, name, weights):
    return hub.add(name, {"model.bin": weights, "vocab.txt": weights[::-1]})


def fills(mirror):
    return mirror.get("/v1/mirror").ok()["fills"]


@pytest.mark.concurrent
def test_32_clients_share_one_fill_and_stream_while_it_runs(mirror, repo, weights):
    fault = repo.fault("model.bin", pause_at=1000)
    downloads = in_parallel(lambda _: Download(mirror, repo.url("model.bin")).read(1000), range(32))
    [fill] = fills(mirror)
    assert (fill["path"], fill["received"], fill["size"], fill["clients"]) == ("model.bin", 1000, MIB, 32)
    fault.resume.set()
    assert all(in_parallel(lambda download: download.finish() and download.data == weights, downloads))
    assert repo.sent["model.bin"] == MIB

    assert mirror.get(repo.url("model.bin")).ok() == weights
    counters = {key: cached(mirror, repo)[key] for key in ("hits", "misses", "bytes_served", "bytes_fetched", "size")}
    assert counters == {"hits": 1, "misses": 32, "bytes_served": 33 * MIB, "bytes_fetched": MIB, "size": MIB}
    assert "ckptd_mirror_hits_total" in mirror.get("/metrics").text


def test_a_fill_outlives_its_first_client(mirror, repo, weights):
    fault = repo.fault("model.bin", pause_at=1000)
    first = Download(mirror, repo.url("model.bin")).read(1000)
    first.response.close()
    first.connection.close()
    wait_until(lambda: fills(mirror)[0]["clients"] == 0, "the server to notice that the client left")
    fault.resume.set()
    wait_until(lambda: cached(mirror, repo)["files"] == 1, "the fill")
    assert mirror.get(repo.url("model.bin")).ok() == weights
    assert repo.sent["model.bin"] == MIB


@pytest.mark.parametrize("path", ["model.bin", "vocab.txt"])
def test_a_cut_is_resumed_with_a_range(mirror, repo, path):
    repo.fault(path, cut_at=300_000)
    repo.fault(path, status=500)
    repo.fault(path, cut_at=700_000)
    assert mirror.get(repo.url(path)).ok() == repo.file(path).content
    assert repo.sent[path] == MIB


def test_an_upstream_that_ignores_the_range_does_no_harm(mirror, repo, weights):
    repo.fault("model.bin", cut_at=300_000)
    repo.fault("model.bin", ignore_range=True)
    assert mirror.get(repo.url("model.bin")).ok() == weights


def test_a_large_file_comes_in_bounded_ranges(make_server, hub, repo, weights):
    server = make_server(*hub.flags, "--hub-range-size", "400000")
    assert server.get(repo.url("model.bin")).ok() == weights
    ranges = [request.headers["Range"] for request in hub.asked(repo.url("model.bin", repo.sha))]
    assert [each for each in ranges if each] == ["bytes=0-399999", "bytes=400000-799999", f"bytes=800000-{MIB - 1}"]


@pytest.mark.concurrent
@pytest.mark.parametrize("path", ["model.bin", "vocab.txt"])
def test_a_flipped_byte_completes_nothing_and_nobody_resumes_onto_it(mirror, repo, path):
    right = repo.file(path).content
    keys = mirror.blob_keys()
    fault = repo.fault(path, flip_at=10, pause_at=500_000)
    whole = Download(mirror, repo.url(path)).read(500_000)
    piece = Download(mirror, repo.url(path), {"Range": "bytes=0-99999"}).read(1000)
    fault.resume.set()
    assert not whole.finish()
    assert not piece.finish()
    assert cached(mirror, repo)["files"] == 0
    assert mirror.blob_keys() == keys

    assert mirror.get(repo.url(path)).ok() == right
    resumed = mirror.get(repo.url(path, repo.sha), headers={"Range": "bytes=500000-"})
    assert "from the start" in hub_error(resumed, 409)
    assert mirror.get(repo.url(path), headers={"Range": "bytes=5-99"}).ok(206) == right[5:100]


def test_a_wrong_small_file_is_a_plain_error_and_leaves_no_trace(mirror, hub, name):
    repo = hub.add(name, {"config.json": b"[1, 2, 3]"})
    repo.fault("config.json", flip_at=1)
    assert "do not hash to" in hub_error(mirror.get(repo.url("config.json")), 503)
    assert mirror.get(repo.url("config.json"), headers={"Range": "bytes=1-"}).ok(206) == b"1, 2, 3]"


def test_a_client_may_resume_within_a_fill_and_after_a_good_one(mirror, repo, weights):
    fault = repo.fault("model.bin", pause_at=500_000)
    first = Download(mirror, repo.url("model.bin")).read(1000)
    second = Download(mirror, repo.url("model.bin"), {"Range": "bytes=1000-"}).read(1000)
    fault.resume.set()
    assert first.finish()
    assert second.finish()
    assert second.data == mirror.get(repo.url("model.bin"), headers={"Range": "bytes=1000-"}).ok(206) == weights[1000:]


def test_the_end_trickles_while_the_verdict_is_awaited(make_server, hub, repo, weights):
    gate = Gate()
    server = make_server(*hub.flags, failpoints={"mirror.fill_received": gate})
    download = Download(server, repo.url("model.bin")).read(MIB - 4096 + 1)
    assert cached(server, repo)["files"] == 0
    gate.open()
    assert download.finish()
    assert download.data == weights


def test_kill_during_a_fill(make_server, hub, repo, weights):
    server = make_server(*hub.flags)
    fault = repo.fault("model.bin", flip_at=10, pause_at=500_000)
    download = Download(server, repo.url("model.bin")).read(400_000)
    server.kill()
    fault.resume.set()
    assert not download.finish()
    server.start()
    hub_error(server.get(repo.url("model.bin"), headers={"Range": "bytes=400000-"}), 409)
    assert server.get(repo.url("model.bin")).ok() == weights


def test_kill_or_failure_between_any_two_steps(make_server, hub, name):
    server = make_server(*hub.flags, start=False)
    for point in ("mirror.fill_begun", "mirror.fill_received", "mirror.fill_sealed", "mirror.fill_recorded"):
        weights = random_bytes(2000)
        repo = hub.add(f"{name}-{point}", {"model.bin": weights, "other.bin": weights[::-1]})
        server.start({point: "kill"})
        with pytest.raises(ConnectionError):
            server.get(repo.url("model.bin"))
        server.wait_killed()
        server.start({point: "fail@1"})
        hub_error(server.get(repo.url("other.bin")), 503)
        assert server.get(repo.url("model.bin")).ok() == weights
        assert server.get(repo.url("other.bin")).ok() == weights[::-1]
        assert repo.sent["model.bin"] == (2 if point in ("mirror.fill_received", "mirror.fill_sealed") else 1) * 2000
        server.stop()


def test_a_listing_that_was_not_saved_is_not_served(make_server, hub, repo):
    server = make_server(*hub.flags, failpoints={"mirror.before_listing": "fail"})
    hub_error(server.get(repo.api("/tree/main")), 503)
    assert len(server.restart().get(repo.api("/tree/main")).ok()) == 2


def test_an_orderly_stop_ends_a_fill_that_hangs(make_server, hub, repo, weights):
    server = make_server(*hub.flags)
    fault = repo.fault("model.bin", pause_at=1000)
    server.post("/v1/mirror/pins", json={"repo": repo.name}).ok(202)
    fault.paused.wait()
    server.restart()
    fault.resume.set()
    wait_until(
        lambda: server.items("/v1/mirror/pins")[0]["state"] == "ready", "the pin to be fetched after the restart"
    )
    hub.stop()
    assert server.get(repo.url("model.bin")).ok() == weights


@pytest.mark.parametrize("damage", ["start", "middle", "gone"])
def test_a_damaged_copy_is_fetched_again_within_the_download(mirror, repo, weights, damage):
    mirror.get(repo.url("model.bin")).ok()
    if damage == "gone":
        mirror.remove_blob(weights)
    else:
        mirror.corrupt_blob(weights, 0 if damage == "start" else 700_000)
    for _ in range(2):
        assert sha256(mirror.get(repo.url("model.bin")).ok()) == sha256(weights)
    assert repo.sent["model.bin"] == 2 * MIB


def test_another_node_serves_what_one_has_fetched(make_server, hub, repo, weights):
    first = make_server(*hub.flags)
    second = make_server.node(first, *hub.flags)
    assert first.get(repo.url("model.bin")).ok() == second.get(repo.url("model.bin")).ok() == weights
    assert repo.sent["model.bin"] == MIB


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(make_server, hub, name, tmp_path):
    with (path := tmp_path / "model.bin").open("wb") as file:
        file.truncate(2048 * MIB)
    repo = hub.add(name, {"model.bin": path})
    server = make_server(*hub.flags)
    response = Download(server, repo.url("model.bin")).response
    assert sum(map(len, iter(lambda: response.read(MIB), b""))) == 2048 * MIB
    assert server.resident_bytes() < 200 * MIB
