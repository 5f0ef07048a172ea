"""What the demo's registry holds."""

import contextlib

from job import EVAL_EVERY, LABEL, LAST_STEP, Job, sample

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 32000\n"
SLOW_FILE_BYTES = 64 << 20
SLOW_BYTES_PER_S = 64 << 10


def seed_trouble(api):
    """Returns the job that hangs, and so sends nothing but heartbeats."""
    files = sample("dcp-sharded/0000000020")
    lost = Job(api, "demo-sharded/two-ranks", "A distributed checkpoint; rank 1 died saving.", floor=2.3, layers=24)
    lost.start("8120.0").train(3000, files).train(3400)
    lost.save({"__0_0.distcp": files["__0_0.distcp"]}, draft=1)
    api("POST", f"{lost.path}/checkpoints/{lost.step}/commit", {"attempt": lost.attempt, "rank": 0, "world_size": 2})
    lost.beat()

    diverged = Job(api, "demo-lm/high-lr", "Diverges to NaN.", floor=2.2, lr=3e-3).start("4702.0")
    diverged.diverges_at = 3300
    diverged.train(5000).beat("finished")

    doubted = Job(api, "demo-lm/no-weights", "Its last save has only a config.", floor=2.4, keep={"last": 1})
    doubted.start("4705.0").train(2000).train(3000, {"config.json": b"{}"}).beat("finished")

    refused = Job(api, "demo-lm/pointer", "Tried to save a Git LFS pointer.", floor=2.4).start("4706.0").train(1500)
    with contextlib.suppress(RuntimeError):
        refused.save({"model.safetensors": LFS_POINTER})
    refused.beat("finished")

    stalled = Job(api, "demo-lm/hangs", "Lives, but makes no progress.", floor=2.3, stall_after_s=3)
    return stalled.start("4720.0").train(1200).beat()


def seed_runs(api):
    """Returns the job that is still running."""
    api("PATCH", "/v1/projects/demo-lm", {"notes": f"{LABEL} No model was trained to make these curves."})

    small = Job(api, "demo-lm/small", "Half the layers.", floor=2.45, layers=6, keep={"last": 2})
    small.start("4688.0").train(LAST_STEP).beat("finished")

    baseline = Job(
        api, "demo-lm/baseline", "The reference; preempted once.", floor=2.15, parent="hub:demo-hub/tiny-gpt"
    )
    baseline.start("4690.0").train(6400).start("4690.1").train(LAST_STEP).beat("finished")

    keep = {"last": 2, "best": 1, "every": [{"steps": 2000}], "full": 2}
    rewound = Job(api, "demo-lm/deep", "Diverged, and was rewound to step 5,000.", floor=1.95, layers=24)
    rewound.start("4711.0").diverges_at = 5400
    rewound.train(7000).tag("diverged", 7000)
    rewound.start("4711.1", rewind_to=5000).train(LAST_STEP).tag("candidate", "best")
    rewound.step += EVAL_EVERY
    rewound.save({"config.json": b"{}"}, draft=1)
    rewound.beat("finished")
    api("PATCH", rewound.path, {"keep": keep})
    api("POST", f"{rewound.path}/prune", wait=1)

    tuned = Job(api, "demo-lm/tuned", "A fine-tune with frozen embeddings.", floor=1.6, lr=2e-5, frozen=("wte", "wpe"))
    tuned.start("4725.0", init="demo-lm/baseline@best").train(3000).beat("finished")

    baseline.release("best", "demo-zoo/chat", tags=["prod"], note="The first one.")
    tuned.release(2000, "demo-zoo/chat", tags=["prod"], note="Fine-tuned.")
    tuned.release(3000, "demo-zoo/chat", tags=["staging"], note="Fine-tuned for longer.")
    api("PATCH", "/v1/runs/demo-zoo/chat", {"notes": f"{LABEL} Releases, for hosts to load."})
    api("PATCH", "/v1/projects/demo-zoo", {"protected_tags": ["prod"]})

    scratch = Job(api, "demo-lm/scratch", "Deleted.", floor=2.6).start("4726.0").train(2000)
    api("DELETE", scratch.path)

    live = Job(api, "demo-lm/live", "Logs while the demo runs.", floor=2.05, lr=6e-4, keep={"last": 3, "best": 1})
    return live.start("4730.0").train(3500).beat()


def seed_webhooks(api, receiver):
    for path in ("/accepts", "/fails"):
        api("POST", "/v1/webhooks", {"url": receiver.url + path, "format": "slack"})


def seed_mirror(api, hub):
    """`hub` is the tests' stand-in for the Hub, which the server mirrors."""
    repos = {"demo-hub/tiny-gpt": "hf-trainer/checkpoint-10", "demo-hub/tiny-sharded": "dcp-sharded/0000000010"}
    for downloads, (name, folder) in enumerate(repos.items(), 3):
        files = sample(folder)
        repo = hub.add(name, files)
        for path in list(files) * downloads:
            api("GET", repo.url(path))
    api("POST", "/v1/mirror/pins", {"repo": "demo-hub/tiny-gpt"}, wait=1)

    large = hub.add("demo-hub/large", {"weights.dat": bytes(SLOW_FILE_BYTES)})
    hub.bytes_per_second = SLOW_BYTES_PER_S
    api("POST", "/v1/mirror/pins", {"repo": large.name})
