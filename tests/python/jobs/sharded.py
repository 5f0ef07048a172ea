"""sharded.py PROJECT/RUN save|load: a tensor that is sharded over the ranks, through torch.distributed.checkpoint."""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import ckpt

WHOLE = torch.arange(24.0).reshape(6, 4)

if "RANK" in os.environ:
    dist.init_process_group("gloo")
    os.environ["CKPT_SPOOL"] += os.environ["RANK"]  # as on nodes that share no disk


def shard(tensor):
    if not dist.is_initialized():
        return tensor
    return distribute_tensor(tensor, init_device_mesh("cpu", (dist.get_world_size(),)), [Shard(0)])


with ckpt.Run(sys.argv[1]) as run:
    checkpoint = run.start()
    if sys.argv[2] == "save":
        assert checkpoint is None
        run.save_dcp(7, {"model": {"weight": shard(WHOLE)}, "epoch": 3}, metrics={"val_loss": 0.5})
    else:
        state = {"model": {"weight": shard(torch.zeros(6, 4))}, "epoch": 0}
        checkpoint.load_dcp(state)
        weight = state["model"]["weight"]
        assert torch.equal(weight.full_tensor() if dist.is_initialized() else weight, WHOLE)
        assert (checkpoint.step, state["epoch"]) == (7, 3)
if dist.is_initialized():
    dist.destroy_process_group()
