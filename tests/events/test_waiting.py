"""What ends a wait for events or claims, and what waiters cost."""

import contextlib
import http.client
import json
import math
import resource
import socket
import struct

import pytest
from event_tools import LONG_WAIT_S, now

from harness import Gate, wait_until
from harness.support import PATIENCE_S

LISTENERS = "FROM pg_stat_activity WHERE application_name = 'ckptd listener' AND datname = current_database()"


def claim(client, worker="w", path="claims", **fields):
    return client.post(path, json={"metric": "eval/mmlu", "worker": worker, **fields})


def nan_weights():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<f", math.nan)


# Each leaves nothing to claim in the run, and returns what makes step 1 claimable.


def saved(server, run):
    return lambda: run.save(1)


def completed(server, run):
    run.save(1, path="a", attempt="a", files=2)
    return lambda: run.save(1, path="b", attempt="a", files=2)


def released(server, run):
    held = run.save(1)
    claim(run, "holder").ok(200)
    return lambda: run.delete(f"checkpoints/{held['id']}/claims/eval/mmlu").ok()


def cut_short_and_expired(server, run):
    run.save(1)
    claim(run, "holder", lease_s=3600).ok(200)
    return lambda: claim(run, "holder", lease_s=0.2).ok(200)


def restored(server, run):
    trashed = run.save(1)
    run.delete("checkpoints/1").ok()
    return lambda: run.post(f"checkpoints/{trashed['id']}/restore").ok()


def healed(server, run):
    weights = f"weights of {run.project}".encode()
    run.save(1, weights)
    server.corrupt_blob(weights)
    run.download(1).fails(409, "damaged_blob")
    return lambda: server.run().save(5, weights)


def nan_allowed_in_run(server, run):
    run.save(1, nan_weights(), "model.safetensors")
    return lambda: run.patch(json={"allow_nan": True}).ok()


def nan_allowed_in_project(server, run):
    run.save(1, nan_weights(), "model.safetensors")
    return lambda: run.patch(f"/v1/projects/{run.project}", json={"allow_nan": True}).ok()


def no_longer_abandoned(server, run):
    run.save(0, attempt="a", metrics={"eval/mmlu": 0.5})
    abandoned = run.save(1, attempt="a")
    run.put("attempts/b", json={"from": 0}).ok()
    return lambda: run.put("attempts/c", json={"from": abandoned["id"]}).ok()


@pytest.fixture(scope="module")
def nodes(make_module_server):
    first = make_module_server()
    return first, make_module_server.node(first)


@pytest.mark.concurrent
@pytest.mark.parametrize(
    "arrange",
    [
        saved,
        completed,
        released,
        cut_short_and_expired,
        restored,
        healed,
        nan_allowed_in_run,
        nan_allowed_in_project,
        no_longer_abandoned,
    ],
)
def test_a_claim_on_another_node_wakes_when_a_checkpoint_is(nodes, waiting, arrange):
    writer, waiter = nodes
    run = writer.run()
    change = arrange(writer, run)
    reply = waiting(waiter, lambda: claim(run.via(waiter), wait_s=LONG_WAIT_S))
    change()
    assert reply.result(PATIENCE_S).ok(200)["step"] == 1


def test_a_projects_claim_wakes_when_a_run_is_restored(nodes, waiting):
    writer, waiter = nodes
    run = writer.run()
    run.save(1)
    run.delete().ok()
    reply = waiting(waiter, lambda: claim(waiter, path=f"/v1/projects/{run.project}/claims", wait_s=LONG_WAIT_S))
    run.post("restore").ok()
    assert reply.result(PATIENCE_S).ok(200)["step"] == 1


def test_only_those_whom_it_concerns_are_woken(make_server, waiting):
    server = make_server()
    wait_until(lambda: server.stat("ckptd_db_listening"), "the listener")
    for query in ({"project": "other"}, {"project": "p", "run": "other"}, {"action": "alerts"}):
        waiting(server, lambda query=query: server.get("/v1/events", wait_s=LONG_WAIT_S, **query))
    waiting(server, lambda: claim(server.run("p", "other"), wait_s=LONG_WAIT_S))
    concerned = waiting(server, lambda: server.get("/v1/events", project="p", wait_s=LONG_WAIT_S))

    before = server.stat("ckptd_wakeups_total")
    server.run("p").save(1)
    assert concerned.result(PATIENCE_S).ok()["items"][0]["action"] == "saved"
    # The other one is the thread that makes deliveries.
    assert wait_until(lambda: (woken := server.stat("ckptd_wakeups_total") - before) >= 2 and woken) == 2
    assert server.stat("ckptd_http_waiters") == 4


@pytest.mark.concurrent
def test_what_commits_while_nobody_listens_is_not_missed(make_server, waiting):
    gate = Gate(hit=2)
    server = make_server(failpoints={"wakeups.before_listen": gate})
    run = server.run()
    wait_until(lambda: server.stat("ckptd_db_listening"), "the listener")
    follower = waiting(server, lambda: server.get("/v1/events", wait_s=LONG_WAIT_S))
    worker = waiting(server, lambda: claim(run, wait_s=LONG_WAIT_S))

    assert server.sql(f"SELECT pg_terminate_backend(pid) {LISTENERS}") == [(True,)]
    gate.wait()
    saved = run.save(1)
    assert (server.stat("ckptd_db_listening"), server.stat("ckptd_http_waiters")) == (0, 2)
    gate.open()
    assert follower.result(PATIENCE_S).ok()["items"][0]["id"] == worker.result(PATIENCE_S).ok(200)["id"] == saved["id"]


def test_waits_still_end_while_listening_fails(make_server, waiting):
    server = make_server(failpoints={"wakeups.before_listen": "fail"})
    follower = waiting(server, lambda: server.get("/v1/events", wait_s=LONG_WAIT_S))
    saved = server.run().save(1)
    assert follower.result(PATIENCE_S).ok()["items"][0]["id"] == saved["id"]


@contextlib.contextmanager
def sent(server, requests):
    """Sends each (request line, body) on a connection of its own, and yields the sockets."""
    with contextlib.ExitStack() as stack:
        sockets = []
        for line, body in requests:
            sockets.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE_S)))
            sockets[-1].sendall(
                f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        yield sockets


def answer(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read() or "null")


@pytest.mark.concurrent
def test_waiters_have_a_limit_of_their_own_and_end_with_their_client_or_the_server(make_server, waiting):
    server = make_server("--max-waiters", "2", "--max-connections", "2")
    run = server.run("p")
    run.save(1)
    cursor = now(server)
    follower = waiting(server, lambda: server.get("/v1/events", after=cursor, project="idle", wait_s=LONG_WAIT_S))
    with sent(server, [(f"GET /v1/events?project=idle&wait_s={LONG_WAIT_S}", "")]):
        wait_until(lambda: server.stat("ckptd_http_waiters") == 2, "the second waiter")
        refused = server.get("/v1/events", after=cursor, wait_s=1)
        assert "--max-waiters" in refused.fails(503, "busy")["message"]
        # What need not wait is still served.
        assert claim(run, wait_s=LONG_WAIT_S).ok(200)["step"] == 1
    wait_until(lambda: 'route="/v1/events",status="200"} 2' in server.get("/metrics").text, "the wait to be given up")

    worker = waiting(server, lambda: claim(run, "other", wait_s=LONG_WAIT_S))
    server.stop()
    assert follower.result(PATIENCE_S).ok() == {"items": [], "next": cursor}
    assert worker.result(PATIENCE_S).status == 204


@pytest.mark.once
def test_two_thousand_waiters_do_not_keep_out_a_save(make_server):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = make_server()
    followers = [(f"GET /v1/events?action=saved&wait_s={LONG_WAIT_S}", "")] * 1000
    bodies = (json.dumps({"metric": "m", "worker": f"w{number}", "wait_s": LONG_WAIT_S}) for number in range(1000))
    with sent(server, followers + [("POST /v1/projects/p/claims", body) for body in bodies]) as sockets:
        wait_until(lambda: server.stat("ckptd_http_waiters") == 2000, "all to wait")
        wait_until(lambda: server.stat("ckptd_db_connections_busy") == 0, "the pool to be idle")

        saved = [server.run("p").save(step)["id"] for step in range(3)]
        assert {answer(follower)[1]["items"][0]["id"] for follower in sockets[:1000]} == {saved[0]}
        wait_until(lambda: len(server.run("p").items("claims")) == 3, "each checkpoint to be claimed")
        assert server.stat("ckptd_db_pool_waits_total") == 0

        server.stop()
        answers = [answer(worker) for worker in sockets[1000:]]
    assert sorted(body["id"] for status, body in answers if status != 204) == sorted(saved)
