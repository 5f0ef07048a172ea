"""The events that tell of a fault or of progress. One fault is one event."""

from blobs.blob_tools import scrub
from layouts.layout_tools import NAN, layers, st
from registry_tools import events, keep, log, make_tar

from harness import sha256, wait_until

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 4096\n"


def save(run, step, value=None, **options):
    return run.save(step, st(layers(float(step) if value is None else value)), "model.safetensors", **options)


def steps(run, action):
    return [event["step"] for event in events(run, action)]


def test_a_job_whose_every_save_is_refused_makes_one_event_until_one_is_stored(run):
    good = save(run, 1)
    for step in range(2, 6):
        run.upload(step, POINTER, "model.safetensors").fails(422, "damaged_file")
        run.put(f"checkpoints/{step}/tar", make_tar({"model.safetensors": POINTER})).fails(422, "damaged_file")
    run.upload(1, b"other").fails(409, "conflict")
    [event] = events(run, "refused")
    assert (event["data"]["code"], event["data"]["restart"]) == ("damaged_file", {"id": good["id"], "step": 1})
    save(run, 6)
    run.upload(7, POINTER, "model.safetensors").fails(422, "damaged_file")
    assert steps(run, "refused") == [2, 7]


def test_a_quota_is_reported_for_a_run_that_does_not_exist_yet_and_for_bare_bytes(run):
    project = f"/v1/projects/{run.project}"
    run.patch(project, json={"quota_bytes": 1}).ok()
    for _ in range(2):
        run.upload(1, b"too much").fails(507, "over_quota")
        for name in (None, "other"):
            run.put(f"/v1/uploads/{run.project}/{sha256(b'too much')}", b"too much", run=name).fails(507, "over_quota")
    found = run.items(f"{project}/events", action="refused")[::-1]
    assert [(event["run"], event["step"]) for event in found] == [("run", 1), (None, None), ("other", None)]


def test_a_caller_who_may_not_write_makes_no_event(make_server):
    server = make_server("--auth", "on")
    server.run("p").upload(1, POINTER, "model.safetensors").fails(401, "unauthorized")
    server.put("/v1/runs/p/run/checkpoints/1", b"x", headers={"Content-Length": str(2**40)})
    assert server.sql("SELECT count(*) FROM events") == [(0,)]


def test_nan_is_reported_once_for_each_time_that_it_sets_in(run):
    for step, value in enumerate([None, NAN, NAN, None, NAN], 1):
        save(run, step, value)
    save(run, 6, NAN, kind="extra")
    assert [(event["step"], event["data"]["restart"]["step"]) for event in events(run, "unhealthy")] == [(2, 1), (5, 4)]


def test_a_doubt_and_what_retention_holds_for_it_are_reported_once(run):
    keep(run, last=1)
    for step, loss in enumerate([1, "nan", "nan", 1, "inf"], 1):
        save(run, step, metrics={"loss": loss})
    assert (steps(run, "doubted"), steps(run, "retention_held")) == ([2, 5], [1, 4])
    assert events(run, "doubted")[0]["data"]["doubts"][0]["code"] == "diverged"
    assert events(run, "retention_held")[0]["data"]["reason"] == "last_sound"


def test_a_loss_that_is_logged_after_each_save_is_reported_once(run):
    for step, loss in enumerate([1, "NaN", "NaN", "NaN"], 1):
        save(run, step)
        log(run, None, [step], loss=loss)
    assert steps(run, "doubted") == [2]


def test_damage_is_reported_to_each_run_that_it_touches(make_server):
    server = make_server("--lost-after", "200ms")
    first, second = server.run("p", "first"), server.run("p", "second")
    first.save(1, b"sound bytes")
    for run, step in [(first, 2), (first, 3), (second, 1)]:
        run.save(step, b"shared bytes")
    server.corrupt_blob(b"shared bytes")
    scrub(server)
    wait_until(lambda: events(first, "damaged") and events(second, "damaged"))
    assert events(second, "damaged")[0]["data"]["restart"]["error"] == "no_healthy_checkpoint"

    server.corrupt_blob(b"sound bytes")
    scrub(server)
    wait_until(lambda: len(events(first, "damaged")) == 2)
    assert [(event["step"], event["data"]["checkpoints"]) for event in events(first, "damaged")] == [(3, 2), (1, 1)]
    assert len(events(second, "damaged")) == 1


def test_a_new_best_is_reported_however_its_score_arrives(run):
    run.save(10, metrics={"val_loss": 3})
    run.save(20, metrics={"val_loss": 4})
    run.save(10, b"late", "notes.txt", append=True)
    run.save(30)
    log(run, None, [30], val_loss=2)
    for _ in range(2):
        run.post("checkpoints/20/metrics", json={"val_loss": 1, "mmlu": "NaN"}).ok()
    assert [(event["step"], event["data"]["value"]) for event in events(run, "new_best")] == [(10, 3), (30, 2), (20, 1)]
    assert [event["data"]["metrics"] for event in events(run, "scored")] == [{"val_loss": 1, "mmlu": "NaN"}]


def test_promotions_and_changed_settings_are_reported_but_their_repeats_are_not(server, run):
    source = run.save(5)
    release = server.run(run.project, "release")
    for _ in range(2):
        release.put("checkpoints/1", json={"from": source["id"]}).ok()
        run.patch(json={"notes": "new", "keep": {"last": 2}, "status": None}).ok()
    assert [event["data"]["source"]["id"] for event in events(release, "promoted")] == [source["id"]]
    assert [event["data"]["settings"] for event in events(run, "changed")] == [["notes", "keep"]]
