"""Where a fetched file lands, and is hashed as it arrives: in a file, or in memory that is freed as torch reads it."""

from __future__ import annotations

import io
import mmap
import os
from typing import IO, Any, Callable

from ckpt._buffer import prefault
from ckpt._files import CHUNK_BYTES
from ckpt._hashing import TrailingHash

ReadInto = Callable[[memoryview], int]

FREE_BYTES = 2 << 20
SHORTEST_FREED_RUN = 64 << 10  # torch looks for the archive's directory in small reads, and then reads that again
ZIP_HEADER = b"PK\x03\x04"
ZIP_HEADER_BYTES = 30
ZIP_DESCRIPTOR_BYTES = 24


class Landing:
    """For a file of `size` bytes, of which `count` have arrived."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.count = 0

    def fill(self, fetch: Callable[[], None]) -> str:
        """Starts afresh, has `fetch` call `take` until all is there, and returns the SHA-256."""
        self.count = 0
        with TrailingHash(self._read) as self._digest:
            fetch()
            return self._digest.finish()

    def take(self, read_into: ReadInto) -> int:
        """Adds the next bytes, and returns how many. 0 means that the source has ended."""
        count = self._write(read_into, min(CHUNK_BYTES, self.size - self.count))
        self.count += count
        self._digest.reach(self.count)
        return count

    def _write(self, read_into: ReadInto, most: int) -> int:
        raise NotImplementedError

    def _read(self, count: int, offset: int) -> bytes | memoryview:
        raise NotImplementedError


class FileLanding(Landing):
    def __init__(self, size: int, file: IO[bytes]) -> None:
        super().__init__(size)
        self._file = file
        self._chunk = memoryview(bytearray(min(size, CHUNK_BYTES)))

    def _write(self, read_into: ReadInto, most: int) -> int:
        count = read_into(self._chunk[:most])
        self._file.seek(self.count)
        self._file.write(self._chunk[:count])
        self._file.flush()
        return count

    def _read(self, count: int, offset: int) -> bytes:
        return os.pread(self._file.fileno(), count, offset)


class MemoryLanding(Landing):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        # No huge pages: for memory that is used once, a virtual machine takes longer to supply them than they save.
        self.memory = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE)
        self._view = memoryview(self.memory)

    def _write(self, read_into: ReadInto, most: int) -> int:
        piece = self._view[self.count : self.count + most]
        prefault(piece)
        return read_into(piece)

    def _read(self, count: int, offset: int) -> memoryview:
        return self._view[offset : offset + count]


class RereadError(OSError):
    pass


class ReadOnce(io.RawIOBase):
    """Reads a landing, and frees what has been read, so that the file and its tensors together are one state.

    It frees runs of reads, across the gaps that a zip has around a record's data. A read of what was freed is a
    RereadError. torch hides what a read raises, Ctrl-C too, so the end of a `with` block raises that again.
    """

    def __init__(self, landing: MemoryLanding) -> None:
        self._memory = landing.memory
        self._view = memoryview(landing.memory)[: landing.size]
        self._freed = bytearray(landing.size // mmap.PAGESIZE + 1)  # 1 for each such page
        self._position = 0
        self._run_start = self._run_end = 0  # what has been read and not yet freed
        self._longest_gap = 0  # before a read that goes on with the run
        self._failure: BaseException | None = None

    def __exit__(self, *_: object) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure from None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, len(self._view))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        try:
            return self._read_into(memoryview(buffer).cast("B"))
        except BaseException as failure:
            self._failure = self._failure or failure
            raise

    def _read_into(self, target: memoryview) -> int:
        start = self._position
        end = min(start + len(target), len(self._view))
        if not 0 <= start < end:
            return 0
        if not 0 <= start - self._run_end <= self._longest_gap:
            if self._run_end - self._run_start >= SHORTEST_FREED_RUN:
                self._free(self._run_end)
            self._run_start = start
        if self._freed.find(1, start // mmap.PAGESIZE, (end - 1) // mmap.PAGESIZE + 1) >= 0:
            raise RereadError("this part of the file has been read already")
        while self._position < end:
            stop = min(end, (self._position // FREE_BYTES + 1) * FREE_BYTES)
            piece = target[self._position - start : stop - start]
            prefault(piece)
            piece[:] = self._view[self._position : stop]
            self._position = self._run_end = stop
            if stop - self._run_start >= SHORTEST_FREED_RUN + stop % FREE_BYTES:
                self._free(stop - stop % FREE_BYTES)
        is_header = end - start == ZIP_HEADER_BYTES and target[:4] == ZIP_HEADER
        name_and_extra = int.from_bytes(target[26:28], "little") + int.from_bytes(target[28:30], "little")
        self._longest_gap = name_and_extra if is_header else ZIP_DESCRIPTOR_BYTES
        return end - start

    def _free(self, end: int) -> None:
        first, last = -(-self._run_start // mmap.PAGESIZE), end // mmap.PAGESIZE
        self._freed[first:last] = b"\1" * (last - first)
        self._memory.madvise(mmap.MADV_DONTNEED, first * mmap.PAGESIZE, (last - first) * mmap.PAGESIZE)
        self._run_start = end
