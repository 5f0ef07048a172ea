"""What slimming drops, what it keeps, and what it leaves whole."""

import argparse
import collections
import datetime
import json
import pathlib
import random

import pytest
from formats import format_builders as build
from layouts.layout_tools import js, pt, send, st, tensor, without
from registry.registry_tools import paths
from slim_tools import adam, apart, files_of, leftovers, model, pickled, slim, slim_one, together, weights

from harness import SAMPLES, sha256


def sample(name):
    folder = SAMPLES / name
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def zero(stage, **more):
    """What DeepSpeed saves from one rank."""
    optimizer = pt({"optimizer_state_dict": {"fp32_flat_groups": [tensor(1, 2)], "base_optimizer_state": adam()}})
    module = {"layer.weight": tensor(), "other.weight": tensor()} if stage == 3 else model()
    name = "zero_pp_rank_0_mp_rank_00_model_states.pt" if stage == 3 else "mp_rank_00_model_states.pt"
    return {f"global_step1/{name}": pt({"module": module}), ZERO_OPTIMIZER: optimizer, **more}


ZERO_OPTIMIZER = "global_step1/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"
TRAINERS = ["optimizer.pt", "rng_state.pth", "scheduler.pt"]
GRAD_SCALER = pt({"scale": 2.0, "growth_factor": 2.0})


@pytest.mark.parametrize(
    ("files", "dropped"),
    [
        (apart(), TRAINERS),
        (sample("hf-trainer/checkpoint-5"), ["optimizer.pt", "scheduler.pt"]),
        ({**apart(), "notes.bin": b"?", "optimizer_notes.txt": b"?", "ema.pt": pt(model())}, TRAINERS),
        ({**apart(), "scaler.pt": GRAD_SCALER}, ["optimizer.pt", "rng_state.pth", "scaler.pt", "scheduler.pt"]),
        ({**apart(), "scaler.pt": pt({"mean": 3.0, "std": 2.0})}, TRAINERS),
        ({"net.pt": pt(model()), "anything.pt": pt(adam()), "my_scheduler.pt": pt({"beta": 1})}, ["anything.pt"]),
        (sample("pipeline-ranks/checkpoint_5"), ["prank_0_optimizer.pt", "prank_1_optimizer.pt"]),
        ({**apart(), "scheduler.pt": pt({"betas": tensor(0.1)})}, ["optimizer.pt", "rng_state.pth"]),
        (
            {
                "model.safetensors": st(model()),
                "optimizer.bin": pt(adam()),
                "optimizer_swa.bin": pt({"avg": [tensor(1, 2)]}),
                "sampler_codebook.bin": pt({"codes": tensor(1, 2)}),
            },
            ["optimizer.bin"],
        ),
        (zero(2), [ZERO_OPTIMIZER]),
        (zero(3, **{"model.safetensors": st(model())}), [ZERO_OPTIMIZER]),
    ],
)
def test_files_of_the_optimizer_go_and_all_others_stay_as_they_are(run, files, dropped):
    reply = slim_one(run, files).ok(200)
    assert (reply["slim"], reply["dropped_files"], reply["new_files"]) == (True, dropped, [])
    assert reply["saved_bytes"] == sum(len(files[path]) for path in dropped)
    assert files_of(run, 1) == {path: data for path, data in files.items() if path not in dropped}


def test_a_torch_file_is_split_into_weights_other_tensors_and_values(run):
    config = {"lr": 0.1, "name": "模型", "rng": {"seed": 3}, "dataloader": {"workers": 2}, "none": None}
    files = together(
        ema=model(5),
        config=config,
        scheduler={"last_epoch": 3, "base_lrs": [0.1]},
        noise_scheduler={"betas": tensor(0.1, 0.2)},
        python_rng_state=[3, [1, 2]],
        norm={"rng": tensor(4)},
        random_state=42,
        opt={"name": "options, not an optimizer"},
        best_loss=tensor(0.5),
    )
    whole = send(run, 1, {**files, "tokenizer.json": js(a=1)}).ok()
    before, ema = weights(run, 1), weights(run, 1, key="ema")
    send(run, 2, {**files, "tokenizer.json": js(a=1)}).ok()
    preview = slim(run, 1, dry_run=1).ok()
    assert (preview["id"], preview["slim"], preview["why_whole"]) == (whole["id"], False, None)

    reply = slim(run, 1).ok()
    for member in ("dropped_files", "new_files", "saved_bytes"):
        assert reply[member] == preview[member]
    assert paths(reply) == ["model.safetensors", "other_tensors.safetensors", "tokenizer.json", "values.json"]
    assert reply["size"] == whole["size"] - reply["saved_bytes"]
    assert run.load(1, "model.safetensors") == weights(run, 1) == weights(run, 1, key="model") == before
    assert weights(run, 1, key="ema") == ema
    assert list(build.read_safetensors(weights(run, 1, drop="*.bias"))) == ["layer.weight"]
    values, others = leftovers(run)
    assert others == ["best_loss", "ema.layer.bias", "ema.layer.weight", "noise_scheduler.betas", "norm.rng"]
    assert values == {
        "model": {},
        "optimizer": {},
        "step": 1,
        "ema": {name: {"$tensor": f"ema.{name}"} for name in model()},
        "config": config,
        "noise_scheduler": {"betas": {"$tensor": "noise_scheduler.betas"}},
        "norm": {"rng": {"$tensor": "norm.rng"}},
        "random_state": 42,
        "opt": {"name": "options, not an optimizer"},
        "best_loss": {"$tensor": "best_loss"},
    }


def test_what_lies_beside_the_optimizers_own_members_stays(run):
    slim_one(run, {"state.pt": pt({"model": model(), "optimizer": {**adam(), "ema": [tensor(7, 8)]}})}).ok()
    assert leftovers(run) == (
        {"model": {}, "optimizer": {"ema": [{"$tensor": "optimizer.ema.0"}]}},
        ["optimizer.ema.0"],
    )


def test_a_state_that_is_not_an_optimizers_stays(run):
    slim_one(run, together(state={"step": 1, "ema": model(5)}, param_groups=[{"params": [0]}])).ok()
    assert leftovers(run)[1] == ["state.ema.layer.bias", "state.ema.layer.weight"]


def test_a_file_of_training_state_is_split_where_the_weights_are_in_another(run):
    files = {"model.safetensors": st(model()), "rest.pt": pt({"optimizer": adam(), "step": 9, "losses": tensor(1, 2)})}
    assert slim_one(run, files).ok()["new_files"] == ["values.json", "other_tensors.safetensors"]
    assert leftovers(run) == ({"optimizer": {}, "step": 9, "losses": {"$tensor": "losses"}}, ["losses"])
    assert run.load(1, "model.safetensors") == files["model.safetensors"]


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ([n / 7 for n in range(5000)], None),
        ("long 文" * 20_000, None),
        ((1, (2, "x")), [1, [2, "x"]]),
        ({1: "a", -2: "b"}, {"1": "a", "-2": "b"}),
        (2**64 - 1, None),
        (float("-inf"), "-Infinity"),
        ({3}, [3]),
        (argparse.Namespace(lr=0.1, tags=["a"]), {"lr": 0.1, "tags": ["a"]}),
        (collections.OrderedDict(b=1, a=2), None),
        (collections.defaultdict(list, a=[1]), None),
        (collections.Counter([30, 30, 80]), {"30": 2, "80": 1}),
        (pathlib.PurePosixPath("/data/set"), "/data/set"),
        (datetime.date, "datetime.date"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_values_are_kept_in_full(run, value, kept):
    slim_one(run, together(size=50_000 if isinstance(value, (str, list)) else 8, extra=pickled(value))).ok()
    assert leftovers(run)[0]["extra"] == (value if kept is None else kept)


def random_value(chance, depth=0):
    kinds = [None, True, chance.randrange(-(2**62), 2**62), chance.random(), chance.choice(['"', "\\", "\n", "é", ""])]
    if depth < 4:
        items = [random_value(chance, depth + 1) for _ in range(chance.randrange(4))]
        kinds += [
            items,
            {chance.choice(["a", "b.c", "", '"', "state"]) + str(n): item for n, item in enumerate(items)},
        ] * 3
    return chance.choice(kinds)


def test_random_trees_of_values_come_back_equal(run):
    chance = random.Random(1)
    trees = [random_value(chance) for _ in range(100)]
    slim_one(run, together(size=50_000, trees=pickled(trees))).ok()
    assert leftovers(run)[0]["trees"] == trees


def test_of_a_loader_only_raw_bytes_go(run):
    slim_one(run, together(dataloader=pickled({"at": b"raw", "seen": 7}), sampler=model(3))).ok()
    values, others = leftovers(run)
    assert values["dataloader"] == {"at": {"$dropped": "bytes"}, "seen": 7}
    assert others == ["sampler.layer.bias", "sampler.layer.weight"]


@pytest.mark.parametrize("path", ["unet/model.pt", "generator.pt"])
def test_other_tensors_are_never_taken_for_the_weights(run, path):
    files = {path: pt(model()), "config.json": js(a=1), "optimizer.pt": pt({"optimizer": adam(), "ema": model(5)})}
    send(run, 1, files).ok()
    before = weights(run, 1)
    send(run, 2, files).ok()
    assert "other_tensors.safetensors" in slim(run, 1).ok()["new_files"]
    assert weights(run, 1) == run.get(f"/{run.project}/run/resolve/1/model.safetensors").ok() == before


def holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (zero(3), "as under ZeRO-3"),
        ({**apart(), "model.safetensors": st({"layer.weight": tensor()})}, "does not hold its weights whole"),
        (without(apart(), "model.safetensors"), "no file besides the optimizer's"),
        (without(apart(), "optimizer.pt"), "nothing in it is known to be an optimizer's"),
        ({"model.bin": b"opaque", "optimizer.dat": b"opaque too"}, "nothing in it is known"),
        ({"state.pt": pt({"model": model(), "optimizer": {"m": tensor(1, 2)}})}, "in the form that torch gives it"),
        ({"state.pt": pt({"generator": model(), "critic": model(), "optimizer": adam()})}, "more than one key"),
        ({f"rank{n}.pt": together(n)["state.pt"] for n in range(2)}, "only one file can be split"),
        ({**together(), "values.json": js(mine=1)}, "would make values.json"),
        (together(when=pickled(datetime.timedelta(1))), 'the class datetime.timedelta at "when"'),
        (together(config={"scheduler": pickled(datetime.timedelta(1))}), 'at "config.scheduler"'),
        (together(vocabulary=pickled(b"raw")), 'at "vocabulary"'),
        (together(scheduler={"betas": pickled(datetime.timedelta(1))}), 'at "scheduler.betas"'),
        (together(data_loader={"mean": pickled(datetime.timedelta(1))}), 'at "data_loader.mean"'),
        (together(both=pickled({1: "a", "1": "b"})), "keys that are numbers beside"),
        (together(table=pickled({(1, 2): 3})), "a key that is neither"),
        (together(name=pickled("a\0b")), "a text that is not valid"),
        (together(loop=pickled(holds_itself())), "hold themselves"),
        (together(**{"optimizer.ema": tensor(1), "ema": {"a.b": tensor(1), "a": {"b": tensor(2)}}}), "the same name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_is_dropped_on_a_guess(run, files, why):
    assert why in slim_one(run, files).fails(409, "cannot_slim")["message"]
    assert why in slim(run, 1, dry_run=1).ok()["why_whole"]
    [verdict, _] = run.post("prune", json={"keep": {"full": 1}}, dry_run=1).ok()["items"]
    assert verdict["doubts"] or why in verdict["why_whole"]
    assert not verdict["to_slim"]
    assert files_of(run, 1) == files


@pytest.mark.parametrize(
    ("content", "values", "tensors"),
    [
        ({"optimizer": adam(), "ema": model(5)}, ["optimizer", "ema"], ["ema.layer.bias", "ema.layer.weight"]),
        ({**adam(), **model(5)}, ["layer.weight", "layer.bias"], ["layer.bias", "layer.weight"]),
        ({"optimizer": adam(), "classes": ["cat"]}, ["optimizer", "classes"], []),
    ],
)
def test_an_optimizers_file_that_holds_more_is_split_not_dropped(run, content, values, tensors):
    slim_one(run, {**apart(), "optimizer.pt": pt(content)}).ok()
    assert (list(leftovers(run)[0]), leftovers(run)[1]) == (values, tensors)


@pytest.mark.parametrize(
    ("files", "new_files"),
    [
        (apart(71), []),
        (together(72), ["model.safetensors", "values.json"]),
        (
            {**apart(73), "optimizer.pt": pt({**adam(73), "ema": model(5)})},
            ["values.json", "other_tensors.safetensors"],
        ),
    ],
)
def test_what_the_first_release_stored_is_looked_into_again(server, run, files, new_files):
    for step in (1, 2):
        send(run, step, files).ok()
    older = "(report::jsonb - 'roles' - 'role_bytes' - 'keys' || '{\"version\": 1}')::json"
    for data in files.values():
        server.sql(f"UPDATE blobs SET report = {older} WHERE sha256 = decode(%s, 'hex') AND size > 1000", sha256(data))
    assert slim(run, 1).ok()["new_files"] == new_files


def test_files_that_were_not_looked_into_stay(run):
    for step in (1, 2):
        send(run, step, apart(), check=0).ok()
    assert "nothing in it is known" in slim(run, 1).fails(409, "cannot_slim")["message"]


def test_dcp_shards_are_split(run):
    files = sample("dcp-sharded/0000000010")
    send(run, 1, files).ok()
    before = weights(run, 1)
    send(run, 2, files).ok()
    reply = slim(run, 1).ok()
    assert reply["dropped_files"] == [".metadata", "__0_0.distcp", "__1_0.distcp"]
    assert run.load(1, "model.safetensors") == before
    assert {file["path"]: file["sha256"] for file in reply["files"]}["params.json"] == sha256(files["params.json"])
    assert not [name for name in json.loads(run.load(1, "values.json")) if "param_groups" in name]
