"""The rules of server/model/standing.h are spelt in C and in SQL. Both must give the same answer, and the right one.

Retention's verdicts come from the C. A run's `latest`, a project's ranking and claims come from the SQL. Refs use both.
"""

import random
import re

import pytest
from registry_tools import keep, open_attempt

from harness import unique_name

TRASHED = "state = 'trashed', trashed_at = now(), trash_cause = 'deleted'"


def by_retention(run):
    """The ids of latest and best, and the set of those that could be best."""
    verdicts = run.get("retention").ok()["items"]

    def kept_for(reason):
        return [item["id"] for item in verdicts if reason in item["reasons"]]

    return kept_for("latest"), kept_for("best"), set(kept_for("keep.best"))


def by_lists(run):
    latest = run.get().ok()["latest"]
    ranking = [item["id"] for item in run.items(f"/v1/projects/{run.project}/best")]
    return [latest["id"]] if latest else [], ranking[:1], set(ranking)


def by_refs(run):
    replies = [run.get(f"checkpoints/{ref}") for ref in ("latest", "best")]
    assert {reply.status for reply in replies} <= {200, 404, 409}
    return tuple([reply.json["id"]] if reply.status == 200 else [] for reply in replies)


def agreed(run):
    answer = by_retention(run)
    assert by_lists(run) == answer
    assert by_refs(run) == answer[:2]
    return answer


def claimed(run):
    reply = run.post("claims", json={"metric": unique_name("metric"), "worker": "w"})
    return reply.ok()["id"] if reply.status != 204 else None


def allow_nan(run, in_run, in_project):
    run.patch(json={"allow_nan": in_run}).ok()
    run.patch(f"/v1/projects/{run.project}", json={"allow_nan": in_project}).ok()


def damage(server, checkpoint_id):
    """The bytes must really go, or a second look would clear the mark."""
    its_blob = "id IN (SELECT blob_id FROM files JOIN checkpoints c ON c.pk = checkpoint_pk WHERE c.id = %s)"
    for (key,) in server.sql(f"SELECT key FROM blobs WHERE damaged_at IS NULL AND {its_blob}", checkpoint_id):
        server.store.remove(key)
    server.sql(f"UPDATE blobs SET damaged_at = now() WHERE {its_blob}", checkpoint_id)


@pytest.fixture(scope="module")
def server(make_module_server):
    """Its own, since rows are changed behind it."""
    return make_module_server()


@pytest.mark.parametrize(
    ("change", "allowed", "expected"),
    [
        ("restored = true", (None, None), "latest best claimed"),
        ("kind = 'crash'", (None, None), "latest claimed"),
        ("slimming = '{}'", (None, None), "best claimed"),
        ("abandoned = true", (None, None), ""),
        ("placed = false", (None, None), ""),
        (TRASHED, (None, None), ""),
        ("damage", (True, True), ""),
        ("nan = true", (None, None), ""),
        ("nan = true", (False, True), ""),
        ("nan = true", (True, False), "latest best claimed"),
        ("nan = true", (None, True), "latest best claimed"),
    ],
)
def test_what_each_state_allows(server, run, change, allowed, expected):
    keep(run, best=100)
    allow_nan(run, *allowed)
    plain, changed = (run.save(step, metrics={"val_loss": 1 / step})["id"] for step in (1, 2))
    if change == "damage":
        damage(server, changed)
    else:
        server.sql(f"UPDATE checkpoints SET {change} WHERE id = %s", changed)
    latest, best, _ = agreed(run)
    chosen = {"latest": latest[0], "best": best[0], "claimed": claimed(run)}
    assert chosen == {role: changed if role in expected else plain for role in chosen}


def possible_changes(server):
    """Taken from the schema, so that a new flag or kind is tried without a change here."""
    flags = server.sql(
        "SELECT column_name FROM information_schema.columns"
        " WHERE table_name = 'checkpoints' AND data_type = 'boolean' ORDER BY 1"
    )
    [(check,)] = server.sql(
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'checkpoints_kind_check'"
    )
    kinds = re.findall(r"'\w+'", check)
    return [TRASHED, *(f"{flag} = NOT {flag}" for (flag,) in flags), *(f"kind = {kind}" for kind in kinds)]


def test_c_and_sql_agree_on_random_runs(server):
    changes = possible_changes(server)
    chance = random.Random(1)
    winners = set()
    for _ in range(25):
        run = server.run()
        keep(run, best=100)
        ids = []
        for attempt in "ab":
            open_attempt(run, attempt)
            for step in chance.sample(range(5), 2):
                ids.append(run.save(step, metrics={"val_loss": chance.random()})["id"])
        # Changes add up, so that they also meet in one checkpoint.
        for _ in range(6):
            allow_nan(run, *chance.choices([None, False, True], k=2))
            if chance.random() < 0.1:
                damage(server, chance.choice(ids))
            server.sql(f"UPDATE checkpoints SET {chance.choice(changes)} WHERE id = %s", chance.choice(ids))
            latest, _, _ = agreed(run)
            winners.add(ids.index(latest[0]) if latest else None)
    assert winners >= {0, 1, 2, 3}
