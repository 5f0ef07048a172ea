"""Who may read what through the Hub's routes, and where tokens go."""

import pytest
from hub_support import cached, holder, hub_error, settle

from harness import in_parallel, random_bytes, sha256, unique_name


@pytest.fixture(scope="module")
def _module_mirror(_module_hub, make_module_server):
    flags = ["--hub-ref-ttl", "0s", "--auth", "on", "--anonymous-read"]
    return make_module_server(*_module_hub.flags, *flags, env={"HF_TOKEN": _module_hub.token})


def files():
    return {"README.md": b"A long model card. " * 500, "config.json": b"{}", "model.bin": random_bytes(5000)}


def assert_refused_by_every_route(client, repo):
    for target in (repo.url("model.bin"), repo.url("model.bin", repo.sha), repo.url("config.json")):
        hub_error(client.get(target), 403, "GatedRepo")
        hub_error(client.head(target), 403, "GatedRepo")
    hub_error(client.get(repo.url("model.bin"), headers={"Range": "bytes=0-9"}), 403, "GatedRepo")
    for tail in ("", "/tree/main", f"/revision/{repo.sha}?blobs=1", "/refs", "/commits/main", "/auth-check"):
        hub_error(client.get(repo.api(tail)), 403, "GatedRepo")
    hub_error(client.post(repo.api("/paths-info/main"), "paths=model.bin"), 403, "GatedRepo")
    assert repo.name not in client.get("/v1/mirror").text + client.get("/v1/mirror/pins").text


@pytest.mark.parametrize("kind", ["gated", "private"])
def test_a_cached_gated_file_is_refused_without_gated(mirror, hub, name, kind):
    repo = hub.add(name, files(), **{kind: True})
    weights = repo.file("model.bin").content
    trusted, plain = holder(mirror, "write", gated=True, projects=["ours"]), holder(mirror, "write")
    assert trusted.get(repo.url("model.bin")).ok() == weights
    trusted.post("/v1/mirror/pins", json={"repo": name}, wait=1).ok(200)
    assert cached(trusted, repo)["access"] == "gated"

    for _ in ("online", "offline"):
        assert_refused_by_every_route(plain, repo)
        assert_refused_by_every_route(mirror, repo)
        plain.post("/v1/mirror/pins", json={"repo": name}).fails(403, "gated")
        assert trusted.get(repo.url("model.bin")).ok() == weights
        hub.stop()

    run = plain.run()
    manifest = {"files": [{"path": "model.bin", "sha256": sha256(weights)}]}
    run.put("checkpoints/1", json=manifest).fails(409, "missing_blobs")


def test_an_open_model_card_does_not_make_a_gated_repo_public(mirror, hub, name):
    repo = hub.add(name, files(), gated=True)
    trusted = holder(mirror, gated=True)
    trusted.get(repo.url("README.md")).ok()
    settle(mirror, repo)
    trusted.get(repo.url("model.bin")).ok()
    trusted.get(repo.url("README.md")).ok()
    assert_refused_by_every_route(mirror, repo)


@pytest.mark.slow
def test_a_public_repo_is_not_taken_for_gated_while_its_listing_arrives(make_server, hub, name):
    plain = holder(make_server(*hub.flags, "--auth", "on", env={"HF_TOKEN": hub.token}))
    hub.limits.quotas = dict.fromkeys(hub.limits.quotas, 10**6)

    def ask_for_absent_files(thread):
        for turn in range(60):
            repo = hub.add(f"{name}-{thread}-{turn}", files())
            hub_error(plain.head(repo.url("absent")), 404, "EntryNotFound")

    in_parallel(ask_for_absent_files, range(12))


def test_asking_without_gated_fetches_no_bytes(mirror, hub, name):
    repo = hub.add(name, files(), gated=True)
    assert_refused_by_every_route(mirror, repo)
    assert not repo.sent


def test_a_hash_does_not_reach_into_another_repo(mirror, hub, name):
    gated = hub.add(name, files(), gated=True)
    holder(mirror, gated=True).get(gated.url("model.bin")).ok()
    decoy = hub.add(name + "-decoy", {"model.bin": random_bytes(100)})
    decoy.file("model.bin").sha256 = decoy.file("model.bin").etag = gated.file("model.bin").sha256
    hub_error(mirror.get(decoy.url("model.bin")), 503)


def test_gating_that_comes_and_goes_is_noticed(mirror, hub, name):
    repo = hub.add(name, files())
    weights = mirror.get(repo.url("model.bin")).ok()
    repo.gated = True
    assert_refused_by_every_route(mirror, repo)
    repo.gated = False
    assert mirror.get(repo.url("model.bin")).ok() == weights


def test_gating_within_the_ttl_is_noticed_by_the_next_fill(make_server, hub, name):
    server = make_server(*hub.flags, "--auth", "on", env={"HF_TOKEN": hub.token})
    plain = holder(server)
    repo = hub.add(name, files())
    plain.get(repo.url("config.json")).ok()
    settle(server, repo)
    repo.gated = True
    assert_refused_by_every_route(plain, repo)

    assert "HF_TOKEN" in hub_error(server.get(repo.url("config.json")), 401, "RepoNotFound")


@pytest.mark.parametrize(("cold_ranges", "headers"), [("wait", {}), ("pass", {"Range": "bytes=0-9"})])
def test_a_repo_that_closed_within_the_ttl_is_not_fetched_for_a_caller_without_gated(
    make_server, hub, name, cold_ranges, headers
):
    server = make_server(*hub.flags, "--auth", "on", "--hub-cold-ranges", cold_ranges, env={"HF_TOKEN": hub.token})
    plain = holder(server)
    repo = hub.add(name, files())
    plain.get(repo.url("config.json")).ok()
    settle(server, repo)
    repo.gated = True
    hub_error(plain.get(repo.url("model.bin"), headers=headers), 403, "GatedRepo")
    assert not repo.sent["model.bin"]
    assert holder(server, gated=True).get(repo.url("model.bin")).ok() == repo.file("model.bin").content


def test_callers_without_gated_do_not_end_the_fill_of_one_who_has_it(make_server, hub, name):
    server = make_server(*hub.flags, "--auth", "on", env={"HF_TOKEN": hub.token})
    plain, trusted = holder(server), holder(server, gated=True)
    for turn in range(10):
        repo = hub.add(f"{name}-{turn}", files())
        plain.get(repo.url("config.json")).ok()
        settle(server, repo)
        repo.gated = True
        replies = in_parallel(lambda client, repo=repo: client.get(repo.url("model.bin")), [plain, trusted] * 2)
        assert [reply.status for reply in replies] == [403, 200] * 2


def test_the_servers_token_goes_to_the_origin_only_and_a_clients_nowhere(mirror, hub, name):
    repo = hub.add(name, files(), gated=True)
    trusted = holder(mirror, gated=True)
    trusted.get(repo.url("model.bin")).ok()
    sent = {(request.host, request.headers["Authorization"]) for request in hub.requests}
    assert sent == {("127.0.0.1", None), ("127.0.0.1", f"Bearer {hub.token}"), ("127.0.0.2", None)}
    assert hub.token not in mirror.log


@pytest.mark.parametrize(("token", "status", "code"), [(None, 403, "GatedRepo"), ("hf_expired", 503, None)])
def test_without_a_good_hub_token_public_repos_still_work(make_server, hub, name, token, status, code):
    server = make_server(*hub.flags, env={"HF_TOKEN": token})
    public, gated = hub.add(name, files()), hub.add(name + "-gated", files(), gated=True)
    server.get(public.url("model.bin")).ok()
    assert len(server.get(public.api("/tree/main")).ok()) == 3
    assert "HF_TOKEN" in hub_error(server.get(gated.url("model.bin")), status, code)
    assert "HF_TOKEN" in hub_error(server.get(gated.api("/tree/main")), 403, "GatedRepo")


@pytest.mark.parametrize("first", ["a file", "the listing"])
def test_a_403_is_relayed_with_its_reason(mirror, hub, name, first):
    gated, public = hub.add(name, files(), gated=True), hub.add(name + "-public", files())
    gated.token_refusal = public.token_refusal = "This fine-grained token may not read gated repos \xe9"
    trusted = holder(mirror, "write", gated=True)
    if first == "the listing":
        trusted.get(gated.api("/tree/main")).ok()
    assert "fine-grained token may not" in hub_error(trusted.get(gated.url("model.bin")), 403, "GatedRepo")
    hub_error(mirror.get(gated.url("model.bin")), 403, "GatedRepo")
    assert mirror.get(public.url("model.bin")).ok() == public.file("model.bin").content


def test_a_token_reads_its_own_projects_and_the_mirror_and_learns_nothing_of_others(make_server, hub, name, project):
    server = make_server(*hub.flags, "--auth", "on")
    other = unique_name("other")
    for each in (project, other):
        server.admin.run(each).save(1, b"weights")
    scoped = holder(server, projects=[project])
    assert scoped.get(f"/{project}/run/resolve/main/model.bin").ok() == b"weights"
    assert scoped.get(hub.add(name, files()).url("config.json")).ok() == b"{}"
    for target in ("/{}/run/resolve/main/model.bin", "/api/models/{}/run", "/api/models/{}/run/refs"):
        refusals = [hub_error(scoped.get(target.format(each)), 403, "RepoNotFound") for each in (other, "absent")]
        assert refusals[0].replace(other, "absent") == refusals[1]


@pytest.mark.parametrize("prefix", ["ckpt_", "hf_ckpt"])
def test_a_ckptd_token_in_the_servers_environment_is_not_sent_upstream(make_server, hub, name, tmp_path, prefix):
    repo = hub.add(name, files(), gated=True)
    server = make_server(*hub.flags, env={"HF_TOKEN": prefix + "0" * 48})
    hub_error(server.get(repo.url("model.bin")), 403, "GatedRepo")
    assert {request.headers["Authorization"] for request in hub.asked(name)} == {None}

    (tmp_path / "token").write_text(hub.token + "\n")
    server.env = {"HF_TOKEN_FILE": tmp_path / "token"}
    server.restart().get(repo.url("model.bin")).ok()


def test_whoami(mirror):
    me = holder(mirror, "write").get("/api/whoami-v2").ok()
    assert (me["orgs"], me["auth"]["accessToken"]) == ([], {"displayName": me["name"], "role": "write"})
    assert mirror.get("/api/whoami-v2").status == 401


def test_a_local_project_is_never_asked_of_upstream(mirror, hub, project):
    run = mirror.admin.run(project)
    run.save(1)
    run.delete().ok()
    for repo in (f"{project}/run", f"{project}/other", project, f"datasets/{project}/run"):
        assert mirror.get(hub.add(repo, files()).url("config.json")).status in (404, 409)
    hub.renames["old/name"] = f"{project}/other"
    hub_error(mirror.get("/old/name/resolve/main/config.json"), 404, "RepoNotFound")
    assert not hub.asked(project)


def test_only_an_admin_may_take_a_name_that_the_mirror_holds(make_server, hub, project):
    server = make_server(*hub.flags, "--auth", "on")
    writer = holder(server, "write")
    repo = hub.add(f"{project}/run", {"model.bin": b"upstream's"})
    writer.get(repo.url("model.bin")).ok()
    assert "mirror holds" in writer.run(project).upload(1, b"ours").fails(403, "forbidden")["message"]

    server.flags[1] = "off"
    server.restart()
    hub_error(writer.get(repo.url("model.bin")), 404, "RepoNotFound")
    writer.patch(f"/v1/projects/{project}", json={"notes": "x"}).fails(403, "forbidden")
    server.admin.run(project).save(1, b"ours")
    assert writer.get(repo.url("model.bin")).ok() == b"ours"


def test_allow_and_deny_lists(make_server, hub):
    server = make_server(*hub.flags)
    names = ("good/model", "datasets/good/data", "good/Banned-7b", "bad/model")
    repos = {name: hub.add(name, {"model.bin": b"x"}) for name in names}
    hub.renames.update({"good/moved": "bad/model", "good/alias": "good/Banned-7b"})
    server.get("/good/alias/resolve/main/model.bin").ok()
    settle(server, repos["good/Banned-7b"])
    server.flags += ["--hub-allow", "good/*", "--hub-deny", "*/banned-*"]
    server.restart()
    hub.requests.clear()

    for name in names[:2]:
        server.get(repos[name].url("model.bin")).ok()
    for name in ("good/Banned-7b", "good/BANNED-7b", "good/alias", "bad/model", "good/moved"):
        flag = "--hub-allow" if name in ("bad/model", "good/moved") else "--hub-deny"
        assert flag in hub_error(server.get(f"/{name}/resolve/main/model.bin"), 403, "RepoNotFound")
        server.post("/v1/mirror/pins", json={"repo": name}).fails(403, "forbidden")
    assert not hub.asked("bad/") + hub.asked("anned")
