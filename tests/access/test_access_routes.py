"""Every route of /openapi.json, with every kind of caller."""

import re

import pytest

from harness.contract import operations

ROLES = ["public", "read", "eval", "write", "admin"]
PUBLIC = {
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /v1/clients/",
    "GET /v1/clients/{file}",
    "GET /v1/whoami",
    "GET /v1/sign-on",
    "GET /v1/sign-on/callback",
    "POST /v1/session",
    "DELETE /v1/session",
}
# Writes that need less than `write`. Stated here, so that a slip in a route table cannot vouch for itself.
EVAL_WRITES = re.compile(r"/claims(/\{metric\})?$|/checkpoints/\{ref\}/metrics$")
READING_POSTS = re.compile(r"/paths-info/")
ADMIN_ONLY = re.compile(r"^/v1/(admin|tokens)")
SAMPLE_VALUES = {"project": "mine", "step": "1", "ref": "1", "sha256": "0" * 64}


def all_operations(server):
    found = operations(server.get("/openapi.json").ok())
    assert len(found) > 40
    return found


def attempt(client, operation, **values):
    values = {**SAMPLE_VALUES, **values}
    path = re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], "x"), operation.path)
    return client.request(operation.method, path)


def expected_refusal(operation, role):
    if ROLES.index(role) >= ROLES.index(operation.spec["x-scope"]):
        return None
    return 401 if role == "public" else 403


def refusal(response):
    return response.status if response.status in (401, 403) else None


def test_each_route_asks_for_the_role_that_its_kind_needs(guarded):
    for operation in all_operations(guarded.server):
        scope = operation.spec["x-scope"]
        if str(operation) in PUBLIC or operation.path.startswith("/ui"):
            assert scope == "public", operation
        elif ADMIN_ONLY.search(operation.path):
            assert scope == "admin", operation
        elif operation.method == "GET" or READING_POSTS.search(operation.path):
            assert scope in ("read", "admin"), operation
        elif EVAL_WRITES.search(operation.path):
            assert scope == "eval", operation
        else:
            assert scope in ("write", "admin"), operation


@pytest.mark.parametrize("role", ROLES)
def test_every_route_with_every_role(guarded, role):
    client = guarded.server if role == "public" else guarded.client(role)
    for operation in all_operations(guarded.server):
        response = attempt(client, operation)
        assert refusal(response) == expected_refusal(operation, role), response
        assert response.status != 500, response
        assert response.status != 401 or "Bearer" in response.headers["WWW-Authenticate"]


def test_every_route_with_a_revoked_token(guarded):
    issued = guarded.issue("admin")
    guarded.admin.delete(f"/v1/tokens/{issued['id']}").ok(204)
    for operation in all_operations(guarded.server):
        if operation.spec["x-scope"] != "public":
            assert attempt(guarded.server.with_token(issued["token"]), operation).status == 401, operation


def test_every_route_outside_the_globs(guarded):
    guarded.admin.run("theirs", "x").save(1)
    client = guarded.client("admin", projects=["mi*"])
    for operation in all_operations(guarded.server):
        if "{project}" in operation.path:
            existing = attempt(client, operation, project="theirs")
            absent = attempt(client, operation, project="absent")
            assert (existing.status, existing.text) == (403, absent.text.replace("absent", "theirs")), existing
        elif operation.spec["x-scope"] == "admin" and not operation.path.startswith(("/v1/tokens", "/v1/webhooks")):
            attempt(client, operation).fails(403, "forbidden")


def test_every_route_with_anonymous_read(readable):
    for client in (readable.server, readable.server.with_token("hf_" + "a" * 34)):
        for operation in all_operations(readable.server):
            response = attempt(client, operation)
            assert refusal(response) == (401 if expected_refusal(operation, "read") else None), response


def test_lists_leave_out_other_projects(guarded):
    for project in ("team-a", "team-b", "secret"):
        guarded.admin.run(project).save(1, metrics={"loss": 1})
    client = guarded.client("read", projects=["team-*"])
    assert {item["name"] for item in client.items("/v1/projects", limit=1)} == {"team-a", "team-b"}
    for query in ({}, {"sort": "m.loss"}, {"q": "run"}):
        assert {item["project"] for item in client.items("/v1/runs", limit=1, **query)} == {"team-a", "team-b"}
    client.get("/v1/runs", project="secret").fails(403, "forbidden")


def test_hub_routes_need_a_token_and_keep_to_its_globs(guarded):
    guarded.admin.run("hub-open").save(1, b"open", "a.bin")
    guarded.admin.run("hub-closed").save(1, b"closed", "a.bin")
    client = guarded.client("read", projects=["hub-open"])
    api = ["", "/revision/main", "/tree/main", "/refs", "/commits/main", "/auth-check"]
    for method, path in [
        ("GET", "/{}/run/resolve/1/a.bin"),
        ("HEAD", "/{}/run/resolve/main/a.bin"),
        ("POST", "/api/models/{}/run/paths-info/main"),
        *(("GET", "/api/models/{}/run" + suffix) for suffix in api),
    ]:
        assert client.request(method, path.format("hub-open")).status in (200, 307), path
        assert client.request(method, path.format("hub-closed")).status == 403, path
        assert guarded.server.request(method, path.format("hub-open")).status == 401, path
    for path in ("/api/whoami-v2", "/api/datasets/a/b", "/datasets/a/b/resolve/main/c", "/a/resolve/main/c"):
        assert guarded.server.get(path).status == 401, path


def test_a_token_never_reads_less_than_nobody(readable):
    readable.admin.run("theirs").save(1, b"weights")
    run = readable.client("write", projects=["mine"]).run("theirs")
    assert run.load() == b"weights"
    run.upload(2, b"more").fails(403, "forbidden")


@pytest.mark.parametrize(("role", "on_the_hub"), [("read", "read"), ("write", "write"), ("admin", "write")])
def test_anonymous_read_leaves_a_token_its_role(readable, role, on_the_hub):
    readable.admin.run("theirs").save(1, b"weights")
    client = readable.client(role, projects=["mine"])
    assert client.get("/api/whoami-v2").ok()["auth"]["accessToken"]["role"] == on_the_hub
    own = client.get("/v1/whoami").ok()
    assert (own["role"], own["projects"]) == (role, ["mine"])
    assert "theirs" in {item["project"] for item in client.items("/v1/runs")}


def test_an_admin_of_some_projects_keeps_below_the_quota_of_an_admin_of_all(guarded):
    own = guarded.client("admin", projects=["limited"])

    def set_quota(client, quota):
        return client.patch("/v1/projects/limited", json={"quota_bytes": quota})

    for quota in (500, 5000, None):
        assert set_quota(own, quota).ok()["quota_ceiling_bytes"] is None
    set_quota(guarded.admin, 1000).ok()
    set_quota(own, 10).ok()
    own.patch("/v1/projects/limited", json={"notes": "no word of the quota"}).ok()
    for quota in (None, 1001):
        assert "1000 bytes" in set_quota(own, quota).fails(403, "forbidden")["message"]
    project = own.get("/v1/projects/limited").ok()
    assert (project["quota_bytes"], project["quota_ceiling_bytes"]) == (10, 1000)
    set_quota(own, 1000).ok()
    set_quota(guarded.admin, None).ok()
    set_quota(own, 5000).ok()
