"""Releases and renames in a database that was lost or set back."""

import shutil

import pytest
from release_tools import lineage, link, release
from storage.sample_registry import settle

pytestmark = pytest.mark.own_store


def rebuilt(make_server, old):
    server = make_server(store=old.store, start=False)
    server.command("rebuild")
    server.command("adopt")
    return server.start()


def test_a_version_is_rebuilt_before_its_runs_manifest_knows_of_it(make_server, tmp_path):
    old = make_server(store="disk")
    source = old.run("train").save(1)
    old.run("zoo", "chat").patch(json={}).ok()
    settle(old)
    runs = old.store.root / "manifests" / "runs"
    shutil.copytree(runs, tmp_path / "runs")
    release(old.run("zoo", "chat"), source).ok(201)
    old.stop()
    shutil.copytree(tmp_path / "runs", runs, dirs_exist_ok=True)

    zoo = rebuilt(make_server, old).run("zoo", "chat")
    assert (zoo.get().ok()["versioned"], zoo.checkpoint("main")["source"]) == (True, link(source))
    assert release(zoo, zoo.run("train").save(2)).ok(201)["step"] == 2
    assert len(lineage(zoo, 1)) == 2


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")], ids="-".join)
def test_manifests_from_before_and_after_a_rename_make_one_run(make_server, tmp_path, names):
    old = make_server(store="disk")
    before, after = (old.run("p", name) for name in names)
    before.save(1)
    settle(old)
    manifests = old.store.root / "manifests"
    shutil.copytree(manifests, tmp_path / "manifests")
    before.post("rename", json={"to": after.name}).ok()
    after.patch(json={"notes": "newer"}).ok()
    after.save(2)
    old.stop()
    shutil.copytree(tmp_path / "manifests", manifests, dirs_exist_ok=True)

    server = rebuilt(make_server, old)
    assert [(run["name"], run["notes"], run["checkpoints"]) for run in server.items("/v1/runs")] == [
        (after.name, "newer", 2)
    ]
    before.via(server).put("attempts/next").fails(409, "run_renamed")
    settle(server)
    assert len(list((manifests / "runs").iterdir())) == 1
    assert "No problems found" in server.command("fsck").stdout
