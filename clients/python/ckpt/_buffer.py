"""Memory for whole states, such as the buffer that holds one from `save(wait=False)` until it is in the spool."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
import sys
from collections.abc import Sequence
from typing import Any, Callable

ALIGNMENT = 64
SPARE_BYTES = 2 << 20  # a state whose small parts grow still fits; pages that are never written cost nothing
MADV_HUGEPAGE = 14
MADV_WIPEONFORK = 18  # or else each fork of a DataLoader's worker would make the next save copy every page twice
MADV_POPULATE_WRITE = 23
SHORTEST_PREFAULT_BYTES = 64 << 10
CUDA_HOST_REGISTER_PORTABLE = 1


class Buffer:
    """One mapping, as large as the largest state so far. A copy is valid until the next one is made."""

    def __init__(self) -> None:
        self._memory: mmap.mmap | None = None
        self._unpin: Callable[[], object] | None = None

    def copy_bytes(self, data: bytearray | memoryview) -> memoryview:
        source = memoryview(data).cast("B")
        copy = memoryview(self._reserve(len(source)))[: len(source)]
        copy[:] = source
        return copy

    def copy_tensors(self, tensors: Sequence[Any]) -> list[Any]:
        """Contiguous copies on the CPU, each with a storage of exactly its size. They are complete on return."""
        import torch

        sizes = [tensor.numel() * tensor.element_size() for tensor in tensors]
        offsets = [0, *itertools.accumulate(size + -size % ALIGNMENT for size in sizes)]
        memory = self._reserve(offsets[-1])
        if not self._unpin and (device := next((tensor.device for tensor in tensors if tensor.is_cuda), None)):
            self._unpin = _pin(memory, device)

        def place(tensor: Any, offset: int) -> Any:
            if not tensor.numel():
                return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
            return torch.frombuffer(memory, dtype=tensor.dtype, count=tensor.numel(), offset=offset).view(tensor.shape)

        with torch.no_grad():
            return [place(tensor, offset).copy_(tensor) for tensor, offset in zip(tensors, offsets)]

    def release(self) -> None:
        """The memory goes with the last copy that refers to it."""
        unpin, self._unpin, self._memory = self._unpin, None, None
        if unpin:
            unpin()

    def _reserve(self, size: int) -> mmap.mmap:
        if self._memory is None or len(self._memory) < size:
            self.release()
            self._memory = mmap.mmap(-1, size + -size % SPARE_BYTES + SPARE_BYTES, mmap.MAP_PRIVATE)
            for advice in (MADV_HUGEPAGE, MADV_WIPEONFORK) if sys.platform == "linux" else ():
                with contextlib.suppress(OSError):
                    self._memory.madvise(advice)
        return self._memory


def prefault(target: memoryview) -> None:
    """Asks for the pages of memory that is about to be filled, all at once. That is cheaper than a fault for each."""
    if len(target) >= SHORTEST_PREFAULT_BYTES and sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):  # and a kernel that does not know the advice only refuses it
            _populator()(target)


@functools.cache
def _populator() -> Callable[[memoryview], None]:
    import ctypes

    madvise = ctypes.CDLL(None).madvise

    def populate(target: memoryview) -> None:
        address = ctypes.addressof(ctypes.c_char.from_buffer(target))
        lead = address % mmap.PAGESIZE
        madvise(ctypes.c_void_p(address - lead), ctypes.c_size_t(lead + len(target)), MADV_POPULATE_WRITE)

    return populate


def _pin(memory: mmap.mmap, device: Any) -> Callable[[], object]:
    """Lets the GPU write there directly, and returns what undoes that.

    torch's own pinned memory would round the size up to a power of two, and keep it after `release`.
    """
    import torch

    whole, pid = torch.frombuffer(memory, dtype=torch.uint8), os.getpid()
    with torch.cuda.device(device):
        status = torch.cuda.cudart().cudaHostRegister(whole.data_ptr(), len(memory), CUDA_HOST_REGISTER_PORTABLE)
    torch.cuda.check_error(int(status))

    def unpin() -> None:
        if os.getpid() == pid:
            with torch.cuda.device(device):
                torch.cuda.cudart().cudaHostUnregister(whole.data_ptr())

    return unpin
