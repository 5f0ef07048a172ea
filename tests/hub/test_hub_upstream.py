"""An upstream that is away, busy, behind a proxy, or not to be trusted."""

import contextlib
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest
from hub_support import Proxy, cached, hub_error, settle

from harness import free_port, in_parallel, random_bytes, wait_until
from harness.hub import Handler, Listener, StandInHub


@pytest.fixture
def repo(hub, name):
    return hub.add(name, {"config.json": b"{}", "model.bin": random_bytes(5000), "other.bin": random_bytes(5000)})


@pytest.fixture
def stranger():
    """A server on an address that no mirror here may contact."""
    with StandInHub(free_port()) as record, contextlib.ExitStack() as cleanup:
        listener = Listener(("127.0.0.3", 0), Handler, record)
        cleanup.callback(listener.close)
        record.url = listener.url
        yield record


@pytest.mark.parametrize("outage", ["down", "hangs", "500", "bare 403"])
def test_with_upstream_away_what_is_known_is_served_and_the_rest_is_503(make_server, hub, repo, outage):
    server = make_server(*hub.flags, "--hub-ref-ttl", "0s")
    weights = server.get(repo.url("model.bin")).ok()
    settle(server, repo)
    if outage == "down":
        hub.stop()
    elif outage == "hangs":
        hub.answering.clear()
    else:
        hub.outage = (int(outage[-3:]), {})
    server.restart()

    def known():
        assert server.head(repo.url("model.bin")).headers["X-Repo-Commit"] == repo.sha
        assert server.get(repo.url("model.bin")).ok() == weights
        assert server.head(repo.url("other.bin", repo.sha)).status == 200
        assert server.get(repo.api()).ok()["sha"] == repo.sha
        assert len(server.get(repo.api("/tree/main")).ok()) == 3
        hub_error(server.head(repo.url("never-asked.json")), 404, "EntryNotFound")

    def unknown(target):
        response = server.get(target)
        hub_error(response, 503)
        assert response.headers["Retry-After"]

    rest = [
        repo.url("other.bin"),
        repo.url("model.bin", "v2"),
        repo.api("/refs"),
        "/a/b/resolve/main/c",
        "/api/models/a",
    ]
    in_parallel(lambda target: unknown(target) if target else known(), [None, *rest])

    hub.start()
    newer = repo.commit({"model.bin": b"newer"})
    wait_until(lambda: server.get(repo.url("model.bin")).headers["X-Repo-Commit"] == newer, "the new commit")


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "a\\x", "a\nx", ""])
def test_a_listing_with_a_harmful_path_is_refused_whole(mirror, hub, repo, path):
    repo.extra_entries.append({"type": "file", "path": path, "size": 1, "oid": "0" * 40})
    assert mirror.get(repo.url("config.json")).ok() == b"{}"
    for tail in ("", "/tree/main"):
        assert "path that is refused" in hub_error(mirror.get(repo.api(tail)), 503)
    mirror.post("/v1/mirror/pins", json={"repo": repo.name}).fails(503, "upstream_unavailable")
    assert not [request for request in hub.asked(repo.name) if request.path.endswith("x")]


def test_a_listing_with_a_hash_that_is_not_one_is_refused(mirror, repo):
    repo.extra_entries.append({"type": "file", "path": "x", "size": 1, "oid": "../../x"})
    assert "usable hash" in hub_error(mirror.get(repo.api("/tree/main")), 503)


def test_a_redirect_to_a_host_not_allowed_is_not_followed(mirror, hub, repo, stranger, monkeypatch):
    allowed = urlsplit(hub.cdn_url).netloc
    for address in (stranger.url, f"http://{allowed}@{urlsplit(stranger.url).netloc}", f"ftp://{allowed}"):
        monkeypatch.setattr(hub, "cdn_url", address)
        refusal = hub_error(mirror.get(repo.url("model.bin")), 503)
        assert ("--hub-redirect-hosts" if address == stranger.url else "not a plain http") in refusal
    assert not stranger.requests
    assert cached(mirror, repo)["files"] == 0


def test_a_next_page_on_a_host_not_allowed_is_not_followed(mirror, hub, repo, stranger):
    hub.page_size = 2
    hub.link_url = stranger.url
    assert "--hub-redirect-hosts" in hub_error(mirror.get(repo.api("/tree/main")), 503)
    assert not stranger.requests


def test_https_proxy(make_server, hub, repo, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=hub"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    port = urlsplit(hub.url).port
    with contextlib.closing(Proxy(tls, ("127.0.0.1", port))) as proxy:
        flags = ["--hub-upstream", f"https://127.0.0.1:{port}", *hub.flags[2:]]
        server = make_server(*flags, env={"HTTPS_PROXY": proxy.url, "CURL_CA_BUNDLE": None})
        assert "certificate" in hub_error(server.get(repo.url("config.json")), 503)

        server.env["SSL_CERT_FILE"] = certificate
        assert server.restart().get(repo.url("config.json")).ok() == b"{}"
        assert set(proxy.requests) == {f"CONNECT 127.0.0.1:{port} HTTP/1.1"}
        # The stand-in's CDN speaks plain HTTP, which an https upstream may not lead to.
        assert "not allowed" in hub_error(server.get(repo.url("model.bin")), 503)


def test_a_bad_upstream_is_refused_at_start(make_server):
    server = make_server("--hub-upstream", "127.0.0.1:1", start=False)
    assert "--hub-upstream must be" in server.refuses_to_start()
