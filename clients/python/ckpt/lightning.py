"""A logger for Lightning, which also saves and resumes. Importing this module imports Lightning."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import math
import os
import shutil
import sys
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ckpt._adoption import adopt_best, adopt_config
from ckpt._checkpoint import Checkpoint
from ckpt._errors import Error, explain, logger
from ckpt._files import CHUNK_BYTES, StrPath
from ckpt._framework import ALONE_HINT, fetch, fetch_together, only_numbers
from ckpt._output import Contents, FolderContents, Output
from ckpt._ranks import Ranks
from ckpt._run import Run
from ckpt._values import marks

__all__ = ["Logger"]

PACKAGES = ("lightning.pytorch", "pytorch_lightning")
COUNTERS = ("step", "global_step", "epoch")
WEIGHTS_TAG = "weights-only"


def _loggers() -> list[Any]:
    """Of the packages that the script has imported, or else of one that is installed. Either's Trainer takes both."""
    names = [name for name in PACKAGES if name in sys.modules]
    names = names or [name for name in PACKAGES if importlib.util.find_spec(name.partition(".")[0])][:1]
    return [importlib.import_module(f"{name}.loggers.logger") for name in names or PACKAGES[:1]]


_modules = _loggers()
_rank_zero_only = importlib.import_module("lightning_utilities.core.rank_zero").rank_zero_only


class Logger(*(module.Logger for module in _modules)):  # type: ignore[misc]
    """Sends curves, hyperparameters and each ModelCheckpoint's files to the run "PROJECT/RUN".

        logger = ckpt.lightning.Logger("project/run")
        trainer = Trainer(logger=logger, callbacks=[ModelCheckpoint(monitor="val_loss", save_last=True)])
        trainer.fit(model, ckpt_path=logger.resume())

    It works with `lightning` and `pytorch_lightning`. `save_dir` takes the place of the Trainer's `default_root_dir`,
    and LightningCLI needs one. The other options are those of `ckpt.Run`. Leave `enable_autolog_hparams` on, since
    without it the logger never sees the Trainer. Lightning's own files go to PROJECT/RUN/checkpoints below `save_dir`.

    - Each step that a ModelCheckpoint writes is sent once, and `save_top_k` prunes only the local files. With a
      `monitor`, Lightning skips steps that are not among the best, so add a plain `ModelCheckpoint()` to resume from
      every epoch. `trainer.save_checkpoint` and Lightning's file for a Slurm requeue are not sent.
    - The first monitored metric becomes the run's `best`, unless the run or its project has a rule.
    - Curves go by `global_step`, as checkpoints do. That is one more than the step in Lightning's other loggers.
    - Beside a ModelCheckpoint that saves everything, `save_weights_only` makes extras, of which the newest has the tag
      `weights-only`. Without such a ModelCheckpoint they are regular saves, which Lightning cannot resume.
    - What `save_on_exception` writes is a crash save.
    - The results of `validate` and `test` go to the step of the weights that they used, or for an unknown file to the
      step after the Trainer's. With `ddp_spawn` or `ddp_fork`, pass them a `ckpt_path`.
    - Rank 0 sends every save, so a sharded checkpoint needs a `dirpath` that all ranks share, and the same spool path
      on all of them.
    - Lightning saves neither the random generators nor the place in an epoch. For an exact resume, save at the end of
      an epoch, and seed each epoch.
    """

    # Lightning tells only rank 0 of a checkpoint, and sets up its process group after `resume` has returned. So rank 0
    # has a Run that is a job by itself, and the other ranks only read what it names.

    def __init__(self, run: str, save_dir: StrPath | None = None, *, alone: bool = False, **options: Any) -> None:
        super().__init__()
        self._run_name = run
        self._save_dir = None if save_dir is None else os.fspath(save_dir)
        self._options = options
        self._ranks = Ranks(alone)
        self._is_alone = alone
        self._here: tuple[int, Run] | None = (os.getpid(), Run(run, alone=True, **options))
        self._attempt = None if options.get("join") else self._run.attempt  # for the processes that Lightning starts
        self._opener_pid: int | None = None
        self._unshared: _Resumption | None = None  # until the other ranks have heard of it
        self._may_stray = False  # given None, Lightning looks for a file of a requeue or an exception by itself
        self._trainer_ref: weakref.ref[Any] | None = None
        self._config: dict[str, Any] | None = None
        self._offered_best = False
        self._was_the_job = False
        self._steps: dict[str, int] = {}  # of the files that Lightning wrote or was given, by path
        self._loaded: str | None = None  # the path of the weights that `validate` or `test` has put into the model
        self._counted = 0  # the last step that was logged with no Trainer to ask
        self._sent: dict[str, int] = {}  # the last step of each kind
        self._best_step: int | None = None  # of the file that `ckpt_path="best"` named in the resumed checkpoint

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_here": None, "_trainer_ref": None}

    @property
    def name(self) -> str:
        return self._run_name.partition("/")[0]

    @property
    def version(self) -> str:
        return self._run_name.partition("/")[2]

    @property
    def save_dir(self) -> str | None:
        return self._save_dir

    @property
    def experiment(self) -> Any:
        """The `ckpt.Run` on rank 0, and elsewhere an object that does nothing."""
        self._share_resumption()  # Lightning asks on every rank, once they can talk and before it loads a checkpoint
        return self._run if self._leads else _modules[0].DummyLogger().experiment

    def resume(self, ref: str | int | None = None, *, takeover: bool = False) -> StrPath | None:
        """Opens an attempt, and fetches its checkpoint. Every process that calls `fit` must call it.

        Returns the value for `ckpt_path`, which is None only if nothing was ever saved. On ranks other than 0 it is a
        path-like object, which learns of rank 0's checkpoint when `fit` begins. A job that does not call this starts
        afresh, and its checkpoints take the place of an earlier job's as `latest`.
        """
        resumption = self._unshared = _Resumption()
        self._sent.clear()
        if self._leads:
            checkpoint = self._run.start(ref, takeover=takeover)
            self._attempt, self._opener_pid = self._run.attempt, os.getpid()
            self._best_step = checkpoint.meta.get("best_step") if checkpoint else None
            resumption.settle(checkpoint, fetch(checkpoint) if checkpoint else None)
            if checkpoint:
                self._steps[os.fspath(resumption)] = checkpoint.step
        if self._ranks.world:
            self._share_resumption()
        return resumption.path if resumption.is_settled else resumption

    # What the Trainer calls.

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """The only call that shows a logger its Trainer. Each `fit`, `validate` and `test` makes it, on every rank."""
        trainer: Any = getattr(model, "_trainer", None)
        self._trainer_ref = trainer and weakref.ref(trainer)
        if not self._is_fitting:
            self._note_own_file()
            return
        self._loaded = None
        self._sent.clear()
        if self._may_stray and len(set(self._ranks.gather(bool(trainer.ckpt_path)))) > 1:
            message = "nothing was saved in the registry, and only rank 0 has found a checkpoint of Lightning's own"
            raise Error("local_error", message, "pass that file as ckpt_path on every rank, or remove it")
        self._may_stray = False
        if self._was_the_job:  # `fit` again
            self._run._take_part().be_the_job(wait=False)

    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        if self._leads:
            self._config = adopt_config(self._run, params, self._config)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if self._leads:
            values = only_numbers(metrics)
            if self._trainer and not self._is_fitting:
                values.pop("epoch", None)  # it is the Trainer's, and not that of the weights
            self._run.log(self._curve_step(step), values)

    def after_save_checkpoint(self, checkpoint_callback: Any) -> None:
        """Returns once the files are copied to the spool, since Lightning may delete or overwrite them next."""
        callback, run = checkpoint_callback, self._run
        path, step = str(callback._last_checkpoint_saved), callback._last_global_step_saved
        self._steps[path] = step
        self._offer_best(callback)
        score = float(callback.best_k_models.get(path, math.nan))
        scores = {callback.monitor: score} if math.isfinite(score) else {}
        # As a point, the score gives way to a validation of these very weights that Lightning has yet to run.
        run.log(step, scores)
        kind = self._kind(callback)
        if step in (self._sent.get("regular"), self._sent.get(kind)):  # as `last.ckpt`, or by another callback
            return
        if kind == "extra":
            marked = marks(scores, None, [WEIGHTS_TAG], kind)
        else:
            marked = marks(None, {"best_step": self._step_of_best()}, (), kind)
        with self._on_disk(callback, path, step) as local:
            contents = FolderContents(local, None, None, may_be_empty=False) if local.is_dir() else _FileContents(local)
            run._save(step, contents, marked, per_rank=False)
        self._sent[kind] = step

    def finalize(self, status: str) -> None:
        if not self._leads:
            return
        if status == "failed":
            try:
                self._run._close(RuntimeError())  # whatever the exception: Lightning's for SIGTERM looks like success
            except Error as error:  # raised, it would hide the job's own, and keep the Trainer from cleaning up
                logger.error("ckpt: %s", error)
        elif status == "success" and self._is_fitting:
            self._was_the_job = self._run._end_training()
            self._fetch_best()
        else:
            self._run.flush()

    # Processes

    @property
    def _run(self) -> Run:
        """This process's own. One that was spawned or forked writes into the attempt of the one that resumed."""
        if not self._here or self._here[0] != os.getpid():
            run = Run(self._run_name, alone=True, **self._options)
            run._attempt.inherit(self._attempt)
            run._attempt_pid = self._opener_pid  # which goes on with the heartbeats, and ends the attempt
            self._here = (os.getpid(), run)
        return self._here[1]

    @property
    def _trainer(self) -> Any:
        return self._trainer_ref and self._trainer_ref()

    @property
    def _is_fitting(self) -> bool:
        return bool(self._trainer and self._trainer.state.fn == "fit")

    @property
    def _leads(self) -> bool:
        if self._trainer:
            return bool(self._trainer.is_global_zero)
        if self._is_alone or self._ranks.world:
            return self._ranks.rank == 0
        return not _rank_zero_only.rank and os.environ.get("NODE_RANK", "0") == "0"

    def _share_resumption(self) -> None:
        resumption = self._unshared
        if resumption is None or not self._ranks.world:
            return
        self._unshared = None
        answers = self._ranks.gather((resumption.is_settled, resumption.checkpoint_id))
        checkpoint_id = answers[0][1] or ""
        self._may_stray = not checkpoint_id
        if not checkpoint_id:
            resumption.settle(None, None)
        elif not all(is_settled for is_settled, _ in answers):  # as they are if rank 0's parent has started them all
            found: list[Checkpoint] = []
            self._ranks.together(lambda: found.append(self._run.checkpoint(checkpoint_id)))
            resumption.settle(found[0], fetch_together(self._ranks, found[0], has_it=resumption.is_settled))

    # Steps

    def _curve_step(self, step: int | None) -> int:
        """Lightning logs by its count of batches from 0, and saves by `global_step`. Curves take the latter."""
        trainer = self._trainer
        if not trainer:
            self._counted = (self._counted if step is None else step) + 1
            return self._counted
        if step is not None and step != trainer.fit_loop.epoch_loop._batches_that_stepped:
            return step  # the job's own
        if not self._is_fitting and trainer.ckpt_path:
            self._loaded = os.fspath(trainer.ckpt_path)
        if self._loaded is None:
            return int(trainer.global_step)
        # A point at the last step would count as a score of the last checkpoint.
        return self._steps.get(self._loaded, trainer.global_step + 1)

    def _note_own_file(self) -> None:
        """Of a `fit` that ran in other processes, Lightning brings back the paths of the files, but not their steps."""
        trainer = self._trainer
        if not trainer or not trainer.ckpt_path:
            return
        path = os.fspath(trainer.ckpt_path)
        step = trainer._checkpoint_connector._loaded_checkpoint.get("global_step")
        if step is not None and any(path in (one.best_model_path, one.last_model_path) for one in self._callbacks()):
            self._steps.setdefault(path, step)

    def _step_of_best(self) -> int | None:
        callback = self._trainer and self._trainer.checkpoint_callback
        return self._steps.get(getattr(callback, "best_model_path", ""), self._best_step)

    # Checkpoints

    def _callbacks(self) -> list[Any]:
        callbacks = self._trainer.checkpoint_callbacks if self._trainer else []
        return [callback for callback in callbacks if hasattr(callback, "save_weights_only")]

    def _offer_best(self, saver: Any) -> None:
        """A counter is monitored to keep the last few files, and says nothing of which is best."""
        ranking = [one for one in self._callbacks() or [saver] if one.monitor not in (None, *COUNTERS)]
        if ranking and not self._offered_best:
            self._offered_best = True
            adopt_best(self._run, ranking[0].monitor, ranking[0].mode)

    def _kind(self, saver: Any) -> str:
        """Weights alone must not become `latest` in a job that also saves what it could resume from."""
        callbacks = self._callbacks()
        if saver.save_weights_only and not (callbacks and all(one.save_weights_only for one in callbacks)):
            return "extra"
        return "crash" if self._trainer and self._trainer.interrupted else "regular"

    @contextlib.contextmanager
    def _on_disk(self, saver: Any, path: str, step: int) -> Iterator[Path]:
        plugin = self._trainer and self._trainer.strategy.checkpoint_io
        if executor := getattr(plugin, "_executor", None):  # AsyncCheckpointIO, whose one thread may still be writing
            executor.submit(int).result()
            if plugin._error:
                raise explain(f"step {step} of {self._run_name} was not saved", plugin._error)
        if not saver._fs.exists(path):  # Lightning passes over a PermissionError
            raise Error("local_error", f"step {step} of {self._run_name} was not saved: Lightning did not write {path}")
        if "://" not in path:
            yield Path(path)
            return
        with self._run._spool.staging() as folder:
            copy = folder / path.rpartition("/")[2]
            saver._fs.get(path, str(copy), recursive=saver._fs.isdir(path))
            yield copy

    def _fetch_best(self) -> None:
        """`ckpt_path="best"` reads a file that an earlier attempt wrote, and that this host may never have had."""
        callback, step = self._trainer.checkpoint_callback, self._step_of_best()
        if step is None or not getattr(callback, "best_model_path", None):
            return
        self._steps[callback.best_model_path] = step
        target = Path(callback.best_model_path)
        # The path comes out of a checkpoint, so it is written to only where this job keeps its own.
        is_own = "://" not in str(callback.dirpath) and Path(callback.dirpath).resolve() in target.resolve().parents
        if target.exists() or not is_own:
            return
        try:
            checkpoint = self._run.checkpoint(step)
            if checkpoint.slim:
                raise Error("weights_only", "it is slim")
            target.parent.mkdir(parents=True, exist_ok=True)
            with self._run._spool.staging() as folder:
                shutil.move(_loadable(checkpoint, checkpoint.download(folder)), target)
        except Error as error:
            logger.warning("ckpt: Lightning's best checkpoint, step %d, was not fetched: %s", step, error)


class _Resumption:
    """What rank 0 resumes from. Lightning takes it as a path, or as none once it has turned out false."""

    def __init__(self) -> None:
        self.is_settled = False
        self.checkpoint_id: str | None = None
        self.path: str | None = None

    def settle(self, checkpoint: Checkpoint | None, folder: Path | None) -> None:
        self.is_settled = True
        if checkpoint and folder:
            self.checkpoint_id, self.path = checkpoint.id, str(_loadable(checkpoint, folder))

    def __bool__(self) -> bool:
        return not self.is_settled or self.path is not None

    def __fspath__(self) -> str:
        if not self.is_settled:
            message = "only rank 0 knows the checkpoint before `fit` begins"
            raise Error("no_attempt", message, f"pass it as ckpt_path to a Trainer with this logger; {ALONE_HINT}")
        return self.path or os.devnull

    def __str__(self) -> str:
        return os.fspath(self) if self.is_settled else "rank 0's checkpoint"


class _FileContents(Contents):
    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, output: Output) -> None:
        with self._path.open("rb") as source, output.create(self._path.name) as target:
            shutil.copyfileobj(source, target, CHUNK_BYTES)


def _loadable(checkpoint: Checkpoint, folder: Path) -> Path:
    """The one file of Lightning's, even if others were appended, or else the folder of a sharded checkpoint."""
    files = [path for path in checkpoint.files if path.endswith(".ckpt") and "/" not in path] or checkpoint.files
    return folder / files[0] if len(files) == 1 else folder
