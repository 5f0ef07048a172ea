"""Saves when the job fails, is told to stop, or has been displaced."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import Callable

from ckpt._displacement import Displacement
from ckpt._ranks import Ranks
from ckpt._values import check_step


class Terminated(SystemExit):
    """Ends the process with the status that a shell gives for SIGTERM."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@contextlib.contextmanager
def guard(
    ranks: Ranks, save: Callable[[int], None], displacement: Callable[[], Displacement]
) -> Iterator[Callable[[int], None]]:
    """The handler only takes note: it may run in the middle of an update, and at another step on each rank."""
    last_step: int | None = None
    signalled = False

    def note_signal(*_: object) -> None:
        nonlocal signalled
        signalled = True

    def reached(step: int) -> None:
        nonlocal last_step
        last_step = check_step(step)
        if ranks.on_any(signalled or bool(displacement().stop_for)):
            reasons = ranks.gather((signalled, displacement().stop_for))
            if any(is_signalled for is_signalled, _ in reasons):
                raise Terminated
            raise displacement().error(next(newer for _, newer in reasons if newer))

    previous = signal.signal(signal.SIGTERM, note_signal)
    try:
        yield reached
        if ranks.on_any(signalled):
            raise Terminated
    except (Exception, KeyboardInterrupt, Terminated):
        if last_step is not None:
            save(last_step)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if previous is None else previous)
