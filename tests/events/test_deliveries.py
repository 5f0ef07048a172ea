"""Deliveries when receivers fail, are slow, or nodes die."""

import time
from datetime import datetime
from email.utils import formatdate

import pytest
from event_tools import feed

from harness import in_parallel, wait_until
from harness.receiver import Answer, verdicts

FLAGS = ("--webhook-hosts", "127.0.0.1")
pytestmark = pytest.mark.concurrent  # couriers are threads


@pytest.fixture(scope="module")
def hooked(make_module_server):
    return make_module_server(*FLAGS)


def create(server, receiver, project):
    return server.post("/v1/webhooks", json={"url": receiver.url, "projects": [project], "actions": ["saved"]}).ok()


def deliveries(server, hook, **query):
    return server.items(f"/v1/webhooks/{hook['id']}/deliveries", **query)[::-1]


def after_try(server, hook, tries):
    """The first delivery, once it has been tried so often."""
    return wait_until(lambda: [item for item in deliveries(server, hook)[:1] if item["tries"] >= tries], "a try")[0]


def pause_s(delivery):
    due, tried = (datetime.fromisoformat(delivery[name].removesuffix("Z")) for name in ("next_try_at", "tried_at"))
    return (due - tried).total_seconds()


def test_retries_begin_at_a_second_and_double_up_to_an_hour(hooked, project, make_receiver):
    second, third = Answer(503, held=True), Answer(500, held=True)
    receiver = make_receiver(Answer(500), second, third)
    hook = create(hooked, receiver, project)
    hooked.run(project).save(1)
    assert pause_s(after_try(hooked, hook, 1)) == 1
    second.release()
    assert pause_s(after_try(hooked, hook, 2)) == 2

    hooked.sql("UPDATE webhook_deliveries SET tries = 70 WHERE webhook_id = %s", hook["id"])
    third.release()
    failing = after_try(hooked, hook, 71)
    assert (pause_s(failing), failing["state"], failing["status"]) == (3600, "pending", 500)
    assert len({(post.id, post.body) for post in receiver.posts}) == 1
    assert verdicts(*((hook["secret"], post) for post in receiver.posts)) == ["ok"] * 3

    hooked.run(project).save(2)
    assert receiver.wait(4)[3].json["step"] == 2


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_all_of_a_receivers_deliveries(hooked, project, make_receiver, as_date):
    until = formatdate(time.time() + 7200, usegmt=True) if as_date else 7200
    receiver, witness = make_receiver(Answer(429, {"Retry-After": until})), make_receiver()
    hook = create(hooked, receiver, project)
    create(hooked, witness, project)
    hooked.run(project).save(1)
    assert 7000 < pause_s(after_try(hooked, hook, 1)) <= 7200

    hooked.run(project).save(2)
    witness.wait(2)
    resting = "SELECT FROM webhooks WHERE id = %s AND held_by IS NULL AND held_until > now() + interval '1 hour'"
    wait_until(lambda: hooked.sql(resting, hook["id"]), "the webhook to rest")
    assert ([item["tries"] for item in deliveries(hooked, hook)], len(receiver.posts)) == ([1, 0], 1)


def test_410_disables_a_webhook(hooked, project, make_receiver):
    gone = Answer(410, body=b"channel_is_archived", held=True)
    receiver = make_receiver(gone)
    hook = create(hooked, receiver, project)
    for step in (1, 2):
        hooked.run(project).save(step)
    wait_until(lambda: len(deliveries(hooked, hook)) == 2, "both deliveries")
    gone.release()
    failed = wait_until(lambda: deliveries(hooked, hook, state="failed"), "them to be given up")
    assert [item["error"] for item in failed] == [
        "the receiver answered 410 channel_is_archived",
        "the webhook was disabled first",
    ]
    assert (hooked.get(f"/v1/webhooks/{hook['id']}").ok()["disabled"], len(receiver.posts)) == ("gone", 1)


def test_stuck_receivers_delay_neither_saves_nor_others_nor_a_shutdown(make_server, make_receiver):
    server = make_server(*FLAGS, "--database-pool", "2")
    stuck, prompt = make_receiver(*(Answer(held=True) for _ in range(8))), make_receiver()
    hooks = [create(server, stuck, "p") for _ in range(8)]
    create(server, prompt, "p")
    for step in range(3):
        server.run("p").save(step)
    assert [post.json["step"] for post in prompt.wait(3)] == [0, 1, 2]
    assert [post.json["step"] for post in stuck.wait(8)] == [0] * 8
    wait_until(lambda: server.stat("ckptd_webhook_pending") == 24, "the prompt one's deliveries to be recorded")
    assert server.stat("ckptd_webhook_delivered_total") == 3

    server.restart()
    wait_until(lambda: server.stat("ckptd_webhook_pending") == 0, "the rest to be delivered")
    # A try that timed out, or that the shutdown was blamed for, would have been counted.
    assert {item["tries"] for hook in hooks for item in deliveries(server, hook)} == {1}
    assert (len(stuck.posts), len(prompt.posts)) == (8 + 24, 3)


def test_two_nodes_deliver_each_event_once_and_in_order(make_server, make_receiver):
    first = make_server(*FLAGS)
    nodes = [first, make_server.node(first, *FLAGS)]
    receivers = [make_receiver(), make_receiver()]
    for node, receiver in zip(nodes, receivers, strict=True):
        create(node, receiver, "p")
    in_parallel(lambda number: [nodes[number % 2].run("p", f"r{number}").save(step) for step in range(8)], range(4))
    # More than are made into deliveries at once.
    first.sql("INSERT INTO events (project, actor, action) SELECT 'p', 'test', 'scored' FROM generate_series(1, 450)")
    first.run("p").save(1)

    saves = [event["seq"] for event in feed(first, action="saved")]
    for receiver in receivers:
        receiver.wait(len(saves))
    wait_until(lambda: first.stat("ckptd_webhook_pending") == 0, "all to be recorded")
    assert [[post.json["seq"] for post in receiver.posts] for receiver in receivers] == [saves, saves]


@pytest.mark.once
def test_a_killed_nodes_delivery_is_taken_up_by_another(make_server, make_receiver):
    first = make_server(*FLAGS)
    receiver = make_receiver(Answer(held=True))
    hook = create(first, receiver, "p")
    first.run("p").save(1)
    receiver.wait()
    second = make_server.node(first, *FLAGS)
    first.kill()
    assert first.sql("SELECT held_until < now() + interval '15 s' FROM webhooks") == [(True,)]

    assert after_try(second, hook, 1)["state"] == "delivered"
    assert [post.id for post in receiver.posts] == [deliveries(second, hook)[0]["id"]] * 2


@pytest.mark.parametrize(("point", "posts"), [("webhook.before_queue", 1), ("webhook.after_send", 2)])
def test_a_crash_loses_no_delivery(make_server, make_receiver, point, posts):
    server = make_server(*FLAGS, failpoints={point: "kill"})
    receiver = make_receiver()
    hook = create(server, receiver, "p")
    server.sql("INSERT INTO events (project, actor, action, step) VALUES ('p', 'test', 'saved', 1)")
    server.wait_killed()
    server.sql("UPDATE webhooks SET held_until = now()")
    assert after_try(server.start(), hook, 1)["state"] == "delivered"
    assert [post.json["step"] for post in receiver.posts] == [1] * posts


def test_hosts_and_the_public_url_are_those_at_the_time_of_sending(make_server, make_receiver):
    allowed, barred = make_receiver(), make_receiver()
    server = make_server(*FLAGS)
    create(server, allowed, "p")
    hook = create(server, barred, "p")
    server.flags = [
        "--webhook-hosts",
        f"127.0.0.*:{allowed.port}",
        "--public-url",
        "https://ckpt.test",
        "--auth",
        "off",
    ]
    server.restart().run("p").save(1)
    assert allowed.wait()[0].json["url"] == "https://ckpt.test/ui/runs/p/run"
    refused = after_try(server, hook, 1)
    assert (refused["state"], barred.posts) == ("pending", [])
    assert refused["error"] == f"127.0.0.1:{barred.port} is not among this server's --webhook-hosts"


def test_old_deliveries_are_given_up_and_then_forgotten(make_server, make_receiver):
    server = make_server(*FLAGS)
    hook, deleted = (create(server, make_receiver(), "p") for _ in range(2))
    server.delete(f"/v1/webhooks/{deleted['id']}").ok()
    server.stop()
    server.sql("UPDATE webhooks SET deleted_at = deleted_at - interval '15 days'")
    server.sql(
        "INSERT INTO webhook_deliveries (id, webhook_id, state, tries, created_at, due_at)"
        " SELECT age, %s, state, 9, now() - age * interval '1 day', now() + interval '1 hour'"
        " FROM (VALUES (15, 'delivered'), (13, 'delivered'), (4, 'pending'), (2, 'pending')) old (age, state)",
        hook["id"],
    )
    server.start()
    wait_until(lambda: server.sql("SELECT id FROM webhooks") == [(hook["id"],)], "the deleted webhook to go")
    states = {item["id"]: item["state"] for item in deliveries(server, hook)}
    assert states == {"13": "delivered", "4": "failed", "2": "pending"}
    assert server.stat("ckptd_webhook_given_up_total") == 1
    assert server.stat("ckptd_webhook_oldest_pending_seconds") >= 2 * 24 * 3600
