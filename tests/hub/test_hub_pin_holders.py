"""A pin belongs to the teams that asked for it."""

import pytest
from hub_support import holder

from harness import in_parallel, random_bytes


@pytest.fixture(scope="module")
def _module_mirror(_module_hub, make_module_server):
    return make_module_server(*_module_hub.flags, "--auth", "on")


@pytest.fixture
def pin(hub, name):
    """Pins the test's repo as some client, and returns the pin's address."""
    hub.add(name, {"model.bin": random_bytes(100)})
    return lambda client: f"/v1/mirror/pins/{client.post('/v1/mirror/pins', json={'repo': name}, wait=1).ok()['id']}"


def team(server, *projects):
    return holder(server, "write", projects=projects)


def names(*clients):
    return sorted(client.get("/v1/whoami").ok()["name"] for client in clients)


@pytest.mark.parametrize(
    ("pinned_by", "unpinned_by", "may"),
    [
        (["robots"], ["speech"], False),
        (["robots-*"], ["speech-*", "robots"], False),
        (["robots", "shared"], ["speech", "shared"], True),
        (["robots-*"], ["robots-eval"], True),
        (["robots-eval"], ["robots-*"], True),
        (["robots"], ["*"], True),
        (["*"], ["speech"], True),
    ],
)
def test_only_a_token_that_shares_a_project_may_unpin(mirror, pin, pinned_by, unpinned_by, may):
    owner, other = team(mirror, *pinned_by), team(mirror, *unpinned_by)
    address = pin(owner)
    reply = other.delete(address)
    if may:
        reply.ok(204)
        owner.get(address).fails(404, "not_found")
        return
    assert names(owner)[0] in reply.fails(403, "forbidden")["message"]
    assert other.get(address).ok()["holders"] == names(owner)
    assert "robots" not in reply.text + other.get(address).text


@pytest.mark.parametrize("projects", ["speech", "*"])
def test_a_shared_pin_lasts_until_its_last_holder_lets_go(mirror, pin, projects):
    first, second = team(mirror, "robots"), team(mirror, projects)
    address = pin(first)
    for _ in ("held", "held again"):
        assert pin(second) == pin(first) == address
        assert sorted(first.get(address).ok()["holders"]) == names(first, second)
        for _ in ("once", "retried"):
            first.delete(address).ok(204)
            assert first.get(address).ok()["holders"] == names(second)
    second.delete(address).ok(204)
    second.get(address).fails(404, "not_found")


@pytest.mark.concurrent
def test_holders_that_come_and_go_at_once_leave_no_pin_behind(mirror, pin):
    teams = [team(mirror, f"team{n}") for n in range(6)]
    [address] = set(in_parallel(pin, teams))
    assert len(teams[0].get(address).ok()["holders"]) == 6
    in_parallel(lambda each: each.delete(address).ok(204), teams)
    teams[0].get(address).fails(404, "not_found")


def test_an_admin_removes_a_pin_whoever_holds_it(mirror, pin):
    [address] = {pin(team(mirror, project)) for project in ("robots", "speech")}
    mirror.admin.delete(address).ok(204)
    mirror.admin.get(address).fails(404, "not_found")
