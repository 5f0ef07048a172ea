"""dcp_loop.py: the README's lines for DCP, with sharded weights. HOLD_AT stops it for good at that step.

Steps 4 and 12 go through `dcp.save`, and step 8 through `dcp.async_save`. No value depends on the number of ranks.
"""

import os
import signal

import readme
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import ckpt

group = mesh = None
if "RANK" in os.environ:
    dist.init_process_group("gloo")
    group, mesh = dist.new_group(), init_device_mesh("cpu", (dist.get_world_size(),))
    os.environ["CKPT_SPOOL"] += os.environ["RANK"].lstrip("0")  # as on nodes that share no disk

weight = torch.arange(512.0).reshape(32, 16)
state = {"model": {"weight": distribute_tensor(weight, mesh, [Shard(0)]) if mesh else weight}, "step": 0}
save, load = readme.lines("torch.distributed.checkpoint")

with ckpt.Run(os.environ["RUN"]) as run:
    names = {"ckpt": ckpt, "dcp": dcp, "run": run, "state": state}
    exec(load, names)
    print(f"resumed from step {state['step']}.")
    pending = None
    for step in range(state["step"] + 1, 13):
        if str(step) == os.environ.get("HOLD_AT"):
            print("held")
            signal.pause()
        state["model"]["weight"].mul_(0.75).add_(step)
        state["step"] = step
        run.log(step, loss=1 / step)
        if step == 8:
            writer = ckpt.dcp.Writer(run, step, metrics={"val_loss": 0.5}, tags=["async"], thread_count=2)
            pending = dcp.async_save(state, storage_writer=writer, process_group=group)
        elif step % 4 == 0:
            if pending:
                pending.result()
            exec(save, {**names, "step": step})
if mesh:
    dist.destroy_process_group()
