"""What each release stored opens whole in this one. Never change a folder of registries/: add one."""

import contextlib
import functools
import os
from pathlib import Path

import pytest
import stored_registry
from stored_registry import FLAGS, RUN, answer, within

from harness import free_port
from harness.hub import StandInHub
from harness.sign_on import StandInProvider, provider_flags

pytestmark = pytest.mark.own_store

REGISTRIES = Path(__file__).parent / "registries"
each_release = pytest.mark.parametrize("folder", sorted(REGISTRIES.glob("*")), ids=lambda folder: folder.name)


@pytest.fixture
def hub():
    with StandInHub(free_port()) as hub:
        yield hub


def assert_opens(folder, make_server, hub):
    server = make_server(*FLAGS, *hub.flags, store="disk", start=False)
    token, answers = stored_registry.load(folder, server)
    hub.stop()
    admin = server.start().with_token(token)
    for address, old in answers.items():
        assert within(old, answer(admin, address)) == old, address

    assert admin.get("/v1/projects/tinylm").ok()["quota_ceiling_bytes"] == 10**9
    (move,) = admin.items(f"{RUN}/tags/paper/history")
    assert (move["from"], move["to_step"]) == (None, 10)
    assert [item["name"] for item in admin.items("/v1/runs", where="config.lr=0.1")] == ["baseline"]

    server.command("adopt")
    server.command("fsck")
    assert admin.post("/v1/admin/scrub", wait=1).ok()["damaged"] == 0
    run = admin.run("tinylm", "baseline")
    assert run.save(26, path="second", attempt="1.1", files=2)["id"] == run.put("attempts/2.0").ok()["resume"]["id"]


@each_release
def test_a_released_registry_opens(folder, make_server, hub):
    assert_opens(folder, make_server, hub)


@each_release
def test_a_released_store_rebuilds_without_its_database(folder, make_server):
    server = make_server(store="disk", start=False)
    _, answers = stored_registry.load(folder, server, with_database=False)
    server.command("rebuild")
    assert server.start().get("/v1/projects/tinylm").ok()["quota_ceiling_bytes"] == 10**9
    for ref in ("latest", "best"):
        assert server.get(f"{RUN}/checkpoints/{ref}").ok()["id"] == answers[f"{RUN}/checkpoints/{ref}"]["id"]
    complete = [item for item in answers[f"{RUN}/checkpoints?state=all"]["items"] if item["state"] == "complete"]
    for address in (f"{RUN}/checkpoints/{item['id']}/tar" for item in complete):
        assert answer(server, address) == answers[address]


def test_a_new_registry_can_be_stored_and_opened(make_server, hub, tmp_path):
    version = os.environ.get("WRITE_FIXTURE")
    folder = REGISTRIES / version if version else tmp_path / "registry"
    with contextlib.closing(StandInProvider()) as provider:
        server = make_server(
            *FLAGS,
            *hub.flags,
            *provider_flags(provider.issuer, "lab=write:*"),
            "--oidc-token-ttl",
            "36500d",
            store="disk",
        )
        stored_registry.write(folder, server, hub, functools.partial(stored_registry.fill_with_people, provider))
    assert_opens(folder, make_server, hub)
