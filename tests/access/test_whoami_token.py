from harness import Client


def test_whoami_names_the_token_behind_the_caller(make_server):
    server = make_server("--auth", "on")
    made = server.admin.post("/v1/tokens", json={"name": "viewer", "role": "read"}).ok()
    assert server.with_token(made["token"]).get("/v1/whoami").ok()["token_id"] == made["id"]
    assert "token_id" not in server.get("/v1/whoami").ok()

    signed_in = server.post("/v1/session", json={"token": made["token"]}, headers={"X-Requested-With": "test"})
    assert signed_in.ok()["token_id"] == made["id"]
    browser = Client(server.url, {"Cookie": signed_in.headers["Set-Cookie"].split(";")[0]})
    assert browser.get("/v1/whoami").ok()["token_id"] == made["id"]
