"""/v1/mirror: the list, pins and eviction."""

import pytest
from hub_support import cached, hub_error

from harness import in_parallel, random_bytes, shared_cases, wait_until

SIZE = 10_000


def add(hub, name, *paths):
    return hub.add(name, {path: random_bytes(SIZE) for path in paths})


def pin(server, repo, **body):
    return server.post("/v1/mirror/pins", json={"repo": repo.name, **body}, wait=1)


def test_a_pin_prefetches_all_that_an_offline_load_needs(mirror, hub, name):
    repo = add(hub, name, "config.json", "onnx/model.bin", "text/a.txt", *(f"{n}.safetensors" for n in range(9)))
    include = ["*.json", "*.safetensors", "text/"]
    made = pin(mirror, repo, include=include).ok(200)
    assert (made["state"], made["commit"], made["cached_files"], made["size"]) == ("ready", repo.sha, 11, 11 * SIZE)
    assert pin(mirror, repo, include=include).ok(200) == made == mirror.get(f"/v1/mirror/pins/{made['id']}").ok()
    assert made in mirror.get("/v1/mirror").ok()["pins"]
    assert (cached(mirror, repo)["pinned"], cached(mirror, repo)["refs"]) == (True, {"main": repo.sha})

    hub.stop()
    assert mirror.get(repo.api()).ok()["sha"] == repo.sha
    assert mirror.get(repo.url("8.safetensors")).ok() == repo.file("8.safetensors").content
    hub_error(mirror.get(repo.url("onnx/model.bin")), 503)


def test_a_pin_shows_its_progress_and_its_failure(mirror, hub, name):
    repo = add(hub, "datasets/" + name, "a.bin")
    fault = repo.fault("a.bin", pause_at=100, flip_at=200)
    made = mirror.post("/v1/mirror/pins", json={"repo": name, "type": "dataset"}).ok(202)
    assert (made["repo"], made["state"], made["cached_size"]) == (repo.name, "fetching", 0)
    fault.resume.set()
    error = wait_until(lambda: mirror.get(f"/v1/mirror/pins/{made['id']}").ok()["error"], "the pin to fail")
    assert "do not hash to" in error
    repo.fault("a.bin", flip_at=1)
    assert "do not hash to" in pin(mirror, repo).fails(503, "upstream_unavailable")["message"]
    assert pin(mirror, repo).ok(200)["id"] == made["id"]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ({"include": ["*.bin", "*.safetensor"]}, 404, "no_file"),
        ({"revision": "nope"}, 404, "no_such_ref"),
        ({"repo": "nobody/nothing"}, 404, "no_repo"),
        ({"repo": "a/b/c"}, 404, "no_repo"),
        ({"repo": ""}, 404, "no_repo"),
        ({"type": "space"}, 400, "bad_request"),
        ({"inclde": []}, 400, "unknown_field"),
        ({"include": ["*"] * 1001}, 413, "too_large"),
    ],
)
def test_a_bad_pin_is_refused(mirror, hub, name, body, status, code):
    repo = add(hub, name, "a.bin")
    assert mirror.post("/v1/mirror/pins", json={"repo": name, **body}).fails(status, code)["hint"]
    assert name not in mirror.get("/v1/mirror/pins").text
    assert not repo.sent


def test_lists_are_paged(mirror, hub, name):
    for index in range(3):
        pin(mirror, add(hub, f"{name}-{index}", "a.bin")).ok()
    for path in ("/v1/mirror", "/v1/mirror/pins"):
        assert mirror.items(path, limit=2) == mirror.get(path).ok()["items"]


def test_the_least_recently_used_file_goes_and_a_pinned_one_stays(make_server, hub, name):
    server = make_server(*hub.flags, "--hub-cache-size", str(3 * SIZE))
    repo = add(hub, name, "pinned.bin", "used.bin", "idle.bin", "new.bin")
    made = pin(server, repo, include="pinned.bin").ok()
    for path in ("used.bin", "idle.bin", "used.bin", "new.bin"):
        server.get(repo.url(path)).ok()
    server.post("/v1/admin/gc", wait=1).ok()
    assert server.get("/v1/mirror").ok()["size"] == 3 * SIZE
    assert len(server.blob_keys()) == 3
    for path in ("pinned.bin", "used.bin", "new.bin", "idle.bin"):
        assert server.get(repo.url(path)).ok() == repo.file(path).content
    assert repo.sent == {"pinned.bin": SIZE, "used.bin": SIZE, "new.bin": SIZE, "idle.bin": 2 * SIZE}

    server.flags[-1] = "1"
    server.restart().post("/v1/admin/gc", wait=1).ok()
    assert len(server.blob_keys()) == 1
    for _ in range(2):
        server.delete(f"/v1/mirror/pins/{made['id']}").ok(204)
    server.post("/v1/admin/gc", wait=1, dry_run=1).ok()
    assert cached(server, repo)["files"] == 1
    server.post("/v1/admin/gc", wait=1).ok()
    assert server.blob_keys() == []


@pytest.mark.concurrent
def test_downloads_stay_right_in_a_cache_that_is_too_small(make_server, hub, name):
    server = make_server(*hub.flags, "--hub-cache-size", str(SIZE // 2))
    paths = [f"{index}.bin" for index in range(4)]
    repo = add(hub, name, *paths)

    def work(index):
        for turn in range(8):
            path = paths[(index + turn) % len(paths)]
            assert server.get(repo.url(path)).ok() == repo.file(path).content
            if index == 0:
                server.post("/v1/admin/gc", wait=1).ok()

    in_parallel(work, range(6))


def test_evicting_a_repo_leaves_a_run_with_equal_bytes_alone(mirror, hub, name):
    repo = add(hub, name, "a.bin", "b.bin")
    pin(mirror, repo).ok()
    run = mirror.run()
    run.save(1, repo.file("a.bin").content)
    only_mirrored = mirror.blob_key(repo.file("b.bin").content)
    mirror.delete(f"/v1/mirror/repos/{name}").fails(409, "conflict")
    assert mirror.delete(f"/v1/mirror/repos/{name}", force=1).ok() == {"repo": name, "files": 2, "size": 2 * SIZE}
    mirror.delete(f"/v1/mirror/repos/{name}").fails(404, "no_repo")
    mirror.post("/v1/admin/gc", wait=1).ok()
    assert cached(mirror, repo) is None
    assert only_mirrored not in mirror.blob_keys()
    assert run.load() == repo.file("a.bin").content


@shared_cases.each_choice(with_exclude=False)
def test_a_pin_chooses_as_the_table_says(mirror, hub, name, choice):
    repo = add(hub, name, *shared_cases.PATHS)
    reply = pin(mirror, repo, include=choice.include)
    if not choice.chosen:
        reply.fails(404, "no_file")
        return
    hub.stop()
    assert reply.ok(200)["files"] == len(choice.chosen)
    # The server tries upstream three times for each file that it lacks, with pauses between.
    replies = in_parallel(lambda path: (path, mirror.get(repo.url(path, repo.sha))), shared_cases.PATHS)
    assert [path for path, reply in replies if reply.status == 200] == choice.chosen
