"""One process's part in an attempt, from its opening or first write until `close`."""

from __future__ import annotations

import contextlib
import gc
import os
import time
import weakref
from typing import Any

from ckpt import _exit
from ckpt._crash import Terminated
from ckpt._errors import Error, logger
from ckpt._heartbeat import Heartbeat
from ckpt._http import Api
from ckpt._ranks import Ranks
from ckpt._spool import Save, Spool
from ckpt._successor import Successor
from ckpt._writer import Writer

DRAFT_POLL_S = 0.2

_participants: weakref.WeakKeyDictionary[Participant, weakref.ref[object]] = (
    weakref.WeakKeyDictionary()
)  # and their users


def close_orphans(spool: Spool) -> None:
    """Ends those of this run that nothing else can end, as when a notebook's cell has made its Run anew."""
    ours = [
        (one, user) for one, user in list(_participants.items()) if one.is_here and one.spool.folder == spool.folder
    ]
    if any(user() is not None and not one.closed for one, user in ours):
        gc.collect()  # a dropped Run may be held by a cycle, such as a trainer and its hooks
    for participant, user in ours:
        if user() is None:
            participant.close(None)


class Participant:
    """Holds the lock, and has the writer. With `speaks`, it also sends the heartbeats and ends the attempt.

    `attempt` is None for a side process that joins whichever is running.
    """

    def __init__(
        self,
        user: object,
        api: Api,
        run_name: str,
        spool: Spool,
        attempt: str | None,
        ranks: Ranks,
        successor: Successor,
        speaks: bool,
    ) -> None:
        self.spool = spool
        self.crash: type[BaseException] | None = None  # what ended the training loop, unless the job has written since
        self.is_stopping = False  # SIGTERM has come, so a save must reach the spool without waiting for room
        self._api = api
        self._run_name = run_name
        self._attempt = attempt
        self._ranks = ranks
        self._successor = successor
        self._pid = os.getpid()
        self._lock = spool.locks.take(attempt)
        self._heartbeat = Heartbeat(api, run_name, attempt, successor.note) if speaks and attempt else None
        self._writer: Writer | None = None
        self._open_draft: int | None = None  # the step of the last save, if other ranks had yet to report
        self._had_group = ranks.can_talk
        self.is_the_job = False
        self.closed = False
        _participants[self] = weakref.ref(user)
        _exit.register(self._close_at_exit)

    @property
    def is_here(self) -> bool:
        """False in a forked child, which has none of the threads."""
        return self._pid == os.getpid()

    @property
    def has_written(self) -> bool:
        return self._writer is not None

    def be_the_job(self, wait: bool) -> None:
        self.is_the_job = True
        if self._heartbeat:
            self._heartbeat.begin(wait)

    def writer(self) -> Writer:
        self.crash = None
        if not self._writer:
            owner = self._lock.name if self._lock else None
            self._writer = Writer(
                self._api,
                self._run_name,
                self.spool,
                self._attempt,
                self._ranks,
                owner,
                self._note,
                lambda: self.is_stopping,
            )
        return self._writer

    def wait_for_spooling(self) -> None:
        if self._writer:
            self._writer.wait_for_spooling()

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def close(self, cause: BaseException | None) -> None:
        """`cause` is the exception that the job is ending with."""
        if self.closed or not self.is_here:
            return
        self.closed = True
        _exit.unregister(self._close_at_exit)
        failure = type(cause) if _exit.is_failure(cause) else self.crash
        try:
            self.flush()
            if failure in (None, Terminated):
                self._wait_for_other_ranks()
        except BaseException as error:
            self._end(failed=True, retry=isinstance(error, Error) and error.code != "unreachable")
            raise
        self._end(failed=failure is not None or self._successor.saved_in_vain, retry=True)

    def _close_at_exit(self) -> None:
        self.close(_exit.cause())
        self._successor.raise_if_saved_in_vain()

    def _note(self, save: Save | None, reply: Any) -> None:
        """The reply to a save of this attempt, or to rows."""
        if not self._attempt:
            return
        counts = save is not None and save.kind != "extra"
        self._successor.note(reply, counts)
        if save and counts:
            self._open_draft = save.step if reply["state"] == "draft" else None
        if save and save.kind == "regular" and not reply.get("visitor"):
            self.be_the_job(wait=True)

    def _wait_for_other_ranks(self) -> None:
        """Whoever hears that the job has ended will ask for its last save."""
        if self._open_draft is None or not self._heartbeat or not self._had_group:
            return
        deadline = time.monotonic() + self._api.retry_s
        route = f"/v1/runs/{self._run_name}/checkpoints?state=draft&order=desc"
        last = (self._attempt, self._open_draft)
        with contextlib.suppress(Error):
            while any((draft["attempt"], draft["step"]) == last for draft in self._api.call("GET", route)["items"]):
                if time.monotonic() >= deadline:
                    logger.warning("ckpt: step %d of %s still waits for other ranks", self._open_draft, self._run_name)
                    return
                time.sleep(DRAFT_POLL_S)

    def _end(self, failed: bool, retry: bool) -> None:
        if self._writer:
            self._writer.stop()
        if self.is_the_job:
            self.spool.forget_delivered()
        # A free lock shows the next attempt that this one is dead. The registry may not know: rank 0 may be gone.
        settled = False
        try:
            settled = self._heartbeat.end("failed" if failed else "finished", retry) if self._heartbeat else not failed
        finally:
            if self._lock:
                self._lock.release(leave_file=self.is_the_job and not settled)
        if self._heartbeat and self.is_the_job and settled and not failed:
            self.spool.locks.sweep()
