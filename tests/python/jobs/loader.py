"""loader.py PROJECT/RUN: in step 2, SIGTERM reaches the job's whole process group, as it does under torchrun."""

import multiprocessing
import os
import subprocess
import sys

import torch

import ckpt

os.setpgrp()
with ckpt.Run(sys.argv[1]) as run, run.save_on_crash(lambda: b"state") as reached:
    for step, _ in enumerate(torch.utils.data.DataLoader(range(10), num_workers=1), 1):
        if step == 2:
            [worker] = multiprocessing.active_children()
            # From another process, since a worker leaves quietly when its own parent tells it to.
            subprocess.run(["bash", "-c", f"kill -TERM -- -{os.getpid()}"], start_new_session=True, check=True)
            os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        reached(step)
