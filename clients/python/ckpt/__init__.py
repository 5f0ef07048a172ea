"""Save, resume and evaluate training checkpoints with a ckptd registry.

    run = ckpt.Run("project/run")
    state = run.resume()
    run.save(step, state, metrics={"val_loss": 1.9})

The names below and `ckpt.hf.Callback` are the whole public API.
"""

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
