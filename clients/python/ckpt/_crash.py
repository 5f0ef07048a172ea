"""Saves when the job fails, is told to stop, or has been superseded."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import Any, Callable

from ckpt._ranks import Ranks
from ckpt._successor import Successor
from ckpt._values import check_step


class Terminated(SystemExit):
    """Ends the process with the status that a shell gives for SIGTERM."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@contextlib.contextmanager
def guard(
    ranks: Ranks,
    save: Callable[[int], None],
    successor: Callable[[], Successor],
    hurry: Callable[[bool], None],
    end: Callable[[BaseException], None],
) -> Iterator[Callable[[int], None]]:
    """The handler only takes note: it may run in the middle of an update, and at another step on each rank.

    `hurry` says whether a kill is on its way, and must be safe in a signal handler. `end` ends the attempt.
    """
    last_step: int | None = None
    signalled = False
    replaced: dict[int, Any] = {}  # the handlers to put back

    def note_signal(*_: object) -> None:
        nonlocal signalled
        signalled = True
        hurry(True)
        # The signal often reaches a DataLoader's workers too, and torch would raise mid-step on hearing of their end.
        on_child = signal.getsignal(signal.SIGCHLD)
        if str(getattr(on_child, "__module__", "")).startswith("torch.utils.data"):
            replaced[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, lambda *_: None)

    def reached(step: int) -> None:
        nonlocal last_step
        last_step = check_step(step)
        if ranks.on_any(signalled or bool(successor().stop_for)):
            reasons = ranks.gather((signalled, successor().stop_for))
            if any(is_signalled for is_signalled, _ in reasons):
                raise Terminated
            raise successor().error(next(newer for _, newer in reasons if newer))

    def stop_together(cause: Terminated) -> None:
        """Once one rank has exited, torchrun gives the others 30 s. So none exits before all are done."""
        try:
            if last_step is not None:
                save(last_step)
        finally:
            ranks.wait_for_all()
        try:
            end(cause)
        finally:
            ranks.wait_for_all()

    replaced[signal.SIGTERM] = signal.signal(signal.SIGTERM, note_signal)
    try:
        yield reached
        if ranks.on_any(signalled):
            raise Terminated
    except (Exception, KeyboardInterrupt, Terminated) as cause:
        if isinstance(cause, Terminated) and ranks.size > 1 and ranks.can_talk:
            stop_together(cause)
        elif last_step is not None:
            save(last_step)
        raise
    finally:
        hurry(False)
        for number, handler in list(replaced.items()):
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
