"""The scores that Lightning and the Trainer record, and the rule that they rank by."""

import pytest
from layouts.layout_tools import js, layers, pt, reasons, send, st, tensor
from registry.registry_tools import keep


def lightning(step, listed, current, mode="min", monitor="val_loss"):
    """`listed` is what the callback has kept, from name to score."""
    state = {
        "monitor": monitor,
        "current_score": tensor(current),
        "best_model_path": f"/logs/{(min if mode == 'min' else max)(listed, key=listed.get)}",
        "best_k_models": {f"/logs/{name}": tensor(score) for name, score in listed.items()},
    }
    callbacks = {
        "EarlyStopping{'monitor': 'other', 'mode': 'min'}": {"best_score": tensor(9.0)},
        f"ModelCheckpoint{{'monitor': '{monitor}', 'mode': '{mode}'}}": state,
    }
    return pt({"epoch": step // 10 - 1, "global_step": step, "state_dict": layers(), "callbacks": callbacks})


@pytest.mark.parametrize(
    ("name", "listed", "metrics"),
    [
        ("epoch=1-step=20.ckpt", "epoch=1-step=20.ckpt", {"val_loss": 0.25}),
        ("renamed.ckpt", "epoch=1-step=20.ckpt", {"val_loss": 0.25}),
        ("renamed.ckpt", "epoch=1.ckpt", {"val_loss": 0.25}),
        ("best.ckpt", "best.ckpt", {"val_loss": 0.25}),
        ("last.ckpt", "epoch=1-step=20.ckpt", {"val_loss": 0.25}),
        ("epoch=1-val_loss=0.2.ckpt", "epoch=1-val_loss=0.2.ckpt", {"val_loss": 0.25}),
        # The callback still holds the score of an earlier save.
        ("last.ckpt", "epoch=0-step=10.ckpt", {}),
        ("last.ckpt", "best.ckpt", {}),
        ("epoch=1-step=20.ckpt", "epoch=0-step=10.ckpt", {}),
    ],
)
def test_lightnings_score_counts_only_for_the_save_that_earned_it(run, name, listed, metrics):
    assert run.save(20, lightning(20, {listed: 0.25}, 0.25), name)["metrics"] == metrics


@pytest.mark.parametrize(
    ("name", "metrics"),
    [
        ("epoch=2-step=300-val_loss=0.70.ckpt", {"val_loss": 0.7}),
        ("net-epoch=02_val_acc=0.5_lr=1e-03-v1.ckpt", {"val_acc": 0.5}),
        ("gpt--reward=-1.5e-01-step=10-consumed_samples=80.0.ckpt", {"reward": -0.15}),
        ("gpt--val_loss=0.00-step=10-last.ckpt", {}),
        ("unet_val_dice=0.90-val_mAP=0.5.ckpt", {"val_dice": 0.9, "val_mAP": 0.5}),
        ("a=b=.ckpt", {}),
    ],
)
def test_a_score_in_the_name_is_read(run, name, metrics):
    assert run.save(1, pt({"state_dict": layers()}), name)["metrics"] == metrics


def test_the_jobs_best_stays_until_the_run_has_a_rule(run):
    keep(run, last=1, best=1)
    listed = {}
    for step in range(10, 140, 10):
        name = f"epoch={step // 10 - 1}-step={step}.ckpt"
        listed[name] = 0.75 if step == 20 else step / 1024
        saved = run.save(step, lightning(step, listed, listed[name], "max", "val_acc"), name)
    assert saved["meta"]["found"]["best"] == {"metric": "val_acc", "mode": "max", "step": 20}
    assert "what the job ranks by, which is val_acc" in saved["warnings"][0]
    assert reasons(run)[20] == ["job_best"]
    run.patch(json={"best": {"metric": "val_acc", "mode": "max"}}).ok()
    run.post("prune").ok()
    assert run.steps() == [20, 130]


def trainer(log, best_step, best, **more):
    state = js(
        global_step=log[-1]["step"],
        log_history=log,
        best_metric=best,
        best_model_checkpoint=f"o/checkpoint-{best_step}",
    )
    return {"model.safetensors": st(layers()), "trainer_state.json": state, **more}


def evaluations(**columns):
    rows = [{"step": 10 * (n + 1), name: value} for name, values in columns.items() for n, value in enumerate(values)]
    return sorted(rows, key=lambda row: row["step"])


TWO_SETS = evaluations(eval_a_loss=[0.2, 0.5, 0.1], eval_b_loss=[0.9, 0.2, *[0.7] * 99])
ARGUMENTS = {"training_args.bin": pt({"metric_for_best_model": "wer", "greater_is_better": False})}


@pytest.mark.parametrize(
    ("files", "best"),
    [
        (trainer(TWO_SETS, 20, 0.2), {"step": 20, "metric": "eval_b_loss", "mode": "min"}),
        (trainer(evaluations(eval_f1=[0.5, 0.8, 0.6]), 20, 0.8), {"step": 20, "metric": "eval_f1", "mode": "max"}),
        (trainer(evaluations(eval_wer=[0.5]), 10, 0.5), {"step": 10, "metric": "eval_wer"}),
        (trainer(evaluations(eval_wer=[0.5]), 10, 0.5, **ARGUMENTS), {"step": 10, "metric": "eval_wer", "mode": "min"}),
        (trainer(evaluations(eval_wer=[0.5]), 10, 0.4), {"step": 10}),
    ],
    ids=["long ago", "highest", "direction unknown", "from the arguments", "not in the log"],
)
def test_the_trainers_rule_is_found(run, files, best):
    assert send(run, 1, files).ok()["meta"]["found"]["best"] == best
