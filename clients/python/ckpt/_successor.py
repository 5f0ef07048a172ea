"""What the registry's replies say of a newer attempt, and when the job stops for one."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from ckpt._errors import Error, logger
from ckpt._ranks import Ranks


class Successor:
    """Of one attempt. Any thread may pass it a reply."""

    def __init__(self, run_name: str) -> None:
        self._run_name = run_name
        self._told: set[str] = set()
        self._lock = threading.Lock()
        self._shared = False
        self.stop_for: str | None = None  # the newer attempt, once the registry says that this one should stop
        self.saved_in_vain = False  # it said so of a save, and the job has yet to hear of it
        self._raised = False

    def note(self, reply: Mapping[str, Any], is_save: bool = False) -> None:
        newer = reply.get("superseded_by")
        if not newer:
            return
        with self._lock:
            is_news = newer not in self._told
            self._told.add(newer)
        if is_news:
            message = "ckpt: attempt '%s' of %s has superseded this job: %s"
            fate = "a restart will not load what this job saves from now on"
            fate += "" if reply.get("should_stop") else ", unless that attempt ends without saving"
            logger.warning(message, newer, self._run_name, fate)
        if reply.get("should_stop"):
            self.stop_for = newer
            self.saved_in_vain |= is_save and not self._raised

    def share(self, ranks: Ranks, attempt: str) -> None:
        """Lets the other ranks know before their next save. Only rank 0 has heartbeats to learn it from."""
        if self.stop_for and not self._shared:
            self._shared = True
            ranks.first_word(f"{self._run_name}/{attempt}", self.stop_for)

    def decide(self, ranks: Ranks, attempt: str, step: int) -> str | None:
        """`stop_for`, but the same on all ranks that save this step. If one stopped alone, the rest would hang."""
        key = f"{self._run_name}/{attempt}"
        known = ranks.first_word(key, self.stop_for or "")
        return ranks.first_word(f"{key}/{step}", f"={known}")[1:] or None

    def raise_if_saved_in_vain(self) -> None:
        if self.saved_in_vain and self.stop_for:
            raise self.error(self.stop_for)

    def error(self, newer: str) -> Error:
        self._raised, self.saved_in_vain = True, False
        message = f"attempt '{newer}' has taken over {self._run_name}; this job's saves are stored, but as abandoned"
        return Error("superseded", message, "give each job a run of its own", details={"superseded_by": newer})
