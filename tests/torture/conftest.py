"""Other tests hold replies to their schemas. Here that would take most of the time that should go to faults."""

import pytest

from harness.client import CONTRACT

pytest.register_assert_rewrite(
    "workload", "event_follower", "push_workload", "release_workload", "slim_workload", "torture_tools"
)


@pytest.fixture(autouse=True)
def _unchecked_schemas(monkeypatch):
    monkeypatch.setattr(CONTRACT, "check", lambda *_: None)
