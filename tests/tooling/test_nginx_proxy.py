"""Two nodes behind a real nginx that runs packaging/nginx/ckptd.conf, with only addresses and paths changed."""

import contextlib
import json
import socket
import ssl
from types import SimpleNamespace

import pytest

from harness import curl, free_port, random_bytes, sha256, wait_until
from harness.nginx import nginx

pytestmark = pytest.mark.once

MIB = 1 << 20


@pytest.fixture(scope="module")
def proxy(make_module_server):
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    first = make_module_server("--public-url", url)
    nodes = [first, make_module_server.node(first, "--public-url", url)]
    authorization = f"Authorization: Bearer {first.admin_token}"

    def call(path, *arguments, **options):
        trust = ["--cacert", certificate]
        return curl("--fail-with-body", *trust, "-H", authorization, *arguments, url + path, **options)

    @contextlib.contextmanager
    def begin_put(path, framing):
        context = ssl.create_default_context(cafile=certificate)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as wire:
            wire.sendall(f"PUT {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{authorization}\r\n{framing}\r\n\r\n".encode())
            yield wire

    with nginx(port, nodes) as certificate:
        yield SimpleNamespace(url=url, nodes=nodes, call=call, begin_put=begin_put)


def uploads_running(proxy):
    return sum("\nckptd_ingests 1\n" in scrape(node) for node in proxy.nodes)


def scrape(node):
    return node.with_token(node.nodes[0].admin_token).get("/metrics").text


def test_large_files_odd_names_and_ranges_pass(proxy, project, tmp_path):
    data = random_bytes(24 * MIB)
    (tmp_path / "model").write_bytes(data)
    address = f"/v1/runs/{project}/run/checkpoints/1/files/a%20b%2525%3F.bin"
    proxy.call(address, "-T", tmp_path / "model")
    assert proxy.call(address).stdout == data
    assert proxy.call(address, "-r", "5-9").stdout == data[5:10]
    saved = json.loads(proxy.call(f"/v1/runs/{project}/run/checkpoints/1").stdout)
    assert [file["path"] for file in saved["files"]] == ["a b%25?.bin"]


def test_a_refusal_reaches_a_client_that_is_sending(proxy, project, tmp_path):
    (tmp_path / "model").write_bytes(bytes(64 * MIB))
    result = proxy.call(f"/v1/runs/{project}/run/checkpoints/1/files/m?typo=1", "-T", tmp_path / "model", check=False)
    assert json.loads(result.stdout)["error"]["code"] == "unknown_parameter"


def test_a_piped_upload_streams_and_is_not_kept_if_cut(proxy, project):
    address = f"/v1/runs/{project}/run/checkpoints/1/files/model.bin"
    with proxy.begin_put(address, "Transfer-Encoding: chunked") as wire:
        wire.sendall(b"%x\r\n%s\r\n" % (2 * MIB, bytes(2 * MIB)))
        wait_until(lambda: uploads_running(proxy), "the unfinished body to reach a node")
    wait_until(lambda: not uploads_running(proxy), "the upload to end")
    assert json.loads(proxy.call(address, "-T", "-", stdin=b"whole").stdout)["step"] == 1
    assert proxy.call(address).stdout == b"whole"


def test_a_cut_upload_is_resumed(proxy, project, tmp_path):
    data = random_bytes(16 * MIB)
    (tmp_path / "model").write_bytes(data)
    address = f"/v1/runs/{project}/run/checkpoints/1/files/model.bin"
    with proxy.begin_put(f"{address}?sha256={sha256(data)}", f"Content-Length: {len(data)}") as wire:
        wire.sendall(data[: 12 * MIB])
        wait_until(lambda: uploads_running(proxy), "the upload to reach a node")
    wait_until(lambda: not uploads_running(proxy), "the upload to end")
    offsets = {json.loads(proxy.call(f"/v1/uploads/{project}/{sha256(data)}").stdout)["offset"] for _ in range(4)}
    assert min(offsets) > 0
    proxy.call(f"{address}?sha256={sha256(data)}", "-C", min(offsets), "-T", tmp_path / "model")
    assert proxy.call(address).stdout == data


def test_either_node_may_be_stopped(proxy, project):
    # Twice round, so that whichever node the client is tied to has just come back when the other stops.
    for step, node in enumerate(proxy.nodes * 2):
        node.stop()
        proxy.call(f"/v1/runs/{project}/run/checkpoints/{step}/files/m", "-T", "-", stdin=b"step %d" % step)
        assert proxy.call(f"/v1/runs/{project}/run/checkpoints/latest/file").stdout == b"step %d" % step
        node.start()
