"""states.py PROJECT/RUN FOLDER: what becomes of torch states on their way through the registry."""

import argparse
import pickle
import random
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy
import torch

import ckpt

run = ckpt.Run(sys.argv[1])


def refusal(work):
    try:
        work()
    except ckpt.Error as error:
        return error.code


def draw():
    return random.random(), numpy.random.rand(), torch.rand(1).item()


# Wrappers leave no prefix, ties stay, and what changes after `save` is not in it.
model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
model[1].weight = model[0].weight
wrapped = torch.compile(torch.nn.DataParallel(model), backend="eager")
assert ckpt.unwrap(wrapped) is model
before = model[0].weight.detach().clone()
run.save(1, {"model": wrapped, "rng": ckpt.rng_state()}, metrics={"loss": torch.tensor(0.5), "n": numpy.int64(3)})
drawn = draw()
model[0].weight.data.zero_()
state = run.resume()
assert list(state["model"]) == ["0.weight", "0.bias", "1.weight", "1.bias"]
assert torch.equal(state["model"]["0.weight"], before)
assert state["model"]["0.weight"].data_ptr() == state["model"]["1.weight"].data_ptr()
assert (run.resumed.metrics["loss"], run.resumed.metrics["n"]) == (0.5, 3)
ckpt.set_rng_state(state["rng"])
assert draw() == drawn

# Other objects are unpickled only on request.
with warnings.catch_warnings(record=True) as caught:
    run.save(2, {"args": argparse.Namespace(lr=0.1)})
assert "argparse.Namespace" in str(caught[0].message)
assert refusal(run.resume) == "unsafe_pickle"
assert run.resume(weights_only=False)["args"].lr == 0.1

with warnings.catch_warnings(record=True) as caught:
    run.save(2, {"huge": 1 << 4000})  # an opcode that torch's own check does not know
assert "weights_only=False" in str(caught[0].message)
assert run.resume(weights_only=False) == {"huge": 1 << 4000}

# The same goes for DCP's values, and for its .metadata.
run.save_dcp(3, {"args": argparse.Namespace(lr=0.2)})
state = {"args": None}
assert refusal(lambda: run.checkpoint().load_dcp(state)) == "unsafe_pickle"
run.checkpoint().load_dcp(state, weights_only=False)
assert state["args"].lr == 0.2
Path(sys.argv[2], ".metadata").write_bytes(pickle.dumps(argparse.Namespace()))
run.save_folder(4, sys.argv[2], include=".metadata")
assert refusal(lambda: run.checkpoint().load_dcp(state)) == "unsafe_pickle"

# Ctrl-C in the middle of a write or a read is still Ctrl-C.
large = {"weight": torch.ones(1 << 20)}
run.save(5, large)
for inside, work in {"os.write": lambda: run.save(6, large), "ckpt._landing.prefault": run.checkpoint().load}.items():

    def interrupt(*arguments):
        if len(arguments[-1]) > 1 << 20:
            raise KeyboardInterrupt
        return len(arguments[-1])

    with mock.patch(inside, interrupt):
        try:
            work()
            raise AssertionError(f"{inside} was not interrupted")
        except KeyboardInterrupt:
            pass

# A diverged run is never mistaken for a new one.
diverged = ckpt.Run(f"{sys.argv[1]}-nan")
diverged.save(1, {"weight": torch.tensor([float("nan")])})
assert refusal(diverged.resume) == "no_healthy_checkpoint"
