"""GET /v1/runs ranked by a metric, and with its runs' metrics."""

import math


def names(server, project, sort, **query):
    return [item["name"] for item in server.items("/v1/runs", project=project, sort=sort, **query)]


def log(server, project, name, values, attempt=None):
    rows = [{"step": step, "loss": value} for step, value in enumerate(values)]
    server.run(project, name).post("metrics", json=rows, attempt=attempt).ok()


def test_runs_rank_by_their_extreme_and_those_without_one_come_last(server, project):
    server.run(project, "silent").save(1)
    log(server, project, "diverged", [math.nan, -math.inf])
    log(server, project, "wide", [0.9, 0.1, math.nan])
    log(server, project, "narrow", [0.5, 0.4])
    server.run(project, "scored").save(1, metrics={"loss": 0.3})
    log(server, project, "trashed", [0, 1])
    server.run(project, "trashed").delete().ok()

    for limit in (1, 2, 100):
        assert names(server, project, "m.loss", limit=limit) == ["wide", "scored", "narrow", "silent", "diverged"]
        assert names(server, project, "-m.loss", limit=limit) == ["wide", "narrow", "scored", "silent", "diverged"]
    assert names(server, project, "m.loss", q="R") == names(server, project, "m.loss")
    assert names(server, project, "m.loss", q="/s") == ["scored", "silent"]


def test_a_rewind_or_a_late_score_moves_a_run(server, project):
    log(server, project, "a", [0.5, 0.1], "first")
    saved = server.run(project, "b").save(1, metrics={"loss": 0.3})
    assert names(server, project, "m.loss") == ["a", "b"]
    server.run(project, "a").post("metrics", json={"step": 1, "loss": 0.4}, attempt="second").ok()
    assert names(server, project, "m.loss") == ["b", "a"]
    server.run(project, "b").post(f"checkpoints/{saved['id']}/metrics", json={"loss": 0.6}).ok()
    assert names(server, project, "m.loss") == ["a", "b"]


def test_tied_runs_page_once_each(server, project):
    for number in range(25):
        log(server, project, f"run{number}", [0.1])
    for sort in ("m.loss", "-m.loss"):
        assert sorted(names(server, project, sort, limit=10)) == sorted(f"run{number}" for number in range(25))


def test_a_page_of_runs_carries_the_metrics_that_were_asked_for(server, project):
    server.run(project, "a").post("metrics", json=[{"step": 1, "loss": 2, "lr": 1}, {"step": 7, "loss": 3}]).ok()
    server.run(project, "empty").patch(json={"notes": "not started"}).ok()

    def page(**query):
        return {item["name"]: item for item in server.items("/v1/runs", project=project, **query)}

    loss = {"count": 2, "last_step": 7, "last": 3, "min": 2, "max": 3}
    assert [(page()[name]["last_step"], page()[name]["metrics"]) for name in ("a", "empty")] == [(7, {}), (None, {})]
    assert page(metric="loss")["a"]["metrics"] == page(sort="m.loss")["a"]["metrics"] == {"loss": loss}
    assert list(page(metric="*")["a"]["metrics"]) == ["loss", "lr"]
