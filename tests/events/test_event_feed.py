"""GET /v1/events: order, filters, who sees what, and cursors."""

import contextlib
import shutil

import psycopg2
import pytest
from event_tools import INSERT_EVENT, LONG_WAIT_S, feed, issue, now, record

from harness import ROOT, in_parallel
from harness.postgres import query
from harness.support import PATIENCE_S


def places(events):
    return [(event["project"], event["run"], event["step"]) for event in events]


def test_pages_filters_and_now(server, project):
    start = now(server)
    for step, name in enumerate("abab"):
        server.run(project, name).save(step)
    server.run(project, "b").put("tags/prod", json={"ref": 1}).ok()
    record(server, project, "lost", run="a")
    other = server.run()
    other.save(9)

    mine = feed(server, project=project, limit=2)
    assert [event["action"] for event in mine] == ["saved"] * 4 + ["tagged", "lost"]
    assert mine == server.items(f"/v1/projects/{project}/events")[::-1]
    assert places(feed(server, start)) == [*places(mine), (other.project, "run", 9)]
    assert feed(server, mine[3]["seq"], project=project) == mine[4:]
    assert feed(server, project=project, run="b", action="saved") == [mine[1], mine[3]]
    for action in ("tagged,lost", ["tagged", "lost"], "alerts,tagged"):
        assert feed(server, project=project, action=action) == mine[4:]
    # The place moves past what a filter leaves out, so that it is not searched again.
    assert server.get("/v1/events", after=start, action="renamed", wait_s=0.01).ok() == {
        "items": [],
        "next": now(server),
    }


@pytest.mark.parametrize(
    ("query", "code", "hinted"),
    [
        ({"after": "-1"}, "bad_request", "next"),
        ({"after": "yesterday"}, "bad_request", "now"),
        ({"after": 2**63}, "bad_request", "next"),
        ({"after": 2**62}, "bad_request", "after=now"),
        ({"action": "save"}, "bad_request", "saved"),
        ({"run": "a"}, "bad_request", "project="),
        ({"project": "a/b"}, "bad_name", ""),
        ({"wait_s": "nan"}, "bad_request", "wait_s=60"),
        ({"wait_s": 3601}, "bad_request", "wait_s=60"),
        ({"limit": 0}, "bad_request", "limit="),
    ],
)
def test_bad_queries(server, query, code, hinted):
    assert hinted in server.get("/v1/events", **query).fails(400, code)["hint"]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("alerts", ["lost"]),
        ("*", ["lost", "saved"]),
        ("saved,tagged", ["saved"]),
        (["saved", "alerts"], ["lost", "saved"]),
        ("no_such_action", []),
    ],
)
def test_the_lists_of_a_run_and_a_project_take_the_actions_that_a_follower_does(server, run, action, expected):
    run.save(1)
    record(server, run.project, "lost")
    assert [event["action"] for event in run.items("events", action=action)] == expected
    assert [event["action"] for event in server.items(f"/v1/projects/{run.project}/events", action=action)] == expected


def test_an_open_transaction_delays_nobody_and_is_not_missed(server, run):
    with contextlib.closing(psycopg2.connect(server.database)) as slow:
        slow.cursor().execute(INSERT_EVENT, (run.project, "slow", "lost", "Begun first.", None))
        run.save(1)
        first = server.get("/v1/events", project=run.project).ok()
        slow.commit()
    assert [event["run"] for event in first["items"]] == ["run"]
    assert [event["run"] for event in feed(server, first["next"], project=run.project)] == ["slow"]


@pytest.mark.concurrent
def test_followers_miss_nothing_under_writers_on_two_nodes(make_server):
    first = make_server()
    nodes = [first, make_server.node(first)]
    # Commits take differing times after their events have been numbered.
    first.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " PERFORM pg_sleep(random() ^ 4 / 50); RETURN NULL; END $$;"
        " CREATE CONSTRAINT TRIGGER then_dawdle AFTER INSERT ON events DEFERRABLE INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION dawdle()"
    )
    writers, steps = 8, 15

    def write(number):
        return [nodes[number % 2].run("team", f"r{number}").save(step)["id"] for step in range(steps)]

    def follow(number):
        seen, after = [], None
        while len(seen) < writers * steps:
            node = nodes[(number + len(seen)) % 2]
            page = node.get("/v1/events", after=after, action="saved", wait_s=LONG_WAIT_S, limit=1 + 7 * number).ok()
            seen, after = seen + page["items"], page["next"]
        return seen

    jobs = [(follow, number) for number in range(3)] + [(write, number) for number in range(writers)]
    results = in_parallel(lambda job: job[0](job[1]), jobs)
    log = [event["id"] for event in feed(first, action="saved")]
    assert sorted(log) == sorted(saved for ids in results[3:] for saved in ids)
    for seen in results[:3]:
        assert [event["id"] for event in seen] == log


def test_a_token_sees_only_its_projects_and_nothing_once_it_has_ended(make_server, waiting):
    server = make_server("--auth", "on")
    admin = server.admin
    for step, project in enumerate(["secret", "other", "team-a", "secret", "secret", "team-b", "other"]):
        admin.run(project).save(step)
    token_id, reader = issue(admin, "read", "team-*")
    assert places(feed(reader, limit=1)) == [("team-a", "run", 2), ("team-b", "run", 5)]
    reader.get("/v1/events", project="secret").fails(403, "forbidden")

    def follower(client):
        return waiting(admin, lambda: client.get("/v1/events", after="now", wait_s=LONG_WAIT_S))

    expiring_id, expiring = issue(admin, "read")
    worker_id, worker = issue(admin, "eval")
    reply = follower(reader)
    admin.run("secret").save(7)
    admin.run("team-c").save(8)
    assert places(reply.result(PATIENCE_S).ok()["items"]) == [("team-c", "run", 8)]

    claim = {"metric": "m", "worker": "w", "wait_s": LONG_WAIT_S}
    replies = [
        follower(reader),
        follower(expiring),
        waiting(admin, lambda: worker.run("team-d").post("claims", json=claim)),
    ]
    for revoked in (token_id, worker_id):
        admin.delete(f"/v1/tokens/{revoked}").ok()
    server.sql("UPDATE tokens SET expires_at = now() WHERE id = %s", expiring_id)
    admin.run("team-d").save(9)
    for reply in replies:
        reply.result(PATIENCE_S).fails(401, "unauthorized")
    assert admin.run("team-d").items("claims") == []


def test_a_cursor_from_before_a_restore_misses_nothing_after_it(make_server, tmp_path):
    server = make_server()
    server.run("lm").save(1)
    server.command("backup", tmp_path)
    for step in (2, 3, 4):
        server.run("lm").save(step)
    before, cursor = feed(server), now(server)

    restored = make_server(start=False)
    restored.command("restore", tmp_path)
    restored.start().run("lm").save(5)
    assert [(event["action"], event["step"]) for event in feed(restored, cursor)] == [("gc_off", None), ("saved", 5)]
    assert [event["seq"] for event in feed(restored)][:-2] == [before[0]["seq"]]


@pytest.mark.own_store
def test_the_events_of_an_older_release_are_followed(make_server):
    server = make_server("--trash-ttl", "36500d", "--draft-ttl", "36500d", store="disk", start=False)
    stored = ROOT / "tests" / "upgrade" / "registries" / "0.1.0"
    query(server.database, (stored / "database.sql").read_text())
    old = query(server.database, "SELECT id, action FROM events ORDER BY id")
    server.data.mkdir()
    shutil.copytree(stored / "store", server.data / "blobs")

    saved = server.start().run("new").save(1)
    events = feed(server)
    assert [(event["seq"], event["action"]) for event in events[: len(old)]] == old
    assert all(event["message"].startswith("tinylm") for event in events[: len(old)])
    assert saved["id"] in [event["id"] for event in events[len(old) :]]
