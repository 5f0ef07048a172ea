"""held.py FOLDER SCRIPT ARGS...: runs a script, and holds it at each step N until FOLDER/N is gone."""

import runpy
import sys
import time
from pathlib import Path

import ckpt

folder = Path(sys.argv[1])
log = ckpt.Run.log


def log_when_released(run, step, *arguments, **named):
    if (folder / str(step)).exists():
        print(f"held at {step}")
    while (folder / str(step)).exists():
        time.sleep(0.01)
    log(run, step, *arguments, **named)


ckpt.Run.log = log_when_released
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
