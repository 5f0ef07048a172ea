"""preempted.py PROJECT/RUN per_rank|shared [loader]: trains until SIGTERM. Its next attempt says what it resumed."""

import os
import sys

import torch
import torch.distributed as dist

import ckpt

dist.init_process_group()
rank, per_rank = dist.get_rank(), sys.argv[2] == "per_rank"
options = {"num_workers": 1, "worker_init_fn": lambda _: os.setpgrp()} if "loader" in sys.argv else {}
with ckpt.Run(sys.argv[1]) as run:
    if state := run.resume():
        os.write(1, f"rank {rank} resumed step {state['step']} of rank {state['rank']}\n".encode())
    else:
        with run.save_on_crash(lambda: state, per_rank=per_rank) as reached:
            for step, _ in enumerate(torch.utils.data.DataLoader(range(10**6), **options), 1):
                state = {"step": step, "rank": rank}
                reached(step)
                if step == 1:
                    os.write(1, f"rank {rank} trains as process {os.getpid()}\n".encode())
dist.destroy_process_group()
