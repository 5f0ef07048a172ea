"""The package's one exception, and the place where background threads leave theirs."""

from __future__ import annotations

import collections
import logging
from typing import Any

logger = logging.getLogger("ckpt")


class Error(Exception):
    """A refusal by the registry, or a failure on this side. Branch on `code`; `message` and `hint` are for people.

    `status` is the HTTP status, or 0 if there was no reply. `details` is the registry's whole error object.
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
