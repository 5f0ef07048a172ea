"""The Hub's rate limits: each has its own pause, and the token bears the load without opening a closed repo."""

import contextlib

import pytest
from hub_support import cached, holder, hub_error, settle

from harness import in_parallel, random_bytes

ANONYMOUS_API, ANONYMOUS_FILES = ("anonymous", "api"), ("anonymous", "resolvers")
TOKEN_API, TOKEN_FILES = ("token", "api"), ("token", "resolvers")


def files():
    return {"config.json": b"{}", "model.bin": random_bytes(5000), "other.bin": random_bytes(5000)}


@pytest.fixture
def repo(hub, name):
    return hub.add(name, files())


@pytest.fixture
def make_site(make_server, hub):
    """Starts a server with the Hub's token and tokens of its own."""
    return lambda *flags: make_server(*hub.flags, "--auth", "on", *flags, env={"HF_TOKEN": hub.token})


def pull(client, repo):
    """Asks what `hf download` does, on one connection, and checks every file."""
    with contextlib.closing(client.connect()) as connection:

        def ask(method, target):
            connection.request(method, target, headers=client.headers)
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200, (method, target, response.headers["X-Error-Message"])
            return body

        ask("GET", repo.api("/revision/main"))
        ask("GET", repo.api(f"/tree/{repo.sha}?recursive=true"))
        for path, file in repo.commits[repo.sha].items():
            ask("HEAD", repo.url(path, repo.sha))
            assert ask("GET", repo.url(path, repo.sha)) == file.content


@pytest.mark.parametrize(
    ("hosts", "count"),
    [
        pytest.param(8, 40, marks=pytest.mark.concurrent),
        pytest.param(64, 500, marks=[pytest.mark.slow, pytest.mark.timeout(1200)]),
    ],
)
def test_a_team_pulls_a_cold_repo_of_more_files_than_the_anonymous_limit(make_site, hub, name, hosts, count):
    hub.limits.quotas.update({ANONYMOUS_API: 5, ANONYMOUS_FILES: 20})
    hub.limits.window_s = 3000
    repo = hub.add(name, {f"{n}.{'bin' if n % 2 else 'json'}": random_bytes(2000) for n in range(count)})
    plain = holder(make_site())
    in_parallel(lambda _: pull(plain, repo), range(hosts))
    assert repo.sent == dict.fromkeys(repo.commits[repo.sha], 2000)
    assert not hub.limits.refused
    assert hub.limits.used[ANONYMOUS_FILES] < 20
    assert cached(plain, repo)["access"] == "public"


@pytest.mark.parametrize("spent", [ANONYMOUS_API, ANONYMOUS_FILES, TOKEN_API, TOKEN_FILES], ids="-".join)
def test_a_limit_stops_only_its_own_kind_of_request(make_site, hub, repo, name, spent):
    server = make_site()
    plain, trusted = holder(server), holder(server, gated=True)
    weights = plain.get(repo.url("model.bin")).ok()
    settle(server, repo)
    hub.limits.quotas[spent] = 0

    new = hub.add(name + "-new", files())
    for _ in range(2):
        assert trusted.get(new.api()).status == 200
        assert plain.get(new.api()).status == (503 if spent == ANONYMOUS_FILES else 200)
        assert plain.get(repo.api("/commits/main")).status == (503 if spent == TOKEN_API else 200)
        assert plain.get(repo.url("other.bin")).status == (503 if spent == TOKEN_FILES else 200)
        assert trusted.get(new.url("model.bin")).status == (503 if spent == TOKEN_FILES else 200)
        assert plain.get(repo.url("model.bin")).ok() == weights
    assert set(hub.limits.refused) == {spent}
    assert plain.stat("ckptd_mirror_upstream_pauses_total") == 1


def test_the_last_request_of_a_window_is_finished_and_no_other_is_sent(make_server, hub, repo):
    server = make_server(*hub.flags)
    server.get(repo.api("/tree/main")).ok()
    hub.limits.quotas[ANONYMOUS_FILES] = hub.limits.used[ANONYMOUS_FILES] + 1
    assert server.get(repo.url("model.bin")).ok() == repo.file("model.bin").content
    for agent, status in [("curl/8.0", 503), ("hf_hub/0.36.0; python/3.12", 503), ("x/1; hf_hub/1.32.0", 429)]:
        refusal = server.get(repo.url("other.bin"), headers={"User-Agent": agent})
        assert "slow down" in hub_error(refusal, status)
        assert 0 < int(refusal.headers["Retry-After"]) <= 300
    assert not hub.limits.refused


@pytest.mark.parametrize("kind", ["gated", "private"])
def test_without_a_probe_the_token_fetches_nothing_new_for_everyone(make_site, hub, repo, name, kind):
    server = make_site("--hub-ref-ttl", "0s")
    plain, trusted = holder(server), holder(server, gated=True)
    weights = plain.get(repo.url("model.bin")).ok()
    settle(server, repo)
    hub.limits.quotas[ANONYMOUS_FILES] = 0
    assert plain.get(repo.url("model.bin")).ok() == weights

    setattr(repo, kind, True)
    secret = repo.commit({"secret.bin": b"secret"})
    unseen = hub.add(name + "-unseen", {"secret.bin": b"secret"}, **{kind: True})
    for revision in (secret, "main"):
        trusted.get(repo.api(f"/tree/{revision}"))
        trusted.get(repo.url("secret.bin", revision))
    assert trusted.get(unseen.url("secret.bin")).ok() == b"secret"
    for each in (repo, unseen):
        for target in (each.url("secret.bin", each.sha), each.url("absent", each.sha), each.api(f"/tree/{each.sha}")):
            assert plain.get(target).status in (403, 503), target


def test_a_file_that_no_probe_can_speak_for_is_never_fetched_with_the_token_first(make_site, hub, name):
    repo = hub.add(name, {"README.md": b"An open card", "photo.png": b"secret"}, gated=True)
    hub.limits.quotas[ANONYMOUS_FILES] = 0
    trusted = holder(make_site(), gated=True)
    trusted.get(repo.api("/tree/main")).ok()
    hub_error(trusted.get(repo.url("photo.png")), 503)
    assert not repo.sent


def test_a_small_open_file_does_not_vouch_for_a_larger_one(make_site, hub, name):
    server = make_site()
    plain = holder(server)
    closing = hub.add(name + "-closing", {"TERMS.txt": b"Ask first", **files()})
    plain.get(closing.url("model.bin")).ok()
    settle(server, closing)
    closing.gated = True
    server.sql("UPDATE mirror_repos SET checked_at = NULL")
    server.sql("DELETE FROM mirror_refs")
    plain.head(closing.url("TERMS.txt"))
    hub_error(plain.get(closing.url("model.bin")), 403, "GatedRepo")

    repo = hub.add(name, {"TERMS.txt": b"Ask first", **files()}, gated=True)
    plain.head(repo.url("TERMS.txt"))
    settle(server, repo)
    hub.limits.quotas[ANONYMOUS_FILES] = 0
    assert plain.get(repo.url("model.bin")).status in (403, 503)
    assert not repo.sent


def test_a_commit_that_came_after_the_last_probe_needs_another(make_site, hub, repo, name):
    server = make_site()
    plain = holder(server)
    listed = hub.add(name + "-listed", files())
    for each in (repo, listed):
        plain.get(each.url("model.bin")).ok()
        settle(server, each)
        each.private = True
        each.commit({"secret.bin": b"secret"})
    hub.limits.quotas[ANONYMOUS_FILES] = 0
    assert plain.get(repo.url("secret.bin", repo.sha)).status in (403, 503)
    assert not repo.sent["secret.bin"]
    hub_error(plain.get(listed.api(f"/tree/{listed.sha}")), 403, "GatedRepo")


@pytest.mark.parametrize("headers", [{"Retry-After": "120"}, {"RateLimit": '"resolvers";r=0;t=120'}])
def test_a_rate_limit_is_respected(make_server, hub, repo, headers):
    server = make_server(*hub.flags, "--hub-ref-ttl", "0s")
    weights = server.get(repo.url("model.bin")).ok()
    settle(server, repo)
    hub.outage = (429, headers)
    refusal = server.get("/a/b/resolve/main/c")
    hub_error(refusal, 503)
    assert 60 < int(refusal.headers["Retry-After"]) <= 120

    hub.start()
    asked = len(hub.requests)
    hub_error(server.get(repo.url("other.bin")), 503)
    assert server.get(repo.url("model.bin")).ok() == weights
    assert len(hub.requests) == asked


def test_a_short_rate_limit_is_waited_out(mirror, repo):
    repo.fault("model.bin", status=429)
    assert mirror.get(repo.url("model.bin")).ok() == repo.file("model.bin").content
