"""One entry for each row of the table of layouts: a whole save, and the verdict on each way to tear it.

These are sketches, with the names and keys that each framework's source writes. tests/frameworks has real saves.
"""

import pytest
from formats import format_builders as build
from layouts.layout_tools import hdf5, js, layers, moments, pt, send, st, tensor, verdict, without

from harness import SAMPLES

REFUSED = "incomplete_checkpoint"
DCP = {
    path.name: path.read_bytes() for path in (SAMPLES / "dcp-sharded/0000000010").iterdir() if "json" not in path.name
}
RNG = pt({"cpu": tensor(1.0)})
PLAIN = pt({"last_epoch": 3})
TRAINER = {
    "config.json": js(),
    "model.safetensors": st(layers()),
    "training_args.bin": PLAIN,
    "optimizer.pt": pt(moments()),
    "scheduler.pt": PLAIN,
    **{f"rng_state_{rank}.pth": RNG for rank in range(3)},
    "trainer_state.json": js(global_step=1),
}
MEGATRON_ARGS = {"tensor_model_parallel_size": 2, "pipeline_model_parallel_size": 2}


def below(folder, files):
    return {f"{folder}/{path}": data for path, data in files.items()}


# Each is (files, {what is lost: (the verdict on it alone, the verdict after a whole one)}).
ROWS = {
    "Hugging Face Trainer": (
        TRAINER,
        {
            ("trainer_state",): (REFUSED, REFUSED),
            ("trainer_state", "training_args"): ("shrunk", "shrunk"),
            ("rng_state_1",): ("shrunk", "shrunk"),
            ("rng_state_2",): ("sound", "shrunk"),
            ("optimizer", "scheduler", "rng_state"): ("sound", "shrunk"),  # save_only_model
            ("optimizer", "scheduler", "rng_state", "trainer_state"): ("sound", "shrunk"),  # save_model
        },
    ),
    "PEFT": (
        {"adapter_config.json": js(r=8), "adapter_model.safetensors": st(layers()), "README.md": b"card"},
        {("adapter_model",): ("shrunk", "no_weights shrunk"), ("README",): ("sound", "sound")},
    ),
    "accelerate": (
        {
            **{f"pytorch_model_fsdp_rank{rank}.bin": pt(layers()) for rank in range(3)},
            "optimizer.bin": pt(moments()),
            "scheduler.bin": PLAIN,
            **{f"random_states_{rank}.pkl": RNG for rank in range(3)},
        },
        {("rank1",): (REFUSED, REFUSED), ("random_states",): ("shrunk", "shrunk"), ("states_2",): ("sound", "shrunk")},
    ),
    "diffusers": (
        {
            "model_index.json": js(),
            "unet/config.json": js(),
            **{f"unet/diffusion_pytorch_model.fp16-0000{n}-of-00002.safetensors": st(layers()) for n in (1, 2)},
            "vae/diffusion_pytorch_model.safetensors": st(layers()),
        },
        {("00002-of",): (REFUSED, REFUSED), ("unet/diffusion",): ("shrunk", "shrunk")},
    ),
    "sentence-transformers": (
        {
            "modules.json": b"[]",
            "model.safetensors": st(layers(count=99)),
            "1_Pooling/config.json": js(),
            "2_Dense/config.json": js(),
            "2_Dense/model.safetensors": st(layers()),
        },
        {("2_Dense/model",): ("shrunk", "shrunk")},
    ),
    "Lightning": (
        {"epoch=0-step=4.ckpt": pt({"state_dict": layers(), "optimizer_states": [moments()]}), "hparams.yaml": b"a: 1"},
        {(".ckpt",): ("sound", "no_weights shrunk")},
    ),
    "Lightning, sharded": (DCP | {"meta.pt": pt({"global_step": 4})}, {("meta.pt",): ("sound", "shrunk")}),
    "DeepSpeed": (
        {
            **{
                f"mp_rank_0{part}_model_states.pt": pt({"module": layers(), "dp_world_size": 2, "mp_world_size": 2})
                for part in range(2)
            },
            **{
                f"bf16_zero_pp_rank_{rank}_mp_rank_0{part}_optim_states.pt": pt({"optimizer_state_dict": moments()})
                for rank in range(2)
                for part in range(2)
            },
        },
        {
            ("pp_rank_1",): (REFUSED, REFUSED),
            ("pp_rank_0",): (REFUSED, REFUSED),
            ("mp_rank_01",): (REFUSED, REFUSED),
            ("model_states",): (REFUSED, REFUSED),
            ("pp_rank_1_mp_rank_01",): ("shrunk", "shrunk"),
            ("optim_states",): ("sound", "shrunk"),  # as without ZeRO
        },
    ),
    "Megatron-LM, legacy": (
        {
            f"mp_rank_0{tensor_rank}_00{stage}/{name}": data
            for tensor_rank in range(2)
            for stage in range(2)
            for name, data in {
                "model_optim_rng.pt": pt({"model": layers(), "args": MEGATRON_ARGS}),
                "distrib_optim.pt": pt(moments()),
            }.items()
        },
        {
            ("01_001",): (REFUSED, REFUSED),
            ("_001",): (REFUSED, REFUSED),
            ("mp_rank_01",): (REFUSED, REFUSED),
            ("01_001/distrib",): ("shrunk", "shrunk"),
            ("distrib_optim",): ("sound", "shrunk"),
        },
    ),
    "Megatron-LM, distributed": (
        DCP | {"common.pt": pt({"iteration": 4}), "metadata.json": js(sharded_backend="torch_dist")},
        {("metadata.json",): (REFUSED, REFUSED), ("__1_0",): (REFUSED, REFUSED)},
    ),
    "NeMo": (
        below("weights", DCP | {"common.pt": PLAIN, "metadata.json": js()}) | {"context/io.json": js()},
        {("metadata.json",): (REFUSED, REFUSED), ("weights/",): ("shrunk", "no_weights shrunk")},
    ),
    "torchtitan and plain DCP": (DCP, {(".metadata",): (REFUSED, REFUSED), ("__0_0",): (REFUSED, REFUSED)}),
    "verl": (
        {
            **{
                f"actor/{part}_world_size_2_rank_{rank}.pt": pt(layers())
                for part in ("model", "optim", "extra_state")
                for rank in range(2)
            },
            "data.pt": PLAIN,
        },
        {
            ("rank_1",): (REFUSED, REFUSED),
            ("optim_world_size_2_rank_0",): (REFUSED, REFUSED),
            ("optim",): ("sound", "shrunk"),
            ("data.pt",): ("sound", "shrunk"),
        },
    ),
    "Ray Train": (
        {f"model-rank={rank}.pt": pt(layers()) for rank in range(3)},
        {("rank=1",): ("shrunk", "shrunk"), ("rank=2",): ("sound", "shrunk")},
    ),
    "LeRobot": (
        {
            "pretrained_model/config.json": js(),
            "pretrained_model/model.safetensors": st(layers(count=99)),
            "training_state/training_step.json": js(step=4),
            "training_state/rng_state.safetensors": st({"state": tensor(1.0)}),
            "training_state/optimizer_state.safetensors": st({"state/0/exp_avg": tensor(1.0)}),
        },
        {
            ("model.safetensors", "training_state"): ("shrunk", "no_weights shrunk"),
            ("optimizer_state",): ("shrunk", "shrunk"),
            ("training_state",): ("sound", "shrunk"),
        },
    ),
    "Ultralytics": (
        {"last.pt": pt({"epoch": 2, "model": None, "ema": layers(), "optimizer": moments()}), "args.yaml": b"a: 1"},
        {("last.pt",): ("sound", "no_weights shrunk")},
    ),
    "timm": (
        {"last.pth.tar": pt({"epoch": 2, "state_dict": layers(), "optimizer": moments()}), "args.yaml": b"a: 1"},
        {("last.pth",): ("sound", "no_weights shrunk")},
    ),
    "Keras": (
        {
            "model.weights.json": js(weight_map={"/a": ["model_00000.weights.h5"], "/b": ["model_00001.weights.h5"]}),
            **{f"model_0000{part}.weights.h5": hdf5() for part in range(2)},
        },
        {("00001",): (REFUSED, REFUSED)},
    ),
    "TensorFlow": (
        {"ckpt-1.index": build.tf_index([8, 8]), **{f"ckpt-1.data-0000{n}-of-00002": b"\1" * 8 for n in range(2)}},
        {(".index",): (REFUSED, REFUSED), ("00000-of",): (REFUSED, REFUSED), (".data",): (REFUSED, REFUSED)},
    ),
    "Orbax and Flax": (
        {
            "_CHECKPOINT_METADATA": js(init_timestamp_nsecs=1, commit_timestamp_nsecs=2),
            "default/_METADATA": js(),
            "default/manifest.ocdbt": b"root",
            **{f"default/ocdbt.process_{n}/{name}": b"\1" * 99 for n in range(2) for name in ("manifest.ocdbt", "d/a")},
        },
        {("default/manifest",): (REFUSED, REFUSED), ("process_1",): ("sound", "shrunk")},
    ),
    "Any other": (
        {
            **{f"prank_{rank}_checkpoint.pt": pt(layers()) for rank in range(3)},
            **{f"prank_{rank}_optimizer.pt": pt(moments()) for rank in range(3)},
            "dataset_state_dict.pt": PLAIN,
            "meta.json": js(step=4),
        },
        {
            ("prank_1",): ("shrunk", "shrunk"),
            ("prank_2",): ("sound", "shrunk"),
            ("2_optimizer",): ("shrunk", "shrunk"),
            ("dataset",): ("sound", "shrunk"),
            ("meta.json",): ("sound", "shrunk"),
        },
    ),
}


def test_every_row_has_an_entry_here(server):
    assert [row["name"] for row in server.get("/v1/layouts").ok()["items"]] == list(ROWS)


@pytest.mark.parametrize("name", ROWS)
def test_a_whole_save_is_sound_and_a_torn_one_is_not(server, project, name):
    files, tears = ROWS[name]
    run = server.run(project)
    assert [verdict(run, step, files) for step in (1, 2)] == ["sound", "sound"]
    for number, (lost, expected) in enumerate(tears.items()):
        torn = without(files, *lost)
        assert (verdict(server.run(project, f"alone{number}"), 1, torn), verdict(run, 3 + number, torn)) == expected, (
            lost
        )


WEIGHTS = st(layers())
ORBAX = ROWS["Orbax and Flax"][0]
UNCOMMITTED = ORBAX | {"_CHECKPOINT_METADATA": js(init_timestamp_nsecs=1, commit_timestamp_nsecs=None)}
INDEX = js(weight_map={"layer.weight": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"})
OLD_ARGUMENTS = build.torch_zip(b"cargparse\nNamespace\n)\x81")


def parts(form, *numbers):
    return dict.fromkeys((form.format(number) for number in numbers), b"part")


SETS = {
    "Orbax's commit time is not set": (UNCOMMITTED, REFUSED),
    "Orbax's commit file is there": (UNCOMMITTED | {"commit_success.txt": b""}, "sound"),
    "Orbax's temporary folder": ({"default.orbax-checkpoint-tmp-0/a": b"a"}, REFUSED),
    "a Trainer's just-in-time marker": (TRAINER | {"checkpoint-is-incomplete.txt": b""}, REFUSED),
    "NeMo's marker": ({"a.ckpt": pt(layers()), "a-unfinished": b""}, REFUSED),
    "a temporary file among others": ({"model.pt": pt(layers()), "optimizer.pt.tmp": pt(moments())}, "shrunk"),
    "a temporary name alone": ({"model.pt.tmp": pt(layers())}, "sound"),
    "a script from before the Trainer": (
        without(TRAINER, "trainer_state") | {"training_args.bin": OLD_ARGUMENTS},
        "shrunk",
    ),
    "TensorFlow's data is cut": (ROWS["TensorFlow"][0] | {"ckpt-1.data-00001-of-00002": b"\1" * 7}, REFUSED),
    "TensorFlow's index is cut": (
        ROWS["TensorFlow"][0] | {"ckpt-1.index": build.tf_index([8, 8])[:-1]},
        "unrecognised",
    ),
    "parts from 1": (parts("w-{}-of-3.dat", 1, 2, 3), "sound"),
    "parts from 0": (parts("w_{}_of_3.dat", 0, 1, 2), "sound"),
    "the last part is missing": (parts("w-{:05}-of-00003.dat", 1, 2), REFUSED),
    "the first part is missing": (parts("w-{}-of-3.dat", 2, 3), REFUSED),
    "one part of very many": (parts("w-{}-of-999999999999.dat", 1), REFUSED),
    "a folder of parts is missing": (parts("shard-{}-of-2/w.dat", 1), REFUSED),
    "ranks in the form N-of-M": (parts("rank{}-of-4-optimizer.dat", 0, 1), REFUSED),
    "an epoch in the form N-of-M": (parts("model-epoch-{}-of-10.dat", 3), "sound"),
    "samples of the output": ({"model.pt": pt(layers())} | parts("samples/{}_of_4.wav", 1), "sound"),
    "a sample at some temperature": ({"model.pt": pt(layers()), "samples/temp_0.7.txt": b"a"}, "sound"),
    "one save of ten": ({"checkpoint_3_of_10.pt": pt(layers())}, "sound"),
    "save_model and an optimizer": (without(TRAINER, "trainer_state", "scheduler", "rng_state"), "shrunk"),
    "Ray's temporary folder": ({"checkpoint_tmp12ab/model.pt": pt(layers())}, REFUSED),
    "shards from 1": (parts("shard_{}.dat", 1, 2), "sound"),
    "a gap in shards": (parts("shard_{}.dat", 0, 1, 3), "shrunk"),
    "a gap in consolidated parts": ({f"consolidated.0{n}.pth": pt(layers()) for n in (0, 1, 3)}, "shrunk"),
    "a rank-1 accuracy": ({"model_rank1_0.93.pth": pt(layers())}, "sound"),
    "a sample of the data": (parts("train-{:05}-of-00010.parquet", 0), "sound"),
    "parts left from an earlier save": (parts("w-{}-of-2.dat", 1, 2) | parts("w-{}-of-3.dat", 3), "sound"),
    "a stale index": ({"model.safetensors": WEIGHTS, "model.safetensors.index.json": INDEX}, "sound"),
    "a stale index of pickles": ({"model.safetensors": WEIGHTS, "pytorch_model.bin.index.json": INDEX}, "sound"),
    "an index that is loaded first": (
        {"pytorch_model.bin": pt(layers()), "model.safetensors.index.json": INDEX},
        REFUSED,
    ),
    "an index that diffusers goes by": (
        {"diffusion_pytorch_model.safetensors": WEIGHTS, "diffusion_pytorch_model.safetensors.index.json": INDEX},
        REFUSED,
    ),
    "a world size in any name": (parts("w_world_size_4_rank_{}.dat", 0, 1), REFUSED),
    "a world size in files of no known layout": (
        {f"rank{rank}.pt": pt({"model": layers(), "world_size": 4}) for rank in range(2)},
        "shrunk",
    ),
    "a world size in a file that is not a rank's": ({"a.pt": pt({"model": layers(), "world_size": 4})}, "sound"),
    "rank 0 saves the weights for all": (
        {"rank0_model.pt": pt(layers()), **{f"rank{rank}_optim.pt": pt(moments()) for rank in range(2)}},
        "sound",
    ),
    "DCP's Hugging Face writer counts from 1": (
        {f"shard-0000{n}-model-0000{n}-of-00002.safetensors": WEIGHTS for n in (1, 2)},
        "sound",
    ),
    "the rank of a LoRA": ({"lora_rank_1.safetensors": WEIGHTS, "lora_rank_8.safetensors": WEIGHTS}, "sound"),
    "some ranks' logs": ({"model.safetensors": WEIGHTS} | parts("rank{}.log", 0, 8), "sound"),
    "ZeRO-3 keeps its weights with the optimizer": (
        {
            f"zero_pp_rank_{rank}_mp_rank_00_{part}_states.pt": pt(content)
            for rank in range(2)
            for part, content in {
                "model": {"module": {"layer.weight": tensor()}, "dp_world_size": 2},
                "optim": {"optimizer_state_dict": {"fp32_flat_groups": [tensor(1.0)], "partition_count": 2}},
            }.items()
        },
        "sound",
    ),
}


@pytest.mark.parametrize(("files", "expected"), SETS.values(), ids=SETS)
def test_what_a_set_says_about_itself(run, files, expected):
    assert verdict(run, 1, files) == expected


def test_a_stale_index_is_stored_with_a_warning(run):
    (warning,) = send(run, 1, SETS["a stale index"][0]).ok()["meta"]["found"]["warnings"]
    assert "model.safetensors.index.json is a stale index" in warning
    assert run.get("checkpoints/1/weights.safetensors").status == 200


def test_a_refusal_lists_the_missing_ranks_and_parts(run):
    error = send(run, 1, without(ROWS["verl"][0], "model_world_size_2_rank_1")).fails(422)
    assert error["missing"] == ["actor/model_world_size_2_rank_1.pt"]
    assert "disk of its own" in error["hint"]
    assert send(run, 1, parts("w-{:03}-of-004.dat", 2, 3)).fails(422)["missing"] == [
        "w-001-of-004.dat",
        "w-004-of-004.dat",
    ]


def test_check_0_stores_a_torn_set_with_doubts(run):
    assert verdict(run, 1, without(ROWS["verl"][0], "rank_1"), check=0) == "shrunk unchecked"


def test_accelerates_counter_of_batches_is_not_the_step(run):
    saved = send(run, 9, {"model.safetensors": WEIGHTS, "random_states_0.pkl": pt({"step": 0})}).ok()
    assert "step" not in saved["meta"]["found"]
