"""Slim checkpoints and their old ids, from Python."""

import json
import struct

import pytest
from layouts.layout_tools import js, pt, st, tensor
from python_support import JOBS, refusal

import ckpt
from harness import SAMPLES

TRAINER = SAMPLES / "hf-trainer"


@pytest.fixture(scope="module")
def server(make_module_server):
    """Its trash is emptied by each GC."""
    return make_module_server("--trash-ttl", "0s")


@pytest.fixture
def old_id(run):
    """That of step 5, which is slim. Step 10 is whole."""
    ids = [run.save_folder(step, TRAINER / f"checkpoint-{step}")["id"] for step in (5, 10)]
    run.post("checkpoints/5/slim").ok()
    return ids[0]


def test_a_slim_checkpoint_is_resumed_only_from_its_weights(new_run, run, old_id):
    job = new_run()
    for call in (job.start, job.resume):
        error = refusal(call, 5)
        assert (error.code, "from_weights=True" in error.hint, "weights_only" in error.hint) == (
            "weights_only",
            True,
            False,
        )
    assert run.checkpoint()["step"] == 10
    checkpoint = job.start(5, from_weights=True)
    assert (checkpoint.step, checkpoint.slim) == (5, True)
    assert job.start(old_id, from_weights=True).id == checkpoint.id


@pytest.mark.parametrize("step", [5, 10], ids=["slim", "whole"])
@pytest.mark.parametrize("attempt", [None, "restart"])
def test_a_restart_never_takes_inherited_weights_for_a_state(new_run, old_id, step, attempt):
    with new_run() as first:
        first.start(step, from_weights=True)
    job = new_run(attempt=attempt)
    error = refusal(job.resume)
    assert (error.code, error.details["step"], "from_weights=True" in error.hint) == ("weights_only", step, True)
    assert job.start(from_weights=True).step == step
    job.save(step + 1, {"trained": True})
    job.close()
    assert new_run().resume() == {"trained": True}


def test_an_old_id_gives_no_part_for_the_whole(new_run, server, run, old_id, tmp_path):
    server.post("/v1/admin/gc", wait=1).ok()
    checkpoint, new_id = new_run().checkpoint(old_id), run.checkpoint(5)["id"]
    error = refusal(checkpoint.download, tmp_path / "out")
    assert (error.code, error.details["slimmed_to"], checkpoint.slimmed_to) == ("slimmed", new_id, new_id)
    assert not (tmp_path / "out").exists()
    checkpoint.download(tmp_path / "out", exclude="*.pt")
    assert (tmp_path / "out/model.safetensors").read_bytes() == run.load(5, "model.safetensors")
    assert "from_weights=True" in refusal(new_run().start, old_id).hint


@pytest.mark.parametrize(
    "header",
    [
        [],
        {"a": {"dtype": "F32", "shape": [1]}},
        {"a": {"dtype": "F32", "shape": [1 << 40], "data_offsets": [0, 1 << 42]}},
        {"a": {"dtype": "F32", "shape": [1], "data_offsets": [-4, 0]}},
    ],
)
def test_a_header_that_lies_is_refused(header, tmp_path):
    text = json.dumps(header).encode()
    (tmp_path / "file").write_bytes(struct.pack("<Q", len(text)) + text + bytes(4))
    with (tmp_path / "file").open("rb") as file:
        error = refusal(ckpt._safetensors.read, "model.safetensors", file, "cpu")
    assert (error.code, "torch" in error.message) == ("unknown_format", False)


@pytest.mark.once
@pytest.mark.parametrize(("job", "ranks"), [("loop", 1), ("sharded", 2)])
def test_real_states(torch_jobs, environment, name, job, ranks):
    torch_jobs.run(JOBS / "slimmed.py", name, job, env=environment, ranks=ranks)


@pytest.mark.once
@pytest.mark.parametrize("shape", ["split", "shards"])
def test_slim_weights_are_checked_against_their_digests(torch_jobs, environment, server, run, name, proxy, shape):
    weights = [1.0] * (1 << 16)
    optimizer = {"state": {"0": {"exp_avg": tensor(*weights)}}, "param_groups": [{"lr": 0.1, "params": [0]}]}
    shards = {f"layer{i}.weight": f"model-0000{i}-of-00002.safetensors" for i in (1, 2)}
    files = {"state.pt": pt({"model": {"layer.weight": tensor(*weights)}, "optimizer": optimizer})}
    if shape == "shards":
        files = {path: st({layer: weights}) for layer, path in shards.items()}
        files |= {"model.safetensors.index.json": js(weight_map=shards), "optimizer.pt": pt(optimizer)}
        files |= {"ema.safetensors": st(dict.fromkeys(shards, (2.0,)))}
    old, _ = (run.save_files(step, files)["id"] for step in (1, 2))
    run.post("checkpoints/1/slim").ok()
    server.post("/v1/admin/gc", wait=1).ok()
    for ref in (1, old):
        proxy.flip_download_at = 100_000
        torch_jobs.run(JOBS / "slimmed.py", name, "changed", ref, env={**environment, "CKPT_URL": proxy.url})


@pytest.mark.once
def test_a_trainer_goes_on_from_slim_weights_and_ends_with_a_slim_best(torch_jobs, environment, run, name, tmp_path):
    def train(folder, *options, status=0):
        return torch_jobs.run(JOBS / "trainer.py", name, tmp_path / folder, *options, env=environment, status=status)

    for module in ("transformers.trainer", "transformers.models.gpt2.modeling_gpt2"):
        torch_jobs.ask(load=module)
    train("first")
    whole = run.load(12, "model.safetensors")
    for step in (4, 8):
        run.post(f"checkpoints/{step}/slim").ok()
    assert "from_weights=True" in train("first", 8, status=1)

    assert f"resuming from {tmp_path}/second/.weights-" in train("second", 8, "from_weights")
    assert run.checkpoint()["step"] == 12
    assert run.load(12, "model.safetensors") != whole
    assert (tmp_path / "second/checkpoint-4/model.safetensors").read_bytes() == run.load(4, "model.safetensors")

    train("first", 12, "from_weights")
    [folder] = (tmp_path / "first").glob(".weights-*")
    kept = {"config.json", "generation_config.json", "model.safetensors", "trainer_state.json", "training_args.bin"}
    assert {path.name for path in folder.iterdir()} == kept
