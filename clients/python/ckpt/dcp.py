"""A storage writer and a reader for torch.distributed.checkpoint. Importing this module imports torch."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable, NoReturn

import torch
import torch.distributed.checkpoint as dcp

from ckpt._dcp_load import Reader
from ckpt._dcp_save import write_into
from ckpt._errors import Error, explain
from ckpt._framework import ALONE_HINT, check_ranks_can_talk
from ckpt._output import Contents, Output
from ckpt._run import Run
from ckpt._values import check_step, marks

__all__ = ["Reader", "Writer"]

THREAD_WAIT_S = 60  # for the thread of `async_save` to begin, and to end once this rank has done its part
POLL_S = 0.05


class Writer(dcp.FileSystemWriter):  # type: ignore[misc]
    """Stores one `dcp.save` or `dcp.async_save` as `step` of `run`. Every rank makes its own, in the job's thread.

        dcp.save(state, storage_writer=ckpt.dcp.Writer(run, step))

    The save is done once this rank's shards are safe in the spool, and goes on from there as `Run.save` does. Making a
    Writer waits for room in the spool, and raises `superseded` in a job that should stop. It refuses
    `use_collectives=False` and `AsyncCheckpointerType.PROCESS`.

    `flush` and `close` wait for an `async_save` and raise its failure, but with an `async_stager` you must wait for the
    future yourself. Give `async_save` a `process_group` of its own if the job's collectives go on meanwhile.
    """

    def __init__(
        self,
        run: Run,
        step: int,
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        kind: str = "regular",
        thread_count: int = 1,
    ) -> None:
        super().__init__(run._spool.folder, sync_files=False, thread_count=thread_count)
        self._run = run
        self._step = check_step(step)
        self._marked = marks(metrics, meta, tags, kind)
        self._size = run._ranks.size
        check_ranks_can_talk(run._ranks)
        self._writer = run._prepare_save(self._step, self._marked)
        self._is_coordinator = False
        self._is_used = False
        self._staging = contextlib.ExitStack()
        self._async: _AsyncSave | None = None

    def __reduce__(self) -> NoReturn:
        error = TypeError("a ckpt.dcp.Writer works only in the job's own process: use AsyncCheckpointerType.THREAD")
        if self._async:
            self._async.end(error)
        raise error

    @property
    def checkpoint_id(self) -> str:
        return f"{self._run.name}@{self._step}"

    def stage(self, state_dict: dict[str, Any]) -> Any:
        """`async_save` calls this in the job's thread, unless it was given a stager."""
        staged = super().stage(state_dict)
        self._follow()
        return staged

    def storage_meta(self) -> Any:
        """The first call of each save."""
        if self._async or threading.current_thread().name.startswith("AsyncCheckpoint"):
            self._follow().begin()
        return super().storage_meta()

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        with self._reporting():
            if self._is_used:
                raise ValueError("a ckpt.dcp.Writer serves one save: make another for each step")
            if not kwargs.get("use_collectives", True):
                raise ValueError("a ckpt.dcp.Writer needs use_collectives=True, so that a checkpoint is whole")
        self._is_used = True
        self._is_coordinator = is_coordinator
        super().set_up_storage_writer(is_coordinator, *args, **kwargs)

    def prepare_local_plan(self, plan: Any) -> Any:
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> Any:
        with self._reporting():
            if len(plans) != self._size:
                message = f"{len(plans)} of the job's {self._size} ranks take part in the save"
                raise Error("wrong_world_size", message, f"save on all of them, or {ALONE_HINT}")
        return super().prepare_global_plan(plans)

    def write_data(self, plan: Any, planner: Any) -> Any:
        with self._reporting():
            self._output = Output(self._staging.enter_context(self._run._spool.staging()))
            write_into(self, self._output)
            part = _Part(super().write_data(plan, planner).wait())
            part.step = self._step
            if not self._is_coordinator:  # whose part waits for `.metadata`, and so for all the others
                part.earlier_failure = self._hand_over()
        future = torch.futures.Future()
        future.set_result(part)
        return future

    def finish(self, metadata: Any, results: list[_Part]) -> None:
        with self._reporting():
            if len(steps := {part.step for part in results}) > 1:
                message = f"the ranks are saving different steps: {sorted(steps)}"
                raise Error("local_error", message, "give every rank's Writer the same step")
            super().finish(metadata, results)
            earlier_failure = self._hand_over()
        # Only now, so that an earlier failure does not cost this save. DCP raises it on all ranks.
        for failure in (earlier_failure, *(part.earlier_failure for part in results)):
            if failure:
                raise failure

    def _follow(self) -> _AsyncSave:
        if not self._async:
            self._async = _AsyncSave(f"step {self._step} of {self._run.name} was not saved", self._writer.add_failure)
            self._writer.follow(self._async.is_over)
        return self._async

    def _hand_over(self) -> Error | None:
        """Returns the failure of an earlier save. The run also keeps one that would only go into a future."""
        earlier_failure = None
        try:
            self._writer.raise_failure()
        except Error as failure:
            earlier_failure = failure
        with self._staging:
            contents = _Staged(self._output)
            self._run._hand_over(self._step, contents, self._marked, per_rank=True, bounded=False, writer=self._writer)
        if self._async:
            if earlier_failure:
                self._writer.add_failure(earlier_failure)
            self._async.end(None)
        return earlier_failure

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except BaseException as cause:
            self._staging.close()
            if self._async:
                self._async.end(cause)
            raise


class _AsyncSave:
    """Nobody need look at the future of `async_save`, so the run waits for the save, and hears of its failure.

    A writer is not told when the planner or another rank fails. Then the save's thread just ends.
    """

    def __init__(self, what: str, report: Callable[[Error], None]) -> None:
        self._what = what
        self._report = report
        self._thread: threading.Thread | None = None
        self._begun = threading.Event()
        self._ended = threading.Event()

    def begin(self) -> None:
        self._thread = threading.current_thread()
        self._begun.set()

    def end(self, cause: BaseException | None) -> None:
        if cause and not self._ended.is_set():
            self._report(explain(self._what, cause))
        self._ended.set()
        self._begun.set()

    def is_over(self, wait: bool) -> bool:
        if not self._begun.wait(THREAD_WAIT_S if wait else 0) and not wait:
            return False
        while self._thread and self._thread.is_alive() and not self._ended.wait(POLL_S if wait else 0):
            if not wait:
                return False
        self.end(Error("local_error", "DCP gave it up", "the future that dcp.async_save returned has the cause"))
        if wait and self._thread:  # its last collective must not meet the job's next, or the end of the process group
            self._thread.join(THREAD_WAIT_S)
        return True


class _Part(list[Any]):
    """A rank's results, which DCP carries to the coordinator."""

    step: int
    earlier_failure: Error | None = None


class _Staged(Contents):
    """Files that are in the spool already, but in no save."""

    def __init__(self, staged: Output) -> None:
        self._staged = staged

    def write(self, output: Output) -> None:
        for path, digest in self._staged.digests.items():
            (self._staged.folder / path).rename(output.folder / path)
            output.digests[path] = digest
