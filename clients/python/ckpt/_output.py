"""What a save holds, and the folder that it is written to."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ckpt._buffer import Buffer
from ckpt._files import CHUNK_BYTES, StrPath, list_files
from ckpt._hashing import STRIDE_BYTES, TrailingHash
from ckpt._patterns import Patterns, matching


class Output:
    """An empty folder in the spool. Files that `create` makes are hashed while they are written and synced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.digests: dict[str, str] = {}

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """A stream that cannot seek. If a write fails, the block's end raises that."""
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            target.open("x+b", buffering=0) as file,
            TrailingHash(functools.partial(os.pread, file.fileno())) as digest,
        ):
            appender = _Appender(file.fileno(), digest)
            with io.BufferedWriter(appender, CHUNK_BYTES) as stream:
                yield stream
            if appender.failure:
                raise appender.failure
            os.fsync(file.fileno())
            self.digests[path] = digest.finish()


class _Appender(io.RawIOBase):
    """Keeps a failure for later, since torch would report a full disk as a wrong position in its archive."""

    def __init__(self, descriptor: int, digest: TrailingHash) -> None:
        self._descriptor = descriptor
        self._digest = digest
        self._size = 0
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        count = len(data)
        if not self.failure:
            try:
                count = os.write(self._descriptor, data[:STRIDE_BYTES])
                self._digest.reach(self._size + count)
            except OSError as error:
                self.failure = error.with_traceback(None)
        self._size += count
        return count


class Contents:
    """The files of one save, before they are written."""

    def write(self, output: Output) -> None:
        raise NotImplementedError

    def detach(self, buffer: Buffer) -> None:
        """Copies what `write` needs and lets go of the rest, so that it can run in any thread while the job goes on."""
        raise NotImplementedError

    def give_up(self, cause: BaseException) -> None:
        """A save in the background has failed, perhaps before `detach` or `write`. Tells any rank that waits for it."""


class FolderContents(Contents):
    def __init__(self, folder: StrPath, include: Patterns, exclude: Patterns, may_be_empty: bool) -> None:
        self._folder = Path(folder)
        self._patterns = (include, exclude)
        self._may_be_empty = may_be_empty

    def write(self, output: Output) -> None:
        paths = matching(list_files(self._folder), *self._patterns)
        if not paths and not self._may_be_empty:
            raise ValueError(f"{self._folder} has no files to save")
        for path in paths:
            if (self._folder / path).is_fifo():
                raise shutil.SpecialFileError(f"{self._folder / path} is a named pipe")
            with (self._folder / path).open("rb") as source, output.create(path) as target:
                shutil.copyfileobj(source, target, STRIDE_BYTES)
