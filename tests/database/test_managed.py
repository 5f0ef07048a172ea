"""A database as a managed service gives it: no superuser, functions that are withheld, and failovers."""

import contextlib

import pytest
from slimming.slim_tools import NO_TRASH, collect

from harness import ROOT, in_parallel, unique_name, wait_until
from harness.postgres import USER, Postgres, program, query
from harness.receiver import Receiver

WAL = "wal|^pg_last_xact"
CONTROL = "^pg_control_"


def functions(url, pattern):
    return [name for (name,) in query(url, "SELECT oid::regprocedure::text FROM pg_proc WHERE proname ~ %s", pattern)]


def revoke(url, pattern):
    query(url, f"REVOKE EXECUTE ON FUNCTION {', '.join(functions(url, pattern))} FROM PUBLIC")


def owned_database(postgres):
    """Returns its URL for the superuser, and for its owner, who has no other right."""
    url, owner = postgres.create_database(), unique_name("owner")
    query(url, f'CREATE ROLE "{owner}" LOGIN; ALTER DATABASE "{url.rpartition("/")[2]}" OWNER TO "{owner}"')
    return url, url.replace(f"//{USER}@", f"//{owner}@")


@pytest.fixture
def make_database(postgres):
    with contextlib.ExitStack() as cleanup:

        def make():
            urls = owned_database(postgres)
            cleanup.callback(postgres.drop_database, urls[0])
            return urls

        yield make


def gc_events(client):
    return client.get("/v1/events", action="gc_off").ok()["items"]


@pytest.mark.once
def test_a_plain_owner_works_without_the_wal_and_control_functions(make_database, make_server, tmp_path):
    (first, first_owner), (second, second_owner) = make_database(), make_database()
    for url in (first, second):
        revoke(url, f"{WAL}|{CONTROL}")
    server = make_server(*NO_TRASH, database=first_owner)
    run = server.run()
    run.save(1, b"garbage")
    run.save(2, b"weights")
    run.delete("checkpoints/1").ok()
    assert (collect(server.restart())["blobs"], gc_events(server)) == (1, [])
    assert "withholds its timeline" in server.log
    server.command("backup", tmp_path)

    restored = make_server(database=second_owner, start=False)
    restored.command("restore", tmp_path)
    assert run.via(restored.start()).load() == b"weights"
    assert (collect(restored)["enabled"], len(gc_events(restored))) == (False, 1)
    restored.command("adopt")
    assert collect(restored)["enabled"]
    assert "permission denied" not in server.log + restored.log


@pytest.mark.once
def test_a_database_keeps_its_identity_for_as_long_as_it_can_be_told(make_database, make_server):
    url, owner = make_database()
    server = make_server(database=owner)
    first_release = (ROOT / "migrations" / "0001_blobs.sql").read_text().split("$$")[1]
    assert server.sql("SELECT home FROM registry") == server.sql(first_release)

    raises = "BEGIN RAISE 'wal_level must be set to logical'; END"  # as Aurora's does
    query(
        url,
        f"CREATE OR REPLACE FUNCTION pg_catalog.pg_current_wal_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS $${raises}$$",
    )
    assert collect(server.restart())["enabled"]
    assert "withholds" not in server.log

    revoke(url, CONTROL)
    assert not collect(server)["enabled"]
    server.command("adopt")
    assert collect(server)["enabled"]


@contextlib.contextmanager
def replicated(primary, url):
    """Yields a standby, and an address that leads to whichever of the two takes writes."""
    standby = Postgres(standby_of=primary)
    try:
        both = url.replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{standby.port}/")
        yield standby, both + "?target_session_attrs=read-write"
    finally:
        standby.stop(crash=True)


@pytest.mark.once
def test_a_failover_is_one_alert_however_many_nodes_notice(own_postgres, make_server):
    with (
        replicated(own_postgres, owned_database(own_postgres)[1]) as (standby, url),
        contextlib.closing(Receiver()) as receiver,
    ):
        flags = (*NO_TRASH, "--auth", "on", "--open-metrics", "--webhook-hosts", "127.0.0.1")
        first = make_server(*flags, database=url)
        nodes = [first, make_server.node(first, *flags)]
        admin, other = (node.with_token(first.admin_token) for node in nodes)
        admin.post("/v1/webhooks", json={"url": receiver.url, "format": "slack"}).ok()
        narrow = admin.post("/v1/tokens", json={"name": "team", "role": "admin", "projects": ["lm*"]}).ok()["token"]
        admin.run("lm").save(1, b"weights")
        assert collect(admin)["enabled"]

        [(written,)] = query(own_postgres.url(), "SELECT pg_current_wal_lsn()")
        wait_until(lambda: query(standby.url(), "SELECT WHERE pg_last_wal_replay_lsn() >= %s", written), "the standby")
        own_postgres.stop()
        standby.promote()

        [post] = receiver.wait()  # with no request to prompt it
        assert "failed over. The store only grows until somebody runs `ckptd adopt`" in post.json["text"]
        assert [report["enabled"] for report in in_parallel(collect, [admin, other] * 2)] == [False] * 4
        [event] = gc_events(other)
        assert (event["project"], event["url"]) == ("", f"{other.url}/ui/admin")
        assert event["data"] == {"reason": admin.get("/v1/admin/status").ok()["gc"]["off_reason"]}
        assert gc_events(first.with_token(narrow)) == []
        wait_until(lambda: all(node.stat("ckptd_gc_off") and "GC is off" in node.log for node in nodes), "each node")
        assert other.run("lm").load() == b"weights"

        first.command("adopt")
        assert (collect(other)["enabled"], len(gc_events(other))) == (True, 1)
        for node in nodes:
            node.stop()


@pytest.mark.once
def test_without_a_timeline_a_standby_that_is_behind_is_still_noticed(own_postgres, make_server):
    superuser, owner = owned_database(own_postgres)
    revoke(superuser, f"{WAL}|{CONTROL}")
    server = make_server(*NO_TRASH, database=owner)
    with replicated(own_postgres, owner) as (standby, url):
        standby.stop()
        server.run().save(1, b"after the standby's last word")
        keys = server.blob_keys()
        server.stop()
        own_postgres.stop()
        standby.start()
        standby.promote()
        server.database = url
        assert "another copy" in collect(server.start())["off_reason"]
        assert (len(gc_events(server)), server.blob_keys()) == (1, keys)
        server.stop()


def fake_pg_dump(folder, major):
    """A folder such as a client package makes, whose pg_dump claims that version and leaves a mark when it works."""
    folder.mkdir()
    claim = f'[ "$1" = --version ] && echo "pg_dump (PostgreSQL) {major}.1 (Debian)" && exit'
    (folder / "pg_dump").write_text(f'#!/bin/sh\n{claim}\n: >"$0.ran"\nexec {program("pg_dump")} "$@"\n')
    (folder / "pg_dump").chmod(0o755)
    return folder


@pytest.mark.once
def test_backup_names_the_package_when_pg_dump_does_not_suit_the_server(make_server, tmp_path):
    server = make_server()
    [(major,)] = server.sql("SELECT current_setting('server_version_num')::int / 10000")

    def backup(folder):
        result = server.command("backup", "--postgres-bin", folder, tmp_path / "backup", check=False)
        assert f"postgresql-client-{major}" in result.stderr
        return result.returncode, (folder / "pg_dump.ran").exists(), result.stderr

    assert backup(tmp_path / "absent")[0] == 1
    status, ran, said = backup(fake_pg_dump(tmp_path / "older", major - 1))
    assert (status, ran, f"newest pg_dump found is {major - 1}" in said) == (1, False, True)
    status, ran, said = backup(fake_pg_dump(tmp_path / "newer", major + 1))
    assert (status, ran, "to be restored" in said) == (0, True, True)
