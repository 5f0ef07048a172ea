"""A small registry with a little of everything, and what it must still answer after any upgrade.

A stored one is a folder: `database.sql` from pg_dump, `store/` as the server left it, and `answers.json`.
"""

import json
import re
import shutil
import subprocess

from hub.push_tools import Repo
from layouts.layout_tools import send
from slimming import slim_tools

from harness import SAMPLES, Client, random_bytes, sha256
from harness.postgres import program, query
from harness.sign_on import claims_of

# Nothing in a stored registry may expire, however old it is by the time it is opened.
FLAGS = ("--trash-ttl", "36500d", "--draft-ttl", "36500d", "--hub-ref-ttl", "36500d", "--auth", "on")
FLAGS += ("--hub-push-quiet", "36500d")
FLAGS += ("--public-url", "http://registry.test")  # events hold links, and each server has another port
RUN = "/v1/runs/tinylm/baseline"


def fill(admin, hub):
    """Returns the addresses whose answers are to be kept."""
    run = admin.run("tinylm", "baseline")
    admin.patch("/v1/projects/tinylm", json={"keep": {"last": 2}, "quota_bytes": 10**9}).ok()
    run.patch(json={"config": {"seed": 2**64 - 1, "lr": 0.1}, "notes": "模型", "status": "running"}).ok()
    run.put("attempts/1.0").ok()
    run.post("metrics", json=[{"step": n, "loss": "NaN" if n == 7 else 3 / n} for n in range(1, 41)]).ok()
    torch_file = (SAMPLES / "single-file-prev" / "ckpt_step_10.pt").read_bytes()
    saved = [
        run.save(5, b"pruned"),
        run.save(10, torch_file, "model.pt", tag="paper"),
        run.save_files(20, {"two blocks": random_bytes(270_000, seed=1), "sub/empty": b""}, attempt="1.0"),
        run.save(30, b"abandoned"),
    ]
    run.put("attempts/1.1", json={"from": 20}).ok()
    run.post("metrics", json=[{"step": n, "loss": 2 / n} for n in range(21, 26)]).ok()
    saved += [run.save(25, b"crash", kind="crash"), run.save(25, b"late", "eval.json", append=True)]
    run.post("checkpoints/20/metrics", json={"mmlu": 0.25}).ok()
    run.save(26, b"draft", attempt="1.1", files=2)
    busy = admin.run("tinylm", "busy")
    busy.patch(json={"stall_after_s": 3600}).ok()
    busy.put("attempts/job", json={"launch": {"job": "7", "restarts": [0]}}).ok()
    busy.post("attempts/job/heartbeat").ok()
    busy.save(1, b"of the job")
    busy.save(2, b"of a visitor", attempt="visitor")
    busy.save(1, b"an average", kind="extra", tag="average")
    busy.put("attempts/look").ok()
    busy.save(3, b"given back", attempt="job")
    for attempt in ("look", "job"):
        busy.post(f"attempts/{attempt}/heartbeat", json={"status": "finished"}).ok()
    troubled = admin.run("tinylm", "troubled")
    troubled.post("metrics", json={"step": 1, "loss": "NaN"}, attempt="job").ok()
    troubled.post(
        "dismiss", json={"seq": admin.items("/v1/attention", project="tinylm", run="troubled")[0]["seq"]}
    ).ok()
    troubled.post("attempts/job/heartbeat", json={"status": "failed"}).ok()
    slim = admin.run("tinylm", "slim")
    slim.patch(json={"keep": {}}).ok()
    gone, trashed, _ = (send(slim, step, slim_tools.together(step), attempt="a").ok()["id"] for step in (1, 2, 3))
    slim_tools.slim(slim, 1).ok()
    admin.post("/v1/admin/purge", project="tinylm", run="slim", before="2999-01-01T00:00:00Z").ok()
    slim_tools.slim(slim, 2).ok()
    slim.put("attempts/b", json={"from": 1, "weights_only": True}).ok()
    zoo = admin.run("zoo", "caht")
    admin.patch("/v1/projects/zoo", json={"protected_tags": ["prod"]}).ok()
    run.patch(json={"parent": f"hub:org/base@{'c0' * 20}"}).ok()
    for source in saved[1:3]:
        order = {"from": f"tinylm/baseline@{source['id']}", "tags": ["prod"], "note": "模型"}
        zoo.post("releases", json=order, force=True).ok()
    zoo.post("rename", json={"to": "chat"}).ok()
    admin.run("zoo", "tune").put("attempts/a", json={"init": "zoo/chat@1", "context": {"host": "n1"}}).ok()
    pushed = Repo(admin.run("zoo", "pushed"))
    pushed.push({"README.md": b"# A card"})
    pushed.push({"notes": b"on a branch"}, "dev")
    pushed.announce({"half": b"come", "other half": b"never"}).ok()
    pushed.commit({"half": b"come"}).ok()
    admin.patch("/v1/projects/deleted", json={}).ok()
    admin.delete("/v1/projects/deleted").ok()
    repo = hub.add("org/model", {"config.json": b"{}", "model.bin": b"mirrored"})
    admin.post("/v1/mirror/pins", json={"repo": "org/model"}, wait=1).ok()

    addresses = [RUN, "/v1/projects/tinylm/best", repo.url("model.bin", repo.sha), repo.url("config.json", repo.sha)]
    addresses += [f"{RUN}/{tail}" for tail in ("checkpoints?state=all", "metrics", "metrics?name=loss", "events")]
    addresses += [f"{RUN}/checkpoints/{ref}" for ref in ("latest", "best", "paper/tensors", "10/weights.safetensors")]
    addresses += [f"/v1/runs/tinylm/busy/checkpoints{tail}" for tail in ("", "/latest", "/average/file")]
    addresses.append("/v1/attention?project=tinylm&run=troubled")
    tails = ("1", "1/tar", gone, f"{gone}/weights.safetensors", f"{trashed}/tar")
    addresses += [f"/v1/runs/tinylm/slim/checkpoints/{tail}" for tail in tails]
    tails = ("caht", "tune", "chat/tags/prod/history", "chat/checkpoints/main/lineage", "chat/checkpoints/1/tar")
    tails += ("pushed/checkpoints/main/tar", "pushed/checkpoints/dev/tar")
    addresses += [f"{pushed.api}/refs", "/v1/mirror/pins", "/v1/projects", *(f"/v1/runs/zoo/{tail}" for tail in tails)]
    return addresses + [f"{RUN}/checkpoints/{checkpoint['id']}/tar" for checkpoint in saved]


def fill_with_people(provider, admin, hub):
    person = provider.sign_in(Client(admin.url), claims_of("member", "lab"))
    person.post("/v1/tokens", json={"name": "job", "role": "write", "projects": ["zoo"], "also_reads": ["tinylm"]}).ok()
    return [*fill(admin, hub), "/v1/admin/people"]


def answer(client, address):
    reply = client.get(address).ok(200)
    return sha256(reply) if isinstance(reply, bytes) else reply


def write(folder, server, hub, fill=fill):
    token = server.admin_token
    admin = server.with_token(token)
    answers = {address: answer(admin, address) for address in fill(admin, hub)}
    server.stop()

    dump = [program("pg_dump"), "--no-owner", "--no-privileges", "--inserts", server.database]
    sql = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    shutil.copytree(server.data / "blobs", folder / "store", ignore=shutil.ignore_patterns(".staging"))
    (folder / "database.sql").write_text(re.sub(r"^(\\|--).*\n", "", sql, flags=re.M))
    text = json.dumps({"token": token, "answers": answers}, indent=1, ensure_ascii=False)
    (folder / "answers.json").write_text(text + "\n")


def load(folder, server, with_database=True):
    """Puts the registry under a server that has not started. Returns its token and its answers."""
    shutil.copytree(folder / "store", server.data / "blobs")
    if with_database:
        query(server.database, (folder / "database.sql").read_text())
    stored = json.loads((folder / "answers.json").read_text())
    return stored["token"], stored["answers"]


def within(old, new):
    """`new`, less the members that a later release has added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new
