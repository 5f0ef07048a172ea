"""Lets the ranks' background threads talk, on connections that the job's own collectives never use."""

from __future__ import annotations

import pickle
import secrets
import weakref
from typing import Any, Callable

from ckpt._errors import Error, explain
from ckpt._ranks import Ranks


class Peers:
    """A gloo group that torch.distributed does not list, so that it outlives `destroy_process_group`.

    Every rank must make it, in the job's thread. After that, one thread at a time may use it.
    """

    def __init__(self, ranks: Ranks) -> None:
        self._world = weakref.ref(ranks.world) if ranks.world else None
        self.rank, self._size = (ranks.rank, ranks.size) if ranks.world else (0, 1)
        if self._size > 1:
            import torch.distributed as dist

            name = ranks.gather(secrets.token_hex(8))[0]  # the store may have served an earlier attempt
            store = dist.PrefixStore(f"ckpt/{name}", dist.distributed_c10d._get_default_store())
            self._group = dist.ProcessGroupGloo(store, self.rank, self._size, dist.default_pg_timeout)

    def serves(self, ranks: Ranks) -> bool:
        """False once the job has another process group than this was made in."""
        return bool(ranks.world and self._world() is ranks.world) if self._world else not ranks.world

    def ask(self, work: Callable[[], Any], decide: Callable[[list[Any]], list[Any]]) -> Any:
        """Rank 0 turns what each rank's `work` returns into an answer for each. What fails on one rank fails on all."""
        result = self._caught(self.rank, work)
        if self.rank:
            self._send(0, result)
            answer = self._receive(0)
        else:
            others = range(1, self._size)
            results = [result, *(self._caught(rank, self._receive, rank) for rank in others)]
            failure = next((found for found in results if isinstance(found, Error)), None)
            answers = failure or self._caught(0, decide, results)
            if isinstance(answers, Error):
                answers = [answers] * self._size
            for rank in others:  # one that has died keeps no other from its answer
                self._caught(rank, self._send, rank, answers[rank])
            answer = answers[0]
        if isinstance(answer, Error):
            raise answer
        return answer

    def _caught(self, rank: int, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return work(*arguments)
        except Exception as cause:
            return explain(f"rank {rank}", cause)

    def _send(self, rank: int, value: Any) -> None:
        import torch

        data = torch.frombuffer(bytearray(pickle.dumps(value)), dtype=torch.uint8)
        for tensor in (torch.tensor([len(data)], device="cpu"), data):
            self._group.send([tensor], rank, 0).wait()

    def _receive(self, rank: int) -> Any:
        import torch

        size = torch.tensor([0], device="cpu")
        self._group.recv([size], rank, 0).wait()
        data = bytearray(int(size))
        self._group.recv([torch.frombuffer(data, dtype=torch.uint8)], rank, 0).wait()
        return pickle.loads(data)
