"""`ckptd backup` and `ckptd restore`."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from sample_registry import collect_garbage, describe, populate, settle

from harness import Gate
from harness.stores import DiskStore

pytestmark = pytest.mark.concurrent  # objects are copied on many threads


def test_a_live_registry_is_restored_as_of_its_snapshot(make_server, tmp_path):
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "0s", "--gc-interval", "0s")
    populate(server)
    doomed = server.run("lm", "doomed")
    doomed.save(1, b"deleted during the backup")
    server.run("lm", "Base").post("metrics", json=[{"step": step, "loss": 1 / step} for step in (21, 22)]).ok()
    before = describe(server)
    settle(server)
    # The snapshot catches a manifest in the middle of being written.
    server.sql("INSERT INTO stale_manifests (kind, name, claim, claimed_at) VALUES ('run', 'lm/Base', 1, now())")

    gate = Gate()
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(server.command, "backup", tmp_path, failpoints={"backup.after_dump": gate})
        try:
            gate.wait()
            assert "another backup" in server.command("backup", tmp_path, check=False).stderr
            doomed.delete().ok()
            collect_garbage(server)
            server.run("lm", "Base").save(99)
        finally:
            gate.open()
        backup.result()

    restored = make_server(start=False)
    killed = restored.command("restore", tmp_path, failpoints={"restore.before_database": "kill"}, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert "Copied 0 blobs" in restored.command("restore", tmp_path).stdout
    restored.start()
    assert describe(restored) == before
    assert restored.run("lm", "Base").get("metrics", name="loss").ok()["series"] == {
        "loss": [[21, 1 / 21], [22, 1 / 22]]
    }

    restored.command("adopt")
    settle(restored)
    assert "0 wrong, 0 waiting" in restored.command("fsck").stdout


@pytest.mark.once
def test_the_embedded_database_is_backed_up_and_restored(make_server, tmp_path):
    server = make_server(embedded=True)
    run = server.run()
    saved = run.save(1, b"weights")
    server.command("backup", tmp_path / "new folder")

    restored = make_server(embedded=True, start=False)
    restored.command("restore", tmp_path / "new folder")
    assert run.via(restored.start()).checkpoint() == saved


@pytest.mark.once
@pytest.mark.parametrize("embedded", [False, True])
def test_a_service_that_may_make_no_registry_can_still_bring_its_own_back(make_server, tmp_path, embedded):
    settings = {"CKPTD_NO_INIT": "1"}  # ckptd-admin gives every command the service's settings
    server = make_server()
    run = server.run()
    saved = run.save(1, b"weights")
    server.command("backup", tmp_path)
    server.stop()

    rebuilt = make_server(store=server.store, start=False)
    assert "Brought back 1 checkpoint." in rebuilt.command("rebuild", env=settings).stdout

    restored = make_server("--no-init", embedded=embedded, start=False)
    assert "there is no registry" in restored.command("rebuild", env=settings, check=False).stderr
    assert "there is no registry" in restored.refuses_to_start()
    restored.command("restore", tmp_path, env=settings)
    assert run.via(restored.start()).checkpoint() == saved


def test_a_second_backup_copies_what_is_new_and_a_cut_one_spoils_nothing(make_server, tmp_path):
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "0s")
    run = server.run()
    run.save(1, b"dropped")
    run.save(2, b"kept")
    assert "Copied 2 blobs" in server.command("backup", tmp_path).stdout

    run.save(3, b"new")
    run.delete("checkpoints/1").ok()
    collect_garbage(server)
    server.command("backup", tmp_path, failpoints={"backup.before_index": "fail"}, check=False)
    first = make_server(start=False)
    first.command("restore", tmp_path)
    assert (run.via(first.start()).steps(), run.via(first).load(1)) == ([1, 2], b"dropped")

    run.save(4, b"newer")
    assert "Copied 1 blob (" in server.command("backup", tmp_path).stdout
    assert DiskStore(tmp_path / "blobs").keys() == server.blob_keys()
    assert len(list(tmp_path.glob("*.dump"))) == len(list(tmp_path.glob("*.txt"))) == 1


def test_an_old_backup_of_the_database_and_a_rebuild_lose_nothing(make_server, tmp_path):
    server = make_server()
    populate(server)
    run = server.run("lm", "Base")
    run.save(40, b"half", "a", attempt="m-third", files=2)
    settle(server)
    server.command("backup", "--database-only", tmp_path)
    assert not (tmp_path / "blobs").exists()

    run.save(40, b"other half", "b", attempt="m-third", files=2, tag="prod")
    run.delete("checkpoints/10").ok()
    run.put("attempts/fourth", json={"from": "20"}).ok()
    run.save(21, attempt="fourth")
    run.patch(json={"notes": "after the backup"}).ok()
    server.run("new", "run").save(1)
    before = describe(server)
    server.stop()

    assert "is empty" in make_server(start=False).command("restore", tmp_path, check=False).stderr
    restored = make_server(store=server.store, start=False)
    restored.refuses_to_start()
    assert "ckptd rebuild" in restored.command("restore", tmp_path).stdout
    assert "ckptd rebuild" in restored.command("fsck", "--quick", check=False).stderr
    assert "Brought back 3 checkpoints" in restored.command("rebuild").stdout
    assert describe(restored.start()) == before
    assert run.via(restored).items("checkpoints", state="draft") == []


def test_damage_is_never_copied(make_server, tmp_path):
    server = make_server()
    run = server.run()
    run.save(1, b"rots in the backup")
    run.save(2, b"rots in the store")
    run.save(3, b"whole")
    server.corrupt_blob(b"rots in the store")
    result = server.command("backup", tmp_path, check=False)
    assert (result.returncode, "1 damaged or missing blob could" in result.stderr) == (1, True)

    DiskStore(tmp_path / "blobs").write(server.blob_key(b"rots in the backup"), b"rots in the backuP")
    restored = make_server(start=False)
    assert "2 damaged or missing blobs" in restored.command("restore", tmp_path, check=False).stderr
    assert restored.blob_keys() == [server.blob_key(b"whole")]
    assert run.via(restored.start()).load(3) == b"whole"


def test_nothing_is_overwritten(make_server, tmp_path):
    server, other = make_server(), make_server()
    server.run().save(1)
    other.run().save(1)
    server.command("backup", tmp_path)
    other.stop()
    keys = other.store.keys()

    def refusal(target, *arguments):
        result = target.command(*arguments, check=False)
        assert result.returncode == 1
        return result.stderr

    assert "neither empty nor a backup" in refusal(other, "backup", tmp_path)
    assert "neither empty nor a backup" in refusal(server, "backup", other.folder)
    assert "holds a full backup" in refusal(server, "backup", "--database-only", tmp_path)
    assert "holds a registry already" in refusal(other, "restore", tmp_path)
    empty = make_server(store=other.store, start=False)
    assert "another registry's" in refusal(empty, "restore", tmp_path)
    assert "no finished backup" in refusal(empty, "restore", tmp_path / "blobs")
    dump = tmp_path / json.loads((tmp_path / "backup.json").read_text())["database"]
    dump.write_bytes(dump.read_bytes()[:-1])
    assert "has changed" in refusal(empty, "restore", tmp_path)
    assert other.store.keys() == keys
