"""Migrations: applied once, all or nothing, and never to a database that this release does not understand."""

import hashlib

from harness import Gate, in_parallel, wait_until
from harness.support import ROOT

BUILT_IN = [
    (path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in sorted(ROOT.glob("migrations/*.sql"))
]
APPLIED = "SELECT name, encode(sha256, 'hex') FROM schema_migrations ORDER BY version"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


def test_two_nodes_that_start_at_once_migrate_once(make_server):
    first = make_server(store="disk", start=False)
    first.store.root.mkdir(parents=True)
    second = make_server.node(first, start=False)
    gate = Gate(hit=1)

    def start_second():
        gate.wait()
        second.start()

    def open_gate():
        wait_until(lambda: first.sql("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), "a queue")
        gate.open()

    in_parallel(lambda job: job(), [lambda: first.start({"migrate.before_commit": gate}), start_second, open_gate])
    assert first.sql(APPLIED) == BUILT_IN
    assert "database migrations" in first.log
    assert "database migrations" not in second.log
    second.get("/readyz").ok()


def test_a_crash_between_migrations_leaves_nothing(make_server):
    server = make_server(start=False)
    crashed = server.command(
        "serve", "--listen", "127.0.0.1:0", failpoints={"migrate.before_commit": "kill@2"}, check=False
    )
    assert "failpoint fired: migrate.before_commit" in crashed.stderr
    assert server.sql(TABLES) == []
    assert server.start().sql(APPLIED) == BUILT_IN


def test_a_newer_or_altered_schema_is_refused(make_server):
    server = make_server()
    server.stop()
    server.sql("INSERT INTO schema_migrations (version, name, sha256) VALUES (9000, '9000_future.sql', sha256(''))")
    assert "does not know 9000_future.sql" in server.refuses_to_start()

    server.sql("DELETE FROM schema_migrations WHERE version = 9000")
    server.sql("UPDATE schema_migrations SET sha256 = sha256('') WHERE version = 1")
    assert f"{BUILT_IN[0][0]} differs" in server.refuses_to_start()


def test_no_init_leaves_an_empty_database_empty(make_server):
    server = make_server("--no-init", start=False)
    server.data.mkdir(exist_ok=True)
    assert "no registry" in server.refuses_to_start()
    assert server.sql(TABLES) == []
