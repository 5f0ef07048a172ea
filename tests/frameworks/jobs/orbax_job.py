"""Saves of Orbax and of Flax's older checkpoints module. Environment: frameworks-jax."""

from pathlib import Path

from job_support import ACCURACIES, LOSSES, expect, run

# isort: split
import flax
import jax
import optax
import orbax.checkpoint as ocp
from flax.training import checkpoints, train_state


def states():
    """Yields the step and the training state at each of three saves."""
    model, batch = flax.linen.Dense(2), jax.random.normal(jax.random.key(0), (2, 8))
    params = model.init(jax.random.key(1), batch)
    state = train_state.TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(0.01))
    gradients = jax.grad(lambda params: (model.apply(params, batch) ** 2).mean())
    for step in range(1, 13):
        state = state.apply_gradients(grads=gradients(state.params))
        if step % 4 == 0:
            yield step, state


def manage(arguments, *, metric=None, mode=None, **options):
    if metric:
        options.update(best_fn=lambda metrics: metrics[metric], best_mode=mode)
    with ocp.CheckpointManager(Path.cwd(), options=ocp.CheckpointManagerOptions(**options)) as manager:
        for (step, state), loss, accuracy in zip(states(), LOSSES, ACCURACIES):
            manager.save(step, args=arguments(state), metrics={"loss": loss, "accuracy": accuracy} if metric else None)
        manager.wait_until_finished()
        names = ocp.step.standard_name_format(step_prefix=options.get("step_prefix"))
        saves = {names.build_name(step): step for step in sorted(manager.all_steps())}
        return expect(saves, best=manager.best_step() if metric else None, metric=metric, mode=mode)


def metrics():
    return manage(ocp.args.StandardSave, metric="loss", mode="min")


def composite():
    def items(state):
        return ocp.args.Composite(state=ocp.args.StandardSave(state), config=ocp.args.JsonSave({"width": 8}))

    return manage(items, metric="accuracy", mode="max")


def prefixed():
    return manage(ocp.args.StandardSave, step_prefix="step")


def save_with_flax(*, orbax):
    flax.config.update("flax_use_orbax_checkpointing", orbax)
    return expect({checkpoints.save_checkpoint(Path.cwd(), state, step, keep=3): step for step, state in states()})


def flax_orbax():
    return save_with_flax(orbax=True)


def flax_msgpack():
    return save_with_flax(orbax=False)


if __name__ == "__main__":
    run(metrics, composite, prefixed, flax_orbax, flax_msgpack)
