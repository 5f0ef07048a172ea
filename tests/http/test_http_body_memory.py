"""The memory of request bodies: what parsing takes is budgeted, on every route and for all requests together."""

import json

import pytest

from harness import BUILD, Gate, bodies, in_parallel, wait_until
from harness.wire import Wire

MIB = 1 << 20
BUDGET_MIB = 32
SMALL_BUDGET = ("--max-body-memory", f"{BUDGET_MIB}MiB")
# A sanitizer keeps freed memory, and its own beside it.
measures_memory = pytest.mark.skipif(BUILD.name in ("asan", "tsan"), reason="a sanitizer's memory would be measured")


def claimed(server):
    [line] = [line for line in server.get("/metrics").text.splitlines() if line.startswith("ckptd_http_body_memory")]
    return int(line.split()[1])


@measures_memory
@pytest.mark.once
@pytest.mark.parametrize(("kind", "status"), [("empty objects as a config", 413), ("empty objects as rows", 400)])
def test_a_list_of_empty_objects_takes_at_most_twenty_times_its_size(make_server, kind, status):
    server = make_server()
    run = bodies.prepare(server.run())
    body = bodies.COSTLY[kind](2 * MIB)
    before = server.resident_bytes()
    assert body.send(run).fails(status)["hint"]
    assert server.resident_bytes() - before <= 20 * len(body.data)


@measures_memory
@pytest.mark.once
@pytest.mark.parametrize("kind", bodies.COSTLY)
def test_no_body_takes_more_than_the_budget(make_server, kind):
    server = make_server(*SMALL_BUDGET)
    run = bodies.prepare(server.run())
    before = server.resident_bytes()
    statuses = [bodies.COSTLY[kind](size << 10).send(run).status for size in (20, 100, 250, 600, 2000)]
    assert statuses[0] != 413
    assert set(statuses) <= {200, 400, 413}
    assert server.resident_bytes() - before <= (BUDGET_MIB + 8) * MIB
    wait_until(lambda: claimed(server) == 0, "the budget to be free again")


@measures_memory
@pytest.mark.once
def test_a_crowd_of_bodies_stays_within_the_budget(make_server):
    server = make_server(*SMALL_BUDGET)
    mix = [make(100 << 10) for make in bodies.COSTLY.values()]
    mix += [bodies.manifest(2000), bodies.config(MIB // 2), bodies.points_as_list(50_000)]
    runs = [(bodies.prepare(server.run()), body) for body in mix * 2]
    before = server.resident_bytes()
    statuses = in_parallel(lambda pair: pair[1].send(pair[0]).status, runs)
    assert {200} <= set(statuses) <= {200, 201, 400, 503}
    assert server.resident_bytes() - before <= 2.5 * BUDGET_MIB * MIB


@measures_memory
@pytest.mark.once
def test_a_small_body_does_not_parse_the_config_that_its_run_has(make_server):
    server = make_server()
    run = server.run()
    body = bodies.COSTLY["empty objects as a config"](MIB // 2)
    body.send(run).ok()
    before = server.restart().resident_bytes()
    assert run.patch(json={"notes": "n"}).ok()["config"] == json.loads(body.data)["config"]
    assert server.resident_bytes() - before <= 30 * len(body.data)


@pytest.mark.concurrent
def test_small_requests_go_on_while_a_large_one_holds_the_budget(make_server):
    gate = Gate(hit=1)
    server = make_server(*SMALL_BUDGET, failpoints={"http.handled": gate})
    run = server.run()
    large = bodies.config(MIB)
    with Wire(server) as holder:
        holder.start("PATCH", run.target(), f"Content-Length: {len(large.data)}").send(large.data)
        gate.wait()
        assert claimed(server) > 20 * len(large.data)
        refusal = large.send(server.run())
        refusal.fails(503, "busy")
        assert int(refusal.headers["Retry-After"]) > 0
        bodies.points_as_list(3000).send(server.run()).ok(200)
        bodies.config(30 << 10).send(server.run()).ok(200)
        gate.open()
        holder.reply().ok(200)
    large.send(server.run()).ok(200)


LOGS = [bodies.points_as_list, bodies.points_as_lines, bodies.points_as_trainer_state, bodies.points_as_csv]


@pytest.mark.parametrize("log", LOGS)
def test_a_log_counts_by_its_points_in_every_format(make_server, log):
    run = make_server(*SMALL_BUDGET).run()
    assert log(100_000).send(run).ok(200)["points"] == 100_000
    assert "--max-body-memory" in log(250_000).send(run).fails(413, "too_large")["hint"]


@pytest.mark.once
def test_large_ordinary_bodies_fit_a_tenth_of_the_default_budget_at_a_tenth_of_their_size(make_server):
    run = bodies.prepare(make_server("--max-body-memory", str(256 * MIB // 10)).run())
    assert len(bodies.manifest(bodies.MOST_FILES // 10).send(run).ok(201)["files"]) == bodies.MOST_FILES // 10
    for log in LOGS:
        assert log(bodies.MOST_POINTS // 10).send(run).ok(200)["points"] == bodies.MOST_POINTS // 10
    config = bodies.config(8 * MIB // 10)
    assert config.send(run).ok(200)["config"] == json.loads(config.data)["config"]


@pytest.mark.slow
def test_the_largest_ordinary_bodies_are_taken(make_server):
    server = make_server()
    run = bodies.prepare(server.run())
    assert len(bodies.manifest(bodies.MOST_FILES).send(run).ok(201)["files"]) == bodies.MOST_FILES
    assert bodies.points_as_list(bodies.MOST_POINTS).send(run).ok(200)["points"] == bodies.MOST_POINTS
    bodies.config(8 * MIB).send(run).ok(200)


ROWS = ",\n".join(f'{{"step": {step}, "loss": NaN, "note": "a \\"]\\" here"}}' for step in range(300))


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (f'[{ROWS},\n{{"step": 300, "loss": oops}}]', "bad_json", "line 301"),
        (f'[{ROWS}\n{{"step": 300}}]', "bad_json", "line 301, column 1"),
        (f"[{ROWS},\n]", "bad_json", "line 301"),
        (f"[{ROWS}", "bad_json", "line 300"),
        (f"[{ROWS}}}", "bad_json", "line 300"),
        (f"[{ROWS}, 7]", "bad_request", "row 301"),
        (f'{{"log_history": [{ROWS}],\n"epoch": oops}}', "bad_json", "line 301"),
        (f'{{"log_history": [{ROWS}]', "bad_json", "line 300"),
    ],
    ids=["word", "no comma", "last comma", "cut", "wrong end", "not a row", "after a history", "cut history"],
)
def test_a_long_list_is_checked_as_strictly_as_a_short_one(run, text, code, words):
    assert words in run.post("metrics", text).fails(400, code)["message"]
    run.get("metrics").fails(404, "no_run")
