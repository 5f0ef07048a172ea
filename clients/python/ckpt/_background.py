"""The two threads that write to the registry while training goes on: one for saves, one for logged rows."""

from __future__ import annotations

import collections
import threading
import time
from typing import Any, Callable

from ckpt._delivery import deliver
from ckpt._errors import Error, Failures, explain
from ckpt._http import Api
from ckpt._spool import Entry, Spool

LOG_INTERVAL_S = 1.0
BATCH_VALUES = 20_000
BACKLOG_VALUES = 1_000_000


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

    def _wait_for(self, condition: Callable[[], bool], what: str) -> None:
        """With the lock held. Gives up only when the registry has been away for `retry_s`."""
        began = time.monotonic()
        while not self._changed.wait_for(condition, 0.1):
            try:
                self._api.check_outage(began)
            except Error as error:
                raise explain(what, error) from error

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()


class Uploader(_Worker):
    """Delivers entries in order, starting with `leftovers`. `caught_up` is set once those have had their turn."""

    def __init__(self, api: Api, failures: Failures, run_name: str, spool: Spool, leftovers: list[Entry]) -> None:
        self._run_name = run_name
        self._spool = spool
        self._queue = collections.deque(leftovers)  # the first is being sent
        self._held: list[Entry] = []  # refused for a reason that may pass, and tried again when someone waits
        self._leftovers = len(leftovers)
        self.caught_up = threading.Event()
        super().__init__(api, failures)

    def add(self, entry: Entry) -> None:
        with self._changed:
            self._queue.append(entry)
            self._changed.notify_all()

    def wait(self, most: int = 0) -> None:
        """Until at most `most` entries are unsent."""
        what = f"saves of {self._run_name} still wait in {self._spool.folder}"
        with self._changed:
            self._queue.extend(self._held)
            self._held.clear()
            self._changed.notify_all()
            self._wait_for(lambda: not self._queue or len(self._queue) + len(self._held) <= most, what)
            if len(self._held) > most:
                self._failures.raise_any()

    def _serve(self) -> None:
        while True:
            if self._leftovers <= 0:
                self.caught_up.set()
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stopped)
                if self._stopped:
                    return
                entry = self._queue[0]
            held = []
            try:
                failure = deliver(self._api, self._run_name, self._spool, entry)
            except Exception as cause:
                failure = cause if isinstance(cause, Error) else explain(f"step {entry.save.step} was not saved", cause)
                held = [entry]
            with self._changed:
                if failure:
                    self._failures.add(failure)
                self._held += held
                self._queue.popleft()
                self._leftovers -= 1
                self._changed.notify_all()


class RowSender(_Worker):
    """Posts rows in batches. It starts after `gate`, since its first request may open the attempt."""

    def __init__(self, api: Api, failures: Failures, route: str, gate: threading.Event) -> None:
        self._route = route
        self._gate = gate
        self._rows: collections.deque[dict[str, Any]] = collections.deque()
        self._unsent_values = 0
        self._overflowed = False
        self._hurry = False
        super().__init__(api, failures)

    def add(self, row: dict[str, Any]) -> None:
        with self._changed:
            if self._unsent_values < BACKLOG_VALUES:
                self._rows.append(row)
                self._unsent_values += len(row)
            elif not self._overflowed:
                self._overflowed = True
                message = f"{BACKLOG_VALUES} logged values are unsent, so rows are dropped from step {row['step']} on"
                self._failures.add(Error("log_overflow", message, "check that the registry is running"))

    def hurry(self) -> None:
        with self._changed:
            self._hurry = True
            self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self.hurry()
            self._wait_for(lambda: not self._unsent_values, "logged metrics were not sent")

    def _serve(self) -> None:
        self._gate.wait()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._hurry or self._stopped, LOG_INTERVAL_S)
                if self._stopped:
                    return
                batch, values = [], 0
                while self._rows and values < BATCH_VALUES:
                    batch.append(self._rows.popleft())
                    values += len(batch[-1])
                self._hurry = bool(self._rows)
            if batch:
                self._post(batch, values)

    def _post(self, batch: list[dict[str, Any]], values: int) -> None:
        try:
            self._api.call("POST", self._route, batch)
        except Exception as cause:
            steps = f"{batch[0]['step']} to {batch[-1]['step']}"
            self._failures.add(explain(f"the metrics of steps {steps} were not stored", cause))
        with self._changed:
            self._unsent_values -= values
            self._overflowed &= self._unsent_values > 0
            self._changed.notify_all()
