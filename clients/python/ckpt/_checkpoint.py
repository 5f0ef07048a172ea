"""A complete checkpoint in the registry, always reached by its id."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, Callable, cast
from urllib.parse import quote

from ckpt import _state, _weights
from ckpt._errors import Error, logger
from ckpt._files import StrPath, make_folder, sha256, sync
from ckpt._http import Api
from ckpt._landing import FileLanding, Landing, MemoryLanding, ReadOnce, RereadError
from ckpt._patterns import Patterns, matching
from ckpt._ranks import Ranks
from ckpt._spool import Spool
from ckpt._transfer import copy, download, download_made
from ckpt._values import numbers

TENSOR_ENDINGS = (".pt", ".pth", ".bin", ".ckpt", ".safetensors")
SHARDED_WEIGHTS_HINT = (
    "load its weights on every rank: set_model_state_dict(model, checkpoint.load_weights(), "
    "options=StateDictOptions(full_state_dict=True))"
)


class Checkpoint:
    """A stored checkpoint, which comes from a `Run` or a `Registry`.

    It has `id`, `step`, `attempt`, `kind`, `tags`, `metrics`, `meta`, `doubts`, `slim`, `slimmed_to`, and `files`, a
    list of paths. Every download goes by id, goes on where it was cut, and is checked before anything reads it.

    Under the old id of a checkpoint that was slimmed, `slimmed_to` is the new id. Once the whole one has left the
    trash, asking for a file that was dropped raises `slimmed`.
    """

    def __init__(
        self,
        found: Mapping[str, Any],
        api: Api,
        spool: Spool,
        ranks: Ranks,
        from_weights: bool = False,
        is_init: bool = False,
    ) -> None:
        self.id: str = found["id"]
        self.step: int = found["step"]
        self.attempt: str = found["attempt"]
        self.kind: str = found["kind"]
        self.doubts: list[dict[str, str]] = found.get("doubts", [])
        self.slim: bool = found.get("slim", False)
        self.slimmed_to: str | None = found.get("slimmed_to")
        self.tags: list[str] = found["tags"]
        self.meta: dict[str, Any] = found["meta"]
        self.metrics = numbers(found["metrics"])
        self._files = {file["path"]: file for file in found["files"]}
        self.files: list[str] = list(self._files)
        self._dropped: set[str] = set(found.get("dropped_files", ()))
        self._from_weights = from_weights or is_init
        self._is_init = is_init
        self._route = f"/v1/runs/{found['project']}/{found['run']}/checkpoints/{self.id}"
        self._api = api
        self._spool = spool
        self._ranks = ranks

    def __repr__(self) -> str:
        return f"<ckpt.Checkpoint {self.id} at step {self.step}>"

    def load(self, path: str | None = None, *, weights_only: bool = True, map_location: Any = "cpu") -> Any:
        """Returns the state in one file: by default the only one, or what `Run.save` wrote for this rank.

        It reads torch, `.safetensors`, `.json` and `.bytes` files. For a slim checkpoint, its old id, an `init`, and a
        start `from_weights`, the default is `load_weights()`. If slimming split a torch file, the rest of it is in
        `values.json` and `other_tensors.safetensors`.

        A file with more than tensors and plain values raises `unsafe_pickle` unless you pass `weights_only=False`.
        **That lets whoever can write to the run execute code in your job.**

        A state for the CPU is held in memory once, so drop it when your model has loaded it. With another
        `map_location` it passes through a temporary file in the spool.
        """
        if not path and (self.slim or self.slimmed_to or self._from_weights):
            return self.load_weights(map_location=map_location)
        path = path or _state.choose(self.files, self._ranks.rank, self._ranks.size)
        fetch = functools.partial(self._fetch, path)
        return self._read(path, self._file(path)["size"], fetch, weights_only, map_location)

    def load_weights(self, *, map_location: Any = "cpu", dtype: str | None = None) -> dict[str, Any]:
        """Returns the model's state dict, whether the checkpoint is whole or slim. Nothing is unpickled.

        With a `dtype` of "BF16", "F16" or "F32", the registry casts the floats before it sends them. Tied weights that
        transformers saved have only one of their names, so load those with `strict=False`.
        """
        if self.slimmed_to:
            found = self._api.call("GET", f"{self._route.rpartition('/')[0]}/{self.slimmed_to}")
            if found["slim"]:
                slim = Checkpoint(found, self._api, self._spool, self._ranks)
                return slim.load_weights(map_location=map_location, dtype=dtype)
        query = f"?dtype={quote(str(dtype))}" if dtype else ""
        export = _weights.describe(self._api, f"{self._route}/{_weights.NAME}{query}")
        weights: dict[str, Any] = {}
        for path in () if dtype else _weights.stored_as(self._api, export, self._files):
            weights.update(self.load(path, map_location=map_location))
        fetch = functools.partial(download_made, self._api, export.route, export.etag)
        return weights or dict(self._read(_weights.NAME, export.size, fetch, True, map_location))

    def load_dcp(self, state: dict[str, Any], *, weights_only: bool = True) -> None:
        """Fills a sharded `state` in place. Every rank must call it, and downloads only the shards that it reads.

        Unlike `dcp.load`, it restricts unpickling unless `weights_only=False`. From an `init`, pass the model alone. A
        slim checkpoint has no shards and raises `weights_only`; then call this on every rank:

            set_model_state_dict(model, checkpoint.load_weights(), options=StateDictOptions(full_state_dict=True))
        """
        self._check_shards()
        self._check_sharded_init(state)
        from ckpt import _dcp_load

        _dcp_load.load(self, state, weights_only, self._ranks.size == 1)

    def download(self, folder: StrPath, *, include: Patterns = None, exclude: Patterns = None) -> Path:
        """Puts the files, or those that the patterns choose, into `folder`, and returns it.

        Each file arrives whole or not at all. Those that are already right are skipped, and others are left alone.
        """
        paths = matching(self.files, include, exclude)
        if not paths:
            message = f"include={include!r} and exclude={exclude!r} leave no file of step {self.step}"
            raise Error("no_file", message, "see checkpoint.files")
        self._check_survival(paths)
        for path in paths:
            try:
                self._place(path, Path(folder))
            except OSError as cause:
                if cause.errno != errno.ENAMETOOLONG:
                    raise
                hint = "leave it out with exclude=, and read it with load(path) or fetch it with curl"
                raise Error("bad_path", f"{path!r} is too long for the file system of {folder}", hint) from cause
        return Path(folder)

    def score(self, metrics: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Stores scores of this checkpoint, as in `score(mmlu=0.41)`, and ends any lease for them.

        Use this and not `Run.log` for what `best` and retention should see: a logged point does not reach a checkpoint
        that an earlier attempt saved.
        """
        scores = numbers({**(metrics or {}), **named})
        self._api.call("POST", f"{self._route}/metrics", scores)
        self.metrics.update(scores)

    def _file(self, path: str) -> Any:
        self._check_survival([path])
        if path not in self._files:
            raise Error("no_file", f"step {self.step} has no file {path!r}", "see checkpoint.files")
        return self._files[path]

    def _check_shards(self) -> None:
        if ".metadata" in self._dropped or (self.slim and ".metadata" not in self._files):
            raise Error("weights_only", f"step {self.step} is slim, and has no shards", SHARDED_WEIGHTS_HINT)
        if self._is_init and ".metadata" not in self._files:
            raise Error("weights_only", "the checkpoint that `init` names has no shards", SHARDED_WEIGHTS_HINT)

    def _check_sharded_init(self, state: dict[str, Any]) -> None:
        """Code that was written for a resume would take over the other run's optimizer and step."""
        if self._is_init and len(state) > 1 and not all(hasattr(value, "shape") for value in state.values()):
            message = f"a start from `init` takes only the weights, but the state has {', '.join(list(state)[:3])}"
            hint = 'while run.resumed is None, load the model alone: checkpoint.load_dcp({"model": model_state})'
            raise Error("weights_only", message, hint)

    def _check_survival(self, paths: Iterable[str]) -> None:
        """An old id still lists the files that it has lost."""
        if self.slimmed_to and (lost := sorted(self._dropped.intersection(paths))):
            message = f"step {self.step} was slimmed to {self.slimmed_to}, and has lost {', '.join(lost[:3])}"
            hint = f"load_weights() still works, and run.checkpoint({self.slimmed_to!r}) has all that is left"
            raise Error("slimmed", message, hint, details={"slimmed_to": self.slimmed_to})

    def _read(
        self, path: str, size: int, fetch: Callable[[Landing], None], weights_only: bool, map_location: Any
    ) -> Any:
        # Tensors that stay on the CPU need this much memory anyway. A state that goes elsewhere may not fit there.
        if path.endswith(TENSOR_ENDINGS) and str(map_location) == "cpu":
            with contextlib.suppress(RereadError):
                return _read_through_memory(path, size, fetch, weights_only)
        with tempfile.TemporaryFile(dir=self._spool.scratch()) as file:
            fetch(FileLanding(size, file))
            file.seek(0)
            return _state.read(path, file, weights_only, map_location)

    def _fetch(self, path: str, target: Landing) -> None:
        digest = self._file(path)["sha256"]
        kept = self._spool.delivered(digest)
        if os.path.exists(kept):
            if copy(kept, digest, target):
                return
            logger.warning("ckpt: the spool's copy of %s could not be used, so it is downloaded", path)
        download(self._api, f"{self._route}/files/{quote(path)}", digest, target)

    def _place(self, path: str, folder: Path) -> Path:
        file = self._file(path)
        target = folder / path
        if {"", ".", ".."} & set(path.split("/")) or not target.parent.resolve().is_relative_to(folder.resolve()):
            raise Error("bad_path", f"{path!r} would land outside {folder}", "download into an empty folder")
        if target.is_file() and target.stat().st_size == file["size"] and sha256(target) == file["sha256"]:
            return target
        make_folder(target.parent)
        partial = target.with_name(f".ckpt-{secrets.token_hex(8)}.part")
        try:
            with partial.open("x+b") as output:
                self._fetch(path, FileLanding(file["size"], output))
                os.fsync(output.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync(target.parent)
        return target


def _read_through_memory(path: str, size: int, fetch: Callable[[Landing], None], weights_only: bool) -> Any:
    landing = MemoryLanding(size)
    fetch(landing)
    with ReadOnce(landing) as reader:
        return _state.read(path, cast(IO[bytes], reader), weights_only, "cpu")
