"""A small registry with one of everything that recovery must bring back, and all that the API says about it."""

import json

from harness import SAMPLES, wait_until


def populate(server):
    server.patch("/v1/projects/lm", json={"notes": "模型 'x'", "allow_nan": False, "config": {"seed": 2**64 - 1}}).ok()
    server.patch("/v1/projects/empty", json={"keep": {"last": 7}}).ok()
    run = server.run("lm", "Base")
    run.patch(json={"best": {"metric": "acc", "mode": "max"}, "status": "running", "config": {"lr": 0.1}}).ok()
    run.put("attempts/z-first").ok()
    for step, acc in [(10, 0.1), (20, 0.7), (30, 0.9)]:
        run.save(step, attempt="z-first", metrics={"acc": acc, "odd": "nan"})
    run.put("attempts/a-second", json={"from": "20"}).ok()  # abandons step 30
    run.save(25, b"replaced", attempt="a-second", tag="old")
    run.save(25, b"replacement", attempt="a-second", replace=1, metrics={"acc": 0.7})
    run.save(25, b"late", "模型 č+1%.txt", append=1)
    run.save(26, kind="crash", attempt="a-second")
    run.post("checkpoints/10/metrics", json={"mmlu": 0.1 + 0.2}).ok()
    run.put("tags/prod", json={"ref": "10"}).ok()
    run.put("tags/prod", json={"ref": "20"}).ok()
    run.delete(f"checkpoints/{run.save(27, attempt='a-second')['id']}").ok()
    run.put("attempts/m-third").ok()

    other = server.run("lm", "base")
    other.save_folder(1, min(path.parent for path in (SAMPLES / "hf-trainer").rglob("*.safetensors")))
    other.save(2, b"", "empty.txt")
    other.put("checkpoints/3", json={"from": run.checkpoint(20)["id"], "meta": {"why": ["promoted", 1e300]}}).ok()
    gone = server.run("vision", "gone")
    gone.save(1, b"replacement")
    gone.delete().ok()

    zoo = server.run("zoo", "caht")
    zoo.patch("/v1/projects/zoo", json={"protected_tags": ["prod", "v*"]}).ok()
    order = {"from": f"lm/base@{other.checkpoint(3)['id']}", "tags": "prod", "note": "模型"}
    zoo.post("releases", json=order, force=True).ok()
    zoo.post("rename", json={"to": "chat"}).ok()
    server.run("zoo", "tune").put("attempts/a", json={"init": "zoo/chat@prod", "context": {"host": "n1"}}).ok()
    server.patch("/v1/projects/deleted", json={}).ok()
    server.delete("/v1/projects/deleted").ok()


def _undated(item):
    return {name: value for name, value in item.items() if name != "updated_at"}


def describe(server):
    """Everything about projects, runs and checkpoints that a client can ask, files' bytes included."""
    described = {"projects": [_undated(item) for item in server.items("/v1/projects")], "trashed": [], "runs": {}}
    for summary in server.items("/v1/runs", state="trashed"):
        described["trashed"].append((summary["project"], summary["name"]))
    for summary in server.items("/v1/runs"):
        run = server.run(summary["project"], summary["name"])
        listed = [*run.items("checkpoints"), *run.items("checkpoints", state="trashed")]
        checkpoints = [run.checkpoint(item["id"]) for item in listed]
        for checkpoint in checkpoints:
            checkpoint.pop("expires_at", None)  # it follows from the server's flags
        described["runs"][f"{run.project}/{run.name}"] = {
            "run": _undated(run.get().ok()),
            "checkpoints": checkpoints,
            "bytes": [run.get(f"checkpoints/{item['id']}/tar").ok() for item in listed],
            "lineages": [run.items(f"checkpoints/{item['id']}/lineage") for item in listed],
            "refs": [run.get(f"checkpoints/{ref}/id").body for ref in ("latest", "best", "25")],
            "tags": run.get("tags").ok(),
        }
    for where in ("config.lr=0.1", "config.seed>0"):
        described[where] = sorted((item["project"], item["name"]) for item in server.items("/v1/runs", where=where))
    return described


def settle(server):
    """Waits until the store's manifests are up to date."""
    stale = "SELECT name FROM stale_manifests WHERE changed OR claim IS NOT NULL"
    wait_until(lambda: not server.sql(stale), "the manifests to be written")


def manifest_key(checkpoint):
    return f"manifests/checkpoints/{checkpoint['id'][:2]}/{checkpoint['id']}.json"


def manifest_of(server, checkpoint):
    return json.loads(server.store.read(manifest_key(checkpoint)))["manifest"]


def collect_garbage(server):
    return server.post("/v1/admin/gc", wait=1).ok()
