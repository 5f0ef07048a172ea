"""Passes on what the registry doubts about a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ckpt._errors import logger

# A warning about the run comes with every save, and is worth reading once.
_told: set[tuple[str, str]] = set()


def warn_of_doubts(checkpoint: Mapping[str, Any], what: str) -> None:
    """`what` says what has just happened to the checkpoint, such as "was saved"."""
    run_name = f"{checkpoint['project']}/{checkpoint['run']}"
    for doubt in checkpoint.get("doubts", ()):
        message = "ckpt: step %d of %s %s, but is in doubt (%s): %s"
        logger.warning(message, checkpoint["step"], run_name, what, doubt["code"], doubt["message"])
    for warning in checkpoint.get("warnings", ()):
        if (run_name, warning) not in _told:
            _told.add((run_name, warning))
            logger.warning("ckpt: %s: %s", run_name, warning)
