"""A training loop that may be killed at any moment. Started again, it ends with the very same weights.

python train.py tinylm/baseline
torchrun --nproc-per-node 2 train.py tinylm/baseline
"""

import os
import sys

import torch
import torch.distributed as dist

import ckpt

STEPS = 60
SAVE_EVERY = 10

if "RANK" in os.environ:
    dist.init_process_group("gloo")
torch.manual_seed(int(os.environ.get("RANK", 0)))

model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(32, 1))
if dist.is_initialized():
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)

# From `resume` on it sends heartbeats, and a second job under this name is refused.
run = ckpt.Run(sys.argv[1])
step = 0
if state := run.resume():
    ckpt.unwrap(model).load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    schedule.load_state_dict(state["schedule"])
    ckpt.set_rng_state(state["rng"])
    step = state["step"]
    print(f"resumed from step {step}")
    del state  # the model has its own copy now
run.configure(keep={"last": 3}, stall_after_s=600)


def get_state():
    return {"model": model, "optimizer": optimizer, "schedule": schedule, "rng": ckpt.rng_state(), "step": step}


# Each rank has a random state of its own, so each saves its own file.
per_rank = dist.is_initialized()
with run, run.save_on_crash(get_state, per_rank=per_rank) as reached:
    while step < STEPS:
        inputs = torch.randn(16, 8)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        step += 1

        run.log(step, loss=loss, lr=schedule.get_last_lr()[0])
        if step % SAVE_EVERY == 0:
            run.save(step, get_state(), per_rank=per_rank)
        reached(step)

if dist.is_initialized():
    dist.destroy_process_group()
