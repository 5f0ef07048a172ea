"""Synthetic runs, written through the public API. Curves are formulas with noise; files are the test samples."""

import http.client
import io
import json
import math
import random
import struct
import tarfile
from pathlib import Path
from urllib.parse import urlencode, urlsplit

SAMPLES = Path(__file__).resolve().parents[2] / "tests" / "samples" / "layouts"
LABEL = "Synthetic demo data."
LOG_EVERY = 10
EVAL_EVERY = 250
SAVE_EVERY = 1000
LAST_STEP = 12_000


class Api:
    def __init__(self, url, token=None):
        self.address = urlsplit(url).netloc
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __call__(self, method, path, body=None, **query):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, data, self.headers)
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        if reply.status >= 400:
            raise RuntimeError(f"{method} {path}: {reply.status} {content.decode(errors='replace')}")
        return json.loads(content) if content and reply.headers.get_content_type() == "application/json" else content


def sample(folder):
    """{path: bytes} of a sample checkpoint."""
    root = SAMPLES / folder
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()}


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def transformer_files(last_weight):
    """A Trainer's checkpoint with one weight changed, less the state whose real metrics would join the curves."""
    files = sample("hf-trainer/checkpoint-15")
    del files["trainer_state.json"]
    files["model.safetensors"] = files["model.safetensors"][:-4] + struct.pack("<f", last_weight)
    return files


class Job:
    """Pretends to train: the loss falls towards `floor`."""

    def __init__(self, api, name, notes, *, floor, lr=3e-4, layers=12, keep=None):
        self.api = api
        self.path = f"/v1/runs/{name}"
        self.floor = floor
        self.lr = lr
        self.random = random.Random(name)
        self.step = 0
        self.attempt = ""
        self.diverges_at = math.inf
        config = {
            "synthetic": True,
            "model": {"layers": layers, "width": 64 * layers, "context": 2048},
            "optimizer": {"name": "adamw", "lr": lr, "betas": [0.9, 0.95], "warmup_steps": 500},
            "batch_size": 256,
        }
        api("PATCH", self.path, {"notes": f"{LABEL} {notes}", "config": config, "status": "running", "keep": keep})

    def start(self, attempt, rewind_to=None):
        self.api("PUT", f"{self.path}/attempts/{attempt}", {} if rewind_to is None else {"from": rewind_to})
        self.attempt = attempt
        self.step = rewind_to or 0
        self.diverges_at = math.inf
        return self

    def _row(self):
        past = max(0, self.step - self.diverges_at)
        loss = self.floor + 3.2 / (1 + self.step / 500) ** 0.75 + (past / 1100) ** 2 if past < 1400 else math.nan
        noise = self.random.gauss
        decay = 0.55 + 0.45 * math.cos(math.pi * min(1, self.step / LAST_STEP))
        row = {
            "step": self.step,
            "loss": loss * noise(1, 0.025),
            "lr": self.lr * min(1, self.step / 500) * decay,
            "grad_norm": (loss - self.floor + 0.3) * math.exp(noise(0, 0.12)),
            "tokens_per_s": noise(182_000, 1500) * (0.93 if self.step % SAVE_EVERY == 0 else 1),
        }
        if self.step % EVAL_EVERY == 0:
            row["val_loss"] = (loss + 0.06 + max(0, self.step - 9000) / 40_000) * noise(1, 0.004)
            row["accuracy"] = 1.35 / row["val_loss"]
        return row

    def train(self, until, files=None):
        """Logs and saves up to the step `until`. `files` is what each checkpoint holds; by default a transformer."""
        while self.step < until:
            rows = []
            for _ in range(self.step, min(until, (self.step // SAVE_EVERY + 1) * SAVE_EVERY), LOG_EVERY):
                self.step += LOG_EVERY
                rows.append(self._row())
            self.api("POST", f"{self.path}/metrics", rows, attempt=self.attempt)
            if self.step % SAVE_EVERY == 0:
                self.save(files or transformer_files(rows[-1]["loss"]))
        return self

    def save(self, files, **query):
        self.api("PUT", f"{self.path}/checkpoints/{self.step}/tar", tar_of(files), attempt=self.attempt, **query)

    def tag(self, name, ref):
        self.api("PUT", f"{self.path}/tags/{name}", {"ref": ref})

    def end(self, status):
        self.api("PATCH", self.path, {"status": status})


def seed_sharded(api):
    files = sample("dcp-sharded/0000000020")
    job = Job(api, "demo-sharded/two-ranks", "A distributed checkpoint; rank 1 died saving.", floor=2.3, layers=24)
    job.start("8120.0").train(3000, files).train(3400)
    job.save({"__0_0.distcp": files["__0_0.distcp"]}, draft=1)
    commit = {"attempt": job.attempt, "rank": 0, "world_size": 2}
    api("POST", f"{job.path}/checkpoints/{job.step}/commit", commit)
    job.end("preempted")


def seed_runs(api):
    """Returns the job that is still running."""
    api("PATCH", "/v1/projects/demo-lm", {"notes": f"{LABEL} No model was trained to make these curves."})
    seed_sharded(api)

    diverged = Job(api, "demo-lm/high-lr", "Diverges to NaN.", floor=2.2, lr=3e-3).start("4702.0")
    diverged.diverges_at = 3300
    diverged.train(5000).end("failed")

    small = Job(api, "demo-lm/small", "Half the layers.", floor=2.45, layers=6, keep={"last": 2})
    small.start("4688.0").train(LAST_STEP).end("finished")

    baseline = Job(api, "demo-lm/baseline", "The reference.", floor=2.15).start("4690.0").train(LAST_STEP)
    baseline.tag("prod", "best")
    baseline.end("finished")

    keep = {"last": 2, "best": 1, "every": [{"steps": 4000}]}
    rewound = Job(api, "demo-lm/deep", "Diverged, and was rewound to step 5,000.", floor=1.95, layers=24, keep=keep)
    rewound.start("4711.0").diverges_at = 5400
    rewound.train(7000).tag("diverged", 7000)
    rewound.start("4711.1", rewind_to=5000).train(LAST_STEP).tag("candidate", "best")
    rewound.step += EVAL_EVERY
    rewound.save({"config.json": b"{}"}, draft=1)
    rewound.end("finished")

    live = Job(api, "demo-lm/live", "Logs while the demo runs.", floor=2.05, lr=6e-4, keep={"last": 3, "best": 1})
    return live.start("4730.0").train(3500)


def seed_mirror(api, hub):
    """`hub` is the tests' stand-in for the Hub, which the server mirrors."""
    repos = {"demo-hub/tiny-gpt": "hf-trainer/checkpoint-10", "demo-hub/tiny-sharded": "dcp-sharded/0000000010"}
    for downloads, (name, folder) in enumerate(repos.items(), 3):
        files = sample(folder)
        repo = hub.add(name, files)
        for path in list(files) * downloads:
            api("GET", repo.url(path))
    api("POST", "/v1/mirror/pins", {"repo": "demo-hub/tiny-gpt"}, wait=1)
