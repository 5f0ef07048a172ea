"""What the jobs share. Each runs as `PREFIX/bin/python NAME_job.py OUT_DIR` and saves under OUT_DIR/VARIANT/.

OUT_DIR/expected.json then holds, for each variant:

    saves   {path relative to the variant's folder: the step or epoch as the framework counts it, or null}
    best    the step or epoch of the best save, or null where the framework names none
    metric  the name that the framework chose the best by, or null
    mode    "min", "max" or null
    curves  the names that it logged: TensorBoard's scalars, and the columns of a CSV log but for epoch and step

A variant that is a single save has the one path ".".

Frameworks read their settings as they are imported, so a job imports this module before them.
"""

import atexit
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

# The scores that jobs report for their three saves. A real score of a tiny model would not reliably peak in the middle.
LOSSES = (0.75, 0.25, 0.5)
ACCURACIES = (0.25, 0.75, 0.5)

# Caches and settings, which would otherwise go to the user's home. A job's ranks share their parent's.
if "JOB_SCRATCH" not in os.environ:
    os.environ["JOB_SCRATCH"] = tempfile.mkdtemp(prefix="job")
    atexit.register(shutil.rmtree, os.environ["JOB_SCRATCH"], ignore_errors=True)
SCRATCH = Path(os.environ["JOB_SCRATCH"])

os.environ.update(
    ACCELERATE_USE_CPU="true",
    CUDA_VISIBLE_DEVICES="",
    DO_NOT_TRACK="1",
    DS_ACCELERATOR="cpu",
    GLOO_SOCKET_IFNAME="lo",
    HF_DATASETS_OFFLINE="1",
    HF_HOME=str(SCRATCH / "huggingface"),
    HF_HUB_DISABLE_PROGRESS_BARS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    JAX_PLATFORMS="cpu",
    KERAS_BACKEND="tensorflow",
    KERAS_HOME=str(SCRATCH / "keras"),
    MPLCONFIGDIR=str(SCRATCH / "matplotlib"),
    OMP_NUM_THREADS="1",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On Linux too, this keeps Ray on loopback.
    RAY_USAGE_STATS_ENABLED="0",
    TF_CPP_MIN_LOG_LEVEL="2",
    TOKENIZERS_PARALLELISM="false",
    TORCH_EXTENSIONS_DIR=str(SCRATCH / "extensions"),
    TRITON_CACHE_DIR=str(SCRATCH / "triton"),
    WANDB_MODE="disabled",
    YOLO_AUTOINSTALL="false",
    YOLO_CONFIG_DIR=str(SCRATCH),
    YOLO_OFFLINE="true",
)


def expect(saves, *, best=None, metric=None, mode=None, curves=()):
    """One variant's entry in expected.json."""
    paths = {os.path.relpath(path): step for path, step in saves.items()}
    return {"saves": paths, "best": best, "metric": metric, "mode": mode, "curves": sorted(set(curves))}


def run(*variants):
    """Calls each function inside a new folder of its name, and writes what they return to expected.json."""
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} OUT_DIR")
    out = Path(sys.argv[1]).resolve()
    expected = {}
    for variant in variants:
        folder = out / variant.__name__
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        expected[variant.__name__] = variant()
    if os.environ.get("RANK", "0") == "0":
        (out / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


def on_two_ranks(function):
    """Calls it in two gloo ranks and returns rank 0's answer. They are forked, which saves importing torch again."""
    import multiprocessing

    import torch.distributed as dist
    import torch.multiprocessing

    answers = multiprocessing.get_context("fork").SimpleQueue()
    meeting = Path(tempfile.mkdtemp(dir=SCRATCH)) / "store"

    def rank_main(rank):
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
        # Some frameworks insist on these, though the ranks meet through a file.
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
        dist.init_process_group("gloo", init_method=meeting.as_uri(), rank=rank, world_size=2)
        answer = function()
        dist.barrier()
        if rank == 0:
            answers.put(answer)

    torch.multiprocessing.start_processes(rank_main, nprocs=2, start_method="fork")
    return answers.get()


def tensorboard_curves(folder="."):
    """The names of the scalars in all event files under a folder, as TensorBoard reads them."""
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    names = set()
    for path in Path(folder).rglob("*tfevents*"):
        for event in EventFileLoader(str(path)).Load():
            names.update(v.tag for v in event.summary.value if v.metadata.plugin_data.plugin_name == "scalars")
    return names


def csv_curves(path):
    """The columns of a CSV log, other than those that count."""
    header = Path(path).read_text().partition("\n")[0]
    return {name.strip() for name in header.split(",")} - {"epoch", "step"}
