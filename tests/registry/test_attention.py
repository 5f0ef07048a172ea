"""Which runs need a person: each reason comes and goes with its cause, and can be dismissed."""

import math

import pytest
from layouts.layout_tools import send, st, tensor
from registry_tools import beat, events, keep, log, open_attempt, set_quota, start_job

from harness import wait_until


def item(run):
    items = run.get("/v1/attention", project=run.project, run=run.name).ok()["items"]
    return items[0] if items else None


def reasons(run):
    return {reason["code"]: reason["message"] for reason in (item(run) or {"reasons": []})["reasons"]}


def dismiss(run, seq=None):
    return run.post("dismiss", json={"seq": seq or item(run)["seq"]}).ok(200)["dismissed"]


def save(run, step, value=1.0, **query):
    return send(run, step, {"model.safetensors": st({"layer.weight": tensor(step, value, *[2.0] * 200)})}, **query).ok()


def save_no_weights(run, step, **query):
    return run.save(step, b"{}", "config.json", **query)


def fail(run, attempt="job"):
    start_job(run, attempt)
    beat(run, attempt, "failed")
    return run


def test_a_job_is_listed_until_it_runs_again(make_server):
    run = make_server("--lost-after", "400ms").run()
    start_job(run, "a")
    log(run, "a", [7])
    wait_until(lambda: reasons(run) == {"lost": "The job stopped sending heartbeats after step 7."}, "lost")
    first = item(run)
    assert dismiss(run) == ["lost"]
    beat(run, "a")
    wait_until(lambda: "lost" in reasons(run), "lost again")
    assert item(run)["seq"] != first["seq"]
    beat(run, "a", "failed")
    assert reasons(run) == {"failed": "The job failed after step 7."}
    start_job(run, "b")
    log(run, "b", [8])
    beat(run, "b", "finished")
    assert not reasons(run)


def test_a_stall_ends_with_a_new_step(run):
    run.patch(json={"stall_after_s": 0.05}).ok()
    start_job(run, "a")
    wait_until(lambda: "stalled" in reasons(run), "the stall")
    run.patch(json={"stall_after_s": 3600}).ok()
    log(run, "a", [1])
    assert not reasons(run)


def test_a_loss_that_ends_on_nan(run):
    open_attempt(run, "a")
    log(run, "a", [1], loss=1, grad_norm="NaN", best_loss="Infinity")
    save(run, 1, attempt="a")
    assert not reasons(run)
    log(run, "a", [2], loss="NaN")
    assert reasons(run) == {"diverged": "The last value of loss, at step 2, is not finite."}
    log(run, "a", [3])
    assert not reasons(run)
    log(run, "a", [4], **{"train/loss": "Infinity"}, **{f"layer{n}": 1 for n in range(70)})
    assert "diverged" in reasons(run)
    open_attempt(run, "b", from_=1)
    assert not reasons(run)


@pytest.mark.parametrize("bad", [{"value": math.nan}, {"value": math.inf}, {"m.loss": "NaN"}], ids=str)
def test_a_diverged_save_is_one_fault_until_a_rewind(run, bad):
    keep(run, last=1)
    save(run, 1, attempt="a")
    save(run, 2, attempt="a", **bad)
    assert dismiss(run) == ["diverged"]
    for step in (3, 4):
        save(run, step, attempt="a", **bad)
    assert not reasons(run)

    open_attempt(run, "b", from_=1)
    assert not reasons(run)
    save(run, 2, attempt="b", **bad)
    assert list(reasons(run)) == ["diverged"]
    save(run, 3, attempt="b", **{"m.loss": 1})
    assert not reasons(run)


def test_a_dismissed_loss_hides_no_later_divergence(run):
    run.post("metrics", json={"step": 1, "aux_loss": "NaN", "loss": 2}).ok()
    dismiss(run)
    run.post("metrics", json={"step": 2, "aux_loss": "NaN", "loss": "NaN"}).ok()
    assert reasons(run) == {"diverged": "The last value of loss, at step 2, is not finite."}
    dismiss(run)
    save(run, 3, math.nan)
    assert reasons(run) == {"diverged": "The newest save, at step 3, holds NaN."}


def test_nan_that_is_allowed_or_not_the_jobs_is_no_trouble(run):
    start_job(run, "job")
    save(run, 1, attempt="job")
    save(run, 2, math.nan, attempt="visitor")
    save(run, 3, math.nan, attempt="job", kind="extra")
    assert not reasons(run)
    save(run, 4, math.nan, attempt="job")
    assert reasons(run) == {"diverged": "The newest save, at step 4, holds NaN."}
    run.patch(json={"allow_nan": True}).ok()
    assert not reasons(run)


def test_a_doubt_about_what_a_restart_would_load(run):
    save(run, 1, attempt="a")
    save_no_weights(run, 2, attempt="a")
    assert reasons(run) == {"doubted": "A restart would load step 2, which seems to have no weights."}
    dismiss(run)
    save_no_weights(run, 3, attempt="a")
    assert not reasons(run)
    save(run, 4, attempt="a")
    save_no_weights(run, 5, attempt="a")
    assert list(reasons(run)) == ["doubted"]
    open_attempt(run, "b", from_=4)
    assert not reasons(run)


def test_a_look_hides_no_trouble_and_keeps_none(run):
    start_job(run, "job")
    save(run, 1, attempt="job")
    start_job(run, "notebook")
    save_no_weights(run, 2, attempt="job")
    assert list(reasons(run)) == ["doubted"]
    save(run, 3, math.nan, attempt="job")
    assert sorted(reasons(run)) == ["diverged", "doubted"]
    save(run, 4, attempt="job")
    assert not reasons(run)


def test_a_refusal_lasts_until_a_save_is_stored(run):
    run.save(1)
    set_quota(run, 1)
    run.upload(2, b"too much").fails(507)
    message = "A save was refused because the project is over its quota, and none has been stored since."
    assert reasons(run) == {"refused": message}
    run.post("rename", json={"to": "other"}).ok()
    assert (item(run)["run"], reasons(run)) == ("other", {"refused": message})
    set_quota(run, None)
    run.save(2)
    assert not reasons(run)


def test_damage_lasts_until_it_is_healed(make_server):
    server = make_server()
    run = server.run()
    for step in (1, 2):
        run.save(step, b"weights")
    server.corrupt_blob(b"weights")
    server.post("/v1/admin/scrub", wait=1).ok()
    assert reasons(run) == {"damaged": "Stored files of 2 checkpoints, up to step 2, are lost or changed."}
    run.save(3, b"weights")
    assert not reasons(run)


def test_a_dismissal_hides_only_what_was_seen(run):
    seen = item(fail(run))["seq"]
    log(run, "job", [1], loss="NaN")
    assert list(reasons(run)) == ["diverged", "failed"]
    assert (dismiss(run, seen), dismiss(run, seen)) == (["failed"], [])
    assert list(reasons(run)) == ["diverged"]
    assert [event["data"] for event in events(run, "dismissed")] == [{"reasons": ["failed"]}]

    beat(run, "job", "running")
    beat(run, "job", "failed")
    assert dismiss(run, seen) == []
    assert list(reasons(run)) == ["failed", "diverged"]
    for seq in ("", "failed", 7, None):
        run.post("dismiss", json={"seq": seq}).fails(400)


def test_the_list_is_paged_and_leaves_out_the_trash(server, project):
    runs = [fail(server.run(project, f"run{n}")) for n in range(5)]
    runs[2].delete().ok()
    assert item(runs[2]) is None
    assert item(server.run(project, "absent")) is None
    assert [each["run"] for each in server.items("/v1/attention", project=project, limit=3)] == [
        f"run{n}" for n in (4, 3, 1, 0)
    ]
    assert server.get("/v1/attention", project=project, limit=1).ok()["count"] == 4
    server.get("/v1/attention", run="run0").fails(400)


def test_a_token_sees_only_its_projects(make_server):
    server = make_server("--auth", "on")
    mine, _ = (fail(server.admin.run(project)) for project in ("mine", "secret"))
    order = {"name": "t", "role": "read", "projects": ["mine"]}
    reader = server.with_token(server.admin.post("/v1/tokens", json=order).ok()["token"])
    assert server.admin.get("/v1/attention").ok()["count"] == 2
    assert reader.get("/v1/attention").ok() == {"items": [item(mine)], "next": None, "count": 1}
    for project in ("secret", "absent"):
        reader.get("/v1/attention", project=project).fails(403)
    mine.via(reader).post("dismiss", json={"seq": item(mine)["seq"]}).fails(403)
    server.get("/v1/attention").fails(401)
