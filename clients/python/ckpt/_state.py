"""A state as one file: `state.EXT`, or `rankN.EXT` for one rank's. The extension tells how to read it."""

from __future__ import annotations

import json
import pickle
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from ckpt._errors import Error
from ckpt._tensors import to_cpu

EXTENSION = r"\.(?:pt|json|bytes)"
TORCH_MAGICS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")  # a zip, or a bare pickle


def write(state: Any, folder: Path, rank: int | None) -> None:
    if state is None:
        raise TypeError("the state is None, which resume() could not tell from a fresh start")
    stem = "state" if rank is None else f"rank{rank}"
    if isinstance(state, (bytes, bytearray, memoryview)):
        (folder / f"{stem}.bytes").write_bytes(state)
    elif "torch" in sys.modules:
        _write_torch(state, folder / f"{stem}.pt")
    else:
        _write_json(state, folder / f"{stem}.json")


def _write_torch(state: Any, path: Path) -> None:
    import torch

    torch.save(to_cpu(state), path)
    # Better learnt at the first save than at the first restart.
    try:
        unsafe = ", ".join(sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path)))
    except AttributeError:  # before torch 2.6
        return
    except pickle.UnpicklingError:
        unsafe = "an unusual value"
    if unsafe:
        message = f"the state holds {unsafe}, so only resume(weights_only=False) will load it"
        warnings.warn(message, stacklevel=1)


def _write_json(state: Any, path: Path) -> None:
    hint = "without torch imported, a state is bytes, or what JSON gives back unchanged; or use run.save_folder"
    try:
        text = json.dumps(state)
    except TypeError as error:
        raise TypeError(f"{error}: {hint}") from None
    if repr(json.loads(text)) != repr(state):
        raise TypeError(f"the state holds a tuple, a key that is not text, or the like: {hint}")
    path.write_text(text)


def read(path: str, file: IO[bytes], weights_only: bool, map_location: Any) -> Any:
    if path.endswith(".bytes"):
        return file.read()
    if path.endswith(".json"):
        return json.load(file)
    if not file.read(4).startswith(TORCH_MAGICS):
        raise Error("unknown_format", f"{path} is not a torch file", "fetch it with run.start().download(FOLDER)")
    file.seek(0)
    import torch

    try:
        return torch.load(file, weights_only=weights_only, map_location=map_location)
    except pickle.UnpicklingError as error:
        if not weights_only:
            raise
        raise needs_trust(path) from error


def needs_trust(path: str) -> Error:
    hint = "if you trust whoever can write to this run, pass weights_only=False, which lets the file run any code"
    return Error("unsafe_pickle", f"{path} holds more than tensors and plain values", hint)


def choose(paths: Sequence[str], rank: int, world_size: int) -> str:
    """The file that holds this rank's state."""
    by_rank = {int(found[1]): path for path in paths if (found := re.fullmatch(rf"rank(\d+){EXTENSION}", path))}
    if by_rank and sorted(by_rank) == list(range(world_size)):
        return by_rank[rank]
    if by_rank:
        message = f"the checkpoint has a file for each of {len(by_rank)} ranks, and this job has {world_size}"
        raise Error("wrong_world_size", message, "run as many ranks, or name a file: checkpoint.load('rank0.pt')")
    states = [path for path in paths if re.fullmatch(f"state{EXTENSION}", path)] or paths
    if len(states) == 1:
        return states[0]
    hint = "run.start() gives the checkpoint; use its load(PATH), download(FOLDER) or load_dcp(STATE)"
    raise Error("ambiguous", f"the checkpoint has {len(paths)} files, such as {', '.join(paths[:3])}", hint)
