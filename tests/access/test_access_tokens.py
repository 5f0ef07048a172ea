"""Making, presenting and ending tokens."""

import base64
import json

import pytest

from harness import curl, in_parallel, sha256, wait_until
from harness.wire import Wire


def basic(token):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()}


def test_a_token_is_shown_once_and_stored_as_a_digest(guarded):
    issued = guarded.issue("eval", name="评测 host", projects=["a-*", "b"], gated=True)
    secret = issued.pop("token")
    del issued["hub_token"]
    assert issued in guarded.admin.items("/v1/tokens", limit=2)
    assert guarded.server.with_token(secret).get("/v1/whoami").ok() == {
        "name": "评测 host",
        "role": "eval",
        "projects": ["a-*", "b"],
        "gated": True,
        "anonymous": False,
        "auth": True,
        "token_id": issued["id"],
    }
    [(row,)] = guarded.server.sql(
        "SELECT tokens::text FROM tokens WHERE id = %s AND last_used_at > created_at", issued["id"]
    )
    assert sha256(secret.encode()) in row
    assert secret.removeprefix("ckpt_") not in row


@pytest.mark.parametrize(
    "fields",
    [
        {"role": "root"},
        {"role": "public"},
        {"role": None},
        {"name": ""},
        {"name": "local"},
        {"name": "two\nlines"},
        {"projects": []},
        {"projects": ["project/run"]},
        {"project": ["misspelt"]},
        {"expires_in_s": 0},
        {"expires_in_s": 2**63 - 1},
    ],
)
def test_a_doubtful_order_makes_no_token(guarded, fields):
    before = guarded.server.sql("SELECT count(*) FROM tokens")
    guarded.admin.post("/v1/tokens", json={"name": "x", "role": "read", **fields}).fails(400)
    assert guarded.server.sql("SELECT count(*) FROM tokens") == before


def test_a_token_also_has_the_hubs_spelling(guarded, readable):
    for registry in (guarded, readable):
        issued = registry.issue("write")
        assert issued["hub_token"] == "hf_ckpt" + issued["token"].removeprefix("ckpt_")
        client = registry.server.with_token(issued["hub_token"])
        assert client.get("/v1/whoami").ok()["role"] == "write"
        registry.admin.delete(f"/v1/tokens/{issued['id']}").ok(204)
        client.get("/v1/projects").fails(401, "unauthorized")
    # A token of the real Hub can start with those letters by chance.
    assert readable.server.with_token("hf_ckpt" + "a" * 30).get("/v1/whoami").ok()["anonymous"]


def test_curl_sends_it_from_netrc(guarded, tmp_path):
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login ckpt password {guarded.issue('read')['token']}\n")
    for flags in ([], ["--anyauth"]):
        curl("-f", *flags, "--netrc-file", tmp_path / "netrc", f"{guarded.server.url}/v1/projects")


@pytest.mark.parametrize("header", ["Bearer", "Bearer ckpt_0", "Bearer hf_abc", "Basic !!!", "Basic eA==", "Digest x"])
def test_a_bad_token_is_401_and_probes_ignore_it(guarded, header):
    guarded.server.get("/v1/projects", headers={"Authorization": header}).fails(401, "unauthorized")
    guarded.server.get("/readyz", headers={"Authorization": header}).ok(200)


def test_an_upload_without_a_token_is_refused_before_its_body(guarded):
    with Wire(guarded.server) as wire:
        wire.start("PUT", "/v1/runs/p/r/checkpoints/1/files/a", "Content-Length: 1000000", "Expect: 100-continue")
        wire.reply().fails(401, "unauthorized")


def test_a_token_expires(guarded):
    client = guarded.client("read", expires_in_s=1)
    wait_until(lambda: client.get("/v1/whoami").status != 200, "the token to expire")
    assert "expired" in client.get("/v1/projects").fails(401, "unauthorized")["message"]


def test_revoking_holds_at_once_on_every_node(guarded, make_server):
    node = make_server.node(guarded.server, "--auth", "on")
    assert not (node.data / "admin-token").exists()
    issued = guarded.issue("read")
    node.with_token(issued["token"]).get("/v1/projects").ok()
    for _ in range(2):
        guarded.admin.delete(f"/v1/tokens/{issued['id']}").ok(204)
    assert "revoked" in node.with_token(issued["token"]).get("/v1/projects").fails(401)["message"]
    assert issued["id"] not in [token["id"] for token in guarded.admin.items("/v1/tokens")]


def test_an_admin_of_some_projects_stays_within_them(guarded):
    wide = guarded.issue("read")
    admin = guarded.client("admin", name="lead", projects=["lab-*", "x?"])

    def order(**fields):
        return admin.post("/v1/tokens", json={"name": "member", "role": "admin", **fields})

    for projects in (["*"], ["lab*"], ["other"], ["lab-a", "other"], ["x*"], ["?ab-a"]):
        order(projects=projects).fails(403, "forbidden")
    order().fails(403, "forbidden")
    order(projects=["lab-a"], gated=True).fails(403, "forbidden")
    made = [order(projects=projects).ok(201) for projects in (["lab-*"], ["lab-a*", "xy"], ["x?"])]

    assert [token["name"] for token in admin.items("/v1/tokens", limit=1)] == ["lead", "member", "member", "member"]
    admin.delete(f"/v1/tokens/{wide['id']}").fails(403, "forbidden")
    admin.delete(f"/v1/tokens/{made[0]['id']}").ok(204)


def test_a_database_outage_is_503_not_401(make_server, postgres):
    server = make_server("--auth", "on")
    client = server.with_token((server.data / "admin-token").read_text().strip())
    with postgres.outage(server.database):
        response = client.get("/v1/whoami")
        assert response.fails(503, "database_unavailable")["message"] == "the server cannot reach its database"
        assert response.headers["Retry-After"]
        client.get("/healthz").ok(200)
        client.get("/readyz").fails(503)
    wait_until(lambda: client.get("/v1/whoami").status == 200, "the database")


def test_secrets_stay_out_of_the_log(guarded):
    server = guarded.server
    secret = guarded.issue("admin")["token"]
    hub_token = "hf_" + "Ab1" * 12
    browser = guarded.browser(secret)
    browser.get("/v1/projects").ok()
    server.get("/v1/projects", headers=basic(secret)).ok()
    server.with_token(hub_token).get("/api/whoami-v2")
    server.post("/v1/session", f'{{"token": {secret}}}').fails(400)
    server.post("/v1/session", json={secret: 1}).fails(400)
    guarded.admin.get("/v1/projects", token=secret).fails(400)
    guarded.admin.get(f"/v1/{hub_token}").fails(404)
    last = guarded.admin.delete(f"/v1/tokens/{secret}")
    wait_until(lambda: last.headers["X-Request-Id"] in server.log, "the log line")
    session = browser.headers["Cookie"].partition("=")[2]
    for hidden in (secret, guarded.admin_token, hub_token, session, basic(secret)["Authorization"]):
        assert hidden[8:20] not in server.log


def test_the_first_token_is_made_once(make_server):
    server = make_server("--auth", "on")
    file = server.data / "admin-token"
    secret = file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    [token] = server.restart().with_token(secret).items("/v1/tokens")
    assert (token["role"], token["projects"], token["gated"]) == ("admin", ["*"], True)

    server.command("token", "revoke", token["id"])
    file.unlink()
    server.restart().with_token(secret).get("/v1/tokens").fails(401)
    assert not file.exists()


def test_a_crash_while_making_the_first_token_locks_nobody_out(make_server):
    server = make_server("--auth", "on", start=False)
    crashed = server.command(
        "serve", "--auth=on", "--listen=127.0.0.1:0", check=False, failpoints={"access.first_token_written": "kill"}
    )
    assert crashed.returncode == -9
    server.start()
    assert len(server.with_token((server.data / "admin-token").read_text().strip()).items("/v1/tokens")) == 1


@pytest.mark.concurrent
def test_nodes_that_start_together_make_one_first_token(make_server):
    first = make_server()
    nodes = [make_server.node(first, "--auth", "on", start=False) for _ in range(3)]
    in_parallel(lambda node: node.start(), nodes)
    assert sum((node.data / "admin-token").exists() for node in nodes) == 1


def test_commands_work_beside_a_server_and_without_one(make_server):
    server = make_server("--auth", "on", embedded=True)
    secret = server.command("token", "create", "--name", "rescue", "--role", "admin").stdout.strip()
    assert server.with_token(secret).get("/v1/whoami").ok()["role"] == "admin"

    server.stop()
    flags = ["--name=ci", "--role=write", "--projects=a,b-*", "--gated", "--expires-in=7d", "--json"]
    issued = json.loads(server.command("token", "create", *flags).stdout)
    assert (issued["projects"], issued["gated"], bool(issued["expires_at"])) == (["a", "b-*"], True, True)

    client = server.start().with_token(issued["token"])
    client.get("/v1/whoami").ok()
    table = server.command("token", "list").stdout
    assert [line.split()[1] for line in table.splitlines()] == ["NAME", "admin", "rescue", "ci"]
    server.command("token", "revoke", issued["id"])
    client.get("/v1/whoami").fails(401)
    assert server.command("token", "revoke", "0" * 16, check=False).returncode == 1


def test_a_command_in_the_wrong_folder_makes_no_registry(make_server):
    server = make_server(embedded=True, start=False)
    result = server.command("token", "list", check=False)
    assert (result.returncode, server.data.exists()) == (1, False)
    assert "--data" in result.stderr
