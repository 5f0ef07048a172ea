"""Hashes a file while it is being written, on another core."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from typing import Callable

STRIDE_BYTES = 4 << 20  # large, since the thread must win the interpreter's lock back after each


class TrailingHash:
    """The SHA-256 of what `read(count, offset)` gives back, as far as `reach` has said. Use it in a `with`."""

    def __init__(self, read: Callable[[int, int], bytes | memoryview]) -> None:
        self._read = read
        self._digest = hashlib.sha256()
        self._hashed = self._size = 0
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._stopped = False

    def __enter__(self) -> TrailingHash:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def reach(self, size: int) -> None:
        """The first `size` bytes are in the file, and will not change."""
        with self._changed:
            self._size = size
            if size - self._hashed < STRIDE_BYTES:
                return
            self._changed.notify()
        if not self._thread:
            thread = threading.Thread(target=self._follow, name="ckpt-hash", daemon=True)
            with contextlib.suppress(RuntimeError):  # Python starts no thread while it exits
                thread.start()
                self._thread = thread

    def finish(self) -> str:
        """Hashes what is left. So a read that failed in the thread is tried again here, where it can be raised."""
        self._stop()
        while self._hashed < self._size and self._hash_next():
            pass
        return self._digest.hexdigest()

    def _stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()
        if self._thread:
            self._thread.join()

    def _follow(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped or self._size - self._hashed >= STRIDE_BYTES)
                if self._stopped or not self._hash_next():
                    return

    def _hash_next(self) -> int:
        data = self._read(min(STRIDE_BYTES, self._size - self._hashed), self._hashed)
        self._digest.update(data)
        self._hashed += len(data)
        return len(data)
