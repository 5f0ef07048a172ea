"""slimmed.py PROJECT/RUN loop|sharded|changed [REF]: has a save with Adam slimmed, and loads what is left."""

import copy
import json
import os
import sys
import urllib.request

import torch
import torch.distributed as dist
from checks import refusal, same
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_model_state_dict

import ckpt

NAME = sys.argv[1]
CONFIG = {"lr": 0.01, "layers": [8, 4], "name": "tiny"}


def post(path):
    with urllib.request.urlopen(urllib.request.Request(os.environ["CKPT_URL"] + path, b"")) as reply:
        return json.load(reply)


def slim(step):
    post(f"/v1/runs/{NAME}/checkpoints/{step}/slim")


def train_step(model, optimizer):
    model(torch.randn(4, 8)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


def loop():
    model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.BatchNorm1d(64), torch.nn.Linear(64, 4))
    for name, buffer in {
        "narrow": torch.randn(3).bfloat16(),
        "mask": torch.ones(3) > 0,
        "none": torch.empty(0, 2),
    }.items():
        model.register_buffer(name, buffer)
    ema = torch.optim.swa_utils.AveragedModel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    run, weights, averages = ckpt.Run(NAME), {}, {}
    assert run.resume(from_weights=True) is None
    for step in (1, 2, 3):
        train_step(model, optimizer)
        ema.update_parameters(model)
        weights[step], averages[step] = copy.deepcopy((model.state_dict(), ema.state_dict()))
        state = {"model": model, "ema": ema, "optimizer": optimizer, "scheduler": scheduler}
        run.save(step, state | {"rng": ckpt.rng_state(), "config": CONFIG, "step": step})
    old = run.checkpoint(1).id
    assert same(run.checkpoint(1).load_weights(), weights[1])
    slim(1)

    checkpoint = run.checkpoint(1)
    assert (checkpoint.slim, run.checkpoint(2).slim, run.checkpoint(old).slimmed_to) == (True, False, checkpoint.id)
    assert checkpoint.files == ["model.safetensors", "other_tensors.safetensors", "values.json"]
    assert same(checkpoint.load(), weights[1])
    assert same(checkpoint.load("other_tensors.safetensors"), {f"ema.{name}": t for name, t in averages[1].items()})
    assert (checkpoint.load("values.json")["config"], checkpoint.load("values.json")["step"]) == (CONFIG, 1)
    assert {tensor.device.type for tensor in checkpoint.load(map_location="meta").values()} == {"meta"}
    assert same(checkpoint.load(map_location=lambda storage, _: storage), weights[1])
    assert same(run.checkpoint(old).load(), weights[1])
    assert "optimizer" in run.checkpoint(old).load("state.pt")

    post("/v1/admin/gc?wait=1")
    assert same(run.checkpoint(old).load(), weights[1])
    halves = {name: t.bfloat16() if t.is_floating_point() else t for name, t in weights[1].items()}
    assert same(run.checkpoint(old).load_weights(dtype="BF16"), halves)
    assert refusal(run.checkpoint(old).load, "state.pt").details["slimmed_to"] == checkpoint.id
    for claimed in run.claims("score", wait_s=0):
        assert same(claimed.load_weights(), weights[claimed.step])
        claimed.score(score=claimed.step)
    assert run.checkpoint(1).metrics["score"] == 1

    assert same(run.resume(2, from_weights=True), weights[2])
    assert refusal(run.resume).code == "weights_only"
    assert same(run.resume(1, from_weights=True), weights[1])
    assert same(run.resume(old, from_weights=True), weights[1])
    run.save(2, {"model": model, "optimizer": optimizer})
    assert set(run.resume()) == {"model", "optimizer"}
    run.close()


def changed():
    """The network changes a byte of the download."""
    assert refusal(ckpt.Run(NAME).checkpoint(sys.argv[3]).load).code == "digest_mismatch"


def sharded():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    def new_model():
        model = torch.nn.Sequential(torch.nn.Linear(8, 15), torch.nn.Linear(15, 3))
        return fully_shard(model, mesh=init_device_mesh("cpu", (2,)))

    def gathered(model):
        return {name: tensor.full_tensor() for name, tensor in model.state_dict().items()}

    dist.init_process_group("gloo")
    model = new_model()
    optimizer = torch.optim.AdamW(model.parameters())
    run, weights = ckpt.Run(NAME), {}
    run.start()
    for step in (1, 2):
        train_step(model, optimizer)
        weights[step] = gathered(model)
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
        run.save_dcp(step, state | {"config": CONFIG, "rng": torch.get_rng_state()})
    run.flush()
    dist.barrier()
    slim(1)

    assert "from_weights=True" in refusal(run.start, 1).hint
    checkpoint, model = run.start(1, from_weights=True), new_model()
    assert checkpoint.files == ["model.safetensors", "values.json"]
    assert checkpoint.load("values.json")["config.lr"] == CONFIG["lr"]
    assert "set_model_state_dict" in refusal(checkpoint.load_dcp, state).hint
    set_model_state_dict(model, checkpoint.load_weights(), options=StateDictOptions(full_state_dict=True))
    assert same(gathered(model), weights[1])
    assert same(run.checkpoint(2).load_weights(), weights[2])
    run.close()
    dist.destroy_process_group()


{"loop": loop, "changed": changed, "sharded": sharded}[sys.argv[2]]()
