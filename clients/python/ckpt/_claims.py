"""Leases checkpoints that lack a metric, one at a time."""

from __future__ import annotations

import contextlib
import math
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from ckpt._errors import Error, logger
from ckpt._http import Api

LONGEST_POLL_S = 60


def claims(api: Api, run_name: str, metric: str, wait_s: float | None, lease_s: int) -> Iterator[Any]:
    """Yields checkpoints as JSON, and renews each one's lease until the caller comes back."""
    route = f"/v1/runs/{run_name}"
    while True:
        # A new name each time: under the old one, a checkpoint that the caller passed over would come straight back.
        request = {"metric": metric, "worker": f"{socket.gethostname()}.{secrets.token_hex(4)}", "lease_s": lease_s}
        found = _next(api, route, request, math.inf if wait_s is None else wait_s)
        if not found:
            return
        done = threading.Event()
        renewer = threading.Thread(target=_renew, args=(api, route, request, found, done), daemon=True)
        renewer.start()
        try:
            yield found
        finally:
            done.set()
        renewer.join()


def _next(api: Api, route: str, request: dict[str, Any], wait_s: float) -> Any:
    deadline = time.monotonic() + wait_s
    while True:
        poll_s = math.ceil(max(0, min(deadline - time.monotonic(), LONGEST_POLL_S)))
        found = api.call("POST", f"{route}/claims", {**request, "wait_s": poll_s})
        if found or time.monotonic() >= deadline:
            return found


def _renew(api: Api, route: str, request: dict[str, Any], held: Any, done: threading.Event) -> None:
    while not done.wait(request["lease_s"] / 3):
        try:
            found = api.call_once("POST", f"{route}/claims", request)
        except Error as error:
            logger.warning("ckpt: the lease on step %d was not renewed: %s", held["step"], error.message)
            continue
        if not found:
            return
        # The lease had ended, so asking again took another checkpoint. Not by id, which a late file changes.
        if (found["attempt"], found["step"]) != (held["attempt"], held["step"]):
            lease = f"{route}/checkpoints/{found['id']}/claims/{quote(request['metric'], safe='')}"
            with contextlib.suppress(Error):  # then it expires
                api.call_once("DELETE", f"{lease}?{urlencode({'worker': request['worker']})}")
            return
