"""import: which saves and runs it finds in a folder, how it numbers them, and what it calls torn."""

import os

import pytest
from cli_support import MIB, digests_of, name_of, write_tree
from formats import format_builders as build
from layouts.layout_tools import js, layers, moments, pt, st, verdict, without

NEWEST = "the newest save, "


@pytest.fixture
def imports(ckpt, run, tmp_path):
    """Writes files into out/, imports that, and returns {name: result}."""

    def go(files, *options, status=0):
        report = ckpt.json("import", write_tree(tmp_path / "out", files), name_of(run), *options, status=status)
        return {item["name"]: item["result"] for item in report["items"]}

    return go


def model(number, **facts):
    return pt({"state_dict": layers(float(number)), **facts})


def weights(number):
    return st(layers(float(number)))


def keras(number):
    return build.zipped({"metadata.json": b"{}", "model.weights.h5": b"%d" % number})


def each(numbers, make):
    return {path: data for number in numbers for path, data in make(number).items()}


NAMED = {
    "an epoch after the step": (lambda n: {f"checkpoint-{n}-epoch-1/model.safetensors": weights(n)}, 1),
    "epochs": (lambda n: {f"epoch_{n}/model.safetensors": weights(n)}, 1),
    "a score after the epoch": (lambda n: {f"net_ep{n:03}_0.53.pth": model(n)}, 1),
    "a score after a number": (lambda n: {f"model_{n}_0.53.pt": model(n), f"optimizer_{n}.pt": pt(moments())}, 2),
    "a short epoch": (lambda n: {f"resnet18_lr1e-4_e{n}.pth": model(n)}, 1),
    "a file that MLflow has too": (lambda n: {f"{n}/model.pt": model(n), f"{n}/meta.yaml": b"a"}, 2),
    "the epoch before its word": (lambda n: {f"{n}epoch.pth": model(n)}, 1),
    "stable-baselines3": (lambda n: {f"rl_model_{n}_steps.zip": build.zipped({"policy.pth": model(n)})}, 1),
    "VITS": (lambda n: {f"{net}_{n}.pth": model(n + i, iteration=1) for i, net in enumerate("GD")}, 2),
    "Composer": (lambda n: {f"ep0-ba{n}-rank{r}.pt": model(n + r) for r in (0, 1)}, 2),
    "fairseq within an epoch": (lambda n: {f"checkpoint_1_{n}.pt": model(n, step=n)}, 1),
    "a file for each network": (lambda n: {f"{n}_net_{net}.pth": model(n + i) for i, net in enumerate("GD")}, 2),
    "parts of a model": (lambda n: {f"{part}{n:06}.pt": model(n) for part in ("model", "opt", "ema_0.99_")}, 3),
    "two averages": (lambda n: {f"ema_{rate}_step{n}.pt": model(n) for rate in ("0.99", "0.999")}, 2),
    "ranks without a word": (lambda n: {f"step_{n}_{r}.pt": model(n + r) for r in range(20)}, 20),
    "a budget of steps": (lambda n: {f"unet_steps1000_epoch{n}.pt": model(n)}, 1),
    "batches of one epoch": (lambda n: {f"epoch1_batch{n}.pt": model(n, step=n)}, 1),
    "Keras": (lambda n: {f"resnet50-{n}-0.51.keras": keras(n)}, 1),
    "TensorFlow": (lambda n: {f"model.ckpt-{n}.{end}": b"%d" % n for end in ("index", "data-00000-of-00001")}, 2),
    "Flax": (lambda n: {f"checkpoint_{n}": b"\x81\xa4step" + bytes([n])}, 1),
    "a step inside beats the epoch": (lambda n: {f"epoch={n // 10}-val_loss=0.25.ckpt": model(n, global_step=n)}, 1),
    "a step inside beats the counter": (lambda n: {f"checkpoint_{n // 10:06}.pt": model(n, step=n)}, 1),
    "a few folders down": (lambda n: {f"lightning_logs/version_0/checkpoints/step={n}.ckpt": model(n)}, 1),
    "a folder for each epoch": (lambda n: {f"epoch_{n // 10}/step_{n}.pt": model(n)}, 1),
    "a folder for each rank": (lambda n: {f"mp_rank_0{r}/gpt--step={n}.ckpt": model(n + r) for r in (0, 1)}, 2),
    "a folder for each rank's folders": (lambda n: {f"rank{r}/step_{n}/a.pt": model(n + r) for r in (0, 1)}, 2),
}


@pytest.mark.parametrize("naming", NAMED)
def test_names(imports, run, naming):
    make, files = NAMED[naming]
    assert list(imports(each([10, 20], make)).values()) == ["saved", "saved"]
    assert run.steps() == [10, 20]
    assert len(run.checkpoint()["files"]) == files


def test_thousands_in_a_step(imports, run):
    imports({f"step_{name}.pt": model(n) for n, name in enumerate(["500", "5k", "12.5K", "1M"])})
    assert run.steps() == [500, 5000, 12500, 1000000]


def test_a_step_that_starts_again_in_each_epoch(imports, run):
    imports({f"epoch_{e}_iter_{i}.pt": model(e * 10 + i, step=e * 10 + i) for e in (1, 2) for i in (3, 6)})
    assert run.steps() == [13, 16, 23, 26]


@pytest.mark.parametrize("name", ["epoch1_batch{}.pt", "step_5_loss0.{}.pt", "lr1e-{}_step5/model.pt"])
def test_two_saves_of_one_series_are_neither_parts_nor_copies(imports, name):
    assert list(imports({name.format(n): model(n) for n in (3, 4)}, status=6).values()) == ["saved", "differs"]


@pytest.mark.parametrize("names", ["generator_last.pt discriminator_last.pt", "best_model.pt best_optimizer.pt"])
def test_parts_without_a_number_are_one_save(imports, run, names):
    imports({name: model(n, step=5) for n, name in enumerate(names.split())} | {"teacher.pt": model(9)})
    assert set(digests_of(run.checkpoint(5))) == set(names.split())


def test_a_lone_number_after_a_networks_name_is_no_step(imports):
    assert imports({"step_5.pt": model(1), "encoder_256.pt": model(2)})["encoder_256.pt"] == "no_step"


def test_an_epoch_inside_follows_the_numbering_of_the_names(imports, run):
    imports({"epoch_1.pt": model(1, epoch=0), "epoch_2.pt": model(2, epoch=1)})
    assert imports({"last.pt": model(3, epoch=2)})["last.pt"] == "saved"
    assert run.steps() == [1, 2, 3]


def test_epochs_and_steps_are_never_mixed(ckpt, imports, run):
    files = {f"{name}/model.safetensors": weights(i) for i, name in enumerate(["step_100", "step_200", "epoch_0"])}
    assert imports(files) == {"step_100": "saved", "step_200": "saved", "epoch_0": "no_step"}
    last = ckpt("import", "out", name_of(run)).stderr.splitlines()[-1]
    assert last.startswith(NEWEST + "epoch_0, was left out: it counts epochs")


def test_saves_that_hold_the_same_step_are_not_taken_for_copies(imports):
    found = imports({f"epoch_{n}.pt": model(n, step=50) for n in (1, 2)}, status=6)
    assert found == {"epoch_1.pt": "saved", "epoch_2.pt": "differs"}


def test_saves_named_after_the_time_are_counted_on(imports, run, tmp_path):
    first, second, third = (f"checkpoint_2026-01-31_12-00-0{n}.123456" for n in range(3))
    imports({f"{first}/model.pt": model(0), f"{second}/model.pt": model(1)})
    (tmp_path / "out" / first / "model.pt").unlink()
    (tmp_path / "out" / first).rmdir()
    assert imports({f"{third}/model.pt": model(2)}) == {second: "present", third: "saved"}
    assert run.load(2) == model(2)


def trainer(step, **state):
    return {"model.safetensors": weights(step), "trainer_state.json": js(global_step=step, **state)}


def inside(folder, files):
    return {f"{folder}/{path}": data for path, data in files.items()}


def test_the_finished_model_beside_the_saves(imports, run):
    files = inside("checkpoint-10", trainer(10)) | trainer(14) | {"train.log": b"text"}
    assert imports(files) == {"checkpoint-10": "saved", ".": "saved"}
    assert list(digests_of(run.checkpoint(14))) == ["model.safetensors", "trainer_state.json"]


def test_a_last_file_that_the_job_has_stripped_is_a_copy(imports, run):
    whole = model(1, epoch=3, optimizer=layers(count=1000))
    imports({"last.pt": whole})
    assert imports({"last.pt": model(1, epoch=3)}) == {"last.pt": "copy"}
    assert run.load() == whole


RUNS = {
    "versions": lambda n: {f"lightning_logs/version_{n}/checkpoints/epoch=0-step=5.ckpt": model(n)},
    "numbered seeds": lambda n: {f"{n}/step_5.pt": model(n)},
    "numbered jobs": lambda n: {f"{n}/checkpoints/last.ckpt": model(n, global_step=5)},
    "names with a step": lambda n: inside(f"lr{n}_steps900/checkpoint-5", trainer(5)),
    "finished models": lambda n: inside(f"seed_{n}", trainer(5)),
    "seeds in one folder": lambda n: {f"{part}_seed{n}_step5.pt": model(n) for part in ("model", "critic")},
    "folds in one folder": lambda n: {f"fold{n}_best.pt": model(n, step=5)},
    "Hydra's multirun": lambda n: {f"{n}/model.pt": model(n, step=5), f"{n}/.hydra/config.yaml": b"a"},
    "outputs of jobs": lambda n: inside(["bert", "roberta"][n], trainer(5) | {"training_args.bin": pt({"a": n})}),
    "ranks of a LoRA": lambda n: {f"rank{8 << n}/step_5.pt": model(n)},
    "names that no run may have": lambda n: {f"größe {'ab'[n]}, {'x' * 100}/step_5.pt": model(n)},
}


@pytest.mark.parametrize("kind", RUNS)
def test_several_runs_are_never_merged(ckpt, run, server, tmp_path, kind):
    folder = write_tree(tmp_path / "out", each([0, 1], RUNS[kind]))
    for command in "import", "watch":
        refusal = ckpt.fails(4, command, folder, name_of(run))
        assert "holds 2 runs" in refusal
        assert "--each-run" in refusal
    server.get(f"/v1/projects/{run.project}").fails(404)
    names = [each["run"] for each in ckpt.json("import", folder, name_of(run), "--each-run")["runs"]]
    assert len(set(names)) == 2
    assert [server.run(*name.split("/")).steps() for name in names] == [[5], [5]]


def test_a_folders_own_saves_come_before_other_runs(ckpt, run, tmp_path):
    folder = write_tree(tmp_path / "out", {"step_1.pt": model(1), "old/step_2.pt": model(2)})
    assert "other runs, so left out (--each-run imports them too): old" in ckpt("import", folder, name_of(run)).stderr
    assert run.steps() == [1]


@pytest.mark.parametrize(
    "files",
    [
        {"0/meta.yaml": b"a", "1/meta.yaml": b"a", "1/3f/metrics/loss": b"1", "1/3f/artifacts/model/data/m.pth": b"a"},
        {"0/3f/artifacts/model.pt": model(0), "1/4e/artifacts/model/model.pth": model(1)},
        {"0/a.png": b"a", "1/b.png": b"b"},
        trainer(5) | {"optimizer.pt": pt(moments())},
    ],
    ids=["mlruns", "its artifacts alone", "a dataset", "a single save"],
)
def test_a_folder_without_saves_is_refused(ckpt, run, tmp_path, files):
    assert "found no checkpoints" in ckpt.fails(4, "import", write_tree(tmp_path / "out", files), name_of(run))


def verl(step, ranks=2):
    files = {
        f"actor/{part}_world_size_2_rank_{rank}.pt": model(step + rank)
        for part in ("model", "optim")
        for rank in range(ranks)
    }
    return files | {"data.pt": pt({"seen": step})}


def full(step):
    return {"model.pt": model(step), "optimizer.pt": pt(moments())}


def networks(step):
    return {"actor.pt": model(step), "critic.pt": model(step + 1), "optimizer.pt": pt(moments())}


def shards(step):
    parts = {f"model-0000{n}-of-00002.safetensors": st({f"w{n}": layers(float(step))["layer.weight"]}) for n in (1, 2)}
    return parts | {"model.safetensors.index.json": js(weight_map={f"w{name[10]}": name for name in parts})}


TORN = {
    "shards without their index": (shards, without(shards(30), "index")),
    "one of its networks": (networks, without(networks(30), "critic")),
    "ranks in a subfolder": (verl, verl(30, ranks=1)),
    "only the loader's state": (verl, verl(30, ranks=0)),
    "no optimizer": (full, without(full(30), "optimizer")),
    "a temporary file": (full, full(30) | {"ema.pt.tmp": b"half"}),
    "a cut file": (full, full(30) | {"model.pt": model(30)[:-30]}),
}


@pytest.mark.parametrize("kind", TORN)
def test_what_is_torn_is_not_sound_as_a_tar_either(imports, run, kind):
    whole, torn = TORN[kind]
    files = each([10, 20], lambda step: inside(f"step_{step}", whole(step))) | inside("step_30", torn)
    assert imports(files, "--dry-run")["step_30"] == "torn"
    assert imports(files) == {"step_10": "saved", "step_20": "saved", "step_30": "torn"}
    assert verdict(run, 30, torn) != "sound"


@pytest.mark.parametrize("extra", ["optimizer.pt", "ema.safetensors", "eval_rank0.pt eval_rank1.pt"])
@pytest.mark.parametrize("step", [1, 2, 3])
def test_what_only_one_save_has_tears_no_other(imports, step, extra):
    files = {f"step_{n}/model.safetensors": weights(n) for n in (1, 2, 3, 4)}
    files |= {f"step_{step}/{name}": weights(0) if "safe" in name else pt(moments()) for name in extra.split()}
    assert set(imports(files).values()) == {"saved"}


def test_size_alone_tears_nothing_and_the_doubt_is_shown(ckpt, run, tmp_path):
    folder = write_tree(tmp_path / "out", {"step_1.pt": pt(layers(count=5000)), "step_2.pt": pt(layers())})
    result = ckpt("import", folder, name_of(run))
    assert "saved   doubt: shrunk" in result.stdout
    assert "step 2 is in doubt (shrunk)" in result.stderr
    assert ckpt.json("import", folder, name_of(run))["items"][1]["doubts"][0]["code"] == "shrunk"


def test_a_flaw_that_every_save_has_is_the_jobs_habit(imports):
    files = each([1, 2, 3], lambda n: {f"step_{n}/rank_{rank}.pt": model(n + rank) for rank in (0, 2)})
    assert set(imports(files).values()) == {"saved"}


def test_a_marker_beside_a_save_and_a_save_that_the_job_pruned(imports):
    nemo = {f"gpt--step={n}.ckpt": model(n) for n in (1, 2)} | {"gpt--step=2-unfinished": b""}
    assert imports(nemo) == {"gpt--step=1.ckpt": "saved", "gpt--step=2.ckpt": "torn"}
    pruned = inside("global_step_10", verl(10, ranks=0)) | inside("global_step_20", verl(20))
    assert [name for name in imports(pruned) if "global" in name] == ["global_step_20"]


@pytest.mark.parametrize("name", ["step_1.pt", "step_1.safetensors"])
def test_a_large_file_that_is_cut_short_is_not_sent(ckpt, run, server, tmp_path, make_relay, name):
    many = {f"layer.{n}": bytes(4096) for n in range(5000)}  # Its header is longer than what is sent at first.
    data = build.safetensors(many) if "safe" in name else build.torch_state_dict({"w": bytes(20 * MIB)})
    folder = write_tree(tmp_path / "out", {name: data})
    relay = make_relay(server.url)
    ckpt("import", folder, name_of(run), "--dry-run", CKPT_URL=relay.url)
    os.truncate(folder / name, len(data) - MIB)
    for options in ["--dry-run"], []:
        assert "cut short" in ckpt("import", folder, name_of(run), *options, status=7, CKPT_URL=relay.url).stdout
    assert relay.bytes["up"] < 3 * MIB


@pytest.mark.parametrize("options", [[], ["--quiet"], ["--json"], ["--strict"]])
@pytest.mark.parametrize("name", ["step_3.pt", "step_3.pt.tmp", "final.pt"])
def test_the_last_line_says_that_the_newest_was_left_out(ckpt, run, tmp_path, name, options):
    files = {"step_1.pt": b"", "step_2.pt": model(2), name: model(3) if "final" in name else b""}
    status = 7 if options == ["--strict"] else 0
    result = ckpt("import", write_tree(tmp_path / "out", files), name_of(run), *options, status=status)
    assert result.stderr.splitlines()[-1].startswith(f"{NEWEST}{name}, was left out")
    (tmp_path / "out" / name).unlink()
    assert NEWEST not in ckpt("import", "out", name_of(run), *options, status=status).stderr


def scored_trainer(step, scores):
    log = [{"step": at, "eval_acc": score, "eval_loss": 1 / at} for at, score in scores.items() if at <= step]
    best = max(log, key=lambda row: row["eval_acc"])
    record = {"best_metric": best["eval_acc"], "best_model_checkpoint": f"out/checkpoint-{best['step']}"}
    return inside(f"checkpoint-{step}", trainer(step, log_history=log, **record))


def test_retention_during_the_import_spares_the_jobs_best(ckpt, run, tmp_path):
    """The first save alone does not show that higher is better, and by the default metric it is the worst."""
    scores = {10: 0.9, 20: 0.2, 30: 0.7}
    run.patch(json={"keep": {"last": 1, "best": 1}}).ok()
    folder = write_tree(tmp_path / "out", each(scores, lambda step: scored_trainer(step, scores)))
    assert "now goes by the highest eval_acc" in ckpt("import", folder, name_of(run)).stderr
    assert run.steps() == [10, 30]


def test_an_inherited_rule_for_best_stays(imports, run, server):
    rule = {"metric": "eval_loss", "mode": "min"}
    server.patch(f"/v1/projects/{run.project}", json={"best": rule}).ok()
    imports(each([10, 20], lambda step: scored_trainer(step, {10: 0.9, 20: 0.2})))
    assert (run.get().ok()["best"], run.get().ok()["keep"]) == (rule, None)


def test_links_loops_and_a_dataset_are_harmless(ckpt, run, tmp_path):
    files = {f"checkpoints/{n:06}/model.safetensors": weights(n) for n in (1, 2)}
    files |= {f"images/{n}.png": b"" for n in range(5001)} | {"wandb/a/step_9.pt": b"", ".git/step_9.pt": b""}
    folder = write_tree(tmp_path / "out", files)
    links = {"checkpoints/last": "000002", "checkpoints/000001/loop": "..", "up": "..", "step_7.pt": "nowhere"}
    for link, target in (links | {"self": "self"}).items():
        (folder / link).symlink_to(target)
    report = ckpt.json("import", folder, name_of(run))
    assert [(item["result"], item["files"]) for item in report["items"]] == [("saved", 1), ("saved", 1)]
    assert report["unsearched"] == ["images"]


def test_a_name_that_is_not_utf8_fails_its_save_alone(imports):
    files = {"step_1.pt": model(1), "step_2\udcff.pt": model(2)}
    assert list(imports(files, status=1).values()) == ["saved", "failed"]


def test_a_listing_past_the_limit_or_malformed_is_refused(server):
    ranks = [f"rank_{n}.pt" for n in range(5000)]
    folders = {"": [f"step_{n}/" for n in range(700)], "step_0": ranks} | {f"step_{n}": "step_0" for n in range(1, 700)}
    assert len(server.post("/v1/layouts/survey", json={"folders": folders}).ok()["runs"][0]["saves"]) == 700
    folders |= {f"more_{n}": "step_0" for n in range(200)}
    server.post("/v1/layouts/survey", json={"folders": folders}).fails(413, "too_large")
    for names in ["a/b"], [1], "absent", "":
        server.post("/v1/layouts/survey", json={"folders": {"": names}}).fails(400)


def test_a_numbered_folder_goes_by_its_name(imports, run):
    imports({f"checkpoint_{number}/model.pt": model(number, step=number - 1) for number in (10, 20)})
    assert run.steps() == [10, 20]


def test_a_version_that_was_written_long_after_its_original_is_no_copy(imports, tmp_path):
    names = [f"epoch=0-step=4{version}.ckpt" for version in ("", "-v1")]
    folder = write_tree(tmp_path / "out", {name: model(number) for number, name in enumerate(names)})
    os.utime(folder / names[0], (1e9, 1e9))
    assert imports({}, status=6) == {names[0]: "saved", names[1]: "differs"}


def write_life(folder, life, steps):
    """A job's saves, an hour apart, and a day after those of the life before."""
    for step in steps:
        write_tree(folder, {f"step_{step}.pt": model(step + 100 * life)})
        os.utime(folder / f"step_{step}.pt", (1e9 + life * 86400 + step * 3600,) * 2)


@pytest.mark.parametrize("steps", [[1, 2], [1, 2, 3, 4]], ids=["not as far", "further"])
def test_a_new_attempt_takes_a_job_that_started_again(ckpt, imports, run, tmp_path, steps):
    write_life(tmp_path / "out", 0, [1, 2, 3])
    imports({})
    write_life(tmp_path / "out", 1, steps)
    assert "--attempt" in ckpt.fails(6, "import", "out", name_of(run))
    for options, result in (["--dry-run"], "would_save"), ([], "saved"), ([], "present"):
        found = imports({}, "--attempt", "again", *options)
        assert {found[f"step_{step}.pt"] for step in steps} == {result}
    assert (run.checkpoint()["attempt"], run.load()) == ("again", model(steps[-1] + 100))


def test_what_the_life_before_left_does_not_join_the_new_attempt(imports, run, tmp_path):
    write_life(tmp_path / "out", 0, [1, 2])
    imports({})
    write_life(tmp_path / "out", 0, [3])
    write_life(tmp_path / "out", 1, [1])
    assert list(imports({}, "--attempt", "again", status=6).values()) == ["saved", "present", "differs"]
    assert run.load() == model(101)


def test_a_pruned_step_that_was_written_again_is_named_last(ckpt, imports, run, tmp_path):
    run.patch(json={"keep": {"last": 1}}).ok()
    write_life(tmp_path / "out", 0, [1, 2, 3])
    imports({})
    assert NEWEST not in ckpt("import", "out", name_of(run)).stderr
    write_life(tmp_path / "out", 1, [1])
    assert ckpt("import", "out", name_of(run)).stderr.splitlines()[-1].startswith(NEWEST + "step_1.pt")


def test_a_first_import_says_that_a_lower_step_is_younger(ckpt, run, tmp_path):
    write_life(tmp_path / "out", 0, [3])
    write_life(tmp_path / "out", 1, [1, 2])
    assert "step_2.pt was written after step_3.pt" in ckpt("import", "out", name_of(run)).stderr
