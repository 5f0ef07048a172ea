"""The Hub's read routes, for mirrored repos."""

import urllib.request

import pytest
from hub_support import cached, hub_error, settle

from harness import curl, random_bytes, sha256, unique_name
from harness.hub import git_oid

CONFIG = b'{"model_type": "tiny"}'


@pytest.fixture
def repo(hub, name):
    files = {"config.json": CONFIG, "best.pt": random_bytes(300_000), "sub/a b+é#.txt": b"odd", "sub/deep/empty": b""}
    return hub.add(name, files)


def test_plain_clients_get_the_file(mirror, repo):
    weights = repo.file("best.pt").content
    assert curl("-fL", mirror.url + repo.url("best.pt") + "?download=true").stdout == weights
    for path, file in repo.commits[repo.sha].items():
        with urllib.request.urlopen(mirror.url + repo.url(path)) as response:
            assert response.read() == file.content
    assert repo.sent["best.pt"] == len(weights)


@pytest.mark.parametrize("path", ["best.pt", "config.json", "sub/a b+é#.txt", "sub/deep/empty"])
def test_head_comes_from_metadata_and_pins_the_commit(mirror, hub, repo, path):
    file = repo.file(path)
    moved = mirror.head(repo.url(path))
    assert (moved.status, moved.headers["Location"]) == (307, repo.url(path, repo.sha))
    head = mirror.head(moved.headers["Location"])
    assert head.status == 200
    assert head.headers["X-Repo-Commit"] == repo.sha
    assert head.headers["ETag"] == f'"{sha256(file.content) if path == "best.pt" else git_oid(file.content)}"'
    assert head.headers["Content-Length"] == str(file.size)
    for response in (moved, head):
        assert not [header for header in response.headers if "xet" in header.lower() or header.lower() == "link"]
    assert not repo.sent


def test_size_comes_from_the_listing_when_head_has_none(mirror, hub, repo):
    hub.sizes_on_head = False
    assert mirror.head(repo.url("config.json", repo.sha)).headers["Content-Length"] == str(len(CONFIG))


def test_ranges_and_conditions(mirror, repo):
    weights = repo.file("best.pt").content
    assert mirror.get(repo.url("best.pt"), headers={"If-None-Match": f'"{sha256(weights)}"'}).status == 304
    assert not repo.sent
    for wanted, expected in [("100-199", weights[100:200]), ("299000-", weights[299000:]), ("-5", weights[-5:])]:
        assert mirror.get(repo.url("best.pt"), headers={"Range": f"bytes={wanted}"}).ok(206) == expected
    assert mirror.get(repo.url("best.pt"), headers={"Range": "bytes=300000-"}).status == 416


def test_error_codes(mirror, repo):
    missing = mirror.head(repo.url("absent.json"))
    hub_error(missing, 404, "EntryNotFound")
    assert missing.headers["X-Repo-Commit"] == repo.sha
    hub_error(mirror.get(repo.api("/tree/main/additional_chat_templates")), 404, "EntryNotFound")
    for target in (repo.url("config.json", "nope"), repo.api("/revision/nope"), repo.api(f"/tree/{'0' * 40}")):
        hub_error(mirror.get(target), 404, "RevisionNotFound")
    for target in ("/nobody/nothing/resolve/main/x", "/api/models/nobody/nothing", "/api/datasets/nothing/refs"):
        hub_error(mirror.get(target), 404, "RepoNotFound")
    hub_error(mirror.get(repo.api("/discussions"), p=0), 404)
    hub_error(mirror.get("/api/agent-harnesses"), 404)
    assert "HF_HUB_DISABLE_XET=1" in hub_error(mirror.get(repo.api(f"/xet-read-token/{repo.sha}")), 404)


@pytest.mark.parametrize(
    ("target", "status"),
    [
        ("/org/x/resolve/main/../../../../api/whoami-v2", 400),
        ("/org/x/resolve/main/%2e%2e/secret", 400),
        ("/org/x/resolve/main/a%0d%0aHeader:b", 400),
        ("/org/x/resolve/main/", 400),
        ("/org/x/resolve/%2e%2e/file", 404),
        ("/org%2Fx/resolve/main/file", 404),
        ("/org/x%3Fy/resolve/main/file", 404),
        ("/spaces/x/resolve/main/file", 404),
        ("/api/models/%2e%2e/whoami-v2", 404),
        ("/api/models/org/x/revision/a%2F..%2F..", 404),
    ],
)
def test_odd_names_are_not_passed_upstream(mirror, hub, target, status):
    assert mirror.get(target).status == status
    assert not hub.asked("/org/x") + hub.asked("whoami") + hub.asked("spaces") + hub.asked("org%")


def test_info_tree_and_paths_info(mirror, repo):
    info = mirror.get(repo.api(), expand=["sha", "tags"]).ok()
    assert (info["id"], info["sha"], info["tags"]) == (repo.id, repo.sha, [])
    assert [sibling["rfilename"] for sibling in info["siblings"]] == list(repo.commits[repo.sha])
    weights = repo.file("best.pt")
    lfs = {"size": weights.size, "pointerSize": len(weights.pointer)}
    assert mirror.get(repo.api("/revision/main?blobs=True")).ok()["siblings"][0] == {
        "rfilename": "best.pt",
        "blobId": weights.oid,
        "size": weights.size,
        "lfs": {"sha256": weights.sha256, **lfs},
    }

    def paths(tail):
        return [item["path"] + "/" * (item["type"] == "directory") for item in mirror.get(repo.api(tail)).ok()]

    assert paths("/tree/main") == ["best.pt", "config.json", "sub/"]
    assert paths("/tree/main/sub?recursive=False") == ["sub/a b+é#.txt", "sub/deep/"]
    assert paths("/tree/main/sub%2Fdeep") == ["sub/deep/empty"]
    assert paths("/tree/main?recursive=true")[2:] == ["sub/", "sub/a b+é#.txt", "sub/deep/", "sub/deep/empty"]

    form = "paths=best.pt&paths=absent&paths=sub%2Fa+b%2B%C3%A9%23.txt&paths=sub&expand=false"
    found = mirror.post(repo.api("/paths-info/main"), form).ok()
    entry = {"type": "file", "path": "best.pt", "oid": weights.oid, "size": weights.size}
    assert found[0] == {**entry, "lfs": {"oid": weights.sha256, **lfs}}
    assert [(item["type"], item["path"]) for item in found[1:]] == [("file", "sub/a b+é#.txt"), ("directory", "sub")]
    assert mirror.post(repo.api("/paths-info/main"), json={"paths": ["best.pt"]}).ok() == found[:1]


def test_refs_commits_and_other_revisions(mirror, hub, repo):
    first = repo.sha
    pull = repo.commit({"config.json": b"proposed"}, "refs/pr/1")
    hub.page_size = 1
    assert mirror.get(repo.url("config.json", "refs/pr/1")).ok() == b"proposed"
    assert mirror.get(repo.url("config.json", first[:8])).ok() == CONFIG
    assert [commit["id"] for commit in mirror.get(repo.api("/commits/refs%2Fpr%2F1")).ok()] == [pull, first]
    assert mirror.get(repo.api("/refs")).ok()["branches"][0]["targetCommit"] == first
    mirror.get(repo.api("/auth-check")).ok(200)

    del repo.refs["refs/pr/1"]
    hub_error(mirror.get(repo.url("config.json", "refs/pr/1")), 404, "RevisionNotFound")
    assert mirror.get(repo.url("config.json", pull)).ok() == b"proposed"


def test_2500_files_are_all_listed_and_no_link_leaves(mirror, hub, name):
    repo = hub.add(name, {f"part-{index // 100}/{index}.bin": b"%d" % index for index in range(2500)})
    response = mirror.get(repo.api("/tree/main"), recursive="true")
    assert sorted(item["path"] for item in response.ok() if item["type"] == "file") == list(repo.commits[repo.sha])
    assert response.headers["Link"] is None
    assert b"xet" not in response.body.lower()
    assert len(hub.asked(repo.api("/tree/"))) == 3


def test_a_long_listing_is_fetched_only_when_asked_for(mirror, hub, name):
    hub.page_size = 2
    repo = hub.add(name, {f"{index}.txt": b"x" for index in range(40)})
    mirror.get(repo.url("0.txt")).ok()
    assert len(mirror.get(repo.api("/tree/main")).ok()) == 40


def test_an_owner_whose_name_no_project_may_have_is_mirrored(mirror, hub):
    assert mirror.get(hub.add("robots.txt/model", {"a.txt": b"a"}).url("a.txt")).ok() == b"a"


def test_a_dataset_and_a_model_of_one_name_are_two_repos(mirror, hub, name):
    repos = [hub.add(prefix + name, {"data.parquet": random_bytes(1000)}) for prefix in ("", "datasets/")]
    for repo in repos:
        assert mirror.head(repo.url("data.parquet")).headers["Location"] == repo.url("data.parquet", repo.sha)
        assert mirror.get(repo.url("data.parquet")).ok() == repo.file("data.parquet").content
        assert mirror.get(repo.api()).ok()["sha"] == repo.sha
    assert cached(mirror, repos[1])["type"] == "dataset"


@pytest.mark.parametrize("kind", ["", "datasets/"])
def test_every_name_of_a_renamed_repo_shares_one_copy(mirror, hub, name, kind):
    weights = random_bytes(5000)
    repo = hub.add(kind + name, {"model.bin": weights})
    short = unique_name("gpt")
    hub.renames[kind + short] = repo.name
    names = [kind + short, repo.name, kind + name.upper()]
    assert mirror.get(f"/api/{kind or 'models/'}{short}/revision/main").ok()["id"] == name
    for each in names:
        assert mirror.get(f"/{each}/resolve/main/model.bin").ok() == weights
    assert repo.sent["model.bin"] == len(weights)
    settle(mirror, repo)
    hub.stop()
    for each in names:
        assert mirror.get(f"/{each}/resolve/main/model.bin").ok() == weights


def test_a_repo_keeps_its_files_when_upstream_renames_it(mirror, hub, repo):
    old_url = repo.url("best.pt")
    weights = mirror.get(old_url).ok()
    settle(mirror, repo)
    hub.renames[repo.name] = repo.name + "-v2"
    repo.name = repo.id = repo.name + "-v2"
    hub.repos[repo.name] = repo
    assert mirror.get(old_url).ok() == mirror.get(repo.url("best.pt")).ok() == weights
    assert repo.sent["best.pt"] == len(weights)


def test_main_moving_between_head_and_get_keeps_bytes_with_their_etag(mirror, repo):
    old = repo.file("best.pt").content
    head = mirror.head(repo.url("best.pt"))
    new = random_bytes(len(old))
    repo.commit({"best.pt": new})
    for target, expected in [(repo.url("best.pt"), new), (head.headers["Location"], old)]:
        response = mirror.get(target)
        assert (response.ok(), response.headers["ETag"]) == (expected, f'"{sha256(expected)}"')


def test_within_the_ttl_a_cached_repo_costs_no_request(make_server, hub, repo):
    server = make_server(*hub.flags)
    targets = [repo.url("best.pt"), repo.url("absent"), repo.api(), repo.api("/tree/main"), repo.api("/refs")]
    first = [server.get(target).body for target in targets]
    settle(server, repo)
    asked = len(hub.asked(repo.name))
    repo.commit({"best.pt": b"newer"})
    assert [server.get(target).body for target in targets] == first
    assert len(hub.asked(repo.name)) == asked


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("POST", "/api/datasets/org/x/preupload/main"),
        ("GET", "/api/datasets/org/x/xet-write-token/main"),
        ("POST", "/datasets/org/x.git/info/lfs/objects/batch"),
        ("POST", "/api/models/org/x/discussions"),
        ("PUT", "/api/models/org/x/settings"),
        ("DELETE", "/api/repos/delete"),
    ],
)
def test_other_changes_are_told_what_the_server_takes(mirror, method, target):
    response = mirror.request(method, target, None if method == "GET" else b"{}")
    assert "takes pushes of models" in hub_error(response, 405)
