"""Reading curves: rewinds, thinning, export, the SQL views, and how curves and checkpoints share metrics."""

import csv
import io
import math

import pytest

from harness import in_parallel


def log(run, steps, attempt=None, **curves):
    rows = [{"step": step} | {name: value(step) for name, value in curves.items()} for step in steps]
    run.post("metrics", json=rows, attempt=attempt).ok()


def curve(run, name="loss", **query):
    return run.get("metrics", name=name, **query).ok()["series"][name]


def test_a_new_attempt_replaces_the_curve_from_its_first_step(run):
    log(run, range(1, 1001), "a", loss=lambda step: 1, acc=float)
    old = run.save(800, attempt="a")
    run.post(f"checkpoints/{old['id']}/metrics", json={"mmlu": 0.8}).ok()
    log(run, range(501, 801), "b", loss=lambda step: 2)
    new = run.save(800, attempt="b")
    log(run, [1001], "a", loss=lambda step: 0)  # a zombie

    assert curve(run) == [[step, 1 if step <= 500 else 2] for step in range(1, 801)]
    assert curve(run, attempt="a") == [[step, int(step <= 1000)] for step in range(1, 1002)]
    assert (curve(run, "mmlu"), curve(run, "mmlu", attempt="a")) == ([], [[800, 0.8]])
    assert run.checkpoint(old["id"])["metrics"] == {"loss": 1, "acc": 800, "mmlu": 0.8}
    assert new["metrics"] == {"loss": 2}
    assert run.get("metrics").ok() == {
        "items": [
            {"name": "acc", "count": 500, "last_step": 500, "last": 500, "min": 1, "max": 500},
            {"name": "loss", "count": 800, "last_step": 800, "last": 2, "min": 1, "max": 2},
        ],
        "next": None,
        "attempts": [
            {"name": "a", "first_step": 1, "last_step": 1001, "replaced_from": 501},
            {"name": "b", "first_step": 501, "last_step": 800, "replaced_from": None},
        ],
    }
    assert [(item["name"], item["count"]) for item in run.items("metrics", attempt="a", limit=2)] == [
        ("acc", 1000),
        ("loss", 1001),
        ("mmlu", 1),
    ]


@pytest.fixture(scope="module")
def long_run(_shared_server):
    run = _shared_server.run()
    odd = {31337: 99.0, 55555: -99.0, 70001: math.nan, 12: math.inf}
    rows = "".join(f"{step},{odd.get(step, math.sin(step))!r}\n" for step in range(80000))
    run.post("metrics", "step,loss\n" + rows).ok()
    return run


@pytest.mark.parametrize("points", [20, 100, 1000, 79999])
def test_thinning_keeps_spikes_nan_and_the_ends(long_run, points):
    thinned = curve(long_run, points=points)
    assert points / 2 <= len(thinned) <= points
    steps = [step for step, _ in thinned]
    assert steps == sorted(set(steps))
    assert (steps[0], steps[-1]) == (0, 79999)
    odd = [[step, value] for step, value in thinned if value != math.sin(step)]
    assert odd == [[12, "Infinity"], [31337, 99], [55555, -99], [70001, "NaN"]]


def test_a_window_is_exact_and_a_long_curve_comes_whole(long_run):
    assert [step for step, _ in curve(long_run, **{"from": 250, "to": 260})] == list(range(250, 261))
    assert curve(long_run, points=2, **{"from": 31000, "to": 56000}) == [[31337, 99], [55555, -99]]
    assert len(curve(long_run, points=11, **{"from": 250, "to": 260})) == 11
    exported = long_run.get("metrics", format="csv").text.splitlines()
    assert [int(line.partition(",")[0]) for line in exported[1:]] == list(range(80000))
    assert len(curve(long_run)) == 80000


def test_csv_is_safe_in_a_spreadsheet_and_posts_back(server, run):
    names = ["=cmd|' /C calc'!A0", "+1", "-x", "@SUM(A1)", 'a,"b"', "plain"]
    run.post("metrics", json=[{"step": 1} | dict.fromkeys(names, -0.5), {"step": 2, "plain": math.nan}]).ok()
    reply = run.get("metrics", name=names, format="csv")
    assert reply.headers.get_content_type() == "text/csv"
    assert list(csv.reader(io.StringIO(reply.text))) == [
        ["step", *(f"'{name}" for name in names[:4]), *names[4:]],
        ["1", *["-0.5"] * 6],
        ["2", *[""] * 5, "NaN"],
    ]
    copy = server.run()
    copy.post("metrics", reply.body).ok()
    assert copy.get("metrics", points=9).ok() == run.get("metrics", points=9).ok()


def test_bad_questions_are_refused(run):
    run.get("metrics").fails(404, "no_run")
    log(run, [1], loss=float)
    assert curve(run, "never logged") == []
    run.get("metrics", name="loss", attempt="typo").fails(404)
    for query in ({"points": 0}, {"format": "xml"}, {"from": 2, "to": 1}, {"limit": 5}):
        run.get("metrics", name="loss", **query).fails(400)
    run.delete().ok()
    run.post("metrics", json={"step": 2, "loss": 1}).fails(409, "run_trashed")


def test_points_reach_a_checkpoint_whichever_comes_first_and_move_best(run):
    log(run, [100], val_loss=lambda step: 0.5)
    assert run.save(100)["metrics"] == {"val_loss": 0.5}
    run.save(200)
    assert run.checkpoint("best")["step"] == 100
    log(run, [200], val_loss=lambda step: 0.4)
    assert run.checkpoint("best")["step"] == 200
    log(run, [200], val_loss=lambda step: 0.6)
    assert run.checkpoint("best")["step"] == 100


def test_a_score_outranks_the_point_but_never_passes_to_other_weights(run):
    log(run, [100], loss=lambda step: 3)
    run.save(100, metrics={"loss": 1, "mmlu": 0.4})
    log(run, [100], loss=lambda step: 2)
    assert run.checkpoint(100)["metrics"] == {"loss": 1, "mmlu": 0.4}
    assert (curve(run), curve(run, "mmlu")) == ([[100, 1]], [[100, 0.4]])

    assert run.save(100, replace=True)["metrics"] == {"loss": 2}
    assert (curve(run), curve(run, "mmlu")) == ([[100, 2]], [])
    assert [item["name"] for item in run.items("metrics")] == ["loss"]


def test_scores_stay_on_the_curve_when_their_checkpoints_are_gone(make_server):
    server = make_server("--trash-ttl", "0s")
    run = server.run()
    run.patch(json={"keep": {"last": 1}}).ok()
    saved = [run.save(step, metrics={"acc": step / 10}) for step in (1, 2, 3)]
    server.post("/v1/admin/gc", wait=True).ok()
    run.get(f"checkpoints/{saved[0]['id']}").fails(404)
    assert curve(run, "acc") == [[1, 0.1], [2, 0.2], [3, 0.3]]
    assert run.save(1)["metrics"] == {}

    run.delete().ok()
    server.post("/v1/admin/gc", wait=True).ok()
    for table in ("curves", "curve_chunks", "curve_spans", "curve_scores"):
        assert server.sql(f"SELECT count(*) FROM {table}") == [(0,)]


def test_the_views_show_what_the_api_does(server, run):
    log(run, range(4), "a", loss=float)
    log(run, [2], "b", loss=lambda step: 0.5)
    points = "SELECT attempt, step, value, replaced FROM metric_points WHERE project = %s ORDER BY attempt, step"
    assert server.sql(points, run.project) == [
        *(("a", step, step, step >= 2) for step in range(4)),
        ("b", 2, 0.5, False),
    ]
    summaries = "SELECT run, metric, count, last_step, last, min, max FROM metric_summaries WHERE project = %s"
    assert server.sql(summaries, run.project) == [("run", "loss", 3, 2, 0.5, 0, 1)]


def test_a_repeat_changes_nothing(server, run):
    stored = "SELECT step, value, time FROM metric_points WHERE project = %s ORDER BY step"
    log(run, range(300), loss=float)
    before = server.sql(stored, run.project)
    log(run, range(300), loss=float)
    assert server.sql(stored, run.project) == before
    assert run.items("metrics")[0]["count"] == 300


@pytest.mark.parametrize("steps", [range(300), range(299, -1, -1)], ids=["ascending", "descending"])
def test_one_row_at_a_time_still_fills_chunks(server, run, steps):
    for step in steps:
        log(run, [step], loss=float)
    assert curve(run) == [[step, step] for step in range(300)]
    chunks = (
        "SELECT count(*) FROM curve_chunks k JOIN curves v ON v.id = k.curve_id"
        " JOIN projects p ON p.id = v.project_id WHERE p.name = %s"
    )
    assert server.sql(chunks, run.project)[0][0] <= 3


@pytest.mark.concurrent
def test_ranks_that_log_at_once_lose_nothing(run):
    in_parallel(
        lambda rank: [log(run, range(part + rank, part + 160, 8), "a", loss=float) for part in (0, 160)], range(8)
    )
    assert curve(run) == [[step, step] for step in range(320)]
    assert run.items("metrics")[0]["count"] == 320


def test_a_crash_while_logging_stores_none_of_the_batch(make_server):
    server = make_server(failpoints={"metrics.before_commit": "kill@2"})
    run = server.run()
    log(run, [1], loss=float)
    with pytest.raises(ConnectionError):
        log(run, range(1000), loss=float, lr=float)
    server.wait_killed()
    server.start()
    assert run.get("metrics", points=10).ok()["series"] == {"loss": [[1, 1]]}
