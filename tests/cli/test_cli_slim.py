"""slim, unslim and keep --full, and what the other commands make of a slim checkpoint or its old id."""

import json
import os
import shutil

import pytest
from cli_support import BRISK, digests_in, digests_of, name_of, read_tree, write_tree

from harness import SAMPLES, wait_until

TRAINER = SAMPLES / "hf-trainer"
DROPPED = ["optimizer.pt", "scheduler.pt"]


@pytest.fixture(scope="module")
def server(make_module_server):
    """Its trash is emptied by each GC."""
    return make_module_server("--trash-ttl", "0s", "--hub-upstream", "off")


@pytest.fixture
def name(ckpt, run):
    """A run of a Trainer's three saves."""
    ckpt("import", TRAINER, name_of(run))
    return name_of(run)


def empty_trash(server):
    server.post("/v1/admin/gc", wait=1).ok()


def slim_steps(run):
    return sorted(item["step"] for item in run.items("checkpoints") if item["slim"])


def survivors(step):
    return {path: data for path, data in read_tree(TRAINER / f"checkpoint-{step}").items() if path not in DROPPED}


def row(output, step):
    [line] = [" ".join(line.split()) for line in output.splitlines() if line.split()[:1] == [str(step)]]
    return line


def test_slim_and_unslim(ckpt, run, name):
    whole = run.checkpoint(5)
    preview = ckpt("slim", f"{name}@5", "--dry-run").stdout
    assert "optimizer.pt, scheduler.pt" in preview
    assert f"Would slim {name}@5 ({whole['id'][:8]})" in preview
    assert slim_steps(run) == []

    slim = ckpt.json("slim", f"{name}@5")
    assert (slim["slim"], slim["slimmed_from"], slim["dropped_files"]) == (True, whole["id"], DROPPED)
    assert f"{name}@5 ({slim['id'][:8]}) is slim" in ckpt("slim", f"{name}@{whole['id'][:8]}").stdout
    assert " slim " in row(ckpt("ls", name).stdout, 5)
    assert " slim " not in row(ckpt("ls", name).stdout, 10)
    assert whole["id"][:8] in ckpt("ls", name, "--trash").stdout
    assert "step 5 is slim" in ckpt("ls", f"{name}@5").stderr
    shown = " ".join(ckpt("show", f"{name}@5").stdout.split())
    assert f"slimmed from {whole['id']} dropped optimizer.pt, scheduler.pt" in shown

    assert f"{name}@5 ({whole['id'][:8]}) is whole" in ckpt("unslim", f"{name}@5").stdout
    assert digests_of(run.checkpoint(5)) == digests_in(TRAINER / "checkpoint-5")


def test_refusals(ckpt, server, name):
    assert "would stay whole: " in ckpt("slim", f"{name}@15", "--dry-run").stdout
    assert f"`ckpt prune {name} --dry-run`" in ckpt.fails(6, "slim", f"{name}@15")
    assert f"`ckpt show {name}@best`" in ckpt.fails(2, "slim", f"{name}@best")
    assert "names no checkpoint" in ckpt.fails(2, "slim", name)
    assert "only one of them" in ckpt.fails(2, "keep", name, "--full", 2, "--inherit")
    ckpt("slim", f"{name}@5")
    empty_trash(server)
    assert "has left the trash" in ckpt.fails(4, "unslim", f"{name}@5")


def test_keep_full_and_prune(ckpt, run, name):
    trial = ckpt("keep", name, "--full", 1, "--by", "eval_loss", "--dry-run").stdout
    assert " to slim " in row(trial, 5)
    assert " stays " in row(trial, 15)
    assert "and slim 2 checkpoints" in trial

    changed = ckpt("keep", name, "--all", "--full", 1)
    assert " ".join(changed.stdout.split()).endswith("keep everything slim all but the last 1")
    assert f"`ckpt prune {name}` applies them now" in changed.stderr
    assert run.get().ok()["keep"] == {"full": 1}
    assert ckpt("prune", name, "--wait").stdout.count(" stays ") >= 1
    assert slim_steps(run) == [5, 10]
    assert " stays slim " in row(ckpt("prune", name).stdout, 5)


def test_prune_says_why_a_checkpoint_stays_whole(ckpt, run):
    for step in (1, 2):
        run.save(step, path="state.raw")
    ckpt("keep", name_of(run), "--full", 1)
    output = ckpt("prune", name_of(run), "--wait").stdout
    assert "it stays whole: " in row(output, 1)
    assert "slim" not in output.splitlines()[-1]


def test_status_says_that_a_restart_gets_only_weights(ckpt, run, name):
    ckpt("slim", f"{name}@5")
    run.put("attempts/again", json={"from": 5, "weights_only": True}).ok()
    assert "loads only the weights of step 5" in ckpt("status", name).stdout


def test_pull_and_the_hub_routes_by_either_id(ckpt, server, run, name, tmp_path):
    old = run.checkpoint(5)["id"]
    weights = run.get(f"checkpoints/{old}/weights.safetensors").ok()
    new = ckpt.json("slim", f"{name}@5")["id"]
    assert "whole only in the trash" in ckpt("pull", f"{name}@{old[:8]}", "whole").stderr
    assert read_tree(tmp_path / "whole") == read_tree(TRAINER / "checkpoint-5")
    empty_trash(server)

    assert "step 5 is slim" in ckpt("pull", f"{name}@5", "slim", "-q").stderr
    assert read_tree(tmp_path / "slim") == survivors(5)
    assert "whole had optimizer.pt, scheduler.pt already" in ckpt("pull", f"{name}@{new}", "whole").stderr

    assert f"`ckpt pull {name}@{new}`" in ckpt.fails(4, "pull", f"{name}@{old}", "old")
    error = json.loads(ckpt.fails(4, "pull", f"{name}@{old[:8]}", "old", "--include", "*.pt", "--json"))["error"]
    assert (error["code"], error["slimmed_to"]) == ("slimmed", new)
    assert not (tmp_path / "old").exists()
    ckpt("pull", f"{name}@{old[:8]}", "old", "--exclude", "*.pt")
    assert read_tree(tmp_path / "old") == survivors(5)
    ckpt("pull", f"{name}@{old}", "--weights", "w.safetensors")
    assert (tmp_path / "w.safetensors").read_bytes() == weights
    assert f"slimmed to {new}" in " ".join(ckpt("show", f"{name}@{old[:8]}").stdout.split())

    for revision in (old, new):
        assert server.get(f"/{name}/resolve/{revision}/model.safetensors").ok() == survivors(5)["model.safetensors"]
    assert server.get(f"/{name}/resolve/{old}/optimizer.pt").status == 410


def test_pull_of_a_file_that_was_split(ckpt, server, run, tmp_path):
    name = name_of(run)
    ckpt("import", SAMPLES / "tagged-latest", name)
    old = run.checkpoint(10)["id"]
    ckpt("pull", f"{name}@10", "--weights", "before.safetensors")
    assert "model.safetensors, values.json" in ckpt("slim", f"{name}@10").stdout
    empty_trash(server)
    weights = (tmp_path / "before.safetensors").read_bytes()

    ckpt("pull", f"{name}@10", "slim")
    assert (tmp_path / "slim/model.safetensors").read_bytes() == weights
    assert json.loads((tmp_path / "slim/values.json").read_text())["client_state"]["step"] == 10
    assert "has lost step_10.pt" in ckpt.fails(4, "pull", f"{name}@{old}", "old")
    assert "gets all that is left" in ckpt.fails(4, "pull", f"{name}@{old}", "--weights", "--key", "optimizer")
    ckpt("pull", f"{name}@{old}", "--weights", "old")
    assert read_tree(tmp_path / "old") == {"model.safetensors": weights}


def results(report):
    return {item["name"]: item["result"] for item in report["items"]}


@pytest.mark.once
@pytest.mark.parametrize("layout", ["hf-trainer", "tagged-latest", "single-file-prev", "dcp-sharded"])
def test_a_second_import_finds_slimmed_saves_present(ckpt, server, run, layout, tmp_path):
    ckpt("import", SAMPLES / layout, name_of(run))
    before = results(ckpt.json("import", SAMPLES / layout, name_of(run)))
    ckpt("slim", f"{name_of(run)}@10")
    events = run.items("events")
    assert results(ckpt.json("import", SAMPLES / layout, name_of(run))) == before

    empty_trash(server)
    blobs = server.blob_keys()
    copy = shutil.copytree(SAMPLES / layout, tmp_path / "copy", copy_function=shutil.copyfile)  # with new times
    assert results(ckpt.json("import", copy, name_of(run), "--replace")) == before
    assert (run.items("events"), server.blob_keys()) == (events, blobs)


def test_an_import_compares_with_the_files_that_were_pushed(ckpt, server, run, tmp_path):
    out = shutil.copytree(TRAINER, tmp_path / "out", copy_function=shutil.copyfile)
    for step in (5, 10, 15):
        ckpt("push", out / f"checkpoint-{step}", name_of(run))
    for step in (5, 10):
        ckpt("slim", f"{name_of(run)}@{step}")
    empty_trash(server)
    assert set(results(ckpt.json("import", out, name_of(run))).values()) == {"present"}

    shutil.copyfile(out / "checkpoint-15/optimizer.pt", out / "checkpoint-5/optimizer.pt")
    report = json.loads(ckpt("import", out, name_of(run), "--json", status=6).stdout)
    assert results(report)["checkpoint-5"] == "differs"


def test_a_watcher_goes_on_while_its_saves_are_slimmed(ckpt, server, run, tmp_path):
    def save(step):
        os.replace(write_tree(tmp_path / "next", read_tree(TRAINER / f"checkpoint-{step}")), out / f"checkpoint-{step}")
        watcher.says(f"saved step {step}")

    out = tmp_path / "out"
    out.mkdir()
    run.patch(json={"keep": {"full": 1}}).ok()
    watcher = ckpt.start("watch", out, name_of(run), *BRISK)
    save(5)
    save(10)
    wait_until(lambda: slim_steps(run) == [5])
    empty_trash(server)
    for path in (out / "checkpoint-5").iterdir():
        path.touch()
    watcher.stop()

    watcher = ckpt.start("watch", out, name_of(run), *BRISK)
    watcher.says("watching")
    save(15)
    assert "differs" not in watcher.stop()
    assert sorted(event["step"] for event in run.items("events", action="saved")) == [5, 10, 15]
    assert len(run.get().ok()["attempts"]) == 1
