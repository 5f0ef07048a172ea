"""Heartbeats, and what keeps a running job from being displaced: visitors, looks and second jobs."""

import pytest
from registry_tools import activity, beat, curve, events, keep, log, open_attempt, place, restart_loads, start_job

from harness import in_parallel, wait_until


@pytest.fixture(scope="module")
def impatient(make_module_server):
    return make_module_server("--lost-after", "300ms")


@pytest.fixture
def job(run):
    """The run, with attempt `job` running at step 100."""
    start_job(run, "job")
    run.save(100, attempt="job")
    return run


def displacement(reply):
    return reply["superseded_by"], reply.get("should_stop")


def test_a_heartbeat_opens_nothing(run):
    run.post("attempts/a/heartbeat").fails(404, "no_run")
    run.save(1, attempt="b")
    run.post("attempts/a/heartbeat").fails(404, "not_found")
    run.post("attempts/b/heartbeat", json={"status": "done"}).fails(400, "bad_request")
    assert [attempt["name"] for attempt in run.get().ok()["attempts"]] == ["b"]
    assert activity(run) is None


def test_an_attempt_ends_once_and_only_a_plain_word_revives_it(job):
    job.patch(json={"status": "my own words"}).ok()
    assert beat(job, "job") == {"attempt": "job", "status": None, "lost_after_s": 120, "superseded_by": None}
    assert [item["activity"] for item in job.items("/v1/runs", project=job.project)] == ["running"]
    assert [beat(job, "job", status)["status"] for status in ("failed", None, "finished")] == ["failed"] * 3
    shown = job.get().ok()
    assert (shown["activity"], shown["status"], shown["attempts"][0]["status"]) == ("ended", "my own words", "failed")
    assert [event["data"]["status"] for event in events(job, "ended")] == ["failed"]
    beat(job, "job", "running")
    assert activity(job) == "running"


def test_a_silent_job_is_lost_and_holds_nothing(impatient):
    run = impatient.run()
    start_job(run, "a")
    saved = run.save(7)
    wait_until(lambda: events(run, "lost"))
    assert activity(run) == "lost"
    data = events(run, "lost")[0]["data"]
    assert (data["attempt"], data["last_step"], data["restart"]) == ("a", 7, {"id": saved["id"], "step": 7})
    assert open_attempt(run, "b", exclusive=True)["id"] == saved["id"]
    assert not events(run, "taken_over")


def test_a_job_that_reaches_no_new_step_has_stalled(job):
    job.patch(f"/v1/projects/{job.project}", json={"stall_after_s": 0.2}).ok()
    job.patch(json={"stall_after_s": 0}).fails(400, "bad_request")

    def is_reported():
        log(job, "job", [100])
        return events(job, "stalled")

    assert len(wait_until(is_reported)) == 1
    assert activity(job) == "stalled"
    job.patch(json={"stall_after_s": 3600}).ok()
    log(job, "job", [101])
    assert (activity(job), job.get("status").ok()["job"]["step"]) == ("running", 101)


def test_no_job_is_lost_for_the_registrys_own_absence(make_server):
    server = make_server()
    run = server.run()
    start_job(run, "a")
    run.save(1)
    server.stop()
    server.sql("UPDATE heartbeats SET beat_at = now() - interval '1 h', lost_at = now() - interval '58 min'")
    run = run.via(server.start())
    assert activity(run) == "running"
    run.put("attempts/b", json={"exclusive": True}).fails(409, "run_busy")


def test_runs_are_counted_by_activity_and_not_named(make_server):
    server = make_server()
    for name, status in [("one", None), ("two", None), ("three", "finished"), ("gone", None)]:
        open_attempt(run := server.run("secret", name), "a")
        beat(run, "a", status)
    run.delete().ok()
    text = server.get("/metrics").body.decode()
    for name, count in {"running": 2, "stalled": 0, "lost": 0, "ended": 1}.items():
        assert f'ckptd_runs{{activity="{name}"}} {count}\n' in text
    assert "secret" not in text


def test_an_average_that_a_visitor_saves_never_becomes_latest(job):
    average = job.save(100, attempt="average")
    assert average["visitor"] and "visitor" in average["warnings"][0]
    assert place(job.checkpoint()) == place(job.checkpoint(100)) == ("job", 100)
    assert displacement(job.save(200)) == (None, None)
    beat(job, "job", "failed")
    assert place(open_attempt(job, "next")) == ("job", 200)
    assert not job.checkpoint(average["id"])["abandoned"]


def test_a_visitors_checkpoint_is_latest_only_while_the_run_has_nothing_else(run):
    start_job(run, "job")
    run.save(500, attempt="visitor")
    assert place(run.checkpoint()) == ("visitor", 500)
    run.save(10, attempt="job")
    assert place(run.checkpoint()) == ("job", 10)


def test_a_job_can_choose_to_resume_from_a_visitors_checkpoint(job):
    average = job.save(100, attempt="average")
    assert open_attempt(job, "next", from_=average["id"])["id"] == job.checkpoint()["id"] == average["id"]


def test_visitors_and_the_job_push_out_none_of_each_others_checkpoints(job):
    keep(job, last=1, best=1)
    job.save(200, attempt="job", metrics={"val_loss": 2})
    for step in (200, 300, 400):
        job.save(step, attempt="average", metrics={"val_loss": step / 1000})
        job.save(step + 100, attempt="job", metrics={"val_loss": 3})
    kept = [place(item) for item in job.items("checkpoints")]
    assert sorted(kept) == [("average", 200), ("average", 400), ("job", 200), ("job", 500)]
    assert place(job.checkpoint("best")) == ("average", 200)


def test_without_heartbeats_a_later_attempt_moves_latest_and_the_job_is_told(run):
    open_attempt(run, "job")
    run.save(100, attempt="average")
    assert displacement(run.save(200, attempt="job")) == displacement(log(run, "job", [201])) == ("average", True)
    run.save(300, attempt="job")
    assert place(run.checkpoint()) == ("average", 100)
    assert [event["data"]["by"] for event in events(run, "taken_over")] == ["average"]


@pytest.mark.parametrize("how", ["ends", "is followed", "ends before the save"])
@pytest.mark.parametrize("job_beats", [True, False])
def test_a_look_gives_back_what_the_job_saved_meanwhile(run, how, job_beats):
    (start_job if job_beats else open_attempt)(run, "job")
    keep(run, last=1)
    run.save(100, attempt="job")
    open_attempt(run, "notebook")
    if how == "ends before the save":
        beat(run, "notebook", "finished")
        assert not run.save(200, attempt="job")["abandoned"]
    else:
        saved = run.save(200, attempt="job")
        assert saved["abandoned"] and displacement(saved) == ("notebook", False)
    assert place(restart_loads(run)) == ("job", 200)
    if how == "ends":
        beat(run, "notebook", "finished")
        assert place(run.checkpoint()) == ("job", 200)
        assert displacement(run.save(300, attempt="job")) == (None, None)
    assert place(open_attempt(run, "restart")) == ("job", 300 if how == "ends" else 200)


def test_a_look_whose_process_is_killed_gives_back_too(impatient):
    run = impatient.run()
    open_attempt(run, "job")
    start_job(run, "notebook")
    run.save(1, attempt="job")
    wait_until(lambda: not run.checkpoint(1)["abandoned"])


def test_a_look_is_not_the_runs_activity_and_takes_no_write_that_names_no_attempt(job):
    start_job(job, "notebook")
    beat(job, "job")
    assert log(job, None, [50], mmlu=0.3)["attempt"] == "job"
    beat(job, "job", "failed")
    assert activity(job) == "ended"
    beat(job, "notebook", "finished")
    assert [event["data"]["attempt"] for event in events(job, "ended")] == ["job"]


def test_a_look_that_saves_after_it_gave_back_is_a_visitor(job):
    open_attempt(job, "notebook")
    beat(job, "job")
    beat(job, "notebook", "finished")
    assert job.save(100, attempt="notebook")["visitor"]
    assert place(job.checkpoint()) == ("job", 100)


@pytest.fixture
def left_open(job):
    """A notebook looked at the run after the job had failed, and is still open when attempt `next` starts."""
    beat(job, "job", "failed")
    start_job(job, "notebook", exclusive=True)
    start_job(job, "next", exclusive=True)
    beat(job, "notebook")
    return job


def test_a_notebook_that_was_left_open_does_not_stand_in_for_the_next_job(left_open):
    run = left_open
    log(run, "next", [101])
    assert run.get("status").ok()["job"]["attempt"] == log(run, None, [100], mmlu=0.3)["attempt"] == "next"
    beat(run, "next", "failed")
    assert (activity(run), curve(run)) == ("ended", {101: 1})
    assert [event["data"]["attempt"] for event in events(run, "ended")] == ["job", "next"]


@pytest.mark.parametrize("has_logged", [True, False])
def test_a_notebook_that_was_left_open_makes_no_visitor_of_a_job_that_comes_back(left_open, has_logged):
    run = left_open
    if has_logged:
        log(run, "next", [101])
    beat(run, "next", "failed")
    beat(run, "next", "running")
    assert not run.save(200, attempt="next")["visitor"]
    assert place(restart_loads(run)) == ("next", 200)


def test_an_attempt_that_saves_was_no_look(job):
    open_attempt(job, "second")
    job.save(200, attempt="job")
    job.save(150, attempt="second")
    assert displacement(beat(job, "job")) == displacement(job.save(300, attempt="job")) == ("second", True)
    beat(job, "second", "finished")
    assert activity(job) == "ended"
    assert place(open_attempt(job, "third")) == ("second", 150)
    assert len(events(job, "taken_over")) == 1


def test_a_rewind_holds_though_it_ends_without_saving(job):
    paper = job.save(200, attempt="job", tag="paper")
    job.save(200, attempt="job", replace=True)
    open_attempt(job, "rewind", from_="paper")
    assert displacement(job.save(300, attempt="job")) == ("rewind", True)
    beat(job, "rewind", "failed")
    assert restart_loads(job)["id"] == open_attempt(job, "b")["id"] == open_attempt(job, "c")["id"] == paper["id"]


def test_a_second_job_is_refused_and_leaves_no_trace(job):
    error = job.put("attempts/second", json={"exclusive": True}).fails(409, "run_busy")
    assert error["holder"] == "job" and "'job'" in error["message"] and 0 < error["lost_in_s"] <= 120
    assert [attempt["name"] for attempt in job.get().ok()["attempts"]] == ["job"]
    beat(job, "job", "finished")
    assert open_attempt(job, "second", exclusive=True)["step"] == 100


@pytest.mark.concurrent
def test_an_attempt_holds_the_run_once_it_has_logged_and_never_against_its_own_ranks(run):
    start_job(run, "idle")
    start_job(run, "job", exclusive=True)
    log(run, "job", [1])
    assert in_parallel(lambda _: open_attempt(run, "job", exclusive=True), range(4)) == [None] * 4
    run.put("attempts/other", json={"exclusive": True}).fails(409, "run_busy")


def test_a_takeover_never_waits_and_stops_the_job(job):
    assert open_attempt(job, "new", exclusive=True, takeover=True)["step"] == 100
    assert displacement(log(job, "job", [101])) == displacement(beat(job, "job")) == ("new", True)
    assert open_attempt(job, "newer", exclusive=True)["step"] == 100


@pytest.mark.parametrize(
    ("name", "restarts", "status"), [("7", [0, 3], 200), ("7", [1, 0], 200), ("7", [0, 2], 409), ("8", [5, 5], 409)]
)
def test_only_a_later_life_of_the_same_job_takes_over_by_itself(run, name, restarts, status):
    start_job(run, "a", launch={"job": 7, "restarts": [0, 2]})
    run.save(1)
    body = {"exclusive": True, "launch": {"job": name, "restarts": restarts}}
    assert run.put("attempts/b", json=body).status == status


@pytest.mark.parametrize("launch", [{"job": "", "restarts": []}, {"job": "7", "restarts": ["1"]}, {"job": "7"}])
def test_a_bad_launch_is_refused(run, launch):
    run.put("attempts/a", json={"launch": launch}).fails(400, "bad_request")


def test_a_side_process_neither_holds_the_run_nor_is_told_to_stop(job):
    log(job, "eval", [50], mmlu=0.3)
    beat(job, "eval")
    beat(job, "job", "failed")
    assert activity(job) == "ended"
    open_attempt(job, "next", exclusive=True)
    job.save(200, attempt="next")
    assert displacement(log(job, "eval", [150], mmlu=0.4)) == (None, None)
    assert [attempt["side"] for attempt in job.get().ok()["attempts"]] == [False, True, False]


def test_status_says_what_a_restart_would_load_and_what_is_sound(job):
    job.save(200, attempt="job", metrics={"loss": "nan"})
    job.save(300, attempt="average")
    status = job.get("status").ok()
    steps = [item["step"] for item in (status["last_save"], status["restart"]["resume"], status["last_sound"])]
    assert (status["activity"], status["job"]["attempt"], steps) == ("running", "job", [200, 200, 100])
