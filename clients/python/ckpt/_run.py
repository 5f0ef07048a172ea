"""The training job's view of a run."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable
from urllib.parse import quote

from ckpt import _claims, _crash, _exit
from ckpt._attempt import Attempt
from ckpt._checkpoint import Checkpoint
from ckpt._doubts import warn_of_doubts
from ckpt._errors import Error
from ckpt._files import StrPath
from ckpt._http import Api
from ckpt._opening import Opening
from ckpt._output import Contents, FolderContents
from ckpt._participant import Participant, close_orphans
from ckpt._patterns import Patterns
from ckpt._peers import Peers
from ckpt._ranks import Ranks
from ckpt._spool import Save, Spool
from ckpt._state import StateContents
from ckpt._successor import Successor
from ckpt._values import check_run_name, check_step, default_retry_s, marks, numbers
from ckpt._writer import Writer


class Run:
    """A training job's view of the run "PROJECT/RUN". Making one sends nothing. Use it from one thread.

    - `url` is the registry: by default CKPT_URL, or http://127.0.0.1:8470. Redirects and proxy variables are not
      followed. For a private certificate authority, set SSL_CERT_FILE.
    - `token` is by default CKPT_TOKEN, or else the one that `ckpt login` stored for `url`. The variable is held back if
      `url` names another server than CKPT_URL, and `token=""` sends none.
    - `attempt` names this start of the job: by default CKPT_ATTEMPT, or a name made from the launcher's variables.
    - `spool` is the folder where saves wait for their upload: by default CKPT_SPOOL, or ~/.cache/ckpt/spool.
    - `spool_saves` is how many of this process's saves may wait there before the next one waits for room.
    - `retry_s` is how long a call waits for a registry that is away: by default CKPT_RETRY_FOR, such as "10m", or 300.
    - `alone=True` makes this process a job by itself, such as one task of a sweep under `srun -n 8`.
    - `join=True` makes it a side process, which logs and saves extras into whichever attempt is running. It sends no
      heartbeats and ends nothing. Add `alone=True` if it has inherited a rank's variables from the job.
    - `context=False` keeps the registry from learning how the job was started.

    The spool
    ---------
    A save is written and synced to the spool, and uploaded from there in the background. The upload is retried for as
    long as the process lives. If the process is killed, the next `resume` that sees this spool uploads what is left,
    and resumes from it. A job that restarts on other hosts resumes from what the registry has. So choose a disk that
    outlives the job, with room for `spool_saves` + 1 saves of each rank.

    If the registry refuses a save for its content, the save moves to `refused/` in the spool, which keeps the last one.
    After any other refusal, such as for a quota or a token, it stays and is tried again at the next `save`, `flush` or
    `resume`. A save with a protected tag that the token may not move is stored without that tag, and the next call
    raises `forbidden`.

    If the run is renamed, the job goes on saving, but a restart under the old name raises `run_renamed`.

    Many ranks
    ----------
    Call `init_process_group` first, and with NCCL `torch.cuda.set_device`. Then every rank calls `resume`, and all get
    the same checkpoint. `log`, `configure` and `save` do nothing on ranks other than 0, which suits DDP. If the ranks
    hold different state, use `per_rank=True` or `save_dcp`.

    Without a process group, the rank comes from RANK and WORLD_SIZE or from `srun`, and the attempt's name from
    CKPT_ATTEMPT or the launcher; plain `torchrun` does not give enough for one. Such ranks cannot wait for each other's
    spools, so they may all resume from one save earlier. All must have resumed before one saves.

    One job at a time
    -----------------
    If another attempt is running, `resume` warns and waits until that attempt is lost. It raises `run_busy` if the
    attempt sends a heartbeat meanwhile. A restart of the same job does not wait: it is known by a higher restart count
    under the same Slurm job id or `--rdzv-id`, or by the dead process's lock in the spool. So give each job an id of
    its own. Another Run in this process counts as another job for as long as anything refers to it, so `close` it.
    Where locks may hold for one host only, as on FUSE or on NFS with `nolock`, another host's lock proves nothing.

    A job that has been superseded warns at once, and goes on while the newer attempt may be only a look. Once the
    registry says that it should stop, its next `save` delivers that save and raises `superseded`; after its last save,
    `flush` or `close` does. Ranks raise it together if all of them call `save`, or use `save_on_crash`.
    If only rank 0 calls `save`, it stops alone, and the launcher must end the others.

    Beside a running job
    --------------------
    While a job runs, a regular save from a process that has not called `resume` is a visitor's, and does not move
    `latest`. To score, log or save an average beside the job, join it:

        side = ckpt.Run("project/run", join=True)
        checkpoint = side.checkpoint()
        checkpoint.score(mmlu=evaluate(checkpoint.load()))
        side.log(checkpoint.step, disk_free_gb=812)
        side.save(checkpoint.step, average, kind="extra", tags=["average"])

    Heartbeats
    ----------
    Rank 0 sends heartbeats from `resume` on, or else from its first regular save. They show that the process lives, and
    not that it trains. To hear of a job that hangs, call `configure(stall_after_s=...)` with more than the longest time
    between two logged steps. A heartbeat that fails is only a warning.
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
        self._participant: Participant | None = None
        self._successor = Successor(self.name)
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
        """The attempt's name, such as "4711.0.1-9f2c41d7". Ranks other than 0 may know it only after `resume`.

        It is made of Slurm's job id, step id and restart count, and torchrun's run id and restart count. Since those
        can repeat, it has a random ending wherever the ranks can agree on one.
        """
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
        """Opens an attempt, and returns the checkpoint to go on from, or None if nothing was ever saved.

        Every rank must call it. The checkpoint is also kept as `run.resumed`.

        - `ref` rewinds to a step, a tag or an id. The default is `latest`.
        - `takeover=True` takes over from a job that is still running, without waiting.
        - `from_weights=True` says that the job takes only the model's weights, which is all that a slim checkpoint has.
          This holds until the job has saved, so a restart before then raises `weights_only` unless it says so too.
        - `init="PROJECT/RUN@REF"` starts a fine-tune from another run's weights, and makes them this run's parent. It
          counts only until this run has saved, so pass it at every start. While it counts, that checkpoint is returned
          and kept as `run.init`, and `run.resumed` is None. Every save must hold all the weights, so load the base
          model of a PEFT adapter with `from_pretrained` instead.

        The attempt records rank 0's git commit, command, host, user, world size and package versions, for anyone who
        may read the run. No environment variable is sent. In the command, `***` replaces the values of options that are
        named like secrets, passwords in URLs, and tokens with a well-known prefix such as `hf_`. Any other secret, as
        in `-p X`, is not recognised, so pass it in a variable.
        """
        if self._join:
            raise ValueError("a Run with join=True opens no attempt; to look, use run.checkpoint()")
        self._leave(sys.exc_info()[1])
        close_orphans(self._spool)
        if self._attempt_pid:
            self._attempt.renew()
        self._attempt_pid = os.getpid()
        self._was_the_job = False
        self._successor = Successor(self.name)
        self._saved_steps.clear()
        opening = Opening(self._api, self.name, self._spool, self._attempt, self._ranks, self._sends_context)
        resumed, initial = opening.open(ref, takeover, from_weights, init)
        self._take_part().be_the_job(wait=True)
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
        """Calls `start`, and returns the state that `save` was given, or None if nothing was ever saved.

        With `from_weights`, and while a job starts from `init`, it returns the model's state dict alone.
        `weights_only` and `map_location` are as for `Checkpoint.load`.

        If a job started `from_weights` and was killed before it saved, a plain `resume` raises the error
        `weights_only`, which has nothing to do with the option of that name. A job that restarts by itself can go on:

            try:
                state = run.resume()
            except ckpt.Error as error:
                if error.code != "weights_only":
                    raise
                state = {"model": run.resume(from_weights=True)}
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
        """Adds points to the run's curves, as in `log(step, loss=2.1)` or `log(step, {"eval/acc": 0.4})`.

        They are sent each second in the background. A save takes the unsent ones into the spool, so a kill loses only
        unsent points from after the last save.
        """
        if self._ranks.rank:
            return
        step = check_step(step)
        if values := numbers({**(metrics or {}), **named}):
            self._take_part().writer().log({"time": time.time(), **values, "step": step})
        if self._attempt.agreed:
            self._successor.share(self._ranks, self._attempt.name)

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
        """Saves `state` as a checkpoint. It returns once the state is safe in the spool, and uploads in the background.

        Once torch is imported, a state may be anything that `torch.save` takes, and becomes `state.pt`. An object with
        a `state_dict()` is saved as that, without the prefixes of DDP and `torch.compile`. Bytes become `state.bytes`,
        and without torch plain data becomes `state.json`. Saving a step again replaces it.

        - `metrics`, `meta` and `tags` are stored with the checkpoint.
        - `per_rank=True` has every rank call it with its own state, and `resume` gives each rank its own back. The
          checkpoint appears when the last rank's file has arrived, and needs no barrier or shared disk. Such a step
          cannot be saved again with other bytes in the same attempt. The files are named like `rank0.pt`.
        - `kind="extra"` is for what no job should resume from, such as an average of weights. An extra answers only to
          its id and tags, so give it a tag.
        - `wait=False` returns as soon as the state is copied in memory, and a thread writes the copy to the spool.
          **Until it is written, a kill loses this save**, and the job resumes from the one before. The copy takes one
          buffer the size of this rank's tensors, pinned for CUDA, which is kept until `close`. The next save waits
          until this one is written. A SIGTERM outside `save_on_crash` counts as a kill, and unsent points are lost
          with the save. The state is pickled at the call, so what cannot be saved raises there.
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
        """Like `save`, for a copy of the files in `folder`.

        `include` and `exclude` each take a pattern or a list. `include=[]` chooses no file.
        """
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
        """Like `save`, for a sharded state, through torch.distributed.checkpoint. Every rank must call it.

        The ranks need no shared disk, and their number may change at a restart. Load it with `Checkpoint.load_dcp`.
        All ranks must pass the same `wait`. With `wait=False` their threads talk over a gloo group of their own, so
        gloo must be able to connect the hosts even in a job that uses NCCL; GLOO_SOCKET_IFNAME chooses its network.
        """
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
        """Makes a crash save of `get_state()` on SIGTERM or an exception. Use it in the main thread of every rank.

            with run.save_on_crash(get_state) as reached:
                for step in range(start + 1, steps + 1):
                    train_step()
                    reached(step)

        After SIGTERM, the next `reached` saves on all ranks at the same step, waits for the upload, and exits with
        status 143. In a superseded job it saves and raises `superseded`. Among several ranks, each `reached` costs an
        all-reduce of one number.

        An exception or Ctrl-C saves under the last step reached, unless that is saved already, and is then raised
        again. That state may include part of the next step, and it becomes `latest`. With `per_rank=True` it is
        complete only if every rank gets to save.

        **torchrun kills its workers 30 s after it passes SIGTERM on.** A crash save that has reached the spool by then
        is uploaded by the next attempt that sees this spool. For more time, pass `--shutdown-timeout` if your torchrun
        has it, or signal the workers and not torchrun, as with `pkill -TERM -P TORCHRUN_PID`. The ranks then wait for
        each other for as long as the process group's timeout.

        torchrun's signal also ends a DataLoader's workers, so a rank that needs another batch raises. To prevent that,
        give the DataLoader `worker_init_fn=lambda _: os.setpgrp()`.
        """
        if self._join:
            raise ValueError("a Run with join=True saves only extras, so it makes no crash save")

        def save(step: int) -> None:
            if not self._has_saved(step):
                contents = self._contents(get_state(), per_rank)
                self._save(step, contents, marks(None, None, (), "crash"), per_rank, bounded=False)
            self._flush()

        def hurry(is_stopping: bool) -> None:
            if self._participant:
                self._participant.is_stopping = is_stopping

        @contextlib.contextmanager
        def guard() -> Iterator[Callable[[int], None]]:
            self._guarded = True
            try:
                with _crash.guard(self._ranks, save, lambda: self._successor, hurry, self._leave) as reached:
                    yield reached
            except BaseException as error:
                if self._participant and _exit.is_failure(error):
                    self._participant.crash = type(error)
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
            self._successor.raise_if_saved_in_vain()

    def close(self) -> None:
        """Calls `flush`, and ends the attempt. The end of `with run:` and the end of the process do this too.

        The attempt has `failed` after an exception, a crash save or a save that could not be delivered, and has
        otherwise `finished`. Python hides the status of `sys.exit(1)` from exit handlers, so that counts as a failure
        only inside `with run:`. A later `log` or `save` makes the attempt running again.

        Before it ends a finished attempt, rank 0 waits up to `retry_s` for the other ranks of its process group to
        deliver their parts of the last save.
        """
        self._close(sys.exc_info()[1])

    # Reading

    def checkpoint(self, ref: str | int = "latest") -> Checkpoint:
        """Looks up a step, `latest`, `best`, a tag or an id. It opens no attempt, so it is safe beside a job."""
        self._flush()
        return self._checkpoint(self._api.call("GET", f"/v1/runs/{self.name}/checkpoints/{quote(str(ref), safe='')}"))

    def status(self) -> dict[str, Any]:
        """Returns the job's `activity`, its `last_save`, and what a `restart` would load. It changes nothing."""
        return dict(self._api.call("GET", f"/v1/runs/{self.name}/status"))

    def claims(self, metric: str, *, wait_s: float | None = None, lease_s: int = 120) -> Iterator[Checkpoint]:
        """Yields the checkpoints that lack `metric`, newest first, for an eval worker to score.

        This process holds a lease on each while the loop's body runs. End the body with `checkpoint.score(...)`, or the
        checkpoint goes back to the queue when its lease expires. The loop ends when there has been no work for
        `wait_s`, and by default never.
        """
        for found in _claims.claims(self._api, self.name, metric, wait_s, lease_s):
            yield self._checkpoint(found)

    def _checkpoint(self, found: Mapping[str, Any], from_weights: bool = False) -> Checkpoint:
        return Checkpoint(found, self._api, self._spool, self._ranks, from_weights)

    def _contents(self, state: Any, per_rank: bool) -> Contents:
        return StateContents(state, self._ranks.rank if per_rank else None)

    def _has_saved(self, step: int) -> bool:
        if self._participant:
            self._participant.wait_for_spooling()
        return step in self._saved_steps

    def _take_part(self) -> Participant:
        participant = self._participant
        # A forked child gets one of its own, which sends no heartbeats, unless the parent's has threads that it lacks.
        if not participant or participant.closed or not (participant.is_here or participant.has_written):
            self._attempt_pid = self._attempt_pid or os.getpid()
            speaks = self._ranks.rank == 0 and self._attempt_pid == os.getpid()
            attempt = None if self._join else self.attempt
            participant = Participant(
                self, self._api, self.name, self._spool, attempt, self._ranks, self._successor, speaks
            )
            self._participant = participant
            if self._was_the_job and self._attempt_pid == os.getpid():
                participant.be_the_job(wait=False)
        return participant

    def _flush(self) -> None:
        if self._participant:
            self._participant.flush()

    def _leave(self, cause: BaseException | None) -> None:
        participant, self._participant = self._participant, None
        if participant:
            try:
                participant.close(cause)
            finally:
                self._was_the_job = participant.is_the_job

    def _close(self, cause: BaseException | None) -> None:
        is_here = self._participant and self._participant.is_here
        self._leave(cause)
        if is_here and not _exit.is_failure(cause):
            self._successor.raise_if_saved_in_vain()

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
            self._stop_if_superseded(step)
        writer = self._take_part().writer()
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
            self._stop_if_superseded(step)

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
                writer = self._take_part().writer()
            hand_over = writer.save if wait else writer.save_later
            hand_over(save, contents, self._spool_saves if bounded else None, note_spooled)
            if bounded:
                writer.raise_failure()  # only now, so that an earlier failure does not cost this save

    def _stop_if_superseded(self, step: int) -> None:
        newer = self._successor.stop_for
        if self._attempt.agreed:
            newer = self._successor.decide(self._ranks, self.attempt, step)
        if newer:
            self._flush()
            raise self._successor.error(newer)
