"""A server that requires tokens, and clients for each role."""

from harness.client import Client


class Guarded:
    """`admin` is a client for the first token."""

    def __init__(self, server):
        self.server = server
        self.admin_token = server.admin_token
        self.admin = server.admin

    def issue(self, role, **fields):
        return self.admin.post("/v1/tokens", json={"name": f"{role}-token", "role": role, **fields}).ok(201)

    def client(self, role, **fields):
        return self.server.with_token(self.issue(role, **fields)["token"])

    def browser(self, token):
        """A client that has signed in, and sends the cookie alone."""
        response = self.server.post("/v1/session", json={"token": token})
        response.ok(200)
        return Client(self.server.url, {"Cookie": response.headers["Set-Cookie"].partition(";")[0]})
