"""HTTP by hand, for requests that no library would send or that must stop half way."""

import contextlib
import http.client
import socket

from harness.client import Response
from harness.support import PATIENCE_S, sha256, wait_until


class Wire:
    """One connection to a server. Use it in a `with`."""

    def __init__(self, server, receive_buffer=None):
        self.socket = socket.socket()
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.settimeout(PATIENCE_S)
        try:
            self.socket.connect(("127.0.0.1", server.port))
        except OSError:
            self.socket.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def start(self, method, target, *headers, host="localhost"):
        """Sends the request line and headers such as "Content-Length: 5"."""
        lines = [f"{method} {target} HTTP/1.1", f"Host: {host}", *headers, "", ""]
        return self.send("\r\n".join(lines).encode("latin-1"))

    def await_continue(self):
        """Returns once the server has admitted the request and asks for its body."""
        expected = b"HTTP/1.1 100 Continue\r\n\r\n"
        received = b""
        while len(received) < len(expected) and (piece := self.socket.recv(len(expected) - len(received))):
            received += piece
        assert received == expected
        return self

    def begin_reply(self):
        """The reply with its body still unread."""
        reply = http.client.HTTPResponse(self.socket)
        reply.begin()
        return reply

    def reply(self):
        with self.begin_reply() as reply:
            return Response("by hand", reply.status, reply.headers, reply.read())

    def is_closed(self):
        """Waits for the server's next move: true if that is to close the connection."""
        with contextlib.suppress(ConnectionResetError):
            return self.socket.recv(1) == b""
        return True


def leave_wrong_start(server, project, data):
    """Leaves a cut upload under the digest of `data`, of bytes that are not its own."""
    route = f"/v1/uploads/{project}/{sha256(data)}"
    wrong = bytes(byte ^ 1 for byte in data[: len(data) // 2])
    with Wire(server) as wire:
        wire.start("PUT", route, f"Content-Length: {len(data)}").send(wrong)
        wait_until(lambda: server.get(route).ok()["offset"] == len(wrong), "the wrong bytes")
