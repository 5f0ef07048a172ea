"""mortal.py PROJECT/RUN: in the first attempt, rank 0 is killed after step 1. In the second, rank 1 is slow to save."""

import os
import signal
import sys

import torch.distributed as dist

import ckpt

# torchrun keeps its store through a restart, with the addresses of the workers that have died.
store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
dist.init_process_group("gloo", store=store, rank=int(os.environ["RANK"]), world_size=2)
with ckpt.Run(sys.argv[1]) as run:
    if run.start():
        print(f"resumed from step {run.resumed.step}")
        run.save(2, bytes(dist.get_rank() << 25), per_rank=True)
    else:
        run.save(1, b"weights")
        run.flush()
        if dist.get_rank() == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        signal.pause()
dist.destroy_process_group()
