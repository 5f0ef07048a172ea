"""The training job's view of a run."""

from __future__ import annotations

import contextlib
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Callable
from urllib.parse import quote

from ckpt import _claims, _crash, _exit, _state
from ckpt._attempt import Attempt
from ckpt._checkpoint import Checkpoint
from ckpt._doubts import warn_of_doubts
from ckpt._files import StrPath, list_files
from ckpt._http import Api
from ckpt._patterns import Patterns, matching
from ckpt._ranks import Ranks
from ckpt._spool import Save, Spool
from ckpt._values import check_run_name, check_step, default_retry_s, marks, numbers
from ckpt._writer import Writer


class Run:
    """The run "PROJECT/RUN". Making one sends nothing. Use it from one thread.

    url, token:  the registry; CKPT_URL and CKPT_TOKEN by default.
    attempt:     this life of the job; CKPT_ATTEMPT, or a name made from Slurm's and torchrun's variables.
    spool:       the folder where saves wait; CKPT_SPOOL, or ~/.cache/ckpt/spool.
    spool_saves: how many of this process's saves may wait there before the next one waits for room.
    retry_s:     how long a call waits for a registry that is away; CKPT_RETRY_FOR, or 300.
    alone:       this process is a job by itself, whatever ranks its launcher has.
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
    ) -> None:
        if spool_saves < 1:
            raise ValueError("spool_saves must be at least 1")
        self.name = check_run_name(name)
        self.resumed: Checkpoint | None = None
        self._api = Api(url, token, default_retry_s() if retry_s is None else retry_s)
        self._ranks = Ranks(alone)
        self._attempt = Attempt(attempt, self._ranks)
        self._spool = Spool(spool, self._api.url, name)
        self._spool_saves = spool_saves
        self._writer: Writer | None = None
        self._attempt_used = False
        self._saved_steps: set[int] = set()

    def __repr__(self) -> str:
        return f"<ckpt.Run {self.name} at {self._api.url}>"

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def attempt(self) -> str:
        """The name of this life of the job. Ranks other than 0 may know it only after `resume` or `start`."""
        return self._attempt.name

    # Starting

    def start(self, ref: str | int | None = None) -> Checkpoint | None:
        """Begins a life of the job. Every rank must call it, and all get the same answer, also kept as `resumed`.

        Returns the checkpoint to go on from: `latest`, or `ref` to rewind. None means that nothing was ever saved.
        """
        self.close()
        if self._attempt_used:
            self._attempt.renew()
        self._attempt_used = True
        self._saved_steps.clear()
        found = self._attempt.open(self._api, self.name, self._spool, ref)
        self.resumed = None if found is None else self._checkpoint(found)
        if found is not None and self._ranks.rank == 0:
            warn_of_doubts(found, "is being resumed")
        return self.resumed

    def resume(self, ref: str | int | None = None, *, weights_only: bool = True, map_location: Any = "cpu") -> Any:
        """`start`, and then the state that `save` was given. None means that nothing was ever saved."""
        checkpoint = self.start(ref)
        return checkpoint.load(weights_only=weights_only, map_location=map_location) if checkpoint else None

    def configure(self, **settings: Any) -> None:
        """Sets the run's `config`, `notes`, `status`, `best`, `keep` or `allow_nan`. Only rank 0's call counts."""
        if self._ranks.rank == 0:
            self._api.call("PATCH", f"/v1/runs/{self.name}", settings)

    # Writing

    def log(self, step: int, metrics: Mapping[str, Any] | None = None, **named: Any) -> None:
        """Adds points to the run's curves, without waiting for the registry. Only rank 0's call counts."""
        if self._ranks.rank:
            return
        step = check_step(step)
        if values := numbers({**(metrics or {}), **named}):
            self._writing().log({"time": time.time(), **values, "step": step})

    def save(
        self,
        step: int,
        state: Any,
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        per_rank: bool = False,
    ) -> None:
        """Returns once `state` is safe in the spool; the upload goes on in the background.

        Only rank 0's call counts, unless `per_rank`: then every rank must call it, each with its own state.
        """
        self._save(step, self._state_writer(state, per_rank), marks(metrics, meta, tags), per_rank)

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
    ) -> None:
        """Like `save`, for a copy of the files in `folder`, or of those that the patterns choose."""

        def copy(target: Path) -> None:
            paths = matching(list_files(Path(folder)), include, exclude)
            if not paths and not per_rank:
                raise ValueError(f"{folder} has no files to save")
            for path in paths:
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(Path(folder, path), target / path)

        self._save(step, copy, marks(metrics, meta, tags), per_rank)

    def save_dcp(
        self,
        step: int,
        state: dict[str, Any],
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
    ) -> None:
        """Like `save`, through torch.distributed.checkpoint. Every rank must call it; they need no shared disk."""
        import torch.distributed.checkpoint as dcp

        def write(folder: Path) -> None:
            dcp.save(state, storage_writer=dcp.FileSystemWriter(folder, sync_files=False), no_dist=alone)

        alone = self._ranks.size == 1
        self._save(step, write, marks(metrics, meta, tags), per_rank=True)

    def save_on_crash(
        self, get_state: Callable[[], Any], *, per_rank: bool = False
    ) -> contextlib.AbstractContextManager[Callable[[int], None]]:
        """Guards a training loop, in the main thread: `with run.save_on_crash(get_state) as reached`.

        Every rank calls `reached(step)` after each step. An exception saves `get_state()` under the last such step,
        as a crash save. After SIGTERM the next `reached` does so too, on all ranks, and exits with status 143.
        """

        def save(step: int) -> None:
            if step not in self._saved_steps:
                write = self._state_writer(get_state(), per_rank)
                self._save(step, write, marks(None, None, (), "crash"), per_rank, bounded=False)
            self.flush()

        if per_rank:
            self._attempt.agree()  # ranks that are failing can no longer talk
        return _crash.guard(self._ranks, save)

    def flush(self) -> None:
        """Waits until the registry has all that this process saved and logged."""
        if self._writer:
            self._writer.flush()

    def close(self) -> None:
        """`flush`, and ends the background threads. It also happens at exit, where a failure makes the status 1."""
        try:
            self.flush()
        finally:
            _exit.unregister(self.close)
            if self._writer:
                self._writer.stop()
            self._writer = None

    # Reading

    def checkpoint(self, ref: str | int = "latest") -> Checkpoint:
        """Looks up a step, `latest`, `best`, a tag or an id, and changes nothing."""
        self.flush()
        return self._checkpoint(self._api.call("GET", f"/v1/runs/{self.name}/checkpoints/{quote(str(ref), safe='')}"))

    def claims(self, metric: str, *, wait_s: float | None = None, lease_s: int = 120) -> Iterator[Checkpoint]:
        """Checkpoints that lack `metric`, newest first, each leased to this process while the loop's body runs.

        The loop ends when there has been no work for `wait_s`; by default, never.
        """
        for found in _claims.claims(self._api, self.name, metric, wait_s, lease_s):
            yield self._checkpoint(found)

    def _checkpoint(self, found: Mapping[str, Any]) -> Checkpoint:
        return Checkpoint(found, self._api, self._spool, self._ranks)

    def _state_writer(self, state: Any, per_rank: bool) -> Callable[[Path], None]:
        return lambda folder: _state.write(state, folder, self._ranks.rank if per_rank else None)

    def _writing(self) -> Writer:
        if not self._writer:
            self._writer = Writer(self._api, self.name, self._spool, self.attempt, self._ranks)
            self._attempt_used = True
            _exit.register(self.close)
        return self._writer

    def _save(
        self, step: int, write: Callable[[Path], None], marked: dict[str, Any], per_rank: bool, bounded: bool = True
    ) -> None:
        step = check_step(step)
        if per_rank:
            self._attempt.agree()
        elif self._ranks.rank:
            return
        size = self._ranks.size if per_rank else 1
        # Ranks cannot replace their parts, since two saves of the step could then mix.
        save = Save(self.attempt, step, marked, self._ranks.rank, size, size == 1 and step in self._saved_steps)
        writer = self._writing()
        writer.save(save, write, self._spool_saves if bounded else None)
        self._saved_steps.add(step)
        if bounded:
            writer.raise_failure()  # only now, so that an earlier failure does not cost this save
