"""Eval workers share out checkpoints through leases."""

import pytest

from harness import Gate, in_parallel, wait_until


def claim(client, worker="w1", metric="mmlu", path="claims", **fields):
    """The leased checkpoint, or None."""
    reply = client.post(path, json={"metric": metric, "worker": worker, **fields})
    return None if reply.status == 204 else reply.ok(200)


def expire(server, checkpoint):
    server.sql(
        "UPDATE leases SET expires_at = now() FROM checkpoints c WHERE c.pk = checkpoint_pk AND c.id = %s",
        checkpoint["id"],
    )


def test_workers_get_the_newest_first_and_asking_again_renews(run):
    assert claim(run) is None
    for step in (100, 200):
        run.save(step)
    run.save(300, metrics={"mmlu": float("nan")})
    run.save(400, attempt="draft", files=2)

    first = claim(run, lease_s=60)
    assert (first["step"], len(first["files"])) == (200, 1)
    assert claim(run, "w2")["step"] == 100
    assert claim(run, "w3") is None
    assert claim(run, "w3", "gsm8k")["step"] == 300

    run.save(500)
    renewed = claim(run, lease_s=600)
    assert renewed["id"] == first["id"]
    assert renewed["lease"]["expires_at"] > first["lease"]["expires_at"]


def test_a_score_a_point_or_a_release_ends_the_lease(run):
    run.save(100)
    run.save(200)
    held = claim(run, metric="eval/mmlu")
    release = f"checkpoints/{held['id']}/claims/eval/mmlu"
    run.delete(release, worker="w2").ok(204)
    assert [lease["worker"] for lease in run.items("claims")] == ["w1"]
    run.delete(release).ok(204)
    run.delete(release).ok(204)
    run.delete("checkpoints/latest/claims/eval/mmlu").fails(400)

    assert claim(run, "w2", "eval/mmlu")["id"] == held["id"]
    run.post(f"checkpoints/{held['id']}/metrics", json={"eval/mmlu": 0.4}).ok()
    assert claim(run, "w2", "eval/mmlu")["step"] == 100
    run.post("metrics", json={"step": 100, "eval": {"mmlu": 0.3}}).ok()
    assert claim(run, "w2", "eval/mmlu") is None
    assert run.items("claims") == []


def test_a_checkpoint_is_given_up_after_three_expiries(server, run):
    saved = run.save(100)
    for worker in ("w1", "w1", "w2"):
        assert claim(run, worker)["id"] == claim(run, worker)["id"] == saved["id"]
        expire(server, saved)
    assert claim(run, "w3") is None
    assert [(lease["state"], lease["expiries"]) for lease in run.items("claims")] == [("given_up", 3)]

    run.delete("checkpoints/100/claims/mmlu").ok()
    assert claim(run, "w3")["id"] == saved["id"]


def test_a_waiting_worker_takes_over_when_a_lease_runs_out(run):
    saved = run.save(100)
    claim(run, lease_s=0.3)
    assert claim(run, "w2", wait_s=50)["id"] == saved["id"]
    assert claim(run, "w3", wait_s=0.1) is None


def test_a_claimed_checkpoint_outlives_retention_and_can_become_best(run):
    run.patch(json={"keep": {"last": 1}, "best": {"metric": "mmlu", "mode": "max"}}).ok()
    run.save(100)
    held = claim(run)
    run.save(200)
    run.save(300)
    assert run.steps() == [100, 300]
    run.post(f"checkpoints/{held['id']}/metrics", json={"mmlu": 0.9}).ok()
    run.post("prune").ok()
    assert run.steps() == [100, 300]
    assert run.checkpoint("best")["step"] == 100


def test_an_append_carries_the_lease(run):
    run.save(100)
    held = claim(run)
    grown = run.save(held["id"], path="extra.bin", append=True)
    assert claim(run, "w2") is None
    assert claim(run)["id"] == grown["id"]
    run.delete(f"checkpoints/{held['id']}/claims/mmlu").ok()
    assert claim(run, "w2")["id"] == grown["id"]


def test_abandoned_trashed_and_damaged_checkpoints_are_not_handed_out(make_server):
    server = make_server()
    run = server.run()
    for step in (100, 200, 300, 400):
        run.save(step, f"weights {step}".encode(), attempt="a")
    run.put("attempts/b", json={"from": 300}).ok()
    run.delete("checkpoints/200").ok()
    server.corrupt_blob(b"weights 300")
    server.post("/v1/admin/scrub", wait=True).ok()
    assert claim(run)["step"] == 100
    assert claim(run, "w2") is None


def test_project_claims_span_its_runs(server, project):
    path = f"/v1/projects/{project}/claims"
    assert claim(server, path=path) is None
    for name, step in (("a", 900), ("b", 5), ("trashed", 1)):
        server.run(project, name).save(step)
    server.run(project, "trashed").delete().ok()
    server.run().save(1)

    assert [claim(server, worker, path=path)["run"] for worker in ("w1", "w2", "w1")] == ["b", "a", "b"]
    assert claim(server, "w3", path=path) is None
    assert claim(server.run(project, "a"), "w3") is None


@pytest.mark.concurrent
def test_workers_on_two_nodes_wait_and_never_share_a_checkpoint(make_server):
    first = make_server()
    nodes = [first, make_server.node(first)]
    runs = [first.run("team", name) for name in ("a", "b")]
    path = "/v1/projects/team/claims"

    def work(number):
        if number < 8:
            return claim(nodes[number % 2], f"w{number}", path=path, wait_s=50)["id"]
        return [run.save(step)["id"] for step in range(4) for run in runs]

    *claimed, saved = in_parallel(work, range(9))
    assert sorted(claimed) == sorted(saved)


def test_a_checkpoint_pruned_while_it_is_being_claimed_is_not_handed_out(make_server):
    gate = Gate(hit=1)
    run = make_server(failpoints={"claim.before_lock": gate}).run()
    run.patch(json={"keep": {"last": 1}}).ok()
    run.save(100)

    def save_meanwhile():
        gate.wait()
        run.save(200)
        gate.open()

    claimed, _ = in_parallel(lambda job: job(), [lambda: claim(run), save_meanwhile])
    assert claimed["step"] == 200


@pytest.mark.parametrize(
    "body",
    [
        {"worker": "w"},
        {"metric": "m"},
        {"metric": "", "worker": "w"},
        {"metric": "m", "worker": "w" * 3000},
        {"metric": "m", "worker": "w", "lease_s": 0},
        {"metric": "m", "worker": "w", "wait_s": -1},
        {"metric": "m", "worker": "w", "lease": 5},
    ],
)
def test_a_bad_claim_is_refused_with_a_hint(run, body):
    assert run.post("claims", json=body).fails(400)["hint"]


def test_what_comes_back_or_loses_its_score_is_handed_out_to_a_worker_that_found_nothing(run):
    run.post("metrics", json={"step": 9, "mmlu": 0.1}).ok()
    run.save(10)
    deleted = run.save(20)["id"]
    run.delete(f"checkpoints/{deleted}").ok()
    assert claim(run) is None
    run.post(f"checkpoints/{deleted}/restore").ok()
    assert claim(run)["step"] == 20
    run.post("metrics", json={"step": 8, "mmlu": 0.1}).ok()  # so the point at step 9 was about other weights
    assert claim(run, "w2")["step"] == 10


@pytest.mark.concurrent
def test_the_first_claim_for_a_metric_misses_no_save_that_is_under_way(make_server):
    gate = Gate(2)
    server = make_server(failpoints={"write.before_commit": gate})
    server.run("p", "other").save(1, metrics={"mmlu": 1})

    def ask():
        gate.wait()
        waits = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND classid = 1"
        asked, _ = in_parallel(
            lambda job: job(),
            [
                lambda: claim(server, path="/v1/projects/p/claims"),
                lambda: (wait_until(lambda: server.sql(waits), "the claim to wait"), gate.open()),
            ],
        )
        return asked

    saved, claimed = in_parallel(lambda job: job(), [lambda: server.run("p").save(5), ask])
    assert claimed["id"] == saved["id"]


def test_a_metric_that_nobody_has_asked_for_in_a_week_is_no_longer_followed(make_server):
    server = make_server()
    run = server.run()
    run.save(1)
    assert claim(run, metric="typo")
    server.sql("UPDATE claim_queues SET asked_at = now() - interval '8 days'")
    assert claim(run)
    assert server.sql("SELECT metric FROM claim_queues JOIN unscored ON queue_id = id") == [("mmlu",)]
    run.save(2)
    assert claim(run, "w2", metric="typo")["step"] == 2
