"""Requests to the registry, and retries through an outage. A connection serves one request; redirects are errors."""

from __future__ import annotations

import contextlib
import copy
import functools
import http.client
import json
import os
import random
import re
import select
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from typing import Any, Callable, TypeVar
from urllib.parse import urlsplit

from ckpt._errors import Error, logger
from ckpt._login import stored_token

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8470"
CONNECT_TIMEOUT_S = 20
SILENCE_TIMEOUT_S = 300
# The rule for retries is that of the API's manual, which the command `ckpt` follows too.
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 5
LONGEST_RETRY_AFTER_S = 60
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
PASSING_CODES = {"unreachable", "upload_busy", "bad_offset"}
# A server does not know the routes, parameters and fields of later releases, and takes them for typing mistakes.
UNKNOWN_CODES = {"no_route", "bad_method", "unknown_parameter", "unknown_field"}
OLDEST_SERVER = (0, 2)


def is_passing(error: Error) -> bool:
    return error.status in PASSING_STATUSES or error.code in PASSING_CODES


class Api:
    """One registry. It remembers the current outage, so each thread works on its own copy."""

    def __init__(self, url: str | None, token: str | None, retry_s: float) -> None:
        named = os.environ.get("CKPT_URL", "").rstrip("/")
        self.url = (url or named or DEFAULT_URL).rstrip("/")
        self._parts = urlsplit(self.url)
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname or self._parts.username:
            raise ValueError(f"the registry's URL must look like {DEFAULT_URL}; a token goes in CKPT_TOKEN")
        if token is None:
            token = (os.environ.get("CKPT_TOKEN") if named in ("", self.url) else None) or stored_token(self.url)
        self._token = (token or "").strip()
        if not all("!" <= letter <= "~" for letter in self._token):
            raise ValueError("the token holds a space or a character that no token has; copy it again")
        self.retry_s = retry_s
        self._timeout_s: float = SILENCE_TIMEOUT_S
        self._endless = False
        self._outage: tuple[float, Error] | None = None

    def for_background(self) -> Api:
        """A copy that retries for ever. Whoever waits for its thread calls `check_outage`."""
        other = copy.copy(self)
        other._endless = True
        other._outage = None
        return other

    def impatient(self, retry_s: float, timeout_s: float) -> Api:
        """A copy for small requests that nothing should wait long for."""
        other = copy.copy(self)
        other.retry_s = min(self.retry_s, retry_s)
        other._timeout_s = timeout_s
        other._outage = None
        return other

    def note_progress(self) -> None:
        self._outage = None

    def check_outage(self, waiting_since: float) -> None:
        """Raises once the caller has waited `retry_s` on requests that keep failing."""
        outage = self._outage
        if outage and not self._patience_left_s(outage[0], waiting_since):
            raise outage[1]

    def _patience_left_s(self, failing_since: float, waiting_since: float) -> float:
        return max(0, max(failing_since, waiting_since) + self.retry_s - time.monotonic())

    def retry(self, work: Callable[[], T]) -> T:
        began = time.monotonic()
        backoff_s = FIRST_PAUSE_S
        while True:
            try:
                result = work()
            except Error as error:
                if not is_passing(error):
                    self.note_progress()
                    raise
                if not self._outage:
                    logger.warning("ckpt: %s; trying again", error.message)
                self._outage = (self._outage[0] if self._outage else time.monotonic(), error)
                # SystemRandom leaves the job's own generator alone.
                pause_s = max(backoff_s * random.SystemRandom().uniform(0.5, 1), error.retry_after_s)
                if self._endless:  # whoever waits for this thread must see a new try before giving up
                    pause_s = min(pause_s, max(self.retry_s / 2, FIRST_PAUSE_S))
                else:
                    self.check_outage(began)
                    pause_s = min(pause_s, self._patience_left_s(self._outage[0], began))
                time.sleep(pause_s)
                backoff_s = min(backoff_s * 2, LONGEST_PAUSE_S)
            else:
                self.note_progress()
                return result

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Sends JSON, with retries. Returns the reply's JSON, or None for 204."""
        return self.retry(functools.partial(self.call_once, method, path, body))

    def call_once(self, method: str, path: str, body: object = None) -> Any:
        data = b"" if body is None else json.dumps(body).encode()
        with self.exchange(method, path, {"Content-Length": str(len(data))}, [data]) as response:
            if response.status == 204:
                return None
            reply = self.read(response)
        try:
            return json.loads(reply)
        except ValueError:
            raise Error("bad_reply", f"{self.url} did not answer with JSON", "check CKPT_URL") from None

    @contextlib.contextmanager
    def exchange(
        self, method: str, path: str, headers: dict[str, str], body: Iterable[bytes] = ()
    ) -> Iterator[http.client.HTTPResponse]:
        """One request. Yields the response if it is a success."""
        if self._token:
            headers = {**headers, "Authorization": f"Bearer {self._token}"}
        with contextlib.closing(self._connection()) as connection:
            with self._network():
                connection.putrequest(method, self._parts.path + path)
                for name, value in headers.items():
                    connection.putheader(name, value)
                connection.endheaders()
            connection.sock.settimeout(self._timeout_s)
            with http.client.HTTPResponse(connection.sock, method=method) as response:
                _send_until_answered(connection.sock, response, body)
                with self._network():
                    response.begin()
                if response.status >= 300:
                    raise self._refusal(response)
                yield response

    def _connection(self) -> http.client.HTTPConnection:
        timeout_s = min(CONNECT_TIMEOUT_S, self._timeout_s)
        if self._parts.scheme == "https":
            return http.client.HTTPSConnection(self._parts.netloc, timeout=timeout_s)
        return http.client.HTTPConnection(self._parts.netloc, timeout=timeout_s)

    def read(self, response: http.client.HTTPResponse, size: int | None = None) -> bytes:
        with self._network():
            return response.read(size)

    def read_into(self, response: http.client.HTTPResponse, buffer: memoryview) -> int:
        with self._network():
            return response.readinto(buffer)

    @contextlib.contextmanager
    def _network(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            hint = "for a private certificate authority, set SSL_CERT_FILE"
            raise Error("bad_certificate", f"{self.url}: {error}", hint) from error
        except (OSError, http.client.HTTPException) as error:
            hint = "check CKPT_URL, and that the registry is running"
            raise Error("unreachable", f"no answer from {self.url}: {error}", hint) from error

    def _refusal(self, response: http.client.HTTPResponse) -> Error:
        try:
            found = json.loads(self.read(response, 1 << 25))["error"]
            error = Error(found["code"], found["message"], found.get("hint") or "", response.status, found)
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {response.status} {response.reason}, and not as a registry does"
            error = Error("bad_reply", message, "check CKPT_URL", response.status)
        if re.fullmatch("[0-9]{1,19}", seconds := response.getheader("Retry-After", "").strip()):
            error.retry_after_s = min(int(seconds), LONGEST_RETRY_AFTER_S)
        if error.code in UNKNOWN_CODES and (version := self._outdated_version()):
            message = f"the server at {self.url} is ckptd {version}, which is older than this package: {error.message}"
            hint = f"upgrade the server; until then, use the package of release {version}"
            return Error("unsupported", message, hint, error.status, error.details)
        return error

    def _outdated_version(self) -> str | None:
        """The server's version, if it tells one that is too old for this package."""
        with contextlib.closing(self._connection()) as connection:
            try:
                connection.request("GET", f"{self._parts.path}/healthz")
                version = str(json.loads(connection.getresponse().read(1024))["version"])
                return version if tuple(map(int, version.split(".")[:2])) < OLDEST_SERVER else None
            except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError):
                return None


def _send_until_answered(sock: socket.socket, response: http.client.HTTPResponse, body: Iterable[bytes]) -> None:
    """The registry refuses an upload as soon as it can. Reading the response tells what became of a broken send."""
    for chunk in body:
        try:
            if _has_answer(sock, response):
                return
            sock.sendall(chunk)
        except OSError:
            return


def _has_answer(sock: socket.socket, response: http.client.HTTPResponse) -> bool:
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    if not poller.poll(0):
        return False
    timeout_s = sock.gettimeout()
    sock.settimeout(0)
    try:
        response.fp.peek(1)
    except ssl.SSLWantReadError:  # only a TLS session ticket
        return False
    finally:
        sock.settimeout(timeout_s)
    return True
