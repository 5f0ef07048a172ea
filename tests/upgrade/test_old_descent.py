"""Runs whose curves 0.1.0 cut at the wrong place are right after the upgrade.

descent-0.1.0/ is what `fill` left in a server of that release. Never change it.
"""

import os
from pathlib import Path

import stored_registry
from registry.registry_tools import curve, log, open_attempt, place
from stored_registry import FLAGS

FOLDER = Path(__file__).parent / "descent-0.1.0"
RIGHT = {"side": [1] * 30, "late": [1] * 30 + [2], "undone": [1] * 30, "look": [1] * 40}


def fill(admin, _hub):
    runs = {name: admin.run("old", name) for name in RIGHT}
    for run in runs.values():
        open_attempt(run, "a")
        log(run, "a", range(1, 31))
        for step in (10, 20, 30):
            run.save(step, f"step {step}".encode())
    log(runs["side"], "eval", [5], mmlu=0.5)
    open_attempt(runs["late"], "b")
    log(runs["late"], "b", [31], loss=2)
    log(runs["late"], "b", [5], mmlu=0.5)
    open_attempt(runs["undone"], "b", from_=10)
    log(runs["undone"], "b", range(11, 16), loss=0.5)
    runs["undone"].save(15, b"step 15")
    open_attempt(runs["undone"], "c", from_=runs["undone"].checkpoint(30)["id"])
    open_attempt(runs["look"], "notebook")
    log(runs["look"], "a", range(31, 41))
    runs["look"].save(40, b"step 40", attempt="a")
    return [f"/v1/runs/old/{name}/metrics?name=loss" for name in RIGHT]


def test_curves_and_checkpoints_are_put_right(make_server):
    if "WRITE_OLD_DESCENT" in os.environ:  # with CKPTD_BUILD naming a build of 0.1.0
        stored_registry.write(FOLDER, make_server(*FLAGS, store="disk"), None, fill)
    server = make_server(*FLAGS, store="disk", start=False)
    token, answers = stored_registry.load(FOLDER, server)
    assert [len(answer["series"]["loss"]) for answer in answers.values()] == [4, 5, 15, 40]
    server.command("adopt")
    admin = server.start().with_token(token)

    for name, values in RIGHT.items():
        assert curve(admin.run("old", name)) == dict(enumerate(values, 1))
    summaries = server.sql("SELECT run, count FROM metric_summaries WHERE metric = 'loss'")
    points = server.sql("SELECT run, count(*) FROM metric_points WHERE metric = 'loss' AND NOT replaced GROUP BY 1")
    assert dict(summaries) == dict(points) == {name: len(values) for name, values in RIGHT.items()}
    assert [item["step"] for item in admin.run("old", "undone").items("checkpoints") if item["abandoned"]] == [15]
    assert place(open_attempt(admin.run("old", "look"), "restart")) == ("a", 40)
