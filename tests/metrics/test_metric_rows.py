"""POST R/metrics reads rows as programs and people save them, or says why it cannot."""

import json

import pytest

from harness import SAMPLES, curl

PLAIN = {"loss": [[10, 2.5], [1500, -0.125]], "lr": [[10, 0.0003]]}


def all_series(run):
    return run.get("metrics", points=1000).ok()["series"]


SAME_ROWS = {
    "array": '[{"step": 10, "loss": 2.5, "lr": 3e-4}, {"step": 1500, "loss": -0.125}]',
    "lines": '{"step": 10, "loss": 2.5, "lr": 3e-4}\r\n\r\n{"step": 1500, "loss": -0.125}',
    "indented objects": '{\n "step": 10,\n "loss": 2.5,\n "lr": 3e-4\n}\n{\n "step": 1500,\n "loss": -0.125\n}\n',
    "json with a BOM": '\ufeff[{"Step": 10.0, "loss": 2.5, "lr": "3e-4"}, {"global_step": "1500", "loss": -0.125}]',
    "text and null beside": '[{"step": 10, "loss": 2.5, "lr": 3e-4, "note": "} \\" {", "ok": true, "l": [1]},'
    '{"step": 1500, "loss": -0.125, "lr": null}, {}]',
    "last write wins": '[{"step": 1500, "loss": 9}, {"step": 10, "loss": 2.5, "lr": 3e-4},'
    '{"step": 1500, "loss": -0.125}]',
    "csv": "step,loss,lr\n10,2.5,3e-4\n1500,-0.125,\n",
    "excel": "\ufeffStep,loss,lr\r\n10,2.5,3.00E-04\r\n,,\r\n\r\n1500,-0.125,\r\n",
    "old mac": "step,loss,lr\r10,2.5,3e-4\r1500,-0.125",
    "semicolons": "step;loss;lr\n10;2.5;3e-4\n1500;-0.125;\n",
    "decimal commas": "sep=;\nSTEP;loss;lr\n10;2,5;0,0003\n1.500;-0,125;\n",
    "quoted thousands": 'step,loss,lr\n"10","2.5",0.03%\n"1,500",\u22120.125,N/A\n',
    "tabs in UTF-16": "step\tloss\tlr\r\n10\t2.5\t3e-4\r\n1500\t-0.125\t\r\n".encode("utf-16"),
    "windows-1252": "step,loss,lr,note\n10,2.5,3e-4,déjà\n1500,-0.125,,\n".encode("cp1252"),
    "remarks": 'Run 7, "final"\n\n step , loss , lr \n 10 , 2.5 , 3e-4 \n# restart\n1500,-0.125\nThe end\n',
    "data frame index": ",step,loss,lr\n0,10,2.5,3e-4\n1,1500.0,-0.125,\n",
    "numpy": "# step,loss,lr\n1.0e+01,2.5e+00,3.0e-04\n1.5e+03,-1.25e-01,\n",
    "header repeated": "step,loss,lr\n10,2.5,3e-4\nloss,step\n-0.125,1500\n",
    "long form": "key,value,step,timestamp\nloss,2.5,10,1767225600000\nlr,3e-4,10,\nloss,-0.125,1500,\n",
    "line end in a cell": 'step,note,loss,lr\n10,"a\n""b"", c",2.5,3e-4\n1500,,-0.125,\n',
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_every_form_gives_the_same_points(run, form):
    assert run.post("metrics", SAME_ROWS[form]).ok(200)["points"] == 3
    assert all_series(run) == PLAIN


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "no rows"),
        ("[]", "no rows"),
        ("{}", "no rows"),
        ("step,loss\n", "no rows"),
        ('{"loss": 1}', "no step"),
        ('[{"step": 1, "loss": 1}, {"loss": 1}]', "row 2: it has no step"),
        ('[{"step": 1, "loss": 1}, 7]', "row 2: it is not an object"),
        ('{"step": 1, "loss": 1}\n{"step": 2, "lo', "line 2"),
        ('{"step": -1, "loss": 1}', "'-1'"),
        ('{"step": 1.5, "loss": 1}', "'1.5'"),
        ('{"step": 9223372036854775808, "loss": 1}', "its step is"),
        ('{"step": 1, "a\\nb": 1}', "control"),
        ("round,loss\n1,2\n", "step column"),
        ("step,loss\n1,2\nTotal,2\n", "line 3: its step is 'Total'"),
        ("step,loss\n1,2,5\n", "line 2 has 3 cells"),
        ("step,loss,loss\n1,2,3\n", "two columns are named 'loss'"),
        ('step,loss\n1,"2\n', "line 2: a quotation mark"),
        ("step;loss\n1;1,234\n", "line 2: 1,234 may have a decimal comma"),
        ("step;loss\n1;1,5\n2;2.5\n", "line 3: 2.5 has another decimal mark"),
        (b"\x1f\x8b\x08\x00\x00\x00", "not text"),
    ],
)
def test_a_refusal_names_its_cause_and_stores_nothing(run, body, cause):
    error = run.post("metrics", body).fails(400)
    assert cause in error["message"]
    assert error["hint"]
    run.get("metrics").fails(404)


@pytest.mark.parametrize(("mark", "value"), [("comma", 1.234), ("point", 1234)])
def test_the_decimal_mark_can_be_given(run, mark, value):
    run.post("metrics", "step;loss\n1;1,234\n", decimal=mark).ok()
    assert all_series(run) == {"loss": [[1, value]]}


def test_special_and_extreme_values_survive(run):
    values = [float("nan"), float("inf"), float("-inf"), 0.1, 0.1 + 0.2, 5e-324, 1.7976931348623157e308]
    rows = [{"step": 2**63 - 1 - index, "json": value} for index, value in enumerate(values)]
    run.post("metrics", json=rows).ok()
    run.post("metrics", "step,csv\n" + "".join(f"{row['step']},{row['json']!r}\n" for row in rows)).ok()

    spelt = ["NaN", "Infinity", "-Infinity", *values[3:]]
    expected = [[row["step"], value] for row, value in zip(rows, spelt)][::-1]
    assert run.get("metrics", name=["json", "csv"]).ok()["series"] == {"json": expected, "csv": expected}
    summary = run.items("metrics")[0]
    assert (summary["last"], summary["min"], summary["max"]) == ("NaN", values[-2], values[-1])


def test_nested_keys_join_and_text_is_reported(run):
    reply = run.post(
        "metrics", json={"step": 1, "eval": {"mmlu": {"acc": 0.4}, "split": "dev"}, "模型": 2}, attempt="a"
    )
    assert reply.ok() == {"attempt": "a", "rows": 1, "points": 2, "ignored": ["eval/split"], "superseded_by": None}
    assert all_series(run) == {"eval/mmlu/acc": [[1, 0.4]], "模型": [[1, 2]]}


def test_time_is_a_timestamp_unless_it_is_a_duration(server, run):
    times = [1767225600.5, 1767225600500, "2026-01-01T01:00:00.5+01:00", "2026-01-01 00:00:00.5"]
    run.post("metrics", json=[{"step": step, "time": time, "loss": 1} for step, time in enumerate(times)]).ok()
    run.post("metrics", json={"step": 9, "time": 12.5}).ok()
    stored = "SELECT extract(epoch FROM time)::float8 FROM metric_points WHERE project = %s AND metric = 'loss'"
    assert server.sql(stored, run.project) == [(1767225600.5,)] * len(times)
    assert all_series(run)["time"] == [[9, 12.5]]


def test_a_trainer_s_history_posts_as_it_is(server):
    state_file = SAMPLES / "hf-trainer" / "checkpoint-15" / "trainer_state.json"
    history = json.loads(state_file.read_text())["log_history"]
    expected = {}
    for row in history:
        for name in row.keys() - {"step"}:
            expected.setdefault(name, {})[row["step"]] = row[name]

    from_list, from_file = server.run(), server.run()
    from_list.post("metrics", json=history).ok()
    curl("--data-binary", f"@{state_file}", f"{from_file.url}/metrics")
    for run in (from_list, from_file):
        assert {name: dict(points) for name, points in all_series(run).items()} == expected


def test_too_many_names_or_points_are_refused(run):
    run.post("metrics", json={"step": 1} | {f"m{number}": 1 for number in range(20001)}).fails(413, "too_large")
    header = "step," + ",".join(f"m{number}" for number in range(1000))
    run.post("metrics", header + ("\n1" + ",1" * 1000) * 1001).fails(413, "too_large")
    run.get("metrics").fails(404)
