"""Tiny saves in the shapes that slimming knows, and ways to look at the result."""

import json
import pickle

from formats import format_builders as build
from layouts.layout_tools import js, pt, send, st, tensor
from registry.registry_tools import read_tar

# The trash and its bytes go at the next GC.
NO_TRASH = ("--trash-ttl", "0s", "--draft-ttl", "0s", "--gc-interval", "0s")


def pickled(value):
    """Any Python value, for `pt`."""
    return pickle.dumps(value, 2)[2:-1]


def model(seed=1, size=8):
    return {"layer.weight": tensor(seed, *[2.0] * (size - 1)), "layer.bias": tensor(seed, 3.0)}


def adam(seed=1, size=200):
    moments = {"exp_avg": tensor(seed, *[0.5] * size), "exp_avg_sq": tensor(seed, *[0.25] * size)}
    return {"state": {"0": moments}, "param_groups": [{"lr": 0.1, "params": [0]}]}


def apart(seed=1):
    """As the Trainer saves."""
    return {
        "config.json": js(model_type="tiny"),
        "model.safetensors": st(model(seed)),
        "optimizer.pt": pt(adam(seed)),
        "rng_state.pth": pt({"cpu": tensor(seed)}),
        "scheduler.pt": pt({"last_epoch": seed, "base_lrs": [0.1]}),
        "trainer_state.json": js(global_step=seed),
    }


def together(seed=1, size=8, **more):
    """As a plain loop saves."""
    return {"state.pt": pt({"model": model(seed, size), "optimizer": adam(seed, max(size, 200)), "step": seed, **more})}


def save(run, step, shape=together, **query):
    return send(run, step, shape(step), **query).ok(201)


def slim(run, ref, **query):
    return run.post(f"checkpoints/{ref}/slim", **query)


def weights(run, ref, **query):
    return run.get(f"checkpoints/{ref}/weights.safetensors", **query).ok(200)


def files_of(run, ref):
    return read_tar(run.get(f"checkpoints/{ref}/tar").ok())


def slim_steps(run):
    return [item["step"] for item in run.items("checkpoints") if item["slim"]]


def settle(run):
    """Waits for all slimming that the policy asks for, and returns the slim steps."""
    run.post("prune", wait=1).ok()
    return slim_steps(run)


def collect(server):
    return server.post("/v1/admin/gc", wait=1).ok()


def slim_one(run, files):
    """Saves the files at step 1, and a later step so that they are not `latest`. Returns the reply to slimming."""
    send(run, 1, files).ok(201)
    send(run, 2, files).ok(201)
    return slim(run, 1)


def leftovers(run, ref=1):
    """Its plain values, and the names of its other tensors."""
    files = files_of(run, ref)
    others = build.read_safetensors(files["other_tensors.safetensors"]) if "other_tensors.safetensors" in files else {}
    return json.loads(files["values.json"]), sorted(others)
