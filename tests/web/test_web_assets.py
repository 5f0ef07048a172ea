"""How the server hands out the UI's files."""

import pytest

from harness import ROOT

SOURCE = ROOT / "web" / "src"


@pytest.mark.parametrize("path", ["/", "/ui"])
def test_the_root_leads_to_the_ui(server, path):
    reply = server.get(path)
    assert (reply.status, reply.headers["Location"]) == (302, "/ui/")


@pytest.mark.parametrize("path", ["/ui/", "/ui/runs/a/b/checkpoints/best", "/ui/compare?run=a/b&run=a/c"])
def test_every_view_is_the_same_document_under_a_strict_policy(server, path):
    reply = server.get(path)
    assert reply.ok(200) == (SOURCE / "index.html").read_bytes()
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_every_source_file_is_embedded_with_its_type(server):
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
    for path in SOURCE.rglob("[!.]*.*"):
        reply = server.get(f"/ui/assets/{path.relative_to(SOURCE)}")
        assert reply.ok(200) == path.read_bytes()
        assert reply.headers.get_content_type() == types.get(path.suffix, "text/plain")
    assert b"@license" in server.get("/ui/assets/dygraph.min.js").ok(200)[:200]
    server.get("/ui/assets/../../VERSION").fails(404, "not_found")


def test_an_unchanged_file_is_not_sent_again(server):
    known = {"If-None-Match": server.get("/ui/assets/main.js").headers["ETag"]}
    assert server.get("/ui/assets/main.js", headers=known).status == 304
    assert server.get("/ui/assets/logo.svg", headers=known).status == 200
