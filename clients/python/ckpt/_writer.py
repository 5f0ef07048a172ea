"""Everything that one attempt writes: saves, by way of the spool, and logged rows."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any, Callable

from ckpt._background import OnReply, RowSender, Uploader
from ckpt._buffer import Buffer
from ckpt._errors import Error, Failures, explain
from ckpt._http import Api
from ckpt._output import Contents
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
        is_stopping: Callable[[], bool],
    ) -> None:
        self._is_stopping = is_stopping
        self._run_name = run_name
        self._owner = owner
        self._buffer = Buffer()
        self._spooled: threading.Event | None = None  # of the last save that did not wait
        self._followed: list[Callable[[bool], bool]] = []
        self.is_stopped = False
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

    def save(self, save: Save, contents: Contents, most_unsent: int | None, on_spooled: Callable[[], None]) -> None:
        self.make_room(most_unsent)
        self._spool_now(save, contents, on_spooled)

    def save_later(
        self, save: Save, contents: Contents, most_unsent: int | None, on_spooled: Callable[[], None]
    ) -> None:
        """Returns once `contents` are copied. A thread writes them, and calls `on_spooled` if that succeeds."""

        def spool() -> None:
            try:
                self._spool_now(save, contents, on_spooled)
                self._rows.hurry()  # the save now waits for those that were logged meanwhile too
            except BaseException as cause:
                self._failures.add(explain(f"step {save.step} of {self._run_name} was not saved", cause))
                contents.give_up(cause)

        self.wait_for_spooling()
        try:
            self.make_room(most_unsent)
            contents.detach(self._buffer)
        except BaseException as cause:
            self._in_background(functools.partial(contents.give_up, cause))
            raise
        self._in_background(spool)

    def wait_for_spooling(self) -> None:
        """Until no save is only in memory. That keeps saves in order, and frees the buffer for the next."""
        self._check_process()
        if self._spooled:
            self._spooled.wait()

    def make_room(self, most_unsent: int | None) -> None:
        self.wait_for_spooling()
        self._rows.hurry()
        if most_unsent is not None:
            self._uploader.wait(most_unsent - 1, unless=self._is_stopping)

    def follow(self, is_over: Callable[[bool], bool]) -> None:
        """For a save that a framework's thread will hand over. `is_over(True)` waits for that, as `flush` must."""
        self._followed.append(is_over)

    def look_after_followed(self, wait: bool) -> None:
        for is_over in list(self._followed):
            if is_over(wait):
                self._followed.remove(is_over)

    def add_failure(self, error: Error) -> None:
        self._failures.add(error)

    def raise_failure(self) -> None:
        self._failures.raise_any()

    def flush(self) -> None:
        self.wait_for_spooling()
        self.look_after_followed(wait=True)
        self._rows.hurry()
        self._uploader.wait()
        self._rows.wait()
        self._failures.raise_any()

    def stop(self) -> None:
        self.is_stopped = True
        self._uploader.stop()
        self._rows.stop()
        self._buffer.release()

    def _spool_now(self, save: Save, contents: Contents, on_spooled: Callable[[], None]) -> None:
        self._uploader.add(self._spool.add(save, self._owner, contents.write, self._rows.unsent))
        on_spooled()

    def _in_background(self, work: Callable[[], None]) -> None:
        done = threading.Event()
        jobs = [work]

        def serve() -> None:
            try:
                jobs.pop()()  # so that nothing refers to the copy once `done` is set
            finally:
                done.set()

        self._spooled = done
        try:
            threading.Thread(target=serve, name="ckpt-spooler", daemon=True).start()
        except RuntimeError:  # Python starts no thread while it exits
            serve()

    def _check_process(self) -> None:
        if os.getpid() != self._pid:
            raise Error("forked", "this Run began writing in another process", "make a new Run after the fork")
