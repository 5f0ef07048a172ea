"""import: the six layouts, torn saves, and second runs."""

import json
import os
import shutil
import zipfile

import pytest
from cli_support import digests_in, digests_of, name_of, write_tree

from harness import SAMPLES, sha256

# What each step is made from.
LAYOUTS = {
    "single-file-prev": {10: "ckpt_step_10.pt", 15: "best.pt.prev", 20: "ckpt_step_20.pt"},
    "tagged-latest": {5: "step_5.pt", 10: "step_10.pt", 15: "step_15.pt", 20: "crash_step_20.pt"},
    "pipeline-ranks": {step: f"checkpoint_{step}" for step in (5, 10, 15)},
    "epoch-best-last": {5: "checkpoint_best.pt", 15: "checkpoint3.pt"},
    "dcp-sharded": {step: f"{step:010d}" for step in (10, 20, 25)},
    "hf-trainer": {step: f"checkpoint-{step}" for step in (5, 10, 15)},
}


@pytest.fixture
def copy_of(tmp_path):
    return lambda layout: shutil.copytree(SAMPLES / layout, tmp_path / "out", copy_function=shutil.copyfile)


def results(report):
    return {item["name"]: item["result"] for item in report["items"]}


def sources(report, result):
    return {item["step"]: item["name"] for item in report["items"] if item["result"] == result}


def state_of(run):
    return run.get().ok(), run.items("checkpoints"), run.items("events"), run.items("metrics")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(ckpt, run, server, layout, copy_of):
    folder, steps = SAMPLES / layout, LAYOUTS[layout]
    plan = ckpt.json("import", folder, name_of(run), "--dry-run")
    assert sources(plan, "would_save") == steps
    server.get(f"/v1/projects/{run.project}").fails(404)
    for digest in digests_in(folder).values():
        assert server.get(f"/v1/uploads/{run.project}/{digest}").ok()["state"] == "absent"

    report = ckpt.json("import", folder, name_of(run))
    assert results(report) == {name: result.replace("would_save", "saved") for name, result in results(plan).items()}
    assert set(results(report).values()) <= {"saved", "copy", "present"}
    assert run.steps() == list(steps)
    for step, name in steps.items():
        source = folder / name
        expected = digests_in(source) if source.is_dir() else {name.removesuffix(".prev"): sha256(source)}
        assert digests_of(run.checkpoint(step)) == expected
        assert run.checkpoint(step)["kind"] == ("crash" if "crash" in name else "regular")

    before = state_of(run)
    for again in folder, copy_of(layout):  # the copy has other times, so it is known by its content
        assert set(results(ckpt.json("import", again, name_of(run))).values()) <= {"present", "copy"}
        assert state_of(run) == before


def test_a_trainers_history_becomes_curves(ckpt, run):
    ckpt("import", SAMPLES / "hf-trainer", name_of(run))
    log = json.loads((SAMPLES / "hf-trainer/checkpoint-15/trainer_state.json").read_text())["log_history"]
    for name in "loss", "eval_loss":
        assert run.get("metrics", name=name).ok()["series"][name] == [
            [row["step"], row[name]] for row in log if name in row
        ]
    assert run.checkpoint("best")["metrics"]["eval_loss"] == log[-1]["eval_loss"]
    assert run.get().ok()["config"]["n_layer"] == 2


def test_metrics_inside_files_become_curves(ckpt, run):
    ckpt("import", SAMPLES / "single-file-prev", name_of(run))
    curve = run.get("metrics", name="val_loss").ok()["series"]["val_loss"]
    assert curve == [[step, run.checkpoint(step)["metrics"]["val_loss"]] for step in (10, 15, 20)]
    assert run.checkpoint("best")["step"] == 20


def test_a_copy_with_other_bytes_is_still_a_copy(ckpt, run, copy_of):
    """torch.save names a zip's top folder after the file, so best.pt never equals the step_N.pt saved with it."""
    folder = copy_of("tagged-latest")
    with zipfile.ZipFile(folder / "step_10.pt") as source, zipfile.ZipFile(folder / "best.pt", "w") as copy:
        for entry in source.namelist():
            copy.writestr("best/" + entry.split("/", 1)[1], source.read(entry))
    for _ in range(2):
        assert sources(ckpt.json("import", folder, name_of(run)), "copy") == {10: "best.pt"}
        assert run.steps() == [5, 10, 15, 20]


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("layout", "step", "pattern", "harm", "reason"),
    [
        ("pipeline-ranks", 15, "prank_1_*", os.remove, "neighbours have 2"),
        ("pipeline-ranks", 10, "prank_1_*", os.remove, "neighbours have 2"),
        ("pipeline-ranks", 5, "prank_1_*", os.remove, "neighbours have 2"),
        ("pipeline-ranks", 15, "prank_0_*", os.remove, "lacks a lower rank"),
        ("pipeline-ranks", 15, "prank_1_optimizer.pt", os.remove, "1 of prank_#_optimizer.pt"),
        ("pipeline-ranks", 15, "dataset_state_dict.pt", os.remove, "lacks dataset_state_dict.pt"),
        ("pipeline-ranks", 15, "prank_1_checkpoint.pt", cut, "cut short"),
        ("pipeline-ranks", 15, "prank_1_checkpoint.pt", flip, "prank_1_checkpoint.pt"),
        ("pipeline-ranks", 15, "*", os.remove, "empty"),
        ("dcp-sharded", 25, ".metadata", os.remove, "no .metadata"),
        ("dcp-sharded", 25, "train_state_00001.json", os.remove, "train_state_#.json"),
        ("dcp-sharded", 25, "__1_0.distcp", cut, "__1_0.distcp"),
        ("hf-trainer", 15, "trainer_state.json", os.remove, "no trainer_state.json"),
        ("hf-trainer", 15, "trainer_state.json", cut, "not valid JSON"),
        ("hf-trainer", 15, "model.safetensors", cut, "cut short"),
        ("hf-trainer", 10, "optimizer.pt", os.remove, "lacks optimizer.pt"),
    ],
)
def test_a_torn_folder_is_reported_and_skipped(ckpt, run, copy_of, layout, step, pattern, harm, reason):
    folder = copy_of(layout)
    for path in (folder / LAYOUTS[layout][step]).glob(pattern):
        harm(path)
    (line,) = (line for line in ckpt("import", folder, name_of(run)).stdout.splitlines() if " torn " in line)
    assert LAYOUTS[layout][step] in line
    assert reason in line
    assert run.steps() == [whole for whole in LAYOUTS[layout] if whole != step]


def test_the_server_refuses_a_missing_shard_even_when_forced(ckpt, run, copy_of):
    folder = copy_of("dcp-sharded")
    (folder / "0000000025" / "__1_0.distcp").unlink()
    assert sources(ckpt.json("import", folder, name_of(run), "--force"), "torn") == {25: "0000000025"}
    assert run.steps() == [10, 20]


def test_latest_is_only_a_hint_and_a_mended_folder_is_taken(ckpt, run, copy_of):
    folder = copy_of("pipeline-ranks")
    for path in folder.glob("checkpoint_15/prank_1_*"):
        path.unlink()
    assert "`latest` says '15', but the last whole checkpoint is step 10" in ckpt("import", folder, name_of(run)).stderr
    ckpt.fails(7, "import", folder, name_of(run), "--strict")
    shutil.copytree(SAMPLES / "pipeline-ranks", folder, dirs_exist_ok=True)
    assert sources(ckpt.json("import", folder, name_of(run), "--strict"), "saved") == {15: "checkpoint_15"}


def test_ranks_says_how_many_there_are(ckpt, run, copy_of):
    folder = copy_of("pipeline-ranks")
    for path in folder.glob("checkpoint_1?/prank_1_*"):
        path.unlink()
    assert list(sources(ckpt.json("import", folder, name_of(run), "-n"), "torn")) == [10, 15]
    assert list(sources(ckpt.json("import", folder, name_of(run), "-n", "--ranks", 1), "would_save")) == [5, 10, 15]
    ckpt.fails(7, "import", folder, name_of(run), "--ranks", 3)


def test_a_good_copy_stands_in_for_a_torn_file(ckpt, run, copy_of):
    folder = copy_of("single-file-prev")
    cut(folder / "ckpt_step_20.pt")
    flip(folder / "best.pt")
    found = results(ckpt.json("import", folder, name_of(run)))
    assert (found["ckpt_step_20.pt"], found["best.pt"], found["last.pt"]) == ("torn", "torn", "saved")
    assert run.load(20) == (folder / "last.pt").read_bytes()


def test_loose_files_of_one_step_are_one_checkpoint(ckpt, run, tmp_path):
    names = ["model_step_1.pt", "optim_step_1.pt", "model_step_2.pt", "optim_step_2.pt", "model_step_3.pt"]
    others = ["step_4.pt.tmp", "tmp-checkpoint-5/a.pt", "train.log", "version_0/events", "eval_step_2/a.txt"]
    folder = write_tree(tmp_path / "out", {name: name.encode() for name in names + others})
    report = ckpt.json("import", folder, name_of(run))
    assert sources(report, "torn") == {3: "model_step_3.pt"}
    assert report["ignored"] == [name.split("/")[0] for name in others]
    assert run.steps() == [1, 2]
    assert list(digests_of(run.checkpoint(2))) == ["model_step_2.pt", "optim_step_2.pt"]


def test_other_trainers_ranks_are_understood(ckpt, run, tmp_path):
    names = [
        "mp_rank_00_model_states.pt",
        *(f"bf16_zero_pp_rank_{rank}_mp_rank_00_optim_states.pt" for rank in range(2)),
    ]
    write_tree(tmp_path / "out" / "global_step1", dict.fromkeys(names, b"1"))
    write_tree(tmp_path / "out" / "global_step2", dict.fromkeys(names[:-1], b"2"))
    for options in [], ["--ranks", 2]:
        plan = ckpt.json("import", "out", name_of(run), "--dry-run", *options)
        assert results(plan) == {"global_step1": "would_save", "global_step2": "torn"}


def test_a_folder_that_grew_replaces_its_checkpoint(ckpt, run, copy_of):
    folder = copy_of("dcp-sharded")
    ckpt("import", folder, name_of(run))
    write_tree(folder / "0000000010", {"consolidated/params.json": b"{}"})
    assert sources(ckpt.json("import", folder, name_of(run)), "replaced") == {10: "0000000010"}
    assert digests_of(run.checkpoint(10)) == digests_in(folder / "0000000010")
    assert run.checkpoint()["step"] == 25


def test_other_files_at_a_step_need_replace(ckpt, run):
    run.save(10, b"pushed by hand")
    ckpt("push", SAMPLES / "tagged-latest" / "step_5.pt", name_of(run))
    found = results(ckpt.json("import", SAMPLES / "tagged-latest", name_of(run), status=6))
    assert (found["step_5.pt"], found["step_10.pt"], found["step_15.pt"]) == ("present", "differs", "saved")
    assert run.load(10) == b"pushed by hand"
    assert sources(ckpt.json("import", SAMPLES / "tagged-latest", name_of(run), "--replace"), "replaced") == {
        10: "step_10.pt"
    }


def test_what_was_pruned_or_deleted_stays_away(lone_ckpt, make_server):
    server = make_server("--trash-ttl", "0s")
    for layout in "single-file-prev", "pipeline-ranks":
        run = server.run()
        run.patch(json={"keep": {"last": 2}}).ok()
        arguments = ["import", SAMPLES / layout, name_of(run), "--url", server.url]
        lone_ckpt(*arguments)
        _, middle, last = LAYOUTS[layout]
        run.delete(f"checkpoints/{last}").ok()
        for _ in "in the trash", "purged":
            before = state_of(run)
            assert len(sources(lone_ckpt.json(*arguments), "gone")) == 2
            assert state_of(run) == before
            assert run.steps() == [middle]
            server.post("/v1/admin/gc", wait=1).ok()
            assert run.steps(state="trashed") == []


def test_a_file_that_is_open_for_writing_is_left(ckpt, run, copy_of):
    folder = copy_of("tagged-latest")
    with (folder / "step_15.pt").open("ab"):
        assert sources(ckpt.json("import", folder, name_of(run)), "busy") == {15: "step_15.pt"}


def test_a_folder_without_saves_points_at_push(ckpt, run):
    assert "ckpt push" in ckpt.fails(4, "import", SAMPLES, name_of(run))
