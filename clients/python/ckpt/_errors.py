"""The package's one exception, and the place where background threads leave theirs."""

from __future__ import annotations

import collections
import logging
from typing import Any

logger = logging.getLogger("ckpt")


class Error(Exception):
    """A refusal by the registry, or a failure on this side. Branch on `code`; `message` and `hint` are for people.

    `status` is the HTTP status, or 0 if there was no reply. `details` is the registry's whole error object.

    A failure in the background goes to the logger `ckpt` at once, and the next `log`, `save`, `flush` or `close` raises
    it. If there is no such call, the process prints it at exit and ends with status 1. That skips exit handlers that
    were registered earlier, so prefer `with run:`. A doubt is no error, but a warning of the same logger.

    Besides the registry's codes, there are these:

    - `unreachable`: the registry did not answer for `retry_s`.
    - `bad_reply`, `bad_certificate`: what answered is not a registry, or is not trusted.
    - `digest_mismatch`: a download or an upload does not have its SHA-256.
    - `bad_path`: a file would land outside the folder, or its name is too long for the file system.
    - `unsafe_pickle`: loading the file needs `weights_only=False`.
    - `unknown_format`: `load` cannot read this kind of file, so use `download`.
    - `ambiguous`, `wrong_world_size`: no one file is this rank's state, or some ranks take no part in a sharded save.
    - `wrong_model`: the Trainer's model has none of the weights of `init`.
    - `no_attempt`: the ranks cannot agree on the attempt's name.
    - `attempt_reused`: the name is that of an attempt which has been superseded.
    - `superseded`: another job has taken over the run. `details["superseded_by"]` names its attempt.
    - `damaged_spool`, `local_error`: a waiting save has changed, or a save could not be written or read on this host.
    - `log_overflow`: about a million logged values are unsent, so new ones are dropped until there is room.
    - `forked`: a Run that has written was used in a forked child.
    """

    def __init__(
        self, code: str, message: str, hint: str = "", status: int = 0, details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(code, message, hint, status, details)
        self.code = code
        self.message = message
        self.hint = hint
        self.status = status
        self.details = details or {}
        self.retry_after_s = 0  # what the reply's Retry-After asked for

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]" + (f"\nhint: {self.hint}" if self.hint else "")


def explain(what: str, cause: BaseException) -> Error:
    """`cause` as an Error whose message starts with `what`."""
    if isinstance(cause, Error):
        return Error(cause.code, f"{what}: {cause.message}", cause.hint, cause.status, cause.details)
    error = Error("local_error", f"{what}: {type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error


class Failures:
    """Failures of background work. Each is logged at once, and waits here for the caller's next call."""

    def __init__(self) -> None:
        self._errors: collections.deque[Error] = collections.deque()

    def add(self, error: Error) -> None:
        logger.error("ckpt: %s", error)
        self._errors.append(error)

    def raise_any(self) -> None:
        """Raises the first. The later ones mostly have the same cause, and are in the log."""
        errors = [self._errors.popleft() for _ in range(len(self._errors))]
        if errors:
            raise errors[0]
