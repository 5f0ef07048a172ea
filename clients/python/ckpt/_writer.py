"""Everything that one attempt writes: saves, by way of the spool, and logged rows."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable

from ckpt._background import OnReply, RowSender, Uploader
from ckpt._errors import Error, Failures
from ckpt._http import Api
from ckpt._ranks import Ranks
from ckpt._rows import metrics_route
from ckpt._spool import Entry, Save, Spool


class Writer:
    def __init__(
        self,
        api: Api,
        run_name: str,
        spool: Spool,
        attempt: str | None,
        ranks: Ranks,
        owner: str | None,
        on_reply: OnReply,
    ) -> None:
        self._owner = owner
        self._spool = spool
        self._failures = Failures()
        self._pid = os.getpid()

        def is_left_over(entry: Entry) -> bool:
            if attempt is None and entry.save.attempt is not None:  # a side process leaves the job's to the job
                return False
            return not spool.locks.is_held(entry.owner) if entry.owner else entry.save.attempt != attempt

        # Only a job that did not resume finds any.
        leftovers = [
            entry for entry in spool.entries() if entry.save.rank % ranks.size == ranks.rank and is_left_over(entry)
        ]
        spool.sweep()
        self._rows = RowSender(api, self._failures, metrics_route(run_name, attempt), on_reply)
        self._uploader = Uploader(api, self._failures, run_name, spool, leftovers, self._rows, on_reply)

    def log(self, row: dict[str, Any]) -> None:
        self._check_process()
        self._rows.add(row)
        self._failures.raise_any()

    def save(self, save: Save, write: Callable[[Path], object], most_unsent: int | None) -> None:
        self._check_process()
        self._rows.hurry()
        if most_unsent is not None:
            self._uploader.wait(most_unsent - 1)
        self._uploader.add(self._spool.add(save, self._owner, write, self._rows.unsent))

    def raise_failure(self) -> None:
        self._failures.raise_any()

    def flush(self) -> None:
        self._check_process()
        self._rows.hurry()
        self._uploader.wait()
        self._rows.wait()
        self._failures.raise_any()

    def stop(self) -> None:
        self._uploader.stop()
        self._rows.stop()

    def _check_process(self) -> None:
        if os.getpid() != self._pid:
            raise Error("forked", "this Run began writing in another process", "make a new Run after the fork")
