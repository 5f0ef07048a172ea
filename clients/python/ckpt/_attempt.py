"""Names the attempt, from what its launcher says."""

from __future__ import annotations

import os
import secrets
import socket
from typing import Any

from ckpt._errors import Error
from ckpt._ranks import Ranks

AGREE_HINT = (
    "call torch.distributed.init_process_group first and then run.resume() on every rank, or set CKPT_ATTEMPT to a "
    "name that changes at each restart; if this process trains by itself, pass alone=True"
)


def launcher_name() -> str | None:
    """What Slurm and torchrun call this start of the job, or None if they do not tell launches apart."""
    get = os.environ.get
    parts = []
    if job := get("SLURM_JOB_ID"):
        parts += [job, get("SLURM_STEP_ID") or "batch", get("SLURM_RESTART_COUNT") or "0"]
    if (run_id := get("TORCHELASTIC_RUN_ID", "none")) not in ("none", "", job):
        parts.append(run_id[:40].replace("/", "-"))
    if parts and (restarts := get("TORCHELASTIC_RESTART_COUNT")):
        parts.append(restarts)
    return ".".join(parts) or None


def launch() -> dict[str, Any] | None:
    """What stays the same when the launcher starts this job again, and the counts that rise."""
    get = os.environ.get
    if job := get("SLURM_JOB_ID"):
        job = f"slurm:{get('SLURM_CLUSTER_NAME', '')}:{job}"
    elif run_id := get("TORCHELASTIC_RUN_ID"):
        # Every plain torchrun has the id "none". Its agent, which is this process's parent, outlives the restarts.
        job = f"torchrun:{socket.gethostname()}:{os.getppid()}" if run_id == "none" else f"torchrun:{run_id}"
    else:
        return None
    counts = (get("SLURM_RESTART_COUNT", ""), get("TORCHELASTIC_RESTART_COUNT", ""))
    restarts = [int(count) if count.isdecimal() else 0 for count in counts]
    return {"job": job.encode(errors="replace")[:256].decode(errors="ignore"), "restarts": restarts}


class Attempt:
    """The name is the caller's, or else rank 0's proposal, which the others learn in `agree`."""

    def __init__(self, given: str | None, ranks: Ranks) -> None:
        self._given = given or os.environ.get("CKPT_ATTEMPT") or None
        self._ranks = ranks
        self._name = self._given
        self._agreed = bool(self._given)

    @property
    def name(self) -> str:
        self._name = self._name or self._propose()
        return self._name

    @property
    def agreed(self) -> bool:
        return self._agreed

    @property
    def may_be_old(self) -> bool:
        """It has no random ending."""
        return bool(self._given) or not self._ranks.can_talk

    def _propose(self) -> str:
        launcher = launcher_name()
        if launcher and not self._ranks.can_talk:
            return launcher
        if self._ranks.rank:
            raise Error("no_attempt", "the ranks have not agreed on an attempt", AGREE_HINT)
        # The variables repeat when a script runs twice in one allocation, under a fixed --rdzv-id, and when a host
        # joins an elastic job. So ranks that can share a random ending always get one.
        return f"{launcher or 'local'}-{secrets.token_hex(4)}"

    def inherit(self, name: str | None) -> None:
        """Takes the name that a parent process has, until `renew`."""
        self._name = name

    def renew(self) -> None:
        self._name = self._given
        self._agreed = bool(self._given)

    def agree(self, again: bool = False) -> None:
        """Every rank must call it."""
        if self._agreed and not again:
            return
        if self._ranks.can_talk:
            self._name = self._ranks.gather(None if self._ranks.rank else self.name)[0]
        elif not self._given and not launcher_name():
            raise Error("no_attempt", f"nothing gives these {self._ranks.size} ranks a shared attempt", AGREE_HINT)
        self._agreed = True
