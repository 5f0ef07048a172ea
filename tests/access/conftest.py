import pytest

from harness import Client
from harness.sign_on import StandInProvider, provider_flags

RULES = ["staff=read:*", "lab=write:lab-*,shared", "leads=admin:lab-*", "ops=admin:*", "cn=x,ou=y=eval:x"]


class Guarded:
    """A server that requires tokens, with a client for its first admin."""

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


@pytest.fixture(scope="module")
def guarded(make_module_server):
    return Guarded(make_module_server("--auth", "on"))


@pytest.fixture(scope="module")
def readable(make_module_server):
    return Guarded(make_module_server("--auth", "on", "--anonymous-read"))


@pytest.fixture(scope="module")
def _provider():
    stand_in = StandInProvider()
    yield stand_in
    stand_in.close()


@pytest.fixture
def provider(_provider):
    yield _provider
    _provider.reset()


@pytest.fixture(scope="module")
def site(make_module_server, _provider):
    """A server with single sign-on."""
    return Guarded(
        make_module_server(
            *provider_flags(_provider.issuer, *RULES), "--oidc-gated", "lab", "--webhook-hosts", "127.0.0.1"
        )
    )
