"""One store belongs to one database, and a copy of the database removes nothing until it is adopted."""

import shutil
import subprocess

import pytest
from blob_tools import NO_GRACE, gc, status, upload_path

from harness import clean_env, in_parallel, random_bytes, wait_until
from harness.postgres import USER, program, query
from harness.support import unique_name

MARKER = "registry.json"


@pytest.fixture
def stopped(make_server):
    """A registry with one checkpoint, which must outlive the test."""
    server = make_server(*NO_GRACE)
    server.run("kept").save(1, b"precious")
    server.stop()
    keys = server.blob_keys()
    yield server
    assert set(keys) <= set(server.blob_keys())


def test_a_missing_marker_refuses_the_start_and_says_how_to_write_it(stopped):
    marker = stopped.store.read(MARKER)
    stopped.store.remove(MARKER)
    assert marker.decode().strip() in stopped.refuses_to_start()
    assert stopped.store.keys(MARKER) == []
    stopped.store.write(MARKER, marker)
    assert stopped.start().run("kept").load() == b"precious"


def test_a_damaged_marker_refuses_the_start(stopped):
    stopped.store.write(MARKER, b"{")
    assert "is damaged" in stopped.refuses_to_start()


@pytest.mark.parametrize("marker", ["kept", "lost"])
def test_an_empty_database_on_a_full_store_refuses_to_start(stopped, make_server, marker):
    if marker == "lost":
        stopped.store.remove(MARKER)
    keys = stopped.store.keys()
    intruder = make_server(store=stopped.store, start=False)
    assert "ckptd rebuild" in intruder.refuses_to_start()
    assert (stopped.store.keys(), intruder.sql("SELECT 1 FROM registry")) == (keys, [])


def test_another_registrys_database_refuses_to_start(stopped, make_server):
    other = make_server()
    crossed = make_server(database=other.database, store=stopped.store, start=False)
    assert "belongs to registry" in crossed.refuses_to_start()


def test_a_marker_that_changes_under_a_server_refuses_writes(make_server):
    server = make_server()
    server.store.write(MARKER, b'{"registry": "%s", "format": 1}' % (b"0" * 32))
    server.run().upload(1, b"bytes").fails(503, "storage_unavailable")
    assert server.blob_keys() == []


def test_no_init_makes_no_registry(make_server):
    server = make_server("--no-init", start=False)
    assert "--no-init" in server.refuses_to_start()
    assert server.store.keys() == []
    server.flags = []
    server.start().stop()
    server.flags = ["--no-init"]
    server.start().run().save(1)


@pytest.mark.parametrize("point", ["init.before_marker", "init.after_marker", "generation.before_store"])
def test_a_first_start_that_was_killed_is_finished_by_the_next(make_server, point):
    server = make_server(start=False)
    killed = server.command("serve", "--listen", "127.0.0.1:0", failpoints={point: "kill"}, check=False)
    assert f"failpoint fired: {point}" in killed.stderr
    server.start().run().save(1)
    assert gc(server)["enabled"]


def test_an_ordinary_role_is_enough(make_server, postgres):
    role = unique_name("role")
    url = postgres.create_database()
    query(url, f'CREATE ROLE "{role}" LOGIN; GRANT ALL ON SCHEMA public TO "{role}"')
    server = make_server(database=url.replace(f"//{USER}@", f"//{role}@"))
    server.run().save(1)
    assert gc(server)["enabled"]


def test_nodes_may_start_a_registry_together(make_server):
    first = make_server(start=False)
    if not first.store.env:
        first.store.root.mkdir(parents=True)
    nodes = [first] + [make_server.node(first, start=False) for _ in range(3)]
    in_parallel(lambda node: node.start(), nodes)
    assert len({status(node)["registry"] for node in nodes}) == 1
    assert all(gc(node)["enabled"] for node in nodes)


def test_of_two_new_registries_on_one_store_the_later_marker_loses(make_server):
    loser = make_server(start=False)
    loser.command("serve", "--listen", "127.0.0.1:0", failpoints={"init.before_marker": "kill"}, check=False)
    if not loser.store.env:
        loser.store.root.mkdir(exist_ok=True)
    make_server(store=loser.store).run().save(1)
    assert "holds a registry" in loser.refuses_to_start()


def test_a_clone_collects_nothing_until_it_is_adopted(stopped, make_server, postgres):
    clone = make_server(*NO_GRACE, database=postgres.create_database(copy_of=stopped.database), store=stopped.store)
    run = clone.run()
    run.put(upload_path(run, b"garbage"), b"garbage").ok()
    report = gc(clone)
    assert (report["enabled"], report["blobs"]) == (False, 0)
    assert "cloned" in status(clone.restart())["gc"]["off_reason"]
    assert gc(stopped.start())["enabled"]

    assert "on again" in clone.command("adopt").stdout
    assert gc(clone)["blobs"] == 1
    assert not gc(stopped)["enabled"]


def test_a_restored_dump_never_removes_what_was_saved_after_it(make_server):
    server = make_server(*NO_GRACE)
    run = server.run()
    run.save(1)
    dump = subprocess.run([program("pg_dump"), "--clean", server.database], capture_output=True, check=True).stdout
    later = random_bytes(100)
    run.save(2, later)
    key = server.blob_key(later)
    server.stop()
    restore = [program("psql"), "-Xq", "-vON_ERROR_STOP=1", server.database]
    subprocess.run(restore, input=dump, env=clean_env(), stdout=subprocess.DEVNULL, check=True)

    assert not gc(server.start())["enabled"]
    server.command("adopt")
    report = gc(server)
    assert (report["enabled"], report["unknown_keys"]) == (True, [key])
    assert server.store.read(key) == later


def test_a_restored_copy_of_the_database_files_is_noticed(make_server, own_postgres):
    server = make_server(database=own_postgres.create_database())
    server.run().save(1)
    files, copy = own_postgres.folder / "data", own_postgres.folder / "copy"
    own_postgres.stop()
    subprocess.run(["cp", "-a", files, copy], check=True)
    own_postgres.start()
    wait_until(lambda: server.get("/readyz").status == 200, "the database")
    assert status(server)["gc"]["enabled"]
    server.run().save(1)
    server.stop()

    own_postgres.stop()
    shutil.rmtree(files)
    copy.rename(files)
    own_postgres.start()
    assert "copy of this database" in status(server.start())["gc"]["off_reason"]
    server.stop()
