"""The connection pool, against a PostgreSQL server that restarts, drops connections or freezes."""

import contextlib
import os
import signal

import psycopg2
import pytest

from harness import in_parallel, wait_until
from harness.postgres import query

BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'ckptd' AND datname = current_database()"


def log_from_many_threads(server, step):
    runs = [server.run("pool", f"run{number}") for number in range(12)]
    return in_parallel(lambda run: run.post("metrics", json={"step": step, "loss": 1}).status, runs)


def test_a_restart_gives_503_and_then_no_request_fails(make_server, own_postgres):
    server = make_server(database=own_postgres.create_database())
    assert set(log_from_many_threads(server, 1)) == {200}

    own_postgres.stop(crash=True)
    refused = server.run("pool", "run0").get("checkpoints/latest")
    refused.fails(503, "database_unavailable")
    assert refused.headers["Retry-After"]
    assert server.get("/readyz").status == 503
    assert server.get("/healthz").status == 200

    own_postgres.start()
    assert set(log_from_many_threads(server, 2)) == {200}
    assert server.run("pool", "run0").get("metrics", name="loss").ok()["series"] == {"loss": [[1, 1], [2, 1]]}


def test_connections_that_died_while_idle_fail_no_request(make_server, postgres):
    server = make_server()
    log_from_many_threads(server, 1)
    with postgres.outage(server.database):
        pass
    assert set(log_from_many_threads(server, 2)) == {200}


def test_requests_queue_for_a_small_pool(make_server):
    server = make_server("--database-pool", "2")
    assert set(log_from_many_threads(server, 1)) == {200}
    assert 1 <= len(server.sql(BACKENDS)) <= 2


def test_commits_are_synchronous_whatever_the_database_prefers(make_server, postgres):
    url = postgres.create_database()
    query(url, f'ALTER DATABASE "{url.rpartition("/")[2]}" SET synchronous_commit = off')
    server = make_server(database=url)
    server.sql("ALTER TABLE curves ADD committed text DEFAULT current_setting('synchronous_commit')")
    server.run().post("metrics", json={"step": 1, "loss": 1}).ok()
    assert server.sql("SELECT committed, current_setting('synchronous_commit') FROM curves") == [("on", "off")]


@pytest.mark.parametrize(
    ("sqlstate", "status", "code"),
    [("53100", 507, "no_space"), ("57P01", 503, "database_unavailable"), ("40P01", 200, None)],
)
def test_a_failure_inside_a_transaction_is_translated_or_retried(make_server, sqlstate, status, code):
    server = make_server()
    server.sql(
        "CREATE SEQUENCE tries; CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " IF nextval('tries') = 1 THEN RAISE SQLSTATE %s; END IF; RETURN NEW; END $$;"
        " CREATE TRIGGER fail_once BEFORE INSERT ON curve_chunks FOR EACH ROW EXECUTE FUNCTION fail_once()",
        sqlstate,
    )
    run = server.run()
    first = run.post("metrics", json={"step": 1, "loss": 1})
    assert (first.status, first.json.get("error", {}).get("code")) == (status, code)
    run.post("metrics", json={"step": 2, "loss": 1}).ok()
    assert run.items("metrics")[0]["count"] == (1 if code else 2)


def test_a_slow_statement_on_a_live_server_is_waited_for(make_server):
    server = make_server()
    run = server.run()
    run.post("metrics", json={"step": 1, "loss": 1}).ok()
    waiting = BACKENDS + " AND wait_event_type = 'Lock' AND clock_timestamp() > query_start + interval '3.3 s'"

    with contextlib.closing(psycopg2.connect(server.database)) as holder:
        holder.cursor().execute("SELECT FROM runs FOR UPDATE")

        def release_late():
            wait_until(lambda: server.sql(waiting), "the request to outlast the pool's patience")
            holder.rollback()

        reply, _ = in_parallel(
            lambda job: job(), [lambda: run.post("metrics", json={"step": 2, "loss": 1}), release_late]
        )
    reply.ok()


@pytest.mark.slow
def test_a_frozen_server_gives_503_instead_of_hanging(make_server, own_postgres):
    server = make_server(database=own_postgres.create_database() + "?connect_timeout=2")
    run = server.run()
    run.post("metrics", json={"step": 1, "loss": 1}).ok()
    frozen = [own_postgres.process.pid, *(pid for (pid,) in server.sql(BACKENDS))]
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        run.get("metrics").fails(503, "database_unavailable")
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    run.get("metrics").ok()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:hunter2@127.0.0.1:{port}/absent",
        "postgresql://nobody:hunter2%zz@127.0.0.1:{port}/absent",
        "postgresql://nobody:x@hunter2@127.0.0.1:{port}/absent",
        "postgresql://nobody:hunter2/x@127.0.0.1:{port}/absent",
        "host=127.0.0.1 port={port} password=x hunter2",
    ],
)
def test_a_wrong_address_is_refused_without_showing_its_password(make_server, postgres, url):
    output = make_server(database=url.format(port=postgres.port), start=False).refuses_to_start()
    assert "database" in output
    assert "hunter2" not in output
