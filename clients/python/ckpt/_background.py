"""The two threads that write to the registry while training goes on: one for saves, one for logged rows."""

from __future__ import annotations

import collections
import functools
import threading
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from ckpt._delivery import deliver
from ckpt._errors import Error, Failures, explain
from ckpt._http import Api
from ckpt._rows import Row, batches, not_stored
from ckpt._spool import Entry, Save, Spool

LOG_INTERVAL_S = 1.0
BACKLOG_VALUES = 1_000_000

OnReply = Callable[[Optional[Save], Any], None]  # None for rows


class _Worker:
    """A daemon thread that serves a queue, and retries through an outage for as long as the process lives."""

    def __init__(self, api: Api, failures: Failures) -> None:
        self._api = api.for_background()
        self._failures = failures
        self._changed = threading.Condition()
        self._stopped = False
        threading.Thread(target=self._serve, name=f"ckpt-{type(self).__name__}", daemon=True).start()

    def _serve(self) -> None:
        raise NotImplementedError

    def check_outage(self, waiting_since: float) -> None:
        self._api.check_outage(waiting_since)

    def _wait_for(self, condition: Callable[[], bool], what: str) -> None:
        """With the lock held. Gives up only when the registry has been away for `retry_s`."""
        began = time.monotonic()
        while not self._changed.wait_for(condition, 0.1):
            try:
                self.check_outage(began)
            except Error as error:
                raise explain(what, error) from error

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()


class Uploader(_Worker):
    """Delivers entries in order, starting with `leftovers`. It lets `rows` begin once those have had their turn.

    A crash save goes before this process's other entries, apart from the one that is being sent.
    """

    def __init__(
        self,
        api: Api,
        failures: Failures,
        run_name: str,
        spool: Spool,
        leftovers: list[Entry],
        rows: RowSender,
        on_reply: OnReply,
    ) -> None:
        self._on_reply = on_reply
        self._rows = rows
        self._rows_done: dict[Path, threading.Event] = {}  # by folder, for this process's own entries
        self._run_name = run_name
        self._spool = spool
        self._queue = collections.deque(leftovers)  # the first is being sent
        self._held: list[Entry] = []  # refused for a reason that may pass, and tried again when someone waits
        self._leftovers = len(leftovers)
        super().__init__(api, failures)

    def add(self, entry: Entry) -> None:
        rows_done = self._rows.follow(entry)
        with self._changed:
            self._rows_done[entry.folder] = rows_done
            if entry.save.kind == "crash":  # the time that is left may be enough for only one more
                self._queue.insert(max(self._leftovers, 1), entry)
            else:
                self._queue.append(entry)
            self._changed.notify_all()

    def check_outage(self, waiting_since: float) -> None:
        super().check_outage(waiting_since)
        self._rows.check_outage(waiting_since)  # a save may be waiting for them

    def wait(self, most: int = 0, unless: Callable[[], bool] = lambda: False) -> None:
        """Until at most `most` entries are unsent, or `unless` gives True."""
        what = f"saves of {self._run_name} still wait in {self._spool.folder}"
        with self._changed:
            self._queue.extend(self._held)
            self._held.clear()
            self._changed.notify_all()
            self._wait_for(lambda: unless() or not self._queue or len(self._queue) + len(self._held) <= most, what)
            if len(self._held) > most and not unless():
                self._failures.raise_any()

    def _serve(self) -> None:
        while True:
            if self._leftovers <= 0:
                self._rows.begin()
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stopped)
                if self._stopped:
                    return
                entry = self._queue[0]
            held = []
            rows_done = self._rows_done.get(entry.folder)
            on_reply = functools.partial(self._on_reply, entry.save) if rows_done else None
            try:
                failure = deliver(self._api, self._run_name, self._spool, entry, rows_done, on_reply)
            except Exception as cause:
                failure = cause if isinstance(cause, Error) else explain(f"step {entry.save.step} was not saved", cause)
                held = [entry]
            with self._changed:
                if failure:
                    self._failures.add(failure)
                self._held += held
                if not held:
                    self._rows_done.pop(entry.folder, None)
                self._queue.popleft()
                self._leftovers -= 1
                self._changed.notify_all()


class RowSender(_Worker):
    """Posts rows in batches. It waits for `begin`, since its first request may open the attempt."""

    def __init__(self, api: Api, failures: Failures, route: str, on_reply: OnReply) -> None:
        self._on_reply = on_reply
        self._route = route
        self._begun = threading.Event()
        self._rows: collections.deque[Row] = collections.deque()  # they stay while they are being sent
        self._unsent_values = 0
        self._done_count = 0  # rows that were stored or refused
        self._refused_count = 0  # what that count was after the last refusal
        self._followers: list[_Follower] = []
        self._overflowed = False
        self._hurry = False
        super().__init__(api, failures)

    def begin(self) -> None:
        self._begun.set()

    def add(self, row: Row) -> None:
        with self._changed:
            if self._unsent_values < BACKLOG_VALUES:
                self._rows.append(row)
                self._unsent_values += len(row)
            elif not self._overflowed:
                self._overflowed = True
                message = f"{BACKLOG_VALUES} logged values are unsent, so rows are dropped from step {row['step']} on"
                self._failures.add(Error("log_overflow", message, "check that the registry is running"))

    def unsent(self) -> list[Row]:
        with self._changed:
            return list(self._rows)

    def follow(self, entry: Entry) -> threading.Event:
        """An event for when all rows so far are stored or refused. Once they are stored, `entry` drops its copy."""
        with self._changed:
            follower = _Follower(entry, self._done_count, self._done_count + len(self._rows), threading.Event())
            self._followers.append(follower)
            self._release_followers()
        return follower.done

    def hurry(self) -> None:
        with self._changed:
            self._hurry = True
            self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self.hurry()
            self._wait_for(lambda: not self._rows, "logged metrics were not sent")

    def _serve(self) -> None:
        self._begun.wait()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._hurry or self._stopped, LOG_INTERVAL_S)
                if self._stopped:
                    for follower in self._followers:
                        follower.done.set()
                    return
                batch: list[Row] = next(batches(self._rows), [])
                self._hurry = len(self._rows) > len(batch)
            if batch:
                self._post(batch)

    def _post(self, batch: list[Row]) -> None:
        stored = False
        try:
            self._on_reply(None, self._api.call("POST", self._route, batch))
            stored = True
        except Exception as cause:
            self._failures.add(not_stored(batch, cause))
        with self._changed:
            self._unsent_values -= sum(len(self._rows.popleft()) for _ in batch)
            self._done_count += len(batch)
            if not stored:
                self._refused_count = self._done_count
            self._overflowed &= self._unsent_values > 0
            self._release_followers()
            self._changed.notify_all()

    def _release_followers(self) -> None:
        while self._followers and self._followers[0].end <= self._done_count:
            follower = self._followers.pop(0)
            if self._refused_count <= follower.start:
                follower.entry.forget_rows()
            follower.done.set()


class _Follower(NamedTuple):
    """A save, and the span of rows that were unsent when it was made."""

    entry: Entry
    start: int
    end: int
    done: threading.Event
