import pytest
from slimming.slim_tools import NO_TRASH

from harness.guarded import Guarded


@pytest.fixture(scope="module")
def limited(make_module_server):
    """A server with tokens, low limits and no trash."""
    return Guarded(make_module_server("--auth", "on", "--max-diffs", "2", "--cast-lookahead", "1MiB", *NO_TRASH))
