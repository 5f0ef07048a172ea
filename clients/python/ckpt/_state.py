"""A state as one file: `state.EXT`, or `rankN.EXT` for one rank's. The extension tells how to read it."""

from __future__ import annotations

import contextlib
import json
import pickle
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ckpt import _safetensors
from ckpt._archive import Archive
from ckpt._buffer import Buffer
from ckpt._errors import Error
from ckpt._output import Contents, Output
from ckpt._tensors import to_cpu

EXTENSION = r"\.(?:pt|json|bytes)"
TORCH_MAGICS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")  # a zip, or a bare pickle


class StateContents(Contents):
    def __init__(self, state: Any, rank: int | None) -> None:
        self._state = state
        self._stem = "state" if rank is None else f"rank{rank}"
        is_bytes = isinstance(state, (bytes, bytearray, memoryview))
        self._extension = "bytes" if is_bytes else "pt" if "torch" in sys.modules else "json"
        self._is_detached = False

    def detach(self, buffer: Buffer) -> None:
        self._check()
        if self._extension == "pt":
            self._state = Archive(self._state, buffer)
        elif self._extension == "json":
            self._state = _json(self._state)
        elif not isinstance(self._state, bytes):
            self._state = buffer.copy_bytes(self._state)
        self._is_detached = True

    def write(self, output: Output) -> None:
        self._check()
        name = f"{self._stem}.{self._extension}"
        with output.create(name) as stream:
            if self._extension != "pt":
                stream.write(self._state if self._is_detached or self._extension == "bytes" else _json(self._state))
            elif self._is_detached:
                self._state.write(stream)
            else:
                with _interruptible():
                    sys.modules["torch"].save(to_cpu(self._state), stream)
        if self._extension == "pt":
            _warn_if_unsafe(output.folder / name)

    def _check(self) -> None:
        if self._state is None:
            raise TypeError("the state is None, which resume() could not tell from a fresh start")


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C, or a handler's exit, may strike inside our stream. torch then raises an error of its own over it."""
    earlier = sys.exc_info()[1]
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception) and cause is not earlier:
            cause = cause.__context__
        if cause is None or cause is earlier:
            raise
        raise cause from None


def _warn_if_unsafe(path: Path) -> None:
    import torch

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


def _json(state: Any) -> bytes:
    hint = "without torch imported, a state is bytes, or what JSON gives back unchanged; or use run.save_folder"
    try:
        text = json.dumps(state)
    except TypeError as error:
        raise TypeError(f"{error}: {hint}") from None
    if repr(json.loads(text)) != repr(state):
        raise TypeError(f"the state holds a tuple, a key that is not text, or the like: {hint}")
    return text.encode()


def read(path: str, file: IO[bytes], weights_only: bool, map_location: Any) -> Any:
    if path.endswith(".bytes"):
        return file.read()
    if path.endswith(".json"):
        return json.load(file)
    if path.endswith(".safetensors"):
        return _safetensors.read(path, file, map_location)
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
