"""Finishes background work when the process ends, and turns its failure into a failing exit status."""

from __future__ import annotations

import atexit
import contextlib
import logging
import multiprocessing.util
import os
import sys
from typing import Callable

_closers: dict[int, list[Callable[[], None]]] = {}  # by process, since a forked child has none of the threads


def register(close: Callable[[], None]) -> None:
    if os.getpid() not in _closers:
        atexit.register(_finish)
        multiprocessing.util.Finalize(None, _finish, exitpriority=0)  # its forked children skip atexit
    _closers.setdefault(os.getpid(), []).append(close)


def unregister(close: Callable[[], None]) -> None:
    with contextlib.suppress(KeyError, ValueError):
        _closers[os.getpid()].remove(close)


def is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, GeneratorExit)


def cause() -> BaseException | None:
    """The exception that the process is ending with, where Python lets that be known."""
    # At a prompt, the last exception is only the last mistake.
    return sys.exc_info()[1] or (None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))


def _finish() -> None:
    failed = False
    for close in list(_closers.get(os.getpid(), [])):
        try:
            close()
        except BaseException as error:
            failed = True
            print(f"ckpt: {str(error) or 'interrupted; unsent saves stay in the spool'}", file=sys.stderr)
    if failed:
        # Python ignores whatever an exit handler raises, SystemExit too.
        logging.shutdown()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(1)
