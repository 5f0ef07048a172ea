"""Save, resume and evaluate training checkpoints with a ckptd registry.

    run = ckpt.Run("project/run")
    state = run.resume()
    run.save(step, state, metrics={"val_loss": 1.9})

A training job uses a `Run`, and a notebook uses a `Registry`. The modules `ckpt.lightning`, `ckpt.accelerate`,
`ckpt.hf` and `ckpt.dcp` connect a run to a framework. Each is imported, with its framework, when it is first used.
A name that starts with an underscore is private.

The first three set the run's `config` if it has none, and only warn if they cannot. They mask secrets as `Run.start`
does. An object that is not plain data gives only the name of its class, and a text of over 4,096 characters only its
length.
"""

import importlib
from types import ModuleType

from ckpt._checkpoint import Checkpoint
from ckpt._errors import Error
from ckpt._records import CheckpointInfo, RunInfo
from ckpt._registry import Registry
from ckpt._rng import rng_state, set_rng_state
from ckpt._run import Run
from ckpt._tensors import unwrap

__all__ = [
    "Checkpoint",
    "CheckpointInfo",
    "Error",
    "Registry",
    "Run",
    "RunInfo",
    "rng_state",
    "set_rng_state",
    "unwrap",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("accelerate", "dcp", "hf", "lightning"):
        return importlib.import_module(f"ckpt.{name}")
    raise AttributeError(f"module 'ckpt' has no attribute {name!r}")
