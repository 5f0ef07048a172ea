"""A complete checkpoint in the registry, always reached by its id."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Callable
from urllib.parse import quote

from ckpt import _state
from ckpt._errors import Error, logger
from ckpt._files import CHUNK_BYTES, StrPath, make_folder, sha256, sync
from ckpt._hashing import TrailingHash
from ckpt._http import Api
from ckpt._patterns import Patterns, matching
from ckpt._ranks import Ranks
from ckpt._spool import Spool
from ckpt._transfer import download
from ckpt._values import numbers


class _BadCopyError(Exception):
    pass


class Checkpoint:
    """Comes from a Run. `files` lists its paths; the other attributes are the registry's, when it was asked."""

    def __init__(self, found: Mapping[str, Any], api: Api, spool: Spool, ranks: Ranks) -> None:
        self.id: str = found["id"]
        self.step: int = found["step"]
        self.attempt: str = found["attempt"]
        self.kind: str = found["kind"]
        self.doubts: list[dict[str, str]] = found.get("doubts", [])
        self.tags: list[str] = found["tags"]
        self.meta: dict[str, Any] = found["meta"]
        self.metrics = numbers(found["metrics"])
        self._files = {file["path"]: file for file in found["files"]}
        self.files: list[str] = list(self._files)
        self._route = f"/v1/runs/{found['project']}/{found['run']}/checkpoints/{self.id}"
        self._api = api
        self._spool = spool
        self._ranks = ranks

    def __repr__(self) -> str:
        return f"<ckpt.Checkpoint {self.id} at step {self.step}>"

    def load(self, path: str | None = None, *, weights_only: bool = True, map_location: Any = "cpu") -> Any:
        """The state in one file: by default the only one, or what `Run.save` wrote for this rank."""
        path = path or _state.choose(self.files, self._ranks.rank, self._ranks.size)

        def read(file: IO[bytes], verify: Callable[[], None]) -> Any:
            # A restricted load trusts no byte anyway, so the hash may finish beside it. Any other may run the bytes.
            if not weights_only:
                verify()
            file.seek(0)
            try:
                return _state.read(path, file, weights_only, map_location)
            finally:
                verify()

        with self._from_spool(path) as kept:
            if kept:
                return read(*kept)
        with tempfile.TemporaryFile(dir=self._spool.scratch()) as file, self._download(path, file) as verify:
            return read(file, verify)

    def load_dcp(self, state: dict[str, Any], *, weights_only: bool = True) -> None:
        """Fills `state` in place, as torch.distributed.checkpoint.load does. Every rank must call it."""
        from ckpt import _dcp_load

        with self._spool.staging() as folder:
            _dcp_load.load(state, folder, lambda path: self._place(path, folder), weights_only, self._ranks.size == 1)

    def download(self, folder: StrPath, *, include: Patterns = None, exclude: Patterns = None) -> Path:
        """Puts the files, or those that the patterns choose, into `folder`, each whole or not at all. Returns it."""
        paths = matching(self.files, include, exclude)
        if not paths:
            message = f"include={include!r} and exclude={exclude!r} leave no file of step {self.step}"
            raise Error("no_file", message, "see checkpoint.files")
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
        """Stores metrics of this very checkpoint, before it returns. That ends any lease for them."""
        scores = numbers({**(metrics or {}), **named})
        self._api.call("POST", f"{self._route}/metrics", scores)
        self.metrics.update(scores)

    def _file(self, path: str) -> Any:
        if path not in self._files:
            raise Error("no_file", f"step {self.step} has no file {path!r}", "see checkpoint.files")
        return self._files[path]

    @contextlib.contextmanager
    def _download(self, path: str, target: IO[bytes]) -> Iterator[Callable[[], None]]:
        """Fills `target`, and yields what waits for its hash and raises unless that is right."""
        file, route = self._file(path), f"{self._route}/files/{quote(path)}"

        def verify() -> None:
            if digest.finish() != file["sha256"]:
                message = f"{route} arrived with SHA-256 {digest.finish()}, not {file['sha256']}"
                hint = "something between here and the registry changed it; try again"
                raise Error("digest_mismatch", message, hint) from None

        with TrailingHash(target.fileno()) as digest:
            download(self._api, route, file["size"], target, digest)
            yield verify

    @contextlib.contextmanager
    def _from_spool(self, path: str) -> Iterator[tuple[IO[bytes], Callable[[], None]] | None]:
        """The spool's copy and its check, or None. If the check fails, the block is left without an error."""
        expected = self._file(path)["sha256"]

        def verify() -> None:
            with contextlib.suppress(OSError):
                if digest.finish() == expected:
                    return
            raise _BadCopyError

        try:
            file = self._spool.delivered(expected).open("rb")
        except OSError:
            yield None
            return
        with file, TrailingHash(file.fileno()) as digest:
            digest.reach(os.fstat(file.fileno()).st_size)
            try:
                yield file, verify
            except _BadCopyError:
                logger.warning("ckpt: the spool's copy of %s is damaged, so it is downloaded", path)

    def _fetch(self, path: str, target: IO[bytes]) -> None:
        with self._from_spool(path) as kept:
            if kept:
                source, verify = kept
                try:
                    shutil.copyfileobj(source, target, CHUNK_BYTES)
                finally:
                    verify()
                target.flush()
                return
        target.seek(0)
        target.truncate()
        with self._download(path, target) as verify:
            verify()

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
                self._fetch(path, output)
                os.fsync(output.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync(target.parent)
        return target
