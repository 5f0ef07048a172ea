"""tuned.py PROJECT formats|sharded|manual|heads [PATH]: fine-tunes that start from another run's checkpoint."""

import copy
import functools
import os
import sys
import urllib.request
from pathlib import Path

import torch
import torch.distributed as dist
from checks import refusal, same
from torch.distributed.checkpoint.state_dict import get_model_state_dict, get_state_dict, set_model_state_dict

import ckpt

PROJECT = sys.argv[1]


def new_model():
    return torch.nn.Sequential(torch.nn.Linear(8, 15), torch.nn.Linear(15, 3))


def trained(model):
    """Takes a step, and returns the optimizer."""
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(4, 8)).square().mean().backward()
    optimizer.step()
    return optimizer


def formats():
    model, weights = new_model(), {}
    with ckpt.Run(f"{PROJECT}/base") as base:
        for step, save in enumerate([base.save, base.save_dcp, base.save], start=1):
            save(step, dict(zip(("model", "optimizer"), get_state_dict(model, trained(model)))))
            weights[step] = copy.deepcopy(model.state_dict())
    urllib.request.urlopen(f"{os.environ['CKPT_URL']}/v1/runs/{base.name}/checkpoints/1/slim", b"").close()
    for ref, step in (1, 1), (2, 2), ("latest", 3):
        with ckpt.Run(f"{PROJECT}/from-{ref}") as run:
            assert same(run.resume(init=f"{base.name}@{ref}"), weights[step]), ref
            assert (run.resumed, run.init.step) == (None, step)
    assert "set_model_state_dict" in refusal(run.init.load_dcp, {"model": model.state_dict()}).hint
    assert "optimizer" in run.init.load("state.pt")


def sharded():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    def gathered(model):
        return {name: tensor.full_tensor() for name, tensor in model.state_dict().items()}

    dist.init_process_group("gloo")
    first, second = (fully_shard(new_model(), mesh=init_device_mesh("cpu", (2,))) for _ in range(2))
    with ckpt.Run(f"{PROJECT}/base") as base:
        base.start()
        whole = dict(zip(("model", "optimizer"), get_state_dict(first, trained(first))))
        base.save_dcp(7, whole)
    dist.barrier()
    with ckpt.Run(f"{PROJECT}/run") as run:
        checkpoint = run.start(init=f"{base.name}@latest")
        assert (run.resumed, run.init) == (None, checkpoint)
        assert refusal(checkpoint.load_dcp, whole).code == "weights_only"
        state = {"model": get_model_state_dict(second)}
        checkpoint.load_dcp(state)
        set_model_state_dict(second, state["model"])
        assert same(gathered(second), gathered(first))
    dist.destroy_process_group()


def manual():
    """Runs the manual's code for two attempts. Each step adds 1 to a weight that the base has brought to 100."""
    code = Path(sys.argv[3]).read_text().replace('"tinylm/', f'"{PROJECT}/').replace('"base/', f'"{PROJECT}/')
    with ckpt.Run(f"{PROJECT}/pretrain") as base:
        base.configure(best={"metric": "val_loss", "mode": "min"})
        base.save(50, {"model": {"weight": torch.full((1, 1), 100.0)}}, metrics={"val_loss": 1})

    def live(steps):
        model = torch.nn.Linear(1, 1, bias=False)
        optimizer = torch.optim.SGD(model.parameters(), lr=1)

        def train_step():
            model.weight.grad = -torch.ones(1, 1)
            optimizer.step()
            return 0.5

        names = {"ckpt": ckpt, "model": model, "optimizer": optimizer, "train_step": train_step}
        exec(code, names := names | {"steps": steps, "save_every": 2})
        names["run"].close()
        return names["start"], model.weight.item()

    assert [live(4), live(6)] == [(0, 104), (4, 106)]


def heads():
    """The run `base` holds the Trainer's folder at PATH, whose tied weights have one name."""
    import transformers

    from ckpt.hf import Callback

    config = transformers.AutoConfig.from_pretrained(sys.argv[3])
    args = transformers.TrainingArguments("unused", use_cpu=True, report_to=[])
    with ckpt.Run(f"{PROJECT}/run") as run:
        resume = functools.partial(Callback(run).resume, args, init=f"{PROJECT}/base@5")
        for kind in transformers.GPT2LMHeadModel, transformers.GPT2ForSequenceClassification:
            assert resume(model=(model := kind(config))) is None
            assert torch.equal(model.transformer.wte.weight, run.init.load()["transformer.wte.weight"])
        assert refusal(resume, model=new_model()).code == "wrong_model"


{"heads": heads, "formats": formats, "sharded": sharded, "manual": manual}[sys.argv[2]]()
