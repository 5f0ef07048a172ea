"""Helpers for the tests of the Hub's routes."""

import contextlib
import http.client
import select
import socket
import socketserver

from harness import unique_name, wait_until
from harness.hub import Listener

MIB = 1 << 20


def hub_error(response, status, code=None):
    """Asserts an error in the Hub's shape, and returns its text."""
    assert (response.status, response.headers["X-Error-Code"]) == (status, code), response
    assert response.headers["X-Error-Message"]
    return response.json["error"] if response.body else response.headers["X-Error-Message"]


def new_token(server, role="read", **grants):
    return server.admin.post("/v1/tokens", json={"name": unique_name("token"), "role": role, **grants}).ok()


def holder(server, role="read", **grants):
    return server.with_token(new_token(server, role, **grants)["token"])


def settle(mirror, repo):
    """Waits for the listing and the info that the mirror fetches by itself for a new commit."""
    complete = """SELECT 1 FROM mirror_commits c JOIN mirror_documents d USING (repo_id)
                  WHERE c.sha = %s AND c.listed AND d.name = 'revision/' || c.sha"""
    wait_until(lambda: mirror.sql(complete, repo.sha), "the commit's listing and info")


def cached(mirror, repo):
    """The repo's item in GET /v1/mirror, or None."""
    return next((item for item in mirror.items("/v1/mirror") if item["repo"] == repo.name), None)


class Download:
    """A GET whose body the test reads piece by piece."""

    def __init__(self, client, target, headers=None):
        self.connection = client.connect()
        self.connection.request("GET", target, headers={**client.headers, **(headers or {})})
        self.response = self.connection.getresponse()
        self.data = b""

    def read(self, count):
        piece = self.response.read(count)
        assert len(piece) == count, (self.response.status, piece[:500])
        self.data += piece
        return self

    def finish(self):
        """Whether the response came to its proper end."""
        with contextlib.closing(self.connection):
            try:
                self.data += self.response.read()
            except http.client.IncompleteRead as cut:
                self.data += cut.partial
                return False
            except ConnectionError:
                return False
        return self.response.status in (200, 206)


class _ProxyHandler(socketserver.StreamRequestHandler):
    def handle(self):
        proxy = self.server.owner
        proxy.requests.append(self.rfile.readline().decode().strip())
        while self.rfile.readline().strip():
            pass
        if not proxy.tls:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        with proxy.tls.wrap_socket(self.connection, server_side=True) as client:
            with socket.create_connection(proxy.behind) as hub:
                relay(client, hub)


def relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (other if source is one else one).sendall(data)


class Proxy:
    """Notes each request line. It refuses them all, or, given `tls`, ends each tunnel at the plain server `behind`."""

    def __init__(self, tls=None, behind=None):
        self.tls = tls
        self.behind = behind
        self.requests = []
        self._listener = Listener(("127.0.0.1", 0), _ProxyHandler, self)
        self.url = self._listener.url

    def close(self):
        self._listener.close()
