"""Tells the processes that share a spool which of them still live.

Each process of an attempt holds a lock on a file of its own, named RUN.ATTEMPT.MACHINE.RANDOM, the first three as
digests. The kernel frees the lock when the process dies. So a file that is there and free is a dead process's.
"""

from __future__ import annotations

import contextlib
import enum
import fcntl
import hashlib
import os
import secrets
import socket
from pathlib import Path
from typing import IO

MOUNTS = Path("/proc/self/mounts")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# Shared file systems whose locks may be seen only on the machine that took them.
LOCAL_LOCK_TYPES = ("fuse", "beegfs", "gpfs", "9p", "virtiofs")
LOCAL_LOCK_OPTIONS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}

_files: set[IO[str]] = set()


def _close_in_child() -> None:
    """A child shares its parent's locks, and a DataLoader's worker may outlive a parent that is killed."""
    while _files:
        _files.pop().close()


os.register_at_fork(after_in_child=_close_in_child)


class State(enum.Enum):
    HELD = enum.auto()
    FREE = enum.auto()
    UNKNOWN = enum.auto()


class Lock:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._path = path
        unnamed = path.with_name(f"new.{path.name}")  # under its name, it must never be seen free
        self._file = unnamed.open("x")
        _files.add(self._file)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unnamed.rename(path)
        except OSError:
            self.release(leave_file=True)
            unnamed.unlink()
            raise

    def release(self, leave_file: bool) -> None:
        if not leave_file:
            with contextlib.suppress(OSError):
                self._path.unlink()
        _files.discard(self._file)
        self._file.close()


class Locks:
    """Those of one run, which `key` names."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder = folder
        self._run = _digest(key)

    def take(self, attempt: str | None) -> Lock | None:
        """None where the spool cannot be written, or has no locks. Nothing can then be told to be dead."""
        name = f"{self._run}.{_digest(attempt or '')}.{_machine()}.{secrets.token_hex(4)}"
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            return Lock(self._folder / name)
        except OSError:
            return None

    def is_held(self, name: str | None) -> bool:
        return bool(name and _probe(self._folder / name) is State.HELD)

    def states(self, attempt: str) -> set[State]:
        return {_probe(path) for path in self._paths(f"{_digest(attempt)}.*")}

    def sweep(self) -> None:
        for path in self._paths("*"):
            if _probe(path) is State.FREE:
                with contextlib.suppress(OSError):
                    path.unlink()

    def _paths(self, pattern: str) -> list[Path]:
        try:
            return list(self._folder.glob(f"{self._run}.{pattern}"))
        except OSError:
            return []


def _probe(path: Path) -> State:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that two who look do not see each other
            fcntl.flock(file, fcntl.LOCK_UN)
    except BlockingIOError:
        return State.HELD
    except OSError:
        return State.UNKNOWN
    return State.FREE if f".{_machine()}." in path.name or not _locks_locally(path) else State.UNKNOWN


def _locks_locally(path: Path) -> bool:
    try:
        mounts = [line.split() for line in MOUNTS.read_text(errors="replace").splitlines()]
    except OSError:
        return False
    real = path.resolve()
    above = [mount for mount in reversed(mounts) if real.is_relative_to(mount[1].replace("\\040", " "))]
    if not above:
        return False
    _, _, kind, options, *_ = max(above, key=lambda mount: len(mount[1]))
    return kind.startswith(LOCAL_LOCK_TYPES) or not LOCAL_LOCK_OPTIONS.isdisjoint(options.split(","))


def _machine() -> str:
    """The running kernel, which containers share whatever their host names."""
    try:
        return _digest(BOOT_ID.read_text())
    except OSError:
        return _digest(socket.gethostname())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
