"""Names a life of the job, and opens it."""

from __future__ import annotations

import os
import secrets
from typing import Any
from urllib.parse import quote

from ckpt._delivery import deliver
from ckpt._errors import Error, logger
from ckpt._http import Api
from ckpt._ranks import Ranks
from ckpt._spool import Spool

AGREE_HINT = (
    "call torch.distributed.init_process_group first and then run.resume() on every rank, or set CKPT_ATTEMPT to a "
    "name that changes at each restart; if this process trains by itself, pass alone=True"
)


def launcher_name() -> str | None:
    """What Slurm and torchrun call this life, or None if they do not tell launches apart."""
    get = os.environ.get
    parts = []
    if job := get("SLURM_JOB_ID"):
        parts += [job, get("SLURM_STEP_ID") or "batch", get("SLURM_RESTART_COUNT") or "0"]
    if (run_id := get("TORCHELASTIC_RUN_ID", "none")) not in ("none", "", job):
        parts.append(run_id[:40].replace("/", "-"))
    if parts and (restarts := get("TORCHELASTIC_RESTART_COUNT")):
        parts.append(restarts)
    return ".".join(parts) or None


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

    def _propose(self) -> str:
        launcher = launcher_name()
        if launcher and not self._ranks.can_talk:
            return launcher
        if self._ranks.rank:
            raise Error("no_attempt", "the ranks have not agreed on an attempt", AGREE_HINT)
        # The variables repeat when a script runs twice in one allocation, under a fixed --rdzv-id, and when a node
        # joins an elastic job. So ranks that can share a random ending always get one.
        return f"{launcher or 'local'}-{secrets.token_hex(4)}"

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

    def open(self, api: Api, run_name: str, spool: Spool, ref: str | int | None) -> Any:
        """Every rank must call it. Returns the checkpoint to resume from as JSON, or None for a fresh start."""
        ranks = self._ranks
        self.agree(again=True)

        def send_leftovers(own: bool) -> None:
            for entry in spool.entries():
                due = not own or entry.save.rank % ranks.size == ranks.rank
                if due and (refusal := deliver(api, run_name, spool, entry)):
                    logger.error("ckpt: %s", refusal)
            spool.sweep()

        # Opening abandons what arrives later, so all ranks first send what the last life left: each its own, which
        # spreads the work on a shared disk, and then whatever it still sees, since ranks may have changed nodes.
        ranks.together(lambda: send_leftovers(own=True))
        ranks.together(lambda: send_leftovers(own=False))
        if ranks.can_talk:
            return ranks.together(lambda: None if ranks.rank else self._put(api, run_name, ref))[0]
        return self._put(api, run_name, ref)

    def _put(self, api: Api, run_name: str, ref: str | int | None) -> Any:
        route = f"/v1/runs/{run_name}"
        body = None if ref is None else {"from": ref}
        resume = api.call("PUT", f"{route}/attempts/{quote(self.name, safe='')}", body)["resume"]
        # An old name that never saved gets its old answer again, which would pass over all the work since.
        if self._given or not self._ranks.can_talk:
            newest = api.call("GET", route)["attempts"][-1]["name"]
            if newest != self.name:
                message = f"attempt '{self.name}' was opened before '{newest}', so its name is not new"
                raise Error("attempt_reused", message, "set CKPT_ATTEMPT to a name that changes at each restart")
        return resume
