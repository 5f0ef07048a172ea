"""The bytes of a push: LFS, Xet, and their tickets."""

import random

import pytest
from hub_support import hub_error
from push_tools import Repo, chunk, pointer, shard
from registry.registry_tools import events, set_quota
from releases.release_tools import Team

from harness import Client, random_bytes, sha256, wait_until

XORB = "0123456789abcdef" * 3 + "fedcba9876543210"


def cas(repo):
    """A client for a new Xet upload."""
    token = repo.run.get(f"{repo.api}/xet-write-token/main").ok()
    return Client(token["casUrl"], {"Authorization": f"Bearer {token['accessToken']}"})


def pieces(server):
    return list(server.data.glob("spool.pieces/*/*"))


def test_lfs_takes_a_file_once_and_holds_it_to_its_digest(repo):
    data = random_bytes(300_000)
    assert repo.announce({"w.bin": b"\0" + data, "a.json": b"{}"}, "dev").ok()["files"] == [
        {"path": "w.bin", "uploadMode": "lfs", "shouldIgnore": False},
        {"path": "a.json", "uploadMode": "regular", "shouldIgnore": False},
    ]
    href = repo.lfs_actions(data)["upload"]["href"].removeprefix(repo.run.origin)
    hub_error(repo.run.put(href, data[::-1]), 422)
    hub_error(repo.run.put(href.partition("?")[0], data), 401, "RepoNotFound")
    repo.run.put(href, data).ok()
    assert repo.lfs_actions(data) is None
    repo.commit({}, lines=[pointer("w.dat", data)]).ok()
    assert repo.files() == {"w.dat": data}


def test_files_are_put_together_from_any_chunks_of_any_xorbs(repo):
    choose = random.Random(1)
    sizes = [1, 2, 3, 4, 5, 14, 15, 16, 270, 4099, 131072]
    xorbs = {sha256(bytes([n])): [choose.randbytes(choose.choice(sizes)) for _ in range(12)] for n in range(3)}
    upload = cas(repo)
    assert (upload.get(f"v1/chunks/default/{XORB}").status, upload.post("v2/shards", b"x").status) == (404, 404)
    for name, chunks in xorbs.items():
        body = b"".join(chunk(data, n % 3) for n, data in enumerate(chunks))
        assert upload.post(f"v1/xorbs/default/{name}", body).ok() == {"was_inserted": True}

    files, listed = {}, []
    for n in range(12):
        runs = [(choose.choice(list(xorbs)), *sorted(choose.sample(range(13), 2))) for _ in range(n % 5)]
        parts = [b"".join(xorbs[name][first:end]) for name, first, end in runs]
        files[f"f{n}"] = data = b"".join(parts)
        terms = [(name, len(part), first, end) for (name, first, end), part in zip(runs, parts, strict=True)]
        listed.append((sha256(data) if n % 2 else None, terms))
    for _ in ("sent", "sent again"):
        assert upload.post("v1/shards", shard(*listed)).ok() == {"result": 1}
    repo.commit({}, lines=[pointer(path, data) for path, data in files.items()]).ok()
    assert repo.files() == files


@pytest.mark.parametrize(
    "body",
    [chunk(b"data")[:-1], b"\1" + chunk(b"data")[1:], chunk(b""), chunk(bytes(131073)), chunk(b"x") * 8193],
    ids=["cut", "version", "empty", "long", "many"],
)
def test_a_bad_xorb_is_refused(repo, body):
    hub_error(cas(repo).post(f"v1/xorbs/default/{XORB}", body), 422)
    assert events(repo.run, "refused")


def test_a_bad_shard_stores_nothing(repo):
    upload, digest = cas(repo), sha256(b"data")
    lying = chunk(b"data", 1)[:5] + (3).to_bytes(3, "little") + chunk(b"data", 1)[8:]
    upload.post(f"v1/xorbs/default/{XORB}", chunk(b"data") + lying).ok()
    good = shard((digest, [(XORB, 4, 0, 1)]))
    for body in (
        good[:-1][:150],
        good[:32] + b"\3" + good[33:],
        shard((sha256(b"else"), [(XORB, 4, 0, 1)])),
        shard((digest, [(XORB, 3, 0, 1)])),
        shard((digest, [(XORB, 5, 0, 1)])),
        shard((digest, [(XORB, 3, 1, 2)])),
        shard((digest, [(XORB, 4, 2, 3)])),
        shard((digest, [(XORB, 4, 1, 1)])),
        shard((digest, [("0" * 64, 4, 0, 1)])),
        shard((None, [(XORB, 2**32 - 1, 0, 1)] * 2000)),
    ):
        assert upload.post("v1/shards", body).status in (400, 413, 422), body
    hub_error(cas(repo).post("v1/shards", good), 422)
    hub_error(upload.post("v1/xorbs/default/..%2Fx", chunk(b"data")), 400)
    assert repo.run.get(f"/v1/projects/{repo.run.project}").ok()["used_bytes"] == 0
    set_quota(repo.run, 3)
    hub_error(upload.post("v1/shards", good), 507)


def test_a_xet_ticket_is_read_like_any_bearer_token(repo):
    token = repo.run.get(f"{repo.api}/xet-write-token/main").ok()
    for scheme, status in {"bearer ": 200, "Bearer  ": 200, "Bearer": 401, "Basic ": 401}.items():
        upload = Client(token["casUrl"], {"Authorization": scheme + token["accessToken"]})
        assert upload.post(f"v1/xorbs/default/{XORB}", chunk(b"data")).status == status, scheme


def test_a_ticket_is_for_one_pusher_and_ends_with_its_token_and_xorbs_do_not_stay(make_server):
    team = Team(make_server("--auth", "on"))
    for run in (team.zoo, team.train):
        team.protect(run)
        Repo(run).create().ok()
    token = team.admin.post("/v1/tokens", json={"name": "w", "role": "write"}).ok()
    repo = Repo(team.zoo).via(team.server.with_token(token["token"]))
    upload, listing = cas(repo), shard((None, [(XORB, 4, 0, 1)]))
    upload.post(f"v1/xorbs/default/{XORB}", chunk(b"data")).ok()
    for other in (Repo(team.zoo), Repo(team.train).via(repo.run)):
        hub_error(Client(upload.url, cas(other).headers).post("v1/shards", listing), 422)
    Client(upload.url, cas(repo).headers).post("v1/shards", listing).ok()
    assert pieces(team.server)
    repo.commit({}, lines=[pointer("a", b"data")]).ok()
    assert not pieces(team.server)

    upload.post(f"v1/xorbs/default/{XORB}", chunk(b"left behind")).ok()
    assert upload.get("/v1/projects").status == 401
    team.admin.delete(f"/v1/tokens/{token['id']}").ok()
    assert "revoked" in hub_error(upload.post("v1/shards", listing), 401, "RepoNotFound")
    assert upload.headers["Authorization"].split()[1] not in team.server.log
    team.server.stop()
    team.server.flags = (*team.server.flags, "--draft-ttl", "0s", "--hub-push-quiet", "0s")
    team.server.start()
    wait_until(lambda: not pieces(team.server), "the xorbs to go")
