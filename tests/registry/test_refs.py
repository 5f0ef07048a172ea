"""best, scores, tags and the trash."""

import math

import pytest

from harness import in_parallel


def test_best_passes_over_nan_in_both_directions(run):
    for step, score in enumerate([math.nan, 0.9, 0.4, math.nan, math.inf, -math.inf], 1):
        run.save(step, metrics={"val_loss": score})
    assert run.checkpoint("best")["step"] == 3
    assert run.checkpoint("best", mode="max")["step"] == 2


def test_no_finite_score_is_no_best_and_no_fresh_start(run):
    run.get("checkpoints/best").fails(404, "no_checkpoint")
    run.save(1, metrics={"val_loss": math.nan})
    run.get("checkpoints/best").fails(404, "no_best")


def test_ties_go_to_the_later_and_crash_saves_are_never_best(run):
    for step in (2, 3, 1):
        run.save(step, metrics={"val_loss": 1})
    run.save(4, metrics={"val_loss": 0}, kind="crash")
    assert (run.checkpoint("best")["step"], run.checkpoint("latest")["step"]) == (3, 4)


def test_which_metric_best_goes_by(server, run):
    run.save(1, metrics={"eval_loss": 1, "acc": 0.1})
    run.save(2, metrics={"eval_loss": 2, "acc": 0.9})
    assert run.checkpoint("best")["step"] == 1
    run.save(3, metrics={"val_loss": 5, "acc": 0.5})
    assert run.checkpoint("best")["step"] == 3

    server.patch(f"/v1/projects/{run.project}", json={"best": {"metric": "acc", "mode": "max"}}).ok()
    assert run.checkpoint("best")["step"] == run.checkpoint("best", metric="acc")["step"] == 2
    assert run.checkpoint("best", metric="eval_loss")["step"] == 1
    run.patch(json={"best": {"metric": "acc"}}).ok()
    assert run.checkpoint("best")["step"] == 1
    run.get("checkpoints/best", mode="lowest").fails(400)
    run.get("checkpoints/latest", metric="acc").fails(400)


def test_a_late_score_moves_best(run):
    run.save(1, metrics={"val_loss": 2})
    run.save(2, metrics={"val_loss": 1})
    scored = run.post("checkpoints/1/metrics", '{"val_loss": 0.5, "mmlu": {"acc": NaN, "alias": "text"}}').ok(200)
    assert scored["metrics"] == {"val_loss": 0.5, "mmlu/acc": "NaN"}
    assert run.checkpoint("best")["step"] == 1
    for body in ({}, {"mmlu": "high"}, [1]):
        run.post("checkpoints/1/metrics", json=body).fails(400)


@pytest.mark.parametrize(("method", "suffix", "body"), [("DELETE", "", None), ("POST", "/metrics", '{"a": 1}')])
def test_deletes_and_scores_need_a_name_that_cannot_move(run, method, suffix, body):
    first = run.save(1, attempt="a", metrics={"val_loss": 1})
    run.save(1, attempt="b")
    for ref in ("latest", "best"):
        run.request(method, f"checkpoints/{ref}{suffix}", body).fails(400, "moving_ref")
    assert first["id"] in run.request(method, f"checkpoints/1{suffix}", body).fails(409, "ambiguous")["hint"]
    assert run.request(method, f"checkpoints/1{suffix}", body, attempt="a").ok()["id"] == first["id"]
    # The first is in the trash after a delete, and a retry by step must still not hit the second.
    run.request(method, f"checkpoints/1{suffix}", body).fails(409, "ambiguous")


def test_tags_move_and_go(run):
    first, second = run.save(1), run.save(2)
    assert run.put("tags/prod", json={"ref": 1}).ok()["tags"] == ["prod"]
    assert run.checkpoint("prod")["id"] == first["id"]
    run.put("tags/prod", json={"ref": "latest"}).ok()
    assert run.items("tags", limit=1) == [{"tag": "prod", "id": second["id"], "step": 2}]
    assert run.get("tags/prod").headers["ETag"] == f'"{second["id"]}"'
    run.put("tags/prod", json={"ref": 3}).fails(404, "no_such_ref")
    assert [run.delete("tags/prod").status for _ in range(2)] == [204, 204]
    run.get("checkpoints/prod").fails(404, "no_such_ref")


@pytest.mark.parametrize("tag", ["latest", "best", "main", "123", "a" * 40, "a%20b"])
def test_a_tag_cannot_look_like_another_ref(run, tag):
    run.save(1)
    run.put(f"tags/{tag}", json={"ref": 1}).fails(400, "bad_name")


@pytest.mark.concurrent
def test_if_match_is_a_compare_and_swap(run):
    first = run.save(0, tag="prod")
    for step in range(1, 9):
        run.save(step)

    def swap(step):
        return run.put("tags/prod", json={"ref": step}, headers={"If-Match": f'"{first["id"]}"'}).status

    statuses = in_parallel(swap, range(1, 9))
    assert sorted(statuses) == [200] + [412] * 7
    winner = statuses.index(200) + 1
    assert (run.checkpoint("prod")["step"], swap(winner)) == (winner, 200)
    run.delete("tags/prod", headers={"If-Match": first["id"]}).fails(412, "precondition_failed")
    run.put("tags/prod", json={"ref": 0}, headers={"If-None-Match": "*"}).fails(412)


def test_the_trash_and_back(run):
    run.save(1)
    second = run.save(2, b"two", tag="keep")
    run.delete("checkpoints/2").fails(409, "tagged")
    for _ in range(2):
        assert run.delete("checkpoints/keep", force=True).ok()["state"] == "trashed"
    assert (run.checkpoint()["step"], run.steps(state="trashed"), run.items("tags")) == (1, [2], [])
    for ref in (2, "keep"):
        run.get(f"checkpoints/{ref}").fails(404, "no_such_ref")
    assert run.load(second["id"]) == b"two"
    run.put("tags/other", json={"ref": second["id"]}).fails(409, "conflict")

    for _ in range(2):
        assert run.post("checkpoints/2/restore").ok() == second
    assert run.checkpoint("keep") == run.checkpoint() == second


def test_a_deleted_step_can_be_saved_again_and_its_place_is_then_taken(run):
    old = run.save(1, b"same")
    run.delete("checkpoints/1").ok()
    assert run.upload(1, b"same").ok(201)["id"] != old["id"]
    run.post(f"checkpoints/{old['id']}/restore").fails(409, "conflict")


def test_a_trashed_run_is_no_fresh_start(run):
    saved = run.save(1, tag="v1")
    run.delete().fails(409, "tagged")
    for _ in range(2):
        assert run.delete(force=True).ok()["state"] == "trashed"
    for response in (run.get("checkpoints/latest"), run.put("attempts/b"), run.upload(2, b"x"), run.patch(json={})):
        response.fails(409, "run_trashed")
    assert run.items("/v1/runs", project=run.project) == []
    assert len(run.items("/v1/runs", project=run.project, state="trashed")) == 1
    run.post("restore").ok()
    assert run.checkpoint() == saved


def test_the_record_says_who_did_what(make_server):
    server = make_server("--auth", "on")
    admin = server.admin
    run = server.run("p")
    ann, bob = (
        run.via(server.with_token(admin.post("/v1/tokens", json={"name": name, "role": "write"}).ok()["token"]))
        for name in ("trainer", "release")
    )
    saved = ann.save(1)
    bob.put("tags/v1", json={"ref": 1}).ok()
    bob.delete("checkpoints/1", force=True).ok()
    assert saved["saved_by"] == "trainer"
    assert [(event["actor"], event["action"], event["id"]) for event in ann.items("events", limit=2)] == [
        ("release", "deleted", saved["id"]),
        ("release", "tagged", saved["id"]),
        ("trainer", "saved", saved["id"]),
    ]
    assert len(ann.items("/v1/projects/p/events", action="saved")) == 1
    ann.patch("/v1/projects/p", json={"quota_bytes": 1}).fails(403, "forbidden")
