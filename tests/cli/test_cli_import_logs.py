"""import and watch: the logs beside the saves become curves, and never score the wrong save."""

import pytest
from cli_support import name_of, write_tree
from formats import format_builders as build
from layouts.layout_tools import layers, pt
from metrics import event_builders as tb

from harness import wait_until

LOSSES = (0.75, 0.25, 0.5)


def saves(name, numbers):
    make = (lambda n: build.zipped({"a": b"%d" % n})) if name.endswith(".keras") else (lambda n: pt(layers(float(n))))
    return {name.format(number): make(number) for number in numbers}


def csv(column, numbers):
    rows = "".join(f"{number},{loss}\n" for number, loss in zip(numbers, LOSSES, strict=False))
    return f"{column},val_loss\n{rows}".encode()


def json_lines(key, numbers):
    return "".join(f'{{"{key}": {n}, "val_loss": {loss}}}\n' for n, loss in zip(numbers, LOSSES, strict=True)).encode()


def events(points, **options):
    return tb.event_file(*(tb.event(step, tb.simple("val_loss", loss)) for step, loss in points.items()), **options)


def scores(run):
    return [checkpoint["metrics"].get("val_loss") for checkpoint in run.items("checkpoints")]


def ray_rows(every):
    rows = (f"{(n + 1) * every},checkpoint_{n:06},{loss}\n" for n, loss in enumerate(LOSSES))
    return ("training_iteration,checkpoint_dir_name,val_loss\n" + "".join(rows)).encode()


YOLO_RESULTS = b"  epoch,  lr/pg0, val_loss\n 1, 0.1, 0.75\n 2, 0.1, 0.25\n 3, 0.1, 0.5\n"

ALIGNED = {
    "steps": saves("checkpoints/step_{}.pt", [10, 20, 30]) | {"metrics.csv": csv("step", [10, 20, 30])},
    "events": saves("a/step_{}.pt", [10, 20, 30])
    | {"logs/a/events.out.tfevents.1": events({10: 0.75, 20: 0.25, 30: 0.5})},
    "detectron2": saves("step_{}.pt", [10, 20, 30]) | {"metrics.json": json_lines("iteration", [10, 20, 30])},
    "JSON Lines in log.txt": saves("epoch_{}.pt", [0, 1, 2]) | {"log.txt": json_lines("epoch", [0, 1, 2])},
    "epochs": saves("epoch_{}.pt", [1, 2, 3]) | {"train_log.csv": csv("epoch", [1, 2, 3])},
    "Keras": saves("model.{:02}.keras", [1, 2, 3]) | {"training.csv": csv("epoch", [0, 1, 2])},
    "Ultralytics": saves("weights/epoch{}.pt", [0, 1, 2]) | {"results.csv": YOLO_RESULTS},
    "only named like Ultralytics": saves("epoch{}.pt", [1, 2, 3]) | {"results.csv": csv("epoch", [1, 2, 3])},
    "Ray": saves("checkpoint_{:06}/model.pt", [0, 1, 2]) | {"progress.csv": ray_rows(1)},
    "Ray, saving less often": saves("checkpoint_{:06}/model.pt", [0, 1, 2]) | {"progress.csv": ray_rows(2)},
}


@pytest.mark.parametrize("kind", ALIGNED)
def test_a_log_scores_its_saves(ckpt, run, tmp_path, kind):
    folder = write_tree(tmp_path / "out", ALIGNED[kind])
    assert ckpt.json("import", folder, name_of(run), "--dry-run")["runs"][0]["logs"][0]["result"] == "would_send"
    run.get().fails(404)
    ckpt("import", folder, name_of(run))
    assert scores(run) == list(LOSSES)
    before = run.get().ok()
    assert ckpt.json("import", folder, name_of(run))["runs"][0]["logs"][0]["result"] == "present"
    assert run.get().ok() == before


UNALIGNED = {
    "by_epoch/val_loss": saves("step_{}.pt", [1, 2, 3]) | {"metrics.csv": csv("epoch", [1, 2, 3])},
    "by_step/val_loss": saves("epoch_{}.pt", [1, 2, 3]) | {"metrics.csv": csv("step", [1, 2, 3])},
    "by_step/train/val_loss": saves("checkpoint_{}/a.pt", [0, 1, 2]) | {"train/a.tfevents.1": events({1: 0.5})},
}


@pytest.mark.parametrize("curve", UNALIGNED)
def test_a_log_that_counts_otherwise_scores_nothing(ckpt, run, tmp_path, curve):
    stderr = ckpt("import", write_tree(tmp_path / "out", UNALIGNED[curve]), name_of(run)).stderr
    assert stderr.count("is not known to count as the saves do") == 1
    assert scores(run) == [None] * 3
    assert [item["name"] for item in run.items("metrics")] == [curve]


def scalar(tag, value):
    return tb.event_file(tb.event(10, tb.simple(tag, value)))


APART = {
    "a file for each split": (
        {"train_log.csv": b"step,loss\n10,1\n", "val_log.csv": b"step,loss\n10,2\n"},
        {"train/loss": 1, "val/loss": 2},
    ),
    "a folder for one split": (
        {"log.csv": b"step,loss\n10,1\n", "eval/log.csv": b"step,loss\n10,2\n"},
        {"loss": 1, "eval/loss": 2},
    ),
    "splits that name their own columns": (
        {"train_log.csv": b"step,loss,lr\n10,1,3\n", "val_log.csv": b"step,val_loss,lr\n10,2,3\n"},
        {"loss": 1, "val_loss": 2, "lr": 3},
    ),
    "add_scalars": (
        {f"tb/{folder}a.tfevents.1": scalar("acc", n) for n, folder in enumerate(["", "acc_top1/", "acc_top5/"])},
        {"acc": 0, "acc_top1/acc": 1, "acc_top5/acc": 2},
    ),
    "a log.txt of plain text": ({"log.txt": b"step 10, loss 1\nstep 20, loss 2\n"}, {}),
}


@pytest.mark.parametrize("kind", APART)
def test_logs_that_share_a_name_do_not_overwrite_each_other(ckpt, run, tmp_path, kind):
    logs, metrics = APART[kind]
    result = ckpt("import", write_tree(tmp_path / "out", logs | saves("step_{}.pt", [10])), name_of(run))
    assert run.checkpoint()["metrics"] == metrics
    assert "skipped" not in result.stderr


def test_another_versions_log_is_left_alone(ckpt, run, tmp_path):
    files = saves("version_1/checkpoints/step={}.ckpt", [10]) | {"version_0/metrics.csv": csv("step", [10])}
    assert ckpt.json("import", write_tree(tmp_path / "out", files), name_of(run))["ignored"] == ["version_0"]
    assert scores(run) == [None]


def test_logs_come_before_retention_and_again_when_they_have_grown(ckpt, run, tmp_path):
    run.patch(json={"keep": {"last": 1, "best": 1}}).ok()
    folder = write_tree(tmp_path / "out", saves("step_{}.pt", [10, 20, 30]) | {"log.csv": csv("step", [10, 20])})
    ckpt("import", folder, name_of(run))
    assert (run.steps(), scores(run)) == ([20, 30], [0.25, None])
    ckpt("import", write_tree(folder, {"log.csv": csv("step", [10, 20, 30])}), name_of(run))
    assert scores(run) == [0.25, 0.5]


def test_a_refused_log_costs_no_save(ckpt, run, tmp_path):
    files = saves("step_{}.pt", [1]) | {"metrics.csv": b"step,loss\nsoon,1\n", "history.csv": b"step,loss\n"}
    stderr = ckpt("import", write_tree(tmp_path / "out", files), name_of(run), "--quiet").stderr
    assert stderr.startswith("skipped the log metrics.csv")
    assert "history.csv" not in stderr
    assert run.steps() == [1]


def test_a_restarted_jobs_event_files_are_joined(ckpt, run, tmp_path):
    files = {
        "runs/Jan01_1/a.tfevents.1": events({10: 0.75, 20: 2.0, 30: 2.0}, time=tb.TIME),
        "runs/Jan01_2/a.tfevents.2": events({20: 0.25}, time=tb.TIME + 100),
    }
    ckpt("import", write_tree(tmp_path / "out", files | saves("step_{}.pt", [10, 20])), name_of(run))
    assert run.get("metrics", name="val_loss").ok()["series"]["val_loss"] == [[10, 0.75], [20, 0.25]]


def test_watch_follows_a_log_and_keeps_each_lifes_scores_apart(ckpt, run, tmp_path):
    def curve():
        return run.get("metrics", name="val_loss").ok()["series"]["val_loss"]

    out = write_tree(tmp_path / "out", saves("step_{}.pt", [10, 20]) | {"log.csv": csv("step", [10]) + b"20,0.2"})
    watcher = ckpt.start("watch", out, name_of(run), "--interval", "10ms", "--settle", "30ms")
    watcher.says("saved step 20")
    assert curve() == [[10, 0.75]]
    with (out / "log.csv").open("ab") as log:
        log.write(b"5\n")
    wait_until(lambda: curve() == [[10, 0.75], [20, 0.25]], "the rest of the line")
    first = run.checkpoint(10)["id"]

    write_tree(out, {"log.csv": b"step,val_loss\n10,2\n"})
    watcher.says("seems to have started again")
    write_tree(out, {"step_10.pt": pt(layers(-1.0))})
    watcher.says("new attempt")
    assert (run.checkpoint(first)["metrics"], run.checkpoint()["metrics"]) == ({"val_loss": 0.75}, {"val_loss": 2})
