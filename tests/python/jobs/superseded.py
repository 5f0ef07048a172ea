"""superseded.py PROJECT/RUN save|reached: ranks that train until they are superseded, and say at which step."""

import itertools
import sys

import torch.distributed as dist

import ckpt

dist.init_process_group("gloo")
run = ckpt.Run(sys.argv[1])
run.start()
print("started")
try:
    if sys.argv[2] == "save":
        for step in itertools.count(1):
            dist.barrier()
            run.save(step, b"weights")
    else:
        with run.save_on_crash(lambda: b"weights") as reached:
            for step in itertools.count(1):
                if dist.get_rank() == 0:
                    run.save(step, b"weights")
                reached(step)
except ckpt.Error as error:
    print(f"{error.code} at {step}")
dist.barrier()
dist.destroy_process_group()
