"""Asking where the bytes go, and saves whose parts are known."""

from layouts.layout_tools import js, pt, st, tensor

from harness import SAMPLES, wait_until

PARTS = ("weights", "optimizer", "other", "trash", "mirror")
FIGURES = ("stored", *PARTS, "unreferenced", "shared_between_runs", "shared_between_projects", "slimming_saves")
MIXED = SAMPLES / "single-file-prev" / "ckpt_step_10.pt"


def ask(client, **query):
    """One reply, whose parts add up whether or not counting lags."""
    reply = client.get("/v1/usage", **query).ok()
    for row in (reply, *reply["projects"], *reply["items"]):
        assert sum(row[part] for part in PARTS) == row["stored"], row
    return reply


def usage(client, **query):
    """The reply, once everything is counted."""
    return wait_until(lambda: (reply := ask(client, **query))["uncounted"] == 0 and reply, "the usage to be counted")


def figures(row):
    """Those that are not 0."""
    return {name: row[name] for name in FIGURES if row[name]}


def weights(seed):
    return st({"layer.weight": [float(seed)] * (8 + seed % 7)})


def optimizer(seed):
    return pt({"state": {"0": {"exp_avg": tensor(*[float(seed)] * (40 + seed % 5))}}, "param_groups": [{"lr": 0.1}]})


def trainer_files(seed):
    return {"model.safetensors": weights(seed), "optimizer.pt": optimizer(seed), "config.json": js(width=8)}
