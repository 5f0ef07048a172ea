import pytest
from slimming.slim_tools import NO_TRASH


class Limited:
    """A server with tokens, low limits and no trash."""

    def __init__(self, server):
        self.server = server
        self.admin = server.admin

    def reader(self, *projects):
        fields = {"name": "reader", "role": "read", "projects": projects}
        return self.server.with_token(self.admin.post("/v1/tokens", json=fields).ok(201)["token"])


@pytest.fixture(scope="module")
def limited(make_module_server):
    return Limited(make_module_server("--auth", "on", "--max-diffs", "2", "--cast-lookahead", "1MiB", *NO_TRASH))
