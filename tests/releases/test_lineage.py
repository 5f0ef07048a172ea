"""Sources, parents, `init`, and what a token that sees one side learns."""

import contextlib
import json

import pytest
from layouts.layout_tools import reasons, send
from registry.registry_tools import beat, events, keep, trash
from release_tools import adapter, lineage, link, locator, project_of, promote, purge, release
from slimming import slim_tools

from harness import free_port
from harness.hub import StandInHub
from harness.receiver import Receiver

HIDDEN = {"hidden": True}
COMMIT = "c0" * 20


def start(run, name, init, **body):
    return run.put(f"attempts/{name}", json={"init": init, **body})


def chain(run, ref="latest"):
    return [(item["relation"], item["locator"], item.get("state")) for item in lineage(run, ref)]


@pytest.fixture
def tune(server):
    """A run in another project than `run`."""
    return server.run(name="tune")


def test_a_fine_tune_starts_from_its_init_once_and_then_from_its_own_saves(run, tune):
    base = run.save(1, metrics={"val_loss": 1})
    best = f"{run.project}/run@best"
    reply = start(tune, "a", best, context={"host": "n1", "git": {"dirty": True}})
    assert (reply.ok()["init"], reply.json["resume"]) == (run.checkpoint(1), None)
    assert reply.text.rstrip().endswith('"resume":null}')
    assert events(tune, "opened")[0]["data"]["init"] == link(base)

    run.save(2, metrics={"val_loss": 0.5})
    for same in (start(tune, "a", best), start(tune, "a", locator(base)), tune.put("attempts/a")):
        assert same.ok()["init"]["id"] == base["id"]
    start(tune, "a", f"{run.project}/run@2").fails(409, "conflict")

    saved = tune.save(10, attempt="a")
    run.delete().ok()
    purge(run)
    again = start(tune, "b", best).ok()
    assert (again["init"], again["resume"]["id"]) == (None, saved["id"])
    shown = tune.get().ok()
    assert shown["parent"] == locator(base)
    assert [(attempt["init"], attempt["context"]) for attempt in shown["attempts"]] == [
        (link(base), {"host": "n1", "git": {"dirty": True}}),
        (None, None),
    ]
    assert chain(tune) == [(None, locator(saved), "complete"), ("parent", locator(base), "gone")]


def test_an_init_that_cannot_be_loaded_is_never_a_fresh_start(run, tune):
    start(tune, "a", f"{run.project}/run").fails(404, "no_run")
    run.patch(json={}).ok()
    start(tune, "a", f"{run.project}/run").fails(404, "no_such_ref")
    deleted = run.delete(f"checkpoints/{run.save(1)['id']}").ok()
    start(tune, "a", locator(deleted)).fails(409, "conflict")
    start(tune, "a", "pretrain").fails(400, "bad_request")
    tune.put("attempts/a", json={"context": {"argv": "x" * 20_000}}).fails(413)
    tune.get().fails(404, "no_run")
    assert "init" not in tune.put("attempts/a").ok()
    start(tune, "a", locator(run.save(2))).fails(409, "conflict")


def test_what_an_attempt_starts_from_stays_until_it_has_saved(run, tune):
    keep(run, last=1, full=1)
    base = slim_tools.save(run, 1)
    start(tune, "a", locator(base)).ok()
    slim_tools.save(run, 2)
    assert (slim_tools.settle(run), reasons(run)[1]) == ([], ["init"])
    slim_tools.slim(run, 1).fails(409, "cannot_slim")
    for refused in (run.delete("checkpoints/1"), run.delete()):
        assert tune.project not in json.dumps(refused.fails(409, "awaited"))

    run.save(1, b"late", "late", append=True)
    assert [item["in_use"] for item in purge(run)["kept"]] == ["init"]
    assert start(tune, "a", locator(base)).ok()["init"]["id"] == base["id"]
    tune.save(1, attempt="a", kind="extra")
    assert purge(run)["kept_count"] == 1
    tune.save(1, attempt="a")
    purge(run)
    assert trash(run) == []


def test_an_init_by_id_still_works_after_slimming(run, tune):
    whole = slim_tools.save(run, 1)
    slim_tools.save(run, 2)
    slim = slim_tools.slim(run, 1).ok()
    assert start(tune, "a", locator(whole)).ok()["init"]["id"] == slim["id"]
    purge(run)
    for attempt in "ab":
        assert start(tune, attempt, locator(whole)).ok()["init"]["id"] == slim["id"]


@pytest.mark.parametrize("ending", ["finishes", "is deleted", "starts elsewhere"])
def test_an_attempt_that_will_never_save_holds_nothing(run, tune, ending):
    keep(run, last=1)
    start(tune, "a", locator(run.save(1))).ok()
    beat(tune, "a", "finished" if ending == "finishes" else "failed")
    newer = run.save(2)
    if ending != "finishes":
        assert run.steps() == [1, 2]
        (tune.delete() if ending == "is deleted" else start(tune, "b", locator(newer))).ok()
    run.save(3)
    assert 1 not in run.steps()


def test_a_lineage_follows_renames_and_outlives_every_ancestor(run, tune, zoo):
    run.patch(json={"parent": f"hub:org/model@{COMMIT}"}).ok()
    base = slim_tools.save(run, 1)
    slim_tools.save(run, 2)
    start(tune, "a", locator(base)).ok()
    tuned = tune.save(7)
    shelved = promote(tune.run(tune.project, "shelf"), 7, tuned).ok()
    version = release(zoo, shelved).ok()
    slim_tools.slim(run, 1).ok()
    tune.post("rename", json={"to": "sft"}).ok()
    assert chain(zoo) == [
        (None, locator(version), "complete"),
        ("source", locator(shelved), "complete"),
        ("source", locator({**tuned, "run": "sft"}), "complete"),
        ("parent", locator(base), "slimmed"),
        ("parent", f"hub:org/model@{COMMIT}", None),
    ]

    for gone in (run, tune):
        gone.delete(project_of(gone), force=True).ok()
    assert [state for _, _, state in chain(zoo)] == ["complete", *["trashed"] * 3, None]
    for gone in (run, tune):
        purge(gone)
        gone.delete(project_of(gone), release_name=True).ok()
    items = lineage(zoo)
    assert [item.get("id") for item in items] == [version["id"], shelved["id"], tuned["id"], base["id"], None]
    assert {item["state"] for item in items[1:4]} == {"gone"}
    assert (items[3]["saved_by"], items[3]["created_at"]) == (base["saved_by"], base["created_at"])


def test_a_parent_is_stored_by_id_and_may_not_loop(run, tune):
    base, tuned = run.save(1), tune.save(1)
    assert tune.patch(json={"parent": f"{run.project}/run@latest"}).ok()["parent"] == locator(base)
    run.save(2)
    assert tune.get().ok()["parent"] == locator(base)
    run.patch(json={"parent": f"hub:{tune.project}/tune"}).ok()
    assert [item["id"] for item in lineage(tune)] == [tuned["id"], base["id"]]
    for wrong in (locator(tuned), "hub:", "hub:a/b/c", "hub:a/b@", "nothing", 7):
        tune.patch(json={"parent": wrong}).fails(400)
    tune.patch(json={"parent": f"{run.project}/run@9"}).fails(404, "no_such_ref")
    assert tune.patch(json={"parent": None}).ok()["parent"] is None
    assert [event["data"]["settings"] for event in events(tune, "changed")] == [["parent"]] * 2


@pytest.mark.parametrize(
    ("base", "more", "parent"),
    [
        ("org/model", {}, "hub:org/model@main"),
        ("gpt2", {"revision": None}, "hub:gpt2@main"),
        ("org/model", {"revision": COMMIT}, f"hub:org/model@{COMMIT}"),
        (f"/home/u/.cache/hub/models--org--a-b/snapshots/{COMMIT}/", {}, f"hub:org/a-b@{COMMIT}"),
        ("/data/models/llama", {}, None),
        ("./base", {}, None),
        ("C:\\models\\base", {}, None),
        ("", {}, None),
        (None, {}, None),
    ],
)
def test_an_adapters_base_model_becomes_the_parent(run, base, more, parent):
    send(run, 1, adapter(base, **more)).ok(201)
    assert run.get().ok()["parent"] == parent


def test_an_adapter_of_a_release_descends_from_it_and_replaces_no_parent(run, tune, zoo):
    send(tune, 1, adapter(f"{zoo.project}/chat")).ok(201)
    tune.patch(json={"parent": None}).ok()
    version = release(zoo, run.save(1), tags=["prod"]).ok()
    release(zoo, run.save(2)).ok()
    send(tune, 2, adapter(f"{zoo.project}/typo")).ok(201)
    assert tune.get().ok()["parent"] is None
    send(tune, 3, adapter(f"{zoo.project}/chat", revision="prod")).ok(201)
    send(tune, 4, adapter("org/other")).ok(201)
    assert tune.get().ok()["parent"] == locator(version)


def test_a_parent_on_the_hub_is_stored_by_its_commit(make_server):
    with StandInHub(free_port()) as hub:
        repo = hub.add("org/model", {"config.json": b"{}"})
        server = make_server(*hub.flags)
        run, tune = server.run("p", "run"), server.run("p", "tune")
        assert run.patch(json={"parent": "hub:org/model"}).ok()["parent"] == f"hub:org/model@{repo.sha}"
        run.patch(json={"parent": "hub:org/model@typo"}).fails(404, "no_such_ref")
        server.get(repo.url("config.json")).ok()
        hub.stop()
        send(tune, 1, adapter("org/model")).ok(201)
        assert lineage(tune)[1]["commit"] == repo.sha
        assert run.patch(json={"parent": "hub:org/away@v1"}).ok()["parent"] == "hub:org/away@v1"


def test_a_token_for_one_project_learns_nothing_of_the_other(team):
    train, zoo = team.train, team.zoo
    tune = zoo.run(zoo.project, "tune")
    train.patch(json={"parent": f"hub:hush/base@{COMMIT}"}).ok()
    source = train.put("checkpoints/1", json={"from": train.save(0, b"weights")["id"], "meta": {"a": "hush"}}).ok()
    with contextlib.closing(Receiver()) as narrow, contextlib.closing(Receiver()) as wide:
        for receiver, projects in ((narrow, [zoo.project]), (wide, [zoo.project, train.project])):
            order = {"url": receiver.url, "projects": projects, "actions": ["promoted"]}
            zoo.post("/v1/webhooks", json=order).ok()
        release(zoo, source, tags=["prod"]).ok(201)
        assert [receiver.wait()[0].json["data"]["source"] for receiver in (narrow, wide)] == [HIDDEN, link(source)]
        told = [json.dumps(narrow.wait()[0].json)]
    start(tune, "a", locator(source)).ok()

    token = team.member("write", zoo)
    reader = zoo.via(token)
    assert (reader.load("prod"), reader.checkpoint()["source"], lineage(reader)[1:]) == (b"weights", HIDDEN, [HIDDEN])
    assert tune.via(token).get().ok()["parent"] == tune.via(token).put("attempts/a").ok()["init"] == HIDDEN
    tails = ["", "checkpoints", "checkpoints/1", "checkpoints/1/lineage", "events", "retention", "status", "tags/prod"]
    tails += ["tags/prod/history", "/v1/runs", "/v1/events", "/v1/usage", "/v1/trash", "/v1/projects"]
    tails += [f"/v1/runs/{zoo.project}/tune", f"/api/models/{zoo.project}/chat/commits/main"]
    told += [json.dumps(reader.get(tail).ok()) for tail in tails]
    told.append(json.dumps(reader.post("claims", json={"metric": "m", "worker": "w"}).ok(200)))
    for text in told:
        assert not any(secret in text for secret in (train.project, "hush", source["id"])), text


def test_the_reply_is_the_same_whether_or_not_the_other_side_exists(team):
    zoo, train = team.zoo, team.train
    version = release(zoo, zoo.run(zoo.project, "own").save(1)).ok()
    token = team.member("admin", zoo)
    theirs = {"project": train.project, "run": train.name, "id": "ab" * 20}

    def replies(source, name):
        mine, other = zoo.via(token), train.via(token)
        tune = mine.run(zoo.project, name)
        tried = [
            release(mine, source),
            release(other, version),
            start(tune, "a", locator(source)),
            start(other, "a", locator(version)),
            tune.patch(json={"parent": locator(source)}),
            other.get("checkpoints/1/lineage"),
            other.get("tags/prod/history"),
            other.post("rename", json={"to": "x"}),
            other.delete(project_of(other), force=True),
            other.post(f"{project_of(other)}/restore"),
        ]
        refusals = [reply.fails(403, "forbidden") for reply in tried]
        send(tune, 1, adapter(f"{train.project}/{train.name}")).ok(201)
        return refusals, tune.get().ok()["parent"]

    absent = replies(theirs, "before")
    assert replies(train.save(1, tag="prod"), "after") == absent
    release(zoo.via(team.member("read", zoo, train)), train.checkpoint()).fails(403)
