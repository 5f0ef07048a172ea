"""Curves follow the chain of resume points, in JSON, CSV, SQL and the ranking of runs."""

import pytest
from registry_tools import beat, curve, log, open_attempt, start_job


def flat(steps, value):
    return dict.fromkeys(steps, value)


def agreed(server, run, name="loss"):
    """The live curve, which every way of reading it must give alike."""
    points = curve(run, name)
    rows = [line.split(",") for line in run.get("metrics", name=name, format="csv").body.decode().split()[1:]]
    assert {int(step): float(value) for step, value in rows} == points
    where = "WHERE project = %s AND metric = %s"
    stored = server.sql(f"SELECT step, value FROM metric_points {where} AND NOT replaced ORDER BY 1", run.project, name)
    assert stored == list(points.items())
    summary = [(len(points), max(points), min(points.values()), max(points.values()))] if points else []
    assert server.sql(f"SELECT count, last_step, min, max FROM metric_summaries {where}", run.project, name) == summary
    [listed] = run.items("/v1/runs", project=run.project, sort=f"m.{name}")
    assert [(it["count"], it["last_step"], it["min"], it["max"]) for it in listed["metrics"].values()] == summary
    thinned = curve(run, name, points=8)
    assert thinned.items() <= points.items() and min(thinned.values(), default=0) == min(points.values(), default=0)
    return points


def train(run, attempt, first, last, value):
    log(run, attempt, range(first, last + 1), loss=value)
    return run.save(last, attempt=attempt)


@pytest.mark.parametrize("start", [start_job, open_attempt])
def test_a_side_process_under_its_own_name_cuts_no_other_curve(server, run, start):
    start(run, "job")
    train(run, "job", 1, 100, 1)
    log(run, "eval", [50], mmlu=0.3)
    train(run, "job", 101, 200, 1)
    assert run.items("/v1/runs", project=run.project)[0]["last_step"] == 200
    open_attempt(run, "next")
    log(run, "next", [201])
    assert agreed(server, run) == flat(range(1, 202), 1)
    assert agreed(server, run, "mmlu") == {50: 0.3}
    assert [span["replaced_from"] for span in run.get("metrics").ok()["attempts"]] == [None] * 3


def test_beside_a_running_job_it_replaces_only_the_points_that_it_logs(server, run):
    start_job(run, "job")
    train(run, "job", 1, 700, 1)
    log(run, "eval", [50, 600, 800], loss=0.5)
    log(run, "eval-again", [600], loss=0.25)
    train(run, "job", 701, 900, 1)
    assert agreed(server, run) == flat(range(1, 901), 1) | {50: 0.5, 600: 0.25, 800: 0.5}
    open_attempt(run, "rewind", from_=700)
    assert agreed(server, run) == flat(range(1, 701), 1) | {50: 0.5, 600: 0.25}


def test_a_side_process_that_outlives_a_restart_stays_on_the_curves(server, run):
    for life in range(3):
        start_job(run, f"job{life}")
        train(run, f"job{life}", life * 10 + 1, life * 10 + 10, 1)
        log(run, "eval", [life * 10 + 10], mmlu=life)
    assert agreed(server, run, "mmlu") == {10: 0, 20: 1, 30: 2}


def test_a_side_process_may_score_the_last_life_after_it_has_ended(server, run):
    start_job(run, "first")
    train(run, "first", 1, 10, 1)
    log(run, "eval", [10], mmlu=1)
    start_job(run, "last")
    train(run, "last", 11, 20, 1)
    beat(run, "last", "finished")
    log(run, "eval", [20], mmlu=2)
    assert agreed(server, run, "mmlu") == {10: 1, 20: 2}


def test_a_job_that_names_no_attempt_does_not_join_an_evaluation(server, run):
    train(run, None, 1, 100, 1)
    log(run, "eval", [50], mmlu=0.3)
    log(run, "eval-again", [60], mmlu=0.4)
    assert train(run, None, 101, 200, 1)["attempt"] == "default"
    assert agreed(server, run) == flat(range(1, 201), 1)
    assert agreed(server, run, "mmlu") == {50: 0.3, 60: 0.4}
    log(run, "restart", [201], loss=2, mmlu=0.5)
    assert run.save(201)["attempt"] == "restart"


def test_a_visitor_shows_only_names_that_the_job_does_not_log(server, run):
    start_job(run, "job")
    train(run, "job", 1, 10, 1)
    log(run, "second", range(1, 21), loss=9, norm=2, late=3)
    run.save(20, attempt="second")
    log(run, "job", [11], late=4)
    assert agreed(server, run) == flat(range(1, 11), 1)
    assert (agreed(server, run, "norm"), agreed(server, run, "late")) == (flat(range(1, 21), 2), {11: 4})
    assert curve(run, attempt="second") == flat(range(1, 21), 9)


def test_a_late_score_for_an_early_step_is_no_rewind(server, run):
    train(run, "a", 1, 1000, 1)
    open_attempt(run, "b")
    log(run, "b", [0, *range(1000, 1101)], loss=2)
    assert log(run, None, [200], mmlu=0.3)["attempt"] == "b"
    assert agreed(server, run) == {0: 2} | flat(range(1, 1001), 1) | flat(range(1001, 1101), 2)
    open_attempt(run, "c")
    log(run, "c", [1001], loss=3)
    assert agreed(server, run) == {0: 2} | flat(range(1, 1001), 1) | {1001: 3}
    assert agreed(server, run, "mmlu") == {200: 0.3}


def test_a_rewind_and_its_undoing_move_curves_and_checkpoints_together(server, run):
    def live():
        return sorted((item["attempt"], item["step"]) for item in run.items("checkpoints") if not item["abandoned"])

    *_, real = (train(run, "a", step - 99, step, 2) for step in (100, 200, 300))
    open_attempt(run, "b", from_=100)
    assert (agreed(server, run), live()) == (flat(range(1, 101), 2), [("a", 100)])
    other = train(run, "b", 101, 250, 1)
    open_attempt(run, "c", from_=real["id"])
    assert (agreed(server, run), live()) == (flat(range(1, 301), 2), [("a", 100), ("a", 200), ("a", 300)])
    replaced = {span["name"]: span["replaced_from"] for span in run.get("metrics").ok()["attempts"]}
    assert replaced == {"a": None, "b": 101}
    open_attempt(run, "d", from_=other["id"])
    assert agreed(server, run) == flat(range(1, 101), 2) | flat(range(101, 251), 1)
    assert live() == [("a", 100), ("b", 250)]


def test_a_look_takes_the_curves_only_while_it_may_be_a_restart(server, run):
    start_job(run, "job")
    train(run, "job", 1, 10, 1)
    open_attempt(run, "notebook")
    train(run, "job", 11, 20, 1)
    assert agreed(server, run) == flat(range(1, 21), 1)
    log(run, "notebook", [11], loss=5)
    assert agreed(server, run) == flat(range(1, 11), 1) | {11: 5}
    beat(run, "notebook", "finished")
    assert agreed(server, run) == flat(range(1, 21), 1)


def test_a_restart_that_fails_before_it_saves_keeps_its_curve(server, run):
    train(run, "a", 1, 10, 1)
    log(run, "a", range(11, 20))
    start_job(run, "b")
    log(run, "b", [11, 12], loss=2)
    beat(run, "b", "failed")
    open_attempt(run, "c")
    assert agreed(server, run) == flat(range(1, 11), 1) | {11: 2, 12: 2}


def test_long_curves_that_interleave_are_read_whole(server, run):
    log(run, "a", range(0, 100_000, 2))
    run.save(100_000, attempt="a")
    open_attempt(run, "b")
    log(run, "b", range(0, 100_010, 3), loss=2)
    assert agreed(server, run) == flat(range(0, 100_010, 3), 2) | flat(range(0, 100_000, 2), 1)
