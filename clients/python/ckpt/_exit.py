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
