"""Tells the registry that the job lives, and at last how it ended. No failure here reaches the job."""

from __future__ import annotations

import threading
from typing import Any, Callable
from urllib.parse import quote

from ckpt._errors import logger
from ckpt._http import Api

FIRST_INTERVAL_S = 1.0  # until a reply has said how soon a job counts as lost
LONGEST_INTERVAL_S = 30
TIMEOUT_S = 10
END_RETRY_S = 5


def attempt_route(run_name: str, attempt: str) -> str:
    return f"/v1/runs/{run_name}/attempts/{quote(attempt, safe='')}"


class Heartbeat:
    """Silent until `begin`. Its thread is there from the start, since none can be made while the process exits."""

    def __init__(self, api: Api, run_name: str, attempt: str, on_reply: Callable[[Any], None]) -> None:
        self._api = api.impatient(END_RETRY_S, TIMEOUT_S)
        self._route = f"{attempt_route(run_name, attempt)}/heartbeat"
        self._label = f"attempt '{attempt}' of {run_name}"
        self._on_reply = on_reply
        self._interval_s = FIRST_INTERVAL_S
        self._revives = True  # the name may have ended before
        self._failing = False
        self._begun = False
        self._ended = threading.Event()
        self._wake = threading.Event()
        self._sending = threading.Lock()  # so that no heartbeat lands after the end
        threading.Thread(target=self._serve, name="ckpt-Heartbeat", daemon=True).start()

    def begin(self, wait: bool) -> None:
        """With `wait`, the first heartbeat has had its try when this returns."""
        if not self._begun:
            self._begun = True
            if wait:
                self._beat()
            self._wake.set()

    def end(self, status: str, retry: bool) -> bool:
        """False if the registry may go on taking the attempt for running."""
        self._ended.set()
        self._wake.set()
        if not self._begun:
            return True
        call = self._api.call if retry else self._api.call_once
        with self._sending:
            try:
                call("POST", self._route, {"status": status})
            except Exception as error:
                logger.warning("ckpt: the registry was not told that %s has %s: %s", self._label, status, error)
                return False
        return True

    def _serve(self) -> None:
        self._wake.wait()
        if self._revives:  # or else `begin` has sent the first
            self._beat()
        while not self._ended.wait(self._interval_s):
            self._beat()

    def _beat(self) -> None:
        with self._sending:
            if self._ended.is_set():
                return
            try:
                reply = self._api.call_once("POST", self._route, {"status": "running"} if self._revives else None)
                self._interval_s = min(reply["lost_after_s"] / 4, LONGEST_INTERVAL_S)
                self._revives = reply["status"] is not None  # another process under this name has ended it
                self._on_reply(reply)
                self._failing = False
            except Exception as error:
                if not self._failing:
                    logger.warning("ckpt: a heartbeat of %s failed, and the job goes on: %s", self._label, error)
                self._failing = True
