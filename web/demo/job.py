"""A job that pretends to train, through the public API. Curves are formulas with noise; files are the test samples."""

import array
import http.client
import io
import json
import math
import random
import tarfile
import zipfile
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


def varied(torch_file, value):
    """The file with one number changed, so that no two checkpoints share it."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(torch_file)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            first = array.array("f", [value]).tobytes() if name.endswith("/data/1") else b""
            new.writestr(name, first + content[len(first) :])
    return packed.getvalue()


def transformer_files(step, loss, frozen=()):
    """A Trainer's checkpoint whose weights have drifted with the step, unless their names hold one of `frozen`."""
    files = sample("hf-trainer/checkpoint-15")
    files["trainer_state.json"] = json.dumps({"global_step": step}).encode()  # less the metrics of real training
    files["optimizer.pt"] = varied(files["optimizer.pt"], loss)
    content = files["model.safetensors"]
    start = 8 + int.from_bytes(content[:8], "little")
    weights = array.array("f", content[start:])
    for name, tensor in json.loads(content[8:start]).items():
        if "data_offsets" in tensor and not any(part in name for part in frozen):
            drift = 1 + step * random.Random(name).uniform(1e-6, 2e-5) + loss / 1e4  # NaN if the loss is
            for at in range(*(offset // weights.itemsize for offset in tensor["data_offsets"])):
                weights[at] *= drift
    return {**files, "model.safetensors": content[:start] + weights.tobytes()}


class Job:
    """Pretends to train: the loss falls towards `floor`."""

    def __init__(self, api, name, notes, *, floor, lr=3e-4, layers=12, frozen=(), **settings):
        self.api = api
        self.name = name
        self.path = f"/v1/runs/{name}"
        self.frozen = frozen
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
        api("PATCH", self.path, {"notes": f"{LABEL} {notes}", "config": config, **settings})

    def start(self, attempt, rewind_to=None, init=None):
        context = {"user": "demo", "host": f"node{self.random.randint(1, 16)}", "command": f"train.py --lr {self.lr}"}
        asked = {"from": rewind_to, "init": init, "context": context}
        opened = self.api("PUT", f"{self.path}/attempts/{attempt}", {key: item for key, item in asked.items() if item})
        self.attempt = attempt
        self.step = opened["resume"]["step"] if opened["resume"] else 0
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
                self.save(files or transformer_files(self.step, rows[-1]["loss"], self.frozen))
        return self

    def save(self, files, **query):
        self.api("PUT", f"{self.path}/checkpoints/{self.step}/tar", tar_of(files), attempt=self.attempt, **query)

    def tag(self, name, ref):
        self.api("PUT", f"{self.path}/tags/{name}", {"ref": ref})

    def release(self, ref, to, **order):
        source = self.api("GET", f"{self.path}/checkpoints/{ref}")["id"]
        self.api("POST", f"/v1/runs/{to}/releases", {"from": f"{self.name}@{source}", **order})

    def beat(self, status=None):
        """A heartbeat. The status "finished" or "failed" ends the job."""
        self.api("POST", f"{self.path}/attempts/{self.attempt}/heartbeat", {"status": status})
        return self
