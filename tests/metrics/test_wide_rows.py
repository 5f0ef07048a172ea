"""Rows of many names, and summaries that are kept up without reading whole curves."""

import random

from registry.registry_tools import open_attempt, start_job

from harness import each_seed

WIDE = [f"layer{number}/norm" for number in range(70)]
POINTS = "SELECT metric, attempt, step, value::text, replaced FROM metric_points WHERE project = %s AND run = %s"
STORED = "SELECT metric, count, last_step, last::text, min, max FROM metric_summaries WHERE project = %s AND run = %s"
COUNTED = """SELECT metric, count(*), max(step), (array_agg(value::text ORDER BY step DESC))[1],
    min(value) FILTER (WHERE value <> 'NaN'), max(value) FILTER (WHERE value <> 'NaN')
    FROM metric_points WHERE project = %s AND run = %s AND NOT replaced GROUP BY 1"""


def rows_of(rng, steps, names):
    return [{"step": step} | {name: rng.choice(["NaN", *range(-30, 30)]) for name in names} for step in steps]


@each_seed(2, slow=38)
def test_wide_rows_are_stored_as_the_same_points_in_narrow_ones_would_be(server, project, seed):
    rng = random.Random(seed)
    wide, narrow = runs = [server.run(project, name) for name in ("wide", "narrow")]

    def log(attempt, steps, names):
        rows = rows_of(rng, steps, names)
        wide.post("metrics", json=rows, attempt=attempt).ok()
        for half in (names[:35], names[35:]):
            parts = [{name: row[name] for name in ("step", *half)} for row in rows]
            narrow.post("metrics", json=parts, attempt=attempt).ok()

    attempt, step, saved = "life0", 0, []
    for turn in range(50):
        luck = rng.random()
        if luck < 0.6 or not step:
            steps = range(step + 20, step + 20 * rng.choice([2, 2, 4]), 20)
            log(attempt, steps, rng.choice([WIDE, WIDE, WIDE[:2]]))
            step = steps[-1]
        elif luck < 0.7:
            log(rng.choice([attempt, "life0", "side", f"side{turn}"]), [rng.randrange(0, step + 40, 20)], WIDE[:3])
        elif luck < 0.85:
            by = rng.choice([attempt] * 5 + ["side"])
            saved.append([run.save(step, b"the same", attempt=by) for run in runs])
            assert saved[-1][0]["metrics"] == saved[-1][1]["metrics"]
        elif luck < 0.95 and saved:
            attempt, points = f"life{turn}", rng.choice(saved[-3:])
            step = points[0]["step"]
            start = rng.choice([start_job, open_attempt, None])
            for run, point in zip(runs, points, strict=True) if start else ():
                start(run, attempt, from_=point["id"])
        else:
            assert wide.get("metrics", format="csv").body == narrow.get("metrics", format="csv").body
        assert sorted(server.sql(STORED, project, "wide")) == sorted(server.sql(COUNTED, project, "narrow"))
        if turn % 10 == 9:
            assert sorted(server.sql(POINTS, project, "wide")) == sorted(server.sql(POINTS, project, "narrow"))


def test_wide_rows_wait_until_there_are_many_or_somebody_reads(make_server):
    server = make_server("--auth", "on")
    admin = server.admin
    token = admin.post("/v1/tokens", json={"name": "reader", "role": "read"}).ok()["token"]
    run = admin.run("p", "run")
    waiting = []
    for step in range(260):
        run.post(
            "metrics", json={"step": step} | dict.fromkeys(WIDE if step < 2 or step > 256 else WIDE[:1], step)
        ).ok()
        if step in (1, 256, 259):
            waiting += server.sql("SELECT count(*) FROM loose_points")[0]
    assert (waiting, run.items("metrics")[0]["count"]) == ([1, 256, 2], 260)
    assert server.sql("SELECT count(*) FROM loose_points") == [(2,)]
    server.stop()
    series = server.start().with_token(token).run("p", "run").get("metrics", name=WIDE[:2]).ok()["series"]
    assert series == {WIDE[0]: [[n, n] for n in range(260)], WIDE[1]: [[n, n] for n in (0, 1, 257, 258, 259)]}
    assert server.sql("SELECT count(*) FROM loose_points") == [(0,)]
