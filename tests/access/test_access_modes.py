"""When tokens are required, and what protects a server that has none."""

import pytest

FORWARDED = {"Host": "ckpt.example.com", "X-Forwarded-For": "192.0.2.1"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "ckpt.example.com"},
        {"Host": "127.0.0.1.example.com"},
        {"Host": "localhost.example.com:8470"},
        {"Origin": "http://example.com"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
    ],
)
def test_without_tokens_only_this_machine_is_served(server, headers):
    server.get("/v1/tokens", headers=headers).fails(403, "forbidden")


def test_local_names_and_pages_are_served(server):
    for headers in (
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Host": "[::1]:8470"},
        {"Origin": server.url},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Authorization": "Bearer hf_meant_for_the_hub"},
    ):
        caller = server.get("/v1/whoami", headers=headers).ok()
        assert (caller["name"], caller["role"], caller["auth"]) == ("local", "admin", False)
    assert not (server.data / "admin-token").exists()


def test_beyond_loopback_tokens_are_required(make_server):
    server = make_server("--listen", "0.0.0.0:0")
    server.get("/v1/tokens").fails(401, "unauthorized")
    assert f"$(cat {server.data}/admin-token)" in server.log
    assert server.get("/v1/whoami").ok()["role"] is None


def test_behind_a_proxy_tokens_are_required(make_server):
    server = make_server("--public-url", "https://ckpt.example.com/")
    token = (server.data / "admin-token").read_text().strip()
    server.get("/v1/tokens", headers=FORWARDED).fails(401, "unauthorized")
    server.with_token(token).get("/v1/tokens", headers=FORWARDED).ok()
    assert server.get("/openapi.json").ok()["servers"] == [{"url": "https://ckpt.example.com"}]
    signed_in = server.post("/v1/session", json={"token": token}, headers={"Origin": "https://ckpt.example.com"})
    assert signed_in.headers["Set-Cookie"].endswith("; Secure")


def test_auth_off_serves_anybody(make_server):
    make_server("--auth", "off").get("/v1/tokens", headers=FORWARDED).ok()
