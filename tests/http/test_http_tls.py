"""HTTPS, with the real curl."""

import json

import pytest

from harness import curl, random_bytes
from harness.support import make_certificate


@pytest.fixture(scope="module")
def secure(make_module_server, tmp_path_factory):
    """A server with TLS and tokens, its admin token, and a curl that trusts it and sends the token."""
    cert, key = make_certificate(tmp_path_factory.mktemp("tls"))
    server = make_module_server("--tls-cert", cert, "--tls-key", key, "--auth", "on")
    token = server.admin_token

    def call(path, *arguments, **options):
        return curl(
            "--fail-with-body", "--cacert", cert, "--oauth2-bearer", token, *arguments, server.url + path, **options
        )

    return server, token, call


def test_a_file_goes_up_and_comes_back(secure):
    server, _, call = secure
    data = random_bytes(3_000_000)
    assert server.url.startswith("https://")
    call("/v1/runs/p/r/checkpoints/1/files/a.bin", "-T", "-", stdin=data)
    assert call("/v1/runs/p/r/checkpoints/latest/file").stdout == data


def test_a_refusal_in_mid_body_reaches_curl(secure):
    _, _, call = secure
    result = call("/v1/tokens", "-X", "POST", "-T", "/dev/zero", check=False)
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (22, "too_large")


def test_the_cookie_is_secure(secure):
    _, token, call = secure
    assert (
        b"; HttpOnly; SameSite=Strict; Secure\r\n"
        in call("/v1/session", "-i", "-d", json.dumps({"token": token})).stdout
    )


def test_plain_http_is_not_served(secure):
    server, _, call = secure
    assert curl("-f", f"http://127.0.0.1:{server.port}/healthz", check=False).returncode != 0
    call("/healthz")


def test_unusable_files_stop_the_start(make_server, tmp_path):
    cert, _ = make_certificate(tmp_path / "one")
    _, other_key = make_certificate(tmp_path / "other")
    server = make_server(start=False)
    for flags, complaint in [
        (["--tls-cert", cert], "go together"),
        (["--tls-cert", cert, "--tls-key", tmp_path / "absent"], "absent"),
        (["--tls-cert", cert, "--tls-key", other_key], "cannot use the TLS certificate and key"),
    ]:
        server.flags = flags
        assert complaint in server.refuses_to_start()
