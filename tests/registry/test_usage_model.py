"""Random histories, after each step of which /v1/usage must equal what the checkpoints' own lists of files come to."""

import collections
import random

import pytest
from layouts.layout_tools import js
from registry_tools import make_tar
from usage_tools import ask, figures, optimizer, usage, weights

from harness import each_seed, in_parallel, sha256

PROJECTS = ("p", "q")
RUNS = [(project, name) for project in PROJECTS for name in "abc"]
PART_OF = {"model.safetensors": "weights", "optimizer.pt": "optimizer"}

Use = collections.namedtuple("Use", "project run blob size part slimmed")

FILES = """
    SELECT p.name, r.name, c.pk, f.blob_id, b.size, f.path, c.state, r.trashed_at IS NOT NULL,
           c.kind = 'regular' AND NOT EXISTS (SELECT FROM tags WHERE checkpoint_pk = c.pk),
           c.state = 'complete' AND c.kind = 'regular' AND c.placed AND NOT c.abandoned
    FROM files f JOIN blobs b ON b.id = f.blob_id JOIN checkpoints c ON c.pk = f.checkpoint_pk
    JOIN runs r ON r.id = c.run_id JOIN projects p ON p.id = r.project_id ORDER BY c.attempt_id, c.step"""
OWNED = "SELECT substr(owner, 9), id, size FROM blob_owners JOIN blobs ON id = blob_id WHERE owner LIKE 'project:%'"


def uses(server):
    rows = server.sql(FILES)
    current = collections.defaultdict(dict)
    for project, run, pk, *_, is_current in rows:
        if is_current:
            current[project, run][pk] = None
    found = [Use(project, None, blob, size, "unreferenced", False) for project, blob, size in server.sql(OWNED)]
    for project, run, pk, blob, size, path, state, run_trashed, may_slim, _ in rows:
        part = PART_OF.get(path, "other") if state == "complete" else "other"
        slimmed = part == "optimizer" and may_slim and pk not in list(current[project, run])[-2:]
        found.append(Use(project, run, blob, size, "trash" if state == "trashed" or run_trashed else part, slimmed))
    return found


def expected(everything, within):
    """The figures of the uses that are `within`."""
    sums = collections.Counter()
    for blob in {use.blob for use in everything if within(use)}:
        all_uses = [use for use in everything if use.blob == blob]
        own = [use for use in all_uses if within(use)]
        projects = {use.project for use in own}
        size = own[0].size
        parts = {use.part for use in own}
        part = next(part for part in ("weights", "optimizer", "other", "trash", "unreferenced") if part in parts)
        sums.update({"stored": size, part: size})
        sums["other"] += size * (part == "unreferenced")
        sums["shared_between_projects"] += size * (len({use.project for use in all_uses}) > 1)
        runs = [{use.run for use in all_uses if use.project == project and use.run} for project in projects]
        sums["shared_between_runs"] += size * any(len(names) > 1 for names in runs)
        live = [use for use in all_uses if use.project in projects and use.part not in ("trash", "unreferenced")]
        sums["slimming_saves"] += size * (bool(live) and all(use.slimmed and within(use) for use in live))
    return dict(+sums)


def check(server):
    reply, everything = usage(server), uses(server)
    assert figures(reply) == expected(everything, lambda _: True)
    for row in reply["projects"]:
        assert figures(row) == expected(everything, lambda use, row=row: use.project == row["project"])
        assert row["stored"] == server.get(f"/v1/projects/{row['project']}").ok()["used_bytes"]
    assert {(row["project"], row["run"]): figures(row) for row in reply["items"]} == {
        run: expected(everything, lambda use, run=run: use[:2] == run)
        for run in {use[:2] for use in everything if use.run}
    }
    return reply


def act(server, chance, aging=True):
    """One request. Many are refused, such as a save to a run in the trash."""
    run = server.run(*chance.choice(RUNS))
    listed = run.get("checkpoints", state="all")
    ids = [item["id"] for item in listed.json.get("items", []) if item["id"]] or ["0" * 40]
    step, target = chance.randrange(1, 30), chance.choice(ids)
    files = {"model.safetensors": weights(chance.randrange(40)), "optimizer.pt": optimizer(chance.randrange(40))}
    tar = make_tar(files | {"config.json": js(width=chance.randrange(3))})
    sibling = server.run(run.project, chance.choice("abc"))
    actions = [
        (10, lambda: run.put(f"checkpoints/{step}/tar", tar, replace=1)),
        (1, lambda: run.put(f"checkpoints/{step}/tar", tar, kind=chance.choice(["extra", "crash"]))),
        (1, lambda: run.upload(step + 30, weights(step), "model.safetensors", attempt="a", files=2)),
        (2, lambda: run.upload(target, js(score=step % 4), f"eval-{step}.json", append=1)),
        (3, lambda: sibling.put(f"checkpoints/{step}", json={"from": target})),
        (3, lambda: run.delete(f"checkpoints/{target}", force=1)),
        (3, lambda: run.post(f"checkpoints/{target}/restore")),
        (2, lambda: run.put(f"tags/t{step % 2}", json={"ref": target})),
        (1, lambda: run.put(f"attempts/life-{step}", json={"from": target})),
        (1, lambda: run.patch(json={"keep": chance.choice([None, {"last": 3}])})),
        (0.5, lambda: run.delete(force=1)),
        (2, lambda: run.post("restore")),
        (1, lambda: run.put(f"/v1/uploads/{run.project}/{sha256(weights(step))}", weights(step))),
        (2, lambda: collect(server, chance, aging)),
    ]
    [action] = chance.choices([action for _, action in actions], [weight for weight, _ in actions])
    reply = action()
    assert reply.status < 500, reply


def collect(server, chance, aging):
    """GC, after the trash has aged, or the claims on bytes that nothing refers to."""
    long_ago = "now() - interval '30 days'"
    statements = [
        f"UPDATE checkpoints SET trashed_at = {long_ago} WHERE state = 'trashed'",
        f"UPDATE runs SET trashed_at = {long_ago} WHERE trashed_at IS NOT NULL",
        f"UPDATE blob_owners SET touched_at = {long_ago}",
    ]
    for statement in chance.sample(statements, 2 if aging else 0):
        server.sql(statement)
    return server.post("/v1/admin/gc", wait=1)


@each_seed(2, slow=1)
def test_the_figures_follow_any_history(make_server, seed):
    server, chance, seen = make_server(), random.Random(seed), set()
    for _ in range(60):
        for _ in range(chance.choice([1, 1, 5])):
            act(server, chance)
        seen |= figures(check(server)).keys()
    assert seen >= {"trash", "unreferenced", "shared_between_runs", "shared_between_projects", "slimming_saves"}


@pytest.mark.concurrent
def test_two_nodes_count_while_they_are_written_to(make_server):
    first = make_server("--trash-ttl", "0s")
    nodes = [first, make_server.node(first, "--trash-ttl", "0s")]

    def work(seed):
        chance = random.Random(seed)
        for _ in range(40):
            act(nodes[seed % 2], chance, aging=False)
            ask(nodes[seed % 2])

    in_parallel(work, range(4))
    assert check(first)["stored"] > 0
    assert "could not be counted" not in first.log + nodes[1].log
