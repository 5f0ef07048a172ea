import pytest

from harness.guarded import Guarded
from harness.sign_on import StandInProvider, provider_flags

RULES = ["staff=read:*", "lab=write:lab-*,shared", "leads=admin:lab-*", "ops=admin:*", "cn=x,ou=y=eval:x"]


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
