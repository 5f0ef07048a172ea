"""Text logs as trainers and dashboards write them, and the options that say how to read one."""

import pytest

EXPORT = "Wall time,Step,Value\n1700000000.5,1,2.5\n1700000001.5,2,NaN\n"
EXPORTED = [[1, 2.5], [2, "NaN"]]


def all_series(run):
    return run.get("metrics", points=1000).ok()["series"]


# Each has its text, its curves, and a part of its notices.
LOGS = {
    "keras": (
        "epoch,loss,val_loss\r\n0,2.0,NA\r\n1,1.5,1.7\r\n",
        {"loss": [[0, 2], [1, 1.5]], "val_loss": [[1, 1.7]]},
        "'epoch'",
    ),
    "ultralytics": (
        "      epoch,   time,  metrics/mAP50(B),   lr/pg0\n          1,   12.5,    0.25,   1e-05\n",
        {"time": [[1, 12.5]], "metrics/mAP50(B)": [[1, 0.25]], "lr/pg0": [[1, 1e-5]]},
        "'epoch' is used as the step",
    ),
    "timm, resumed": (
        "epoch,eval_top1\n0,10\n1,20\nepoch,eval_top1,lr\n1,21,0.5\n2,30,0.5\n",
        {"eval_top1": [[0, 10], [1, 21], [2, 30]], "lr": [[1, 0.5], [2, 0.5]]},
        "left out 1 value",
    ),
    "epochs in JSON": ('{"epoch": 0, "loss": 2}\n{"epoch": 1.0, "loss": 1}', {"loss": [[0, 2], [1, 1]]}, "'epoch'"),
    "settings above epochs": ("epochs,10\nEpoch;loss\n1;2,5\n", {"loss": [[1, 2.5]]}, "'Epoch'"),
    "the word step in a row": ("epoch,schedule,loss\n1,step,2\n", {"loss": [[1, 2]]}, "'epoch'"),
    "the word epoch in a title": ("unit,epoch\nstep,loss\n1,2\nepoch,ends\n2,1\n", {"loss": [[1, 2], [2, 1]]}, ""),
    "lightning": (
        "epoch,step,train_loss,val_loss\n0,49,2.5,\n0,49,,2.25\n1,99,,2\n",
        {"epoch": [[49, 0], [99, 1]], "train_loss": [[49, 2.5]], "val_loss": [[49, 2.25], [99, 2]]},
        "",
    ),
    "ray's progress.csv": (
        "loss,epoch,done,training_iteration,trial_id,date,timestamp,node_ip\n"
        "0.5,0,False,1,12e45678,2026-01-01_00-00-00,1767225600,10.128.100.101\n",
        {"loss": [[1, 0.5]], "epoch": [[1, 0]]},
        "'training_iteration'",
    ),
    "ray's result.json": (
        '{"loss": 0.5, "done": false, "training_iteration": 1, "trial_id": "12345678", "config": {"lr": 0.1}}',
        {"loss": [[1, 0.5]], "config/lr": [[1, 0.1]]},
        "'training_iteration'",
    ),
    "detectron2": ('{"iteration": 19, "bbox/AP": NaN}', {"bbox/AP": [[19, "NaN"]]}, ""),
    "mmengine": (
        '{"loss": 2, "epoch": 1, "iter": 50, "step": 50}',
        {"loss": [[50, 2]], "epoch": [[50, 1]], "iter": [[50, 50]]},
        "",
    ),
    "mlflow": ("Run,Run ID,metric,step,timestamp,value\nx,a1,loss,1,1767225600000,2\n", {"loss": [[1, 2]]}, ""),
    "weights & biases": ('"Step","x - loss"\n"0","2.5"\n"1",""\n', {"x - loss": [[0, 2.5]]}, ""),
    "tensorboard's CSV": (EXPORT, {"Value": EXPORTED}, "name=NAME"),
    "tensorboard's JSON": ('[[1700000000.5, 1, 2.5], [1700000001.5, 2, "NaN"]]', {"Value": EXPORTED}, "name=NAME"),
}


@pytest.mark.parametrize("log", LOGS)
def test_a_log_is_read_exactly(run, log):
    text, series, notice = LOGS[log]
    reply = run.post("metrics", text).ok(200)
    assert all_series(run) == series
    assert notice in " ".join(reply["notices"]) if notice else "notices" not in reply


@pytest.mark.parametrize(
    ("body", "query", "cause"),
    [
        ("epoch,loss\n0,2\n0.5,1\n", {}, "line 3: its epoch is '0.5'"),
        ('{"epoch": 0.25, "loss": 2}', {}, "its epoch is '0.25'"),
        ("epoch,step,loss\n0,,2\n", {}, "line 2: it has no step"),
        ('[{"step": 50, "loss": 2}, {"epoch": 1, "acc": 1}]', {}, "row 2: it has no step"),
        ('[{"epoch": 1, "acc": 1}, {"step": 50, "loss": 2}]', {}, "row 2: it has step, but"),
        ("epoch,phase,loss\n0,train,2\n0,val,3\n1,train,1\n1,val,2\n", {}, "several values of 'loss'"),
        ("epoch,iter,loss\n1,50,4\n1,100,3\n2,50,2\n2,100,1\n", {}, "iter starts again in each epoch"),
        ("run_id,key,value,step\na,loss,2,0\nb,loss,3,0\n", {}, "several runs, such as 'a' and 'b'"),
        ("step,a,b\n1,2,3\n", {"name": "loss"}, "name= names one curve, but the body holds 2"),
        (EXPORT, {"name": "a\nb"}, "name="),
        (EXPORT, {"prefix": "p" * 252}, "with the prefix"),
        (EXPORT, {"step_offset": "one"}, "step_offset must be a whole number"),
        (EXPORT, {"step_offset": 2**63 - 1}, "past 2^63-1"),
    ],
)
def test_what_would_be_misread_is_refused_with_its_cause(run, body, query, cause):
    error = run.post("metrics", body, **query).fails(400)
    assert cause in error["message"]
    assert error["hint"]
    run.get("metrics").fails(404)


def test_name_and_prefix_keep_curves_apart(run):
    assert "notices" not in run.post("metrics", EXPORT, name="loss", prefix="").ok()
    run.post("metrics", EXPORT, name="loss", prefix="val/").ok()
    run.post("metrics", json={"step": 1, "a": 1, "b": 2}, prefix="train_").ok()
    assert all_series(run) == {"loss": EXPORTED, "val/loss": EXPORTED, "train_a": [[1, 1]], "train_b": [[1, 2]]}


def test_step_offset_aligns_a_log_with_its_saves(run):
    run.save(0)
    reply = run.post("metrics", "epoch,val_loss\n0,9\n1,2\n2,1\n", step_offset=-1).ok()
    assert all_series(run) == {"val_loss": [[0, 2], [1, 1]]}
    assert run.checkpoint(0)["metrics"] == {"val_loss": 2}
    assert "1 point at a negative step, after step_offset" in reply["notices"][-1]


def test_a_window_that_holds_no_row_is_no_error(run):
    assert run.post("metrics", EXPORT, **{"from": 3}).ok()["points"] == 0
