"""A tracker for accelerate, which also saves and resumes. Importing this module imports accelerate."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from accelerate.tracking import GeneralTracker

from ckpt._adoption import adopt_config
from ckpt._files import list_files, sha256
from ckpt._framework import check_ranks_can_talk, fetch_together, only_numbers, own_files
from ckpt._output import Contents, Output
from ckpt._ranks import Ranks
from ckpt._run import Run
from ckpt._values import marks

__all__ = ["Tracker"]


class Tracker(GeneralTracker):  # type: ignore[misc]
    """Sends what an Accelerator logs to the run "PROJECT/RUN", and takes the place of `save_state` and `load_state`.

        tracker = ckpt.accelerate.Tracker("project/run")
        accelerator = Accelerator(log_with=tracker)
        accelerator.init_trackers("project", config)  # accelerate logs nothing without this call
        model, optimizer = accelerator.prepare(model, optimizer)
        start = tracker.resume(accelerator)
        ...
        tracker.save(accelerator, step)

    The options are those of `ckpt.Run`, and `tracker.run` is that Run. The processes need no shared disk. A `log`
    without a step goes to the step after the last one, and values that are not numbers are left out.

    accelerate unpickles objects from `register_for_checkpointing` without restriction, so whoever can write to the run
    can then execute code in your job.
    """

    name = "ckpt"
    requires_logging_directory = False

    def __init__(self, run: str, **options: Any) -> None:
        self.run = Run(run, **options)
        self._config: dict[str, Any] | None = None
        self._step = 0
        super().__init__()

    @property
    def tracker(self) -> Run:
        return self.run

    def resume(
        self, accelerator: Any, ref: str | int | None = None, *, takeover: bool = False, **load_options: Any
    ) -> int:
        """Opens an attempt, and has `accelerator.load_state` read its checkpoint. Every process must call it.

        Returns the checkpoint's step, or 0 if nothing was ever saved. Call it after `accelerator.prepare`.
        """
        ranks = self.run._ranks
        check_ranks_can_talk(ranks)
        checkpoint = self.run.start(ref, takeover=takeover)
        self._step = checkpoint.step if checkpoint else 0
        if checkpoint:
            folder = fetch_together(ranks, checkpoint)
            ranks.together(functools.partial(accelerator.load_state, str(folder), **load_options))
            shutil.rmtree(folder, ignore_errors=True)
            ranks.gather(None)  # so that no rank's next download is removed
        return self._step

    def save(
        self,
        accelerator: Any,
        step: int,
        *,
        metrics: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
        tags: Iterable[str] = (),
        kind: str = "regular",
        **save_options: Any,
    ) -> None:
        """Has `accelerator.save_state` write into the spool, and goes on as `Run.save`. Every process must call it."""
        check_ranks_can_talk(self.run._ranks)
        contents = _StateContents(accelerator, self.run._ranks, save_options)
        self.run._save(step, contents, marks(metrics, meta, tags, kind), per_rank=True)

    # What the Accelerator calls, on the main process.

    def store_init_configuration(self, values: Any) -> None:
        self._config = adopt_config(self.run, values, self._config)

    def log(self, values: Mapping[str, Any], step: int | None = None, **_: Any) -> None:
        self._step = self._step + 1 if step is None else step
        self.run.log(self._step, only_numbers(values))

    def finish(self) -> None:
        self.run.close()


class _StateContents(Contents):
    """One rank's part of what `save_state` writes."""

    def __init__(self, accelerator: Any, ranks: Ranks, options: dict[str, Any]) -> None:
        self._accelerator = accelerator
        self._ranks = ranks
        self._options = options

    def write(self, output: Output) -> None:
        project = self._accelerator.project_configuration
        # With automatic names, `save_state` would pass over the folder that it is given.
        was_automatic, project.automatic_checkpoint_naming = project.automatic_checkpoint_naming, False
        try:
            self._ranks.together(functools.partial(self._accelerator.save_state, str(output.folder), **self._options))
        finally:
            project.automatic_checkpoint_naming = was_automatic
        own = own_files(self._ranks, output.folder)
        for path in list_files(output.folder):
            if path in own:
                output.digests[path] = sha256(output.folder / path)
            else:
                (output.folder / path).unlink()
