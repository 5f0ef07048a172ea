"""Which checkpoints are slimmed, and what a slim one may still be."""

import random

import pytest
from layouts.layout_tools import NAN, codes, pt, reasons, send
from registry.registry_tools import curve, events, keep, log, open_attempt, restart_loads, set_quota, used_bytes
from slim_tools import adam, apart, files_of, model, pickled, save, settle, slim, slim_steps, together

from harness import each_seed, wait_until


def test_older_ones_are_slimmed_in_the_background_and_none_is_pruned(run):
    keep(run, full=2)
    saved = [save(run, step) for step in range(1, 6)]
    wait_until(lambda: slim_steps(run) == [1, 2, 3], "the older ones to be slimmed")
    assert run.steps() == [1, 2, 3, 4, 5]
    assert run.checkpoint()["id"] == saved[-1]["id"]
    assert [event["data"]["replaced"] for event in events(run, "slimmed")] == [item["id"] for item in saved[:3]]


def test_the_preview_says_what_would_be_slimmed_and_changes_nothing(run):
    for step in (1, 2, 3):
        save(run, step)
    preview = run.post("prune", json={"keep": {"full": 1}}, dry_run=1, wait=1).ok()
    assert [item["to_slim"] for item in preview["items"]] == [True, True, False]
    assert slim_steps(run) == []
    keep(run, full=1)
    done = run.post("prune", wait=1).ok()
    assert (done["slimmed"], done["slimmed_bytes"], done["pruned"]) == (2, preview["slimmed_bytes"], 0)
    assert [item["slim"] for item in done["items"]] == [True, True, False]
    run.patch(json={"keep": {"full": 0}}).fails(400)


def test_any_reason_but_a_rule_for_weights_keeps_one_whole(run):
    save(run, 10)
    save(run, 20, tag="paper")
    save(run, 30, **{"m.val_loss": 1})
    save(run, 40, **{"m.val_loss": 2})
    save(run, 41, kind="extra")
    save(run, 42, kind="crash")
    save(run, 50)
    assert run.post("claims", json={"metric": "mmlu", "worker": "w"}).ok()["step"] == 50
    save(run, 55)
    for step in (60, 70, 71):
        save(run, step)
    keep(run, full=2, last=1, best=2, every=[{"steps": 10}])
    assert settle(run) == [10, 40, 60]
    assert run.steps() == [10, 20, 30, 40, 41, 42, 50, 60, 70, 71]
    assert "keep.full" in reasons(run)[70]

    run.delete("tags/paper").ok()
    run.post("checkpoints/50/metrics", json={"mmlu": 1}).ok()
    wait_until(lambda: slim_steps(run) == [10, 20, 40, 50, 60], "those whose reasons have gone")


def test_only_sound_ones_count_as_whole(run):
    keep(run, full=2)
    for step in (1, 2, 3):
        save(run, step)
    send(run, 4, {"state.pt": pt({"model": model(NAN), "optimizer": adam()})}).ok()
    assert send(run, 5, together(5), **{"m.loss": "nan"}).ok()["doubts"]
    assert settle(run) == [1]
    assert "it is the last that is free of doubt" in slim(run, 3).fails(409, "cannot_slim")["message"]


def test_a_person_may_not_slim_what_a_job_or_a_worker_needs(run):
    first, _, third, _ = (save(run, step, tag=f"t{step}") for step in (1, 2, 3, 4))
    assert "it is latest" in slim(run, 4).fails(409, "cannot_slim")["message"]
    slim(run, "latest").fails(400, "moving_ref")
    open_attempt(run, "rewind", from_=3)
    run.post("claims", json={"metric": "mmlu", "worker": "a"}).ok()
    assert run.post("claims", json={"metric": "mmlu", "worker": "b"}).ok()["step"] == 2
    slim(run, third["id"]).fails(409, "cannot_slim")
    assert "an eval worker holds it" in slim(run, 2, dry_run=1).ok()["why_whole"]
    slim(run, 2).fails(409, "cannot_slim")
    assert slim(run, "t1").ok()["slimmed_from"] == first["id"]
    run.delete("checkpoints/4", force=1).ok()
    assert "in the trash" in slim(run, 4).fails(409, "cannot_slim")["message"]


def test_step_scores_tags_and_curves_move_to_the_new_id(run):
    log(run, "a", [1, 2])
    whole = save(run, 1, attempt="a", tag="paper", **{"m.val_loss": 1})
    save(run, 2, attempt="a", **{"m.val_loss": 2})
    run.post("checkpoints/1/metrics", json={"mmlu": 0.5}).ok()
    whole = run.checkpoint(whole["id"])
    new = slim(run, 1).ok()
    assert new["id"] != whole["id"]
    for member in ("step", "attempt", "metrics", "tags", "meta", "created_at", "doubts", "saved_by"):
        assert new[member] == whole[member], member
    assert {run.checkpoint(ref)["id"] for ref in (1, "paper", "best")} == {new["id"]}
    assert (curve(run, "mmlu"), curve(run)) == ({1: 0.5}, {1: 1, 2: 1})
    assert run.get().ok()["size"] == new["size"] + run.checkpoint(2)["size"]
    assert slim(run, whole["id"]).ok() == slim(run, 1).ok() == new

    claimed = [run.post("claims", json={"metric": "new", "worker": worker}).ok()["id"] for worker in "ab"]
    assert claimed[1] == new["id"]
    assert not save(run, 3, attempt="a")["doubts"]


def test_a_slim_one_is_never_latest_and_never_means_a_fresh_start(server, run):
    save(run, 1)
    save(run, 2)
    slimmed = slim(run, 1).ok()
    run.delete("checkpoints/2").ok()
    run.get("checkpoints/latest").fails(409, "no_healthy_checkpoint")
    assert "weights_only" in run.put("attempts/b").fails(409, "no_healthy_checkpoint")["hint"]
    assert run.get().ok()["latest"] is None

    other = server.run(run.project, "copy")
    open_attempt(other, "first")
    copy = other.put("checkpoints/1", json={"from": slimmed["id"]}).ok(201)
    assert (copy["slim"], copy["dropped_files"], "slimmed_from" in copy) == (True, ["state.pt"], False)
    other.put("attempts/b").fails(409, "no_healthy_checkpoint")
    appended = run.save(1, b"late", "notes.txt", append=1)
    assert (appended["slim"], appended["doubts"]) == (True, [])
    run.get("checkpoints/latest").fails(409, "no_healthy_checkpoint")


def test_resuming_from_a_slim_one_takes_weights_only_which_a_restart_inherits(run):
    for step in (1, 2):
        save(run, step, attempt="a")
    slimmed = slim(run, 1).ok()
    assert "weights_only" in run.put("attempts/b", json={"from": 1}).fails(409, "weights_only")["hint"]
    assert not run.checkpoint(2)["abandoned"]

    opened = run.put("attempts/b", json={"from": 1, "weights_only": True}).ok()
    assert (list(opened), opened["resume"]["id"]) == (["attempt", "weights_only", "resume"], slimmed["id"])
    assert run.put("attempts/b").ok() == opened
    assert restart_loads(run)["id"] == slimmed["id"]
    assert run.get("status").ok()["restart"]["weights_only"]
    assert run.put("attempts/c").ok() == {**opened, "attempt": "c"}
    new = save(run, 2, attempt="c")
    assert not new["doubts"]
    assert run.put("attempts/d").ok() == {"attempt": "d", "resume": run.checkpoint(new["id"])}


def test_one_that_cannot_be_split_is_tried_once_and_the_owner_is_told_once(run):
    keep(run, full=1)
    for step in (1, 2, 3):
        send(run, step, together(step, raw=pickled(b"raw"))).ok()
    assert settle(run) == []
    [event] = events(run, "retention_held")
    assert (event["data"]["reason"], "stays whole" in event["message"]) == ("cannot_slim", True)
    preview = run.get("retention").ok()
    assert (preview["slimmed"], "it stays whole: state.pt holds" in preview["items"][0]["why"]) == (0, True)


@pytest.mark.parametrize("shape", [apart, together])
def test_unslim_brings_back_the_same_id_with_what_it_has_gained_since(run, shape):
    whole = save(run, 1, shape, tag="paper")
    save(run, 2, shape)
    slimmed = slim(run, 1).ok()
    run.post("checkpoints/1/metrics", json={"mmlu": 0.5}).ok()
    back = run.post(f"checkpoints/{slimmed['id']}/unslim").ok()
    assert (back["id"], back["slim"], back["tags"], back["metrics"]) == (whole["id"], False, ["paper"], {"mmlu": 0.5})
    assert files_of(run, 1) == shape(1)
    assert run.post(f"checkpoints/{slimmed['id']}/unslim").ok() == run.post("checkpoints/1/unslim").ok() == back
    assert run.post(f"checkpoints/{slimmed['id']}/metrics", json={"late": 1}).ok()["id"] == whole["id"]

    run.delete("tags/paper").ok()
    keep(run, full=1)
    assert settle(run) == []
    slim(run, 1).ok()
    assert run.post(f"checkpoints/{whole['id']}/restore").ok()["slim"] is False
    assert open_attempt(run, "b", from_=1)["id"] == whole["id"]


def test_unslim_would_not_lose_a_late_file(run):
    whole = save(run, 1)
    save(run, 2)
    slim(run, 1).ok()
    run.save(1, b"late", "notes.txt", append=1)
    assert whole["id"] in run.post("checkpoints/1/unslim").fails(409, "conflict")["hint"]


def test_milestones_are_not_judged_again_once_slim(server, run):
    keep(run, full=2)
    for step in range(1, 9):
        save(run, step)
    settle(run)
    save(run, 9)
    rows = "SELECT step FROM checkpoints WHERE state = 'complete' AND lasts = 0 AND NOT step = 7 AND project_id ="
    assert server.sql(f"{rows} (SELECT id FROM projects WHERE name = %s) ORDER BY 1", run.project) == [(8,), (9,)]


@each_seed(3, slow=27)
def test_the_background_ends_where_judging_all_would_and_a_job_can_always_resume(run, seed):
    chance = random.Random(seed)
    policies = [{}, {"last": 4}, {"best": 2, "every": [{"steps": 3}]}, {"last": 1, "off_schedule": True}]
    keep(run, full=chance.randint(1, 3), **policies[seed % len(policies)])
    attempt, step = "0", 0
    for number in range(1, 30):
        step += 1
        query = chance.choice(
            [{}, {}, {"tag": "t"}, {"m.val_loss": chance.random()}, {"m.loss": "nan"}, {"kind": "crash"}]
        )
        save(run, step, apart, attempt=attempt, **query)
        if chance.random() < 0.15:
            attempt = str(number)
            resume = open_attempt(run, attempt)
            assert files_of(run, resume["id"]) == apart(resume["step"])
        if chance.random() < 0.3:
            run.post("prune", wait=1).ok()
    save(run, step + 1, apart, attempt=attempt)
    wait_until(lambda: not run.get("retention").ok()["slimmed"], "the background job")
    verdicts = run.get("retention").ok()["items"]
    assert all(item["keep"] for item in verdicts)
    assert slim_steps(run)
    assert not [item for item in verdicts if item["slim"] and {"latest", "tagged", "keep.full"} & set(item["reasons"])]


def test_at_its_quota_a_project_is_slimmed_by_its_policy_and_never_passes_it(run):
    first, second, _ = (save(run, step) for step in (1, 2, 3))
    quota = used_bytes(run)
    set_quota(run, quota)
    slim(run, 1).fails(507, "over_quota")
    assert (run.checkpoint(1), used_bytes(run)) == (first, quota)
    keep(run, full=1)
    assert settle(run) == [1, 2]
    assert used_bytes(run) < quota
    run.get(f"checkpoints/{second['id']}/tar").fails(410, "slimmed")
    assert files_of(run, first["id"]) == together(1)


def test_saves_after_a_start_from_weights_are_still_compared_with_what_it_was(run):
    keep(run, last=2, full=1)
    for step in (1, 2, 3):
        save(run, step, attempt="a")
    assert settle(run) == [2]
    run.save(2, b"late", "notes.txt", append=1)
    open_attempt(run, "b", from_=2, weights_only=True)
    for step in (4, 5, 6):
        saved = send(run, step, {"state.pt": pt({"model": {}, "step": step})}, attempt="b").ok()
        assert "no_weights" in codes(saved)
    assert reasons(run)[2] == ["last_sound"]


def test_what_a_look_is_about_to_give_back_stays_whole(run):
    open_attempt(run, "job")
    save(run, 1, attempt="job")
    open_attempt(run, "notebook")
    save(run, 2, attempt="job")
    assert restart_loads(run)["step"] == 2
    assert "a restart would resume" in slim(run, 2).fails(409, "cannot_slim")["message"]
    assert slim(run, 2, dry_run=1).ok()["why_whole"]


def test_saves_in_doubt_wait_for_sound_ones_without_being_judged_again(server, run):
    keep(run, full=2)
    for step in range(1, 7):
        save(run, step, **{"m.loss": "nan"})
    assert settle(run) == []
    assert [bool(item["why_whole"]) for item in run.get("retention").ok()["items"]] == [True] * 4 + [False] * 2
    assert len(events(run, "retention_held")) == 1
    rows = "SELECT step FROM checkpoints WHERE lasts = 0 AND project_id = (SELECT id FROM projects WHERE name = %s)"
    assert sorted(server.sql(rows, run.project)) == [(5,), (6,)]
    for step in (7, 8):
        save(run, step)
    wait_until(lambda: slim_steps(run) == [1, 2, 3, 4, 5, 6], "those that waited")


def test_one_that_does_not_fit_the_quota_does_not_stop_the_others(run):
    for step in (1, 2, 3):
        save(run, step)
    run.load(2)
    set_quota(run, used_bytes(run))
    assert slim(run, 1).fails(507)["trash_bytes"] == 0
    keep(run, full=1)
    assert run.post("prune", wait=1).ok()["items"][0]["slim"]
