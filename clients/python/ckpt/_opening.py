"""Opens an attempt, unless another job is running."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import time
from typing import Any
from urllib.parse import quote

from ckpt import _context
from ckpt._attempt import Attempt, launch
from ckpt._delivery import deliver
from ckpt._errors import Error, logger
from ckpt._heartbeat import TIMEOUT_S, attempt_route
from ckpt._http import Api, is_passing
from ckpt._locks import State
from ckpt._ranks import Ranks
from ckpt._spool import Spool

SHORTEST_PAUSE_S = 0.05
LONGEST_PAUSE_S = 1
BUSY_HINT = (
    "to look at a run, use run.checkpoint(), which changes nothing; to take over from the running job, pass "
    "takeover=True; a job of its own needs another run name"
)
WEIGHTS_HINT = (
    "to train on from its weights with a new optimizer, pass from_weights=True, which gives the model's state dict "
    "alone; or else name a whole checkpoint"
)


def _in_our_terms(refusal: Error) -> Error:
    """The registry's hint names its field `weights_only`, which is not the option of that name here."""
    return Error(refusal.code, refusal.message, WEIGHTS_HINT, refusal.status, refusal.details)


def _renamed(refusal: Error, run_name: str) -> Error:
    new_name = f"{run_name.partition('/')[0]}/{refusal.details['renamed_to']}"
    hint = f'start the job with ckpt.Run("{new_name}"), which goes on from its saves'
    return Error(refusal.code, refusal.message, hint, refusal.status, refusal.details)


def _check_full_state(reply: Any) -> None:
    """A start from weights holds until it has saved, and this job expects all that it once saved."""
    found = reply["resume"]
    if found and (reply.get("weights_only") or found.get("slimmed_to")):
        message = f"the run goes on from only the weights of step {found['step']}, and has not saved since"
        raise Error("weights_only", message, WEIGHTS_HINT, details={"step": found["step"], "id": found["id"]})


@dataclasses.dataclass
class Opening:
    """Every rank takes each step, so that none waits for long in a collective."""

    api: Api
    run_name: str
    spool: Spool
    attempt: Attempt
    ranks: Ranks
    sends_context: bool

    def open(self, ref: str | int | None, takeover: bool, from_weights: bool, init: str | None) -> tuple[Any, Any]:
        """Returns, as JSON, the checkpoint to resume from and the one that `init` names. At most one is not None."""
        self.attempt.agree(again=True)
        launched = launch()
        is_restart = bool(launched and any(launched["restarts"]))
        body: dict[str, Any] = {"exclusive": True}
        if ref is not None:
            body["from"] = self._present_id(ref) if from_weights else ref
        if from_weights:
            body["weights_only"] = True
        if init is not None:
            body["init"] = init
        if launched:
            body["launch"] = launched
        if self.sends_context and self.ranks.rank == 0:
            body["context"] = _context.collect(self.ranks.size)
        first: Error | None = None
        holder_is_dead = False
        spools = self._find_spools()
        while True:
            self._send_leftovers(spools, of_the_living=takeover or is_restart)
            reply, busy = self._put({**body, "takeover": True} if takeover or holder_is_dead else body)
            if not busy:
                self._check_name()
                if not from_weights:
                    _check_full_state(reply)
                self.spool.forget_delivered(but={file["sha256"] for file in (reply["resume"] or {}).get("files", ())})
                return reply["resume"], reply.get("init")
            holder = busy.details["holder"]
            # A takeover supersedes them all.
            if holder_is_dead := all(self._is_dead(spools, name) for name in busy.details["holders"]):
                continue
            if first is None or first.details["holder"] != holder:
                first = busy
                self._say_why(busy)
            elif busy.details["heartbeat_at"] != first.details["heartbeat_at"]:
                message = f"attempt '{holder}' of {self.run_name} is running, and has just sent a heartbeat"
                raise Error(busy.code, message, BUSY_HINT, busy.status, busy.details)
            pause_s = min(busy.details["lost_in_s"], busy.details["lost_after_s"] / 8, LONGEST_PAUSE_S)
            time.sleep(max(pause_s, SHORTEST_PAUSE_S))

    def _present_id(self, ref: str | int) -> str | int:
        """For an old id, that of the slim checkpoint which has its weights now. Any other ref as it is."""
        if not re.fullmatch("[0-9a-f]{40}", str(ref)):
            return ref
        route = f"/v1/runs/{self.run_name}/checkpoints/{ref}"
        return self.ranks.together(lambda: str(self.api.call("GET", route).get("slimmed_to", ref)))[0]

    def _find_spools(self) -> list[Spool]:
        """The run's spool, after any in which saves wait under a name that the run had before a rename."""

        def is_of_this_run(spool: Spool) -> bool:
            try:
                run = self.api.call("GET", f"/v1/runs/{quote(spool.run_name)}")
            except Error as error:
                if is_passing(error):
                    raise
                return False
            return f"{run['project']}/{run['run']}" == self.run_name

        former: list[Spool] = []
        self.ranks.together(lambda: former.extend(filter(is_of_this_run, self.spool.neighbours())))
        return [*former, self.spool]

    def _send_leftovers(self, spools: list[Spool], of_the_living: bool) -> None:
        """Opening abandons what arrives later, so all ranks first send what the last attempt left.

        Each sends its own, which spreads the work on a shared disk, and then whatever it still sees, since ranks may
        have changed hosts. What a living process owns is left to it, unless it is about to be superseded.
        """
        ranks = self.ranks

        def send(own: bool) -> None:
            for spool in spools:
                for entry in spool.entries():
                    due = not own or entry.save.rank % ranks.size == ranks.rank
                    due = due and (of_the_living or not spool.locks.is_held(entry.owner))
                    if due and (refusal := deliver(self.api, self.run_name, spool, entry, keep=spool is self.spool)):
                        logger.error("ckpt: %s", refusal)
                spool.sweep()

        ranks.together(lambda: send(own=True))
        ranks.together(lambda: send(own=False))

    def _put(self, body: dict[str, Any]) -> tuple[Any, Error | None]:
        """The reply, or else the refusal that says who is running."""

        def put() -> tuple[Any, Error | None]:
            if self.ranks.can_talk and self.ranks.rank:
                return None, None
            try:
                return self._send(body), None
            except Error as error:
                if error.code == "weights_only" or (error.code == "slimmed" and "from" in body):
                    raise _in_our_terms(error) from None
                if error.code == "run_renamed":
                    raise _renamed(error, self.run_name) from None
                if error.code != "run_busy":
                    raise
                return None, error

        return self.ranks.together(put)[0]

    def _send(self, body: dict[str, Any]) -> Any:
        """A job starts without its context where the registry is too old for one, or takes only small bodies."""
        route = attempt_route(self.run_name, self.attempt.name)
        try:
            return self.api.call("PUT", route, body)
        except Error as error:
            if "context" not in body or not (error.code == "unknown_field" or error.status == 413):
                raise
        return self.api.call("PUT", route, {name: value for name, value in body.items() if name != "context"})

    def _is_dead(self, spools: list[Spool], holder: str) -> bool:
        """Whether some rank sees a dead process of that attempt in its spool, and none sees a living one."""
        seen = self.ranks.together(lambda: [state for spool in spools for state in spool.locks.states(holder)])
        states = set[State]().union(*seen)
        return State.FREE in states and State.HELD not in states

    def _say_why(self, busy: Error) -> None:
        if self.ranks.rank == 0:
            message = "ckpt: attempt '%s' of %s may still be running; waiting up to %.0f s to see whether it is alive"
            logger.warning(message, busy.details["holder"], self.run_name, max(busy.details["lost_in_s"], 1))

    def _check_name(self) -> None:
        """An old name that never saved gets its old answer again, which would pass over a rewind or takeover since."""

        def check() -> None:
            reply = {}
            route = f"{attempt_route(self.run_name, self.attempt.name)}/heartbeat"
            if self.attempt.may_be_old and not (self.ranks.can_talk and self.ranks.rank):
                with contextlib.suppress(Error):  # then the job learns it from a later reply
                    reply = self.api.impatient(0, TIMEOUT_S).call_once("POST", route)
            if reply.get("should_stop"):
                name, newer = self.attempt.name, reply["superseded_by"]
                message = f"attempt '{name}' was opened before '{newer}', so its name is not new"
                raise Error("attempt_reused", message, "set CKPT_ATTEMPT to a name that changes at each restart")

        self.ranks.together(check)
