"""A callback for the Hugging Face Trainer. Importing this module imports transformers."""

from __future__ import annotations

import functools
import glob
import json
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from ckpt._adoption import adopt_config
from ckpt._checkpoint import Checkpoint
from ckpt._errors import Error, logger
from ckpt._framework import check_ranks_can_talk, only_numbers, own_files
from ckpt._run import Run
from ckpt._tensors import unwrap

__all__ = ["Callback"]

# What the Trainer loads from a folder if it is there, besides the weights and its place in the run.
TRAINING_STATE = ("optimizer*", "rank*-optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state*.pth")


class Callback(TrainerCallback):  # type: ignore[misc]
    """Sends the Trainer's arguments and logs, the model's config, and each checkpoint that it writes, to `run`.

        callback = ckpt.hf.Callback(run)
        trainer = Trainer(model, args, callbacks=[callback])
        trainer.train(resume_from_checkpoint=callback.resume(args))

    `save_total_limit` prunes only the local folders. The end of `train()` ends the attempt, but what the Trainer logs
    afterwards is still stored.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._scores: tuple[int, dict[str, Any]] = (-1, {})
        self._was_the_job = False

    def resume(
        self,
        args: Any,
        ref: str | int | None = None,
        *,
        takeover: bool = False,
        from_weights: bool = False,
        init: str | None = None,
        model: Any = None,
    ) -> str | None:
        """Opens an attempt as `Run.start` does, and fetches its checkpoint into `args.output_dir`.

        Every rank must call it. It returns the value for `resume_from_checkpoint`, which is None only if nothing was
        ever saved. It also makes `metric_for_best_model` the run's `best`, and fetches the best checkpoint if
        `load_best_model_at_end` will need it.

        With `from_weights`, which a slim checkpoint needs, the Trainer goes on at that step with a new optimizer and
        scheduler. While nothing is saved, the weights of `init` are loaded into `model`, and the Trainer begins at
        step 0. Weights that only one side has, such as a new head, cause a warning.

        With `from_weights`, the files go into `.weights-ID` in `args.output_dir`.
        """
        if (init is None) != (model is None):
            raise ValueError("init= and model= go together: the weights of the one are loaded into the other")
        self._run.start(ref, takeover=takeover, from_weights=from_weights, init=init)
        checkpoint = self._run.resumed
        if metric := args.metric_for_best_model:
            metric = metric if metric.startswith("eval_") else f"eval_{metric}"
            self._run.configure(best={"metric": metric, "mode": "max" if args.greater_is_better else "min"})
        if initial := self._run.init:
            self._run._ranks.together(functools.partial(_load_weights, unwrap(model), initial))
        if checkpoint is None:
            return None
        # The step's own folder may still hold an optimizer, which the Trainer would load.
        folder = Path(args.output_dir, f".weights-{checkpoint.id}") if from_weights else _folder(args, checkpoint.step)

        def fetch() -> None:
            if checkpoint and args.local_process_index == 0:
                checkpoint.download(folder, exclude=TRAINING_STATE if from_weights else None)
                if args.load_best_model_at_end:
                    self._fetch_best(args, folder)

        self._run._ranks.together(fetch)
        return str(folder)

    def _fetch_best(self, args: Any, resumed: Path) -> None:
        """At its end the Trainer reads the folder that its state names, which this host may never have had."""
        best = json.loads((resumed / "trainer_state.json").read_text()).get("best_model_checkpoint")
        if not best or Path(best).name == resumed.name:
            return
        step = int(best.rpartition("-")[2])
        try:
            self._run.checkpoint(step).download(_folder(args, step))  # if it is slim, it has all that is read then
        except Error as error:
            if error.code == "slimmed":  # during the download
                self._run.checkpoint(error.details["slimmed_to"]).download(_folder(args, step))
            elif error.code == "no_such_ref":
                logger.warning("ckpt: the Trainer's best checkpoint, step %d, is no longer in the registry", step)
            else:
                raise

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any = None, **_: Any) -> None:
        check_ranks_can_talk(self._run._ranks)
        config = {name: value for name, value in args.to_dict().items() if not name.endswith("hub_token")}
        if model_config := getattr(unwrap(model), "config", None):
            config["model"] = model_config.to_dict() if hasattr(model_config, "to_dict") else model_config
        adopt_config(self._run, config)
        if self._was_the_job:  # train() again
            self._run._take_part().be_the_job(wait=False)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        self._run.log(state.global_step, only_numbers(logs))

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any = None, **_: Any) -> None:
        earlier = self._scores[1] if self._scores[0] == state.global_step else {}
        self._scores = (state.global_step, {**earlier, **only_numbers(metrics)})

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step, ranks = state.global_step, self._run._ranks
        folder = _folder(args, step)
        ranks.gather(None)  # until all have written
        own = own_files(ranks, folder)
        metrics = self._scores[1] if self._scores[0] == step else None
        folder.mkdir(parents=True, exist_ok=True)
        self._run.save_folder(step, folder, include=map(glob.escape, own), metrics=metrics, per_rank=True)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._was_the_job = self._run._end_training()


def _load_weights(model: Any, initial: Checkpoint) -> None:
    """As with `from_pretrained`, the model may have another head, and the files hold tied weights under one name."""
    weights, own = initial.load_weights(), model.state_dict(keep_vars=True)
    loaded = {id(tensor) for name, tensor in own.items() if name in weights}
    if not loaded:
        message = f"the model has none of the weights of `init`, such as {next(iter(weights), None)!r}"
        raise Error("wrong_model", message, "pass a model of the class that saved them, before anything wraps it")
    model.load_state_dict(weights, strict=False)
    if missing := [name for name, tensor in own.items() if id(tensor) not in loaded]:
        logger.warning("ckpt: `init` lacks these weights, which stay as they were: %s", ", ".join(missing))
    if unused := [name for name in weights if name not in own]:
        logger.warning("ckpt: the model has no place for these weights of `init`: %s", ", ".join(unused))


def _folder(args: Any, step: int) -> Path:
    return Path(args.output_dir, f"checkpoint-{step}")
