"""The training job's view of a run."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable
from urllib.parse import quote

from ckpt import _claims, _crash, _exit, _life
from ckpt._attempt import Attempt
from ckpt._checkpoint import Checkpoint
from ckpt._displacement import Displacement
from ckpt._doubts import warn_of_doubts
from ckpt._errors import Error
from ckpt._files import StrPath
from ckpt._http import Api
from ckpt._opening import Opening
from ckpt._output import Contents, FolderContents
from ckpt._patterns import Patterns
from ckpt._peers import Peers
from ckpt._ranks import Ranks
from ckpt._spool import Save, Spool
from ckpt._state import StateContents
from ckpt._values import check_run_name, check_step, default_retry_s, marks, numbers
from ckpt._writer import Writer


class Run:
    """The run "PROJECT/RUN". Making one sends nothing. Use it from one thread.

    url, token:  the registry; CKPT_URL, and CKPT_TOKEN or the token of `ckpt login`, by default.
    attempt:     this life of the job; CKPT_ATTEMPT, or a name made from Slurm's and torchrun's variables.
    spool:       the folder where saves wait; CKPT_SPOOL, or ~/.cache/ckpt/spool.
    spool_saves: how many of this process's saves may wait there before the next one waits for room.
    retry_s:     how long a call waits for a registry that is away; CKPT_RETRY_FOR, or 300.
    alone:       this process is a job by itself, whatever ranks its launcher has.
    join:        this is a side process, which logs and saves extras into whichever attempt is running.
    context:     tell the registry how the job was started: its git commit, command, host, user and versions.
    """

    def __init__(
        self,
        name: str,
        *,
        url: str | None = None,
        token: str | None = None,
        attempt: str | None = None,
        spool: StrPath | None = None,
        spool_saves: int = 3,
        retry_s: float | None = None,
        alone: bool = False,
        join: bool = False,
        context: bool = True,
    ) -> None:
        if join and attempt:
            raise ValueError("join=True writes into the running attempt, so it takes no attempt")
        if spool_saves < 1:
            raise ValueError("spool_saves must be at least 1")
        self.name = check_run_name(name)
        self.resumed: Checkpoint | None = None
        self.init: Checkpoint | None = None
        self._api = Api(url, token, default_retry_s() if retry_s is None else retry_s)
        self._ranks = Ranks(alone)
        self._attempt = Attempt(attempt, self._ranks)
        self._spool = Spool(spool, self._api.url, name)
        self._spool_saves = spool_saves
        self._join = join
        self._sends_context = context
        self._life: _life.Life | None = None
        self._displacement = Displacement(self.name)
        self._attempt_pid: int | None = None  # the process that first used the attempt
        self._was_the_job = False  # so a write after `close` takes up the heartbeats again
        self._guarded = False
        self._saved_steps: set[int] = set()  # those that have reached the spool
        self._peers: Peers | None = None

    def __repr__(self) -> str:
        return f"<ckpt.Run {self.name} at {self._api.url}>"

    def __enter__(self) -> Run:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._close(error)

    @property
    def attempt(self) -> str:
        """The name of this life of the job. Ranks other than 0 may know it only after `resume` or `start`."""
        if self._join:
            raise Error("no_attempt", "a Run with join=True has no attempt of its own", 'see run.status()["job"]')
        return self._attempt.name

    # Starting

    def start(
        self,
        ref: str | int | None = None,
        *,
        takeover: bool = False,
        from_weights: bool = False,
        init: str | None = None,
    ) -> Checkpoint | None:
        """Begins a life of the job. Every rank must call it, and all get the same answer, also kept as `resumed`.

        Returns the checkpoint to go on from: `latest`, or `ref` to rewind. None means that nothing was ever saved.
        If another job is running, it raises `run_busy`, or with `takeover` displaces that job.
        `from_weights` says that the job takes only the model's weights, which is all that a slim checkpoint gives.
        `init` is another run's checkpoint, "PROJECT/RUN@REF", whose weights the job starts from if nothing was ever
        saved. Then that checkpoint is returned and kept as `init`, and `resumed` is None.
        """
        if self._join:
            raise ValueError("a Run with join=True begins no life of the job; to look, use run.checkpoint()")
        self._end_life(sys.exc_info()[1])
        _life.close_orphans(self._spool)
        if self._attempt_pid:
            self._attempt.renew()
        self._attempt_pid = os.getpid()
        self._was_the_job = False
        self._displacement = Displacement(self.name)
        self._saved_steps.clear()
        opening = Opening(self._api, self.name, self._spool, self._attempt, self._ranks, self._sends_context)
        resumed, initial = opening.open(ref, takeover, from_weights, init)
        self._living().be_the_job(wait=True)
        self.resumed = resumed and self._checkpoint(resumed, from_weights)
        self.init = initial and Checkpoint(initial, self._api, self._spool, self._ranks, is_init=True)
        if (found := resumed or initial) and self._ranks.rank == 0:
            warn_of_doubts(found, "is being resumed" if resumed else f"is the start of {self.name}")
        return self.resumed or self.init

    def resume(
        self,
        ref: str | int | None = None,
        *,
        weights_only: bool = True,
        map_location: Any = "cpu",
        takeover: bool = False,
        from_weights: bool = False,
        init: str | None = None,
    ) -> Any:
        """`start`, and then the state that `save` was given. None means that nothing was ever saved.

        With `from_weights` it is the model's state dict alone. So it is when the job starts from `init`, which
        `resumed` tells by being None. `weights_only` is torch's limit on unpickling.
        """
        checkpoint = self.start(ref, takeover=takeover, from_weights=from_weights, init=init)
        state = checkpoint.load(weights_only=weights_only, map_location=map_location) if checkpoint else None
        if self._ranks.size == 1:  # or else another rank may have yet to read them
            self._spool.forget_delivered()
        return state

    def configure(self, **settings: Any) -> None:
        """Sets the run's `config`, `notes`, `status`, `best`, `keep`, `allow_nan`, `stall_after_s` or `parent`.

        Only rank 0's call counts.
        """
        if self._ranks.rank == 0:
            self._api.call("PATCH", f"/v1/runs/{self.name}", settings)

    # Writing

    def log(self, step: int, metrics: Mapping[str, Any] | None = None, **named: Any) -> None:
        """Adds points to the run's curves, without waiting for the registry. Only rank 0's call counts."""
        if self._ranks.rank:
            return
        step = check_step(step)
        if values := numbers({**(metrics or {}), **named}):
            self._living().writer().log({"time": time.time(), **values, "step": step})
        if self._attempt.agreed:
            self._displacement.share(self._ranks, self._attempt.name)

    def save(
        self,
        step: int,
        state: Any,
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        per_rank: bool = False,
        kind: str = "regular",
        wait: bool = True,
    ) -> None:
        """Returns once `state` is safe in the spool; the upload goes on in the background.

        With `wait=False` it returns once `state` is copied in memory, and a kill loses the save until it is written.
        Only rank 0's call counts, unless `per_rank`: then every rank must call it, each with its own state.
        `kind="extra"` is for a side product, such as an average of weights, which no job should resume from.
        """
        self._save(step, self._contents(state, per_rank), marks(metrics, meta, tags, kind), per_rank, wait=wait)

    def save_folder(
        self,
        step: int,
        folder: StrPath,
        *,
        include: Patterns = None,
        exclude: Patterns = None,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        per_rank: bool = False,
        kind: str = "regular",
    ) -> None:
        """Like `save`, for a copy of the files in `folder`, or of those that the patterns choose."""
        contents = FolderContents(folder, include, exclude, may_be_empty=per_rank)
        self._save(step, contents, marks(metrics, meta, tags, kind), per_rank)

    def save_dcp(
        self,
        step: int,
        state: dict[str, Any],
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        kind: str = "regular",
        wait: bool = True,
    ) -> None:
        """Like `save`, through torch.distributed.checkpoint. Every rank must call it; they need no shared disk."""
        from ckpt._dcp_save import BackgroundDcpContents, DcpContents

        marked = marks(metrics, meta, tags, kind)
        self._check_side_process(marked, self._ranks.size)
        contents: Contents = DcpContents(state, alone=self._ranks.size == 1)
        if not wait:
            if not self._peers or not self._peers.serves(self._ranks):
                self._peers = Peers(self._ranks)
            contents = BackgroundDcpContents(state, check_step(step), self._peers)
        self._save(step, contents, marked, per_rank=True, wait=wait)

    def save_on_crash(
        self, get_state: Callable[[], Any], *, per_rank: bool = False
    ) -> contextlib.AbstractContextManager[Callable[[int], None]]:
        """Guards a training loop, in the main thread: `with run.save_on_crash(get_state) as reached`.

        Every rank calls `reached(step)` after each step. An exception saves `get_state()` under the last such step,
        as a crash save. After SIGTERM the next `reached` does so too, on all ranks, and exits with status 143.
        In a job that has been displaced, it does the same and raises `superseded`.
        """
        if self._join:
            raise ValueError("a Run with join=True saves only extras, so it makes no crash save")

        def save(step: int) -> None:
            if not self._has_saved(step):
                contents = self._contents(get_state(), per_rank)
                self._save(step, contents, marks(None, None, (), "crash"), per_rank, bounded=False)
            self._flush()

        def hurry(is_stopping: bool) -> None:
            if self._life:
                self._life.is_stopping = is_stopping

        @contextlib.contextmanager
        def guard() -> Iterator[Callable[[int], None]]:
            self._guarded = True
            try:
                with _crash.guard(self._ranks, save, lambda: self._displacement, hurry, self._end_life) as reached:
                    yield reached
            except BaseException as error:
                if self._life and _exit.is_failure(error):
                    self._life.crash = type(error)
                raise
            finally:
                self._guarded = False

        if per_rank:
            self._attempt.agree()  # ranks that are failing can no longer talk
        return guard()

    def flush(self) -> None:
        """Waits until the registry has all that this process saved and logged."""
        self._flush()
        if not self._guarded and (self._ranks.size == 1 or not self._ranks.can_talk):  # or all stop at their next save
            self._displacement.raise_if_saved_in_vain()

    def close(self) -> None:
        """`flush`, and ends the attempt: as failed if an exception is being handled, and else as finished.

        It also happens at exit, where a failure makes the status 1.
        """
        self._close(sys.exc_info()[1])

    # Reading

    def checkpoint(self, ref: str | int = "latest") -> Checkpoint:
        """Looks up a step, `latest`, `best`, a tag or an id, and changes nothing."""
        self._flush()
        return self._checkpoint(self._api.call("GET", f"/v1/runs/{self.name}/checkpoints/{quote(str(ref), safe='')}"))

    def status(self) -> dict[str, Any]:
        """Whether the job is alive, its last save, and what a restart would load. It changes nothing."""
        return dict(self._api.call("GET", f"/v1/runs/{self.name}/status"))

    def claims(self, metric: str, *, wait_s: float | None = None, lease_s: int = 120) -> Iterator[Checkpoint]:
        """Checkpoints that lack `metric`, newest first, each leased to this process while the loop's body runs.

        The loop ends when there has been no work for `wait_s`; by default, never.
        """
        for found in _claims.claims(self._api, self.name, metric, wait_s, lease_s):
            yield self._checkpoint(found)

    def _checkpoint(self, found: Mapping[str, Any], from_weights: bool = False) -> Checkpoint:
        return Checkpoint(found, self._api, self._spool, self._ranks, from_weights)

    def _contents(self, state: Any, per_rank: bool) -> Contents:
        return StateContents(state, self._ranks.rank if per_rank else None)

    def _has_saved(self, step: int) -> bool:
        if self._life:
            self._life.wait_for_spooling()
        return step in self._saved_steps

    def _living(self) -> _life.Life:
        life = self._life
        # A forked child gets one of its own, which sends no heartbeats, unless the parent's has threads that it lacks.
        if not life or life.closed or not (life.is_here or life.has_written):
            self._attempt_pid = self._attempt_pid or os.getpid()
            speaks = self._ranks.rank == 0 and self._attempt_pid == os.getpid()
            attempt = None if self._join else self.attempt
            life = _life.Life(self, self._api, self.name, self._spool, attempt, self._ranks, self._displacement, speaks)
            self._life = life
            if self._was_the_job and self._attempt_pid == os.getpid():
                life.be_the_job(wait=False)
        return life

    def _flush(self) -> None:
        if self._life:
            self._life.flush()

    def _end_life(self, cause: BaseException | None) -> None:
        life, self._life = self._life, None
        if life:
            try:
                life.close(cause)
            finally:
                self._was_the_job = life.is_the_job

    def _close(self, cause: BaseException | None) -> None:
        is_here = self._life and self._life.is_here
        self._end_life(cause)
        if is_here and not _exit.is_failure(cause):
            self._displacement.raise_if_saved_in_vain()

    def _end_training(self) -> bool:
        """`close`, after which rows, such as a last evaluation's, revive nothing. True if this was the job."""
        self._close(None)
        was_the_job, self._was_the_job = self._was_the_job, False
        return was_the_job

    def _check_side_process(self, marked: dict[str, Any], size: int) -> None:
        if self._join and not (marked["kind"] == "extra" and size == 1):
            raise ValueError('a Run with join=True saves only with kind="extra", and from one rank')

    def _prepare_save(self, step: int, marked: dict[str, Any]) -> Writer:
        """All of a save by every rank that needs the job's thread. Any thread may then call `_hand_over`, unbounded."""
        self._check_side_process(marked, self._ranks.size)
        if not self._join:
            self._attempt.agree()
        if marked["kind"] != "extra" and not self._guarded:
            self._stop_if_displaced(step)
        writer = self._living().writer()
        writer.look_after_followed(wait=False)
        writer.make_room(self._spool_saves)
        return writer

    def _save(
        self,
        step: int,
        contents: Contents,
        marked: dict[str, Any],
        per_rank: bool,
        bounded: bool = True,
        wait: bool = True,
    ) -> None:
        step = check_step(step)
        self._hand_over(step, contents, marked, per_rank, bounded, wait)
        if marked["kind"] != "extra" and not self._guarded:
            self._stop_if_displaced(step)

    def _hand_over(
        self,
        step: int,
        contents: Contents,
        marked: dict[str, Any],
        per_rank: bool,
        bounded: bool,
        wait: bool = True,
        writer: Writer | None = None,
    ) -> None:
        def note_spooled() -> None:
            if not is_extra:
                self._saved_steps.add(step)

        size = self._ranks.size if per_rank else 1
        is_extra = marked["kind"] == "extra"
        self._check_side_process(marked, size)
        if per_rank and not self._join:
            self._attempt.agree()
        if per_rank or self._ranks.rank == 0:
            # Ranks cannot replace their parts, since two saves of the step could then mix.
            replace = size == 1 and not is_extra and self._has_saved(step)
            save = Save(None if self._join else self.attempt, step, marked, self._ranks.rank, size, replace)
            if not writer or writer.is_stopped:  # one that `close` is waiting for still takes it
                writer = self._living().writer()
            hand_over = writer.save if wait else writer.save_later
            hand_over(save, contents, self._spool_saves if bounded else None, note_spooled)
            if bounded:
                writer.raise_failure()  # only now, so that an earlier failure does not cost this save

    def _stop_if_displaced(self, step: int) -> None:
        newer = self._displacement.stop_for
        if self._attempt.agreed:
            newer = self._displacement.decide(self._ranks, self.attempt, step)
        if newer:
            self._flush()
            raise self._displacement.error(newer)
