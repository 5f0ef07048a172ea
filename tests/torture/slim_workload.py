"""A job under keep.full, whose checkpoints are slimmed in the background and on request while everything fails."""

import random

from formats import format_builders as build
from layouts.layout_tools import send
from registry.registry_tools import read_tar
from slimming.slim_tools import apart, model, together

from harness import sha256

MOST_KEPT = 6


class SlimmingJob:
    """Whenever it looks, each of its steps is whole or slim, and each id that it was given has the right weights."""

    def __init__(self, cluster, name, seed, shape):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.run = cluster.run("torture", name)
        self.size = 20_000 if shape is together else 8
        self.shape = shape
        self.step = 0
        self.ids = {}  # by step, as the save gave it
        self.run.patch(json={"keep": {"full": 1}}).ok()

    def files(self, step):
        return together(step, self.size) if self.shape is together else apart(step)

    def act(self):
        self.step += 1
        self.ids[self.step] = send(self.run, self.step, self.files(self.step), attempt="a").ok()["id"]
        step = self.random.choice(list(self.ids))
        route = self.random.choice(["prune?wait=1", f"checkpoints/{step}/slim", f"checkpoints/{step}/unslim"])
        reply = self.run.post(route)
        assert reply.status in (200, 410) or (reply.status, step) == (409, self.step), reply
        if len(self.ids) > MOST_KEPT:
            oldest = min(self.ids)
            del self.ids[oldest]
            assert self.run.delete(f"checkpoints/{oldest}").status in (200, 404)
        self.cluster.count("operations")
        self.check(self.random.choice(list(self.ids)))

    def check(self, step):
        listed = self.run.get("checkpoints").ok()["items"]
        assert [item["step"] for item in listed] == list(self.ids)
        assert self.run.get("checkpoints/latest").ok()["id"] == self.ids[self.step]
        right = {name: sha256(build.floats(*values)) for name, values in model(step, self.size).items()}
        exported = self.run.get(f"checkpoints/{self.ids[step]}/weights.safetensors").ok()
        assert {name: tensor["sha256"] for name, tensor in build.read_safetensors(exported).items()} == right

        reply = self.run.get(f"checkpoints/{step}/tar")
        whole, files = self.files(step), read_tar(reply.ok())
        if reply.headers["X-Checkpoint-Id"] == self.ids[step]:
            assert files == whole
            return
        self.cluster.count("slim checkpoints read")
        if self.shape is together:
            assert (sorted(files), files["model.safetensors"]) == (["model.safetensors", "values.json"], exported)
        else:
            assert files == {path: data for path, data in whole.items() if path.endswith((".json", ".safetensors"))}
