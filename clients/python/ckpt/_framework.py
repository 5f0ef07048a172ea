"""What the modules for training frameworks share."""

from __future__ import annotations

import functools
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ckpt import _exit
from ckpt._checkpoint import Checkpoint
from ckpt._errors import Error
from ckpt._files import list_files
from ckpt._ranks import Ranks

ALONE_HINT = "if this process trains by itself, pass alone=True"


def check_ranks_can_talk(ranks: Ranks) -> None:
    if not ranks.can_talk:
        raise Error("no_attempt", "the launcher has several ranks, but torch.distributed is not set up", ALONE_HINT)


def only_numbers(values: Any) -> dict[str, Any]:
    """Frameworks pass on whatever the job logs, also text and images."""
    kept: dict[str, Any] = {}
    for name, value in (values or {}).items():
        if isinstance(value, Mapping):
            kept[name] = only_numbers(value)
        elif isinstance(value, (int, float)) or (hasattr(value, "item") and getattr(value, "shape", 0) in ((), (1,))):
            kept[name] = value if isinstance(value, (int, float)) else value.item()
    return {name: value for name, value in kept.items() if isinstance(value, (int, float, dict))}


def own_files(ranks: Ranks, folder: Path) -> set[str]:
    """Ranks have written to one disk or several. Each file falls to the first that sees it. Every rank must call it."""
    seen = ranks.together(lambda: list_files(folder) if folder.is_dir() or not ranks.rank else [])
    return set(seen[ranks.rank]).difference(*seen[: ranks.rank])


def fetch(checkpoint: Checkpoint) -> Path:
    """A folder in the spool with the checkpoint's files, which lasts until this process ends."""
    folder = checkpoint._spool.scratch() / "resumed" / checkpoint.id
    for stale in folder.parent.glob("*"):
        if stale != folder:
            shutil.rmtree(stale, ignore_errors=True)
    _exit.register(functools.partial(shutil.rmtree, folder, ignore_errors=True))
    return checkpoint.download(folder)


def fetch_together(ranks: Ranks, checkpoint: Checkpoint, has_it: bool = False) -> Path:
    """`fetch`, once for each spool that the ranks have. Every rank must call it."""
    place = (socket.gethostname(), checkpoint._spool.folder)
    is_first = ranks.gather(place).index(place) == ranks.rank
    folder = checkpoint._spool.folder / "resumed" / checkpoint.id
    ranks.together(lambda: is_first and not has_it and fetch(checkpoint))
    ranks.together(lambda: folder.is_dir() or fetch(checkpoint))  # containers may share a name, but no disk
    return folder
