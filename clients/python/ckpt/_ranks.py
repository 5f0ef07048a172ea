"""This process's place in its job, and the means for ranks to agree."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Callable, TypeVar

from ckpt._errors import Error, explain

T = TypeVar("T")


class Ranks:
    """Looks each time that it is asked, since a process group may begin after the Run was made."""

    def __init__(self, alone: bool) -> None:
        self._alone = alone

    def _group(self) -> Any:
        """torch.distributed, if the job has set it up."""
        dist = sys.modules.get("torch.distributed")
        return dist if not self._alone and dist and dist.is_available() and dist.is_initialized() else None

    def _place(self) -> tuple[int, int]:
        if dist := self._group():
            return dist.get_rank(), dist.get_world_size()
        # Not SLURM_NTASKS: a batch script has that too, though it runs once.
        for rank, size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
            if not self._alone and os.environ.get(rank) and os.environ.get(size):
                return int(os.environ[rank]), int(os.environ[size])
        return 0, 1

    @property
    def rank(self) -> int:
        return self._place()[0]

    @property
    def size(self) -> int:
        return self._place()[1]

    @property
    def world(self) -> object:
        """The job's process group, or None."""
        dist = self._group()
        return dist.group.WORLD if dist else None

    @property
    def can_talk(self) -> bool:
        return self.size == 1 or bool(self._group())

    def gather(self, value: T) -> list[T]:
        """Every rank's value, once all have called. Ranks that cannot talk get only their own."""
        if self.size == 1 or not self.can_talk:
            return [value]
        values = [value] * self.size
        self._group().all_gather_object(values, value)
        return values

    def together(self, work: Callable[[], T]) -> list[T]:
        """Gathers what `work` returns. If it fails on one rank it fails on all, so that none is left waiting."""
        try:
            result = work()
        except Exception as cause:
            self.gather(explain(f"rank {self.rank}", cause))
            raise
        results = self.gather(result)
        for other in results:
            if isinstance(other, Error):
                raise other
        return results

    def first_word(self, key: str, word: str) -> str:
        """The first word, other than "", that any rank has offered for `key`. No rank waits for another."""
        if self.size == 1 or not (dist := self._group()):
            return word
        try:
            return str(dist.distributed_c10d._get_default_store().compare_set(f"ckpt/{key}", "", word).decode())
        except (AttributeError, RuntimeError):  # the process that held the store has ended
            return word

    def on_any(self, flag: bool) -> bool:
        """Like any(gather(flag)), but cheap enough for every step."""
        if self.size == 1 or not self.can_talk:
            return flag
        import torch

        dist = self._group()
        count = torch.tensor([int(flag)], device=_device_of(dist.get_backend_config()))
        dist.all_reduce(count)
        return bool(count.item())

    def wait_for_all(self) -> None:
        """Until every rank has called, unless one has died or the process group's timeout passes."""
        with contextlib.suppress(RuntimeError):
            self.on_any(False)


def _device_of(backends: str) -> str:
    """The CPU if the group can use it. `backends` is like "cpu:gloo,cuda:nccl", also where the job named none."""
    devices = [pair.partition(":")[0] for pair in backends.split(",")]
    return "cpu" if "cpu" in devices else devices[0]
