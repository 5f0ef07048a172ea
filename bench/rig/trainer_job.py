"""trainer_job.py WAY PROJECT/RUN FOLDER MEBIBYTES SAVES: one process of bench/trainer.py, in the torch environment."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import torch

import ckpt

TENSORS = 300

way, name, folder, mebibytes, saves = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5])
seconds: list[float] = []
cpu_seconds: list[float] = []


def memory_bytes(field):
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")
    return memory_bytes("VmRSS")


def cpu_now():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work, *arguments):
    began, cpu = time.perf_counter(), cpu_now()
    result = work(*arguments)
    seconds.append(time.perf_counter() - began)
    cpu_seconds.append(cpu_now() - cpu)
    return result


def curl_and_load():
    url = f"{os.environ['CKPT_URL']}/v1/runs/{name}/checkpoints/latest/file"
    subprocess.run(["curl", "-fsS", "-o", folder / "state.pt", url], check=True)
    return torch.load(folder / "state.pt", weights_only=True, map_location="cpu")


def measure_resume(run):
    before = forget_peak()
    state = timed(run.resume if way == "resume" else curl_and_load)
    assert len(state["model"]) == TENSORS
    return before


def measure_saves(run):
    """Between saves the weights change, and all that the last save began has ended."""
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

    count = (mebibytes << 20) // 4 // TENSORS
    weights = {f"layers.{index}.weight": torch.rand(count) for index in range(TENSORS)}
    state = {"model": weights, "epoch": 1}
    # It keeps its buffers. The options that are off need a GPU or a second process, or return before the copy is made.
    stager = DefaultStager(StagingOptions(False, False, False, False))
    target = folder / "peer"

    def torch_save(_):
        with (target / "state.pt").open("wb") as file:
            torch.save(state, target / "state.pt")
            os.fsync(file.fileno())

    save = {
        "save": lambda step: run.save(step, state),
        "save_later": lambda step: run.save(step, state, wait=False),
        "save_dcp_later": lambda step: run.save_dcp(step, state, wait=False),
        "async_save": lambda _: dcp.async_save(state, checkpoint_id=target, no_dist=True),
        "async_save_reusing": lambda _: dcp.async_save(state, checkpoint_id=target, no_dist=True, async_stager=stager),
        "torch_save": torch_save,
    }[way]
    if way.startswith("save"):
        run.start()
    before = forget_peak()
    for step in range(saves):
        target.mkdir()
        for tensor in weights.values():
            tensor.add_(1)
        if future := timed(save, step):
            future.result()
        run.flush()
        shutil.rmtree(target)
    return before


warnings.filterwarnings("ignore", "torch.distributed is|TypedStorage is")
with ckpt.Run(name) as run:
    before = (measure_resume if way in ("resume", "curl_and_load") else measure_saves)(run)
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_bytes": memory_bytes("VmHWM") - before}))
