"""Releases, versioned runs, and promotions under a policy."""

import pytest
from layouts.layout_tools import NAN, codes, layers, reasons, send, st
from registry.registry_tools import events, keep, open_attempt, set_quota, used_bytes
from release_tools import link, locator, project_of, promote, purge, release
from slimming import slim_tools

from harness import in_parallel, unique_name
from harness.server import Gate


def test_versions_are_numbered_and_carry_their_source_and_scores(run, zoo):
    late, early = run.save(5000, b"late", metrics={"mmlu": 0.5}), run.save(3000, b"early")
    first = release(zoo, late, tags=["prod"], note="The first.").ok(201)
    second = release(zoo, early).ok(201)
    assert (first["step"], first["source"], first["tags"]) == (1, link(late), ["prod"])
    assert (first["metrics"], first["meta"]) == ({"mmlu": 0.5}, {"note": "The first."})
    assert (second["step"], second["doubts"]) == (2, [])
    assert [zoo.load(ref) for ref in (1, "prod", 2, "main", "latest")] == [b"late", b"late", *[b"early"] * 3]
    assert zoo.get(f"/{zoo.project}/chat/resolve/prod/model.bin").ok() == b"late"
    shown = zoo.get().ok()
    assert (shown["versioned"], shown["latest"]["step"], run.get().ok()["versioned"]) == (True, 2, False)
    assert [event["data"]["source"] for event in events(zoo, "promoted")] == [link(late), link(early)]
    assert run.checkpoint(5000)["source"] is None


def test_a_source_in_the_trash_is_released_and_stays_there(run, zoo):
    source = run.save(1, b"wanted after all")
    run.delete(f"checkpoints/{source['id']}").ok()
    assert release(zoo, source).ok(201)["source"] == link(source)
    assert run.checkpoint(source["id"])["state"] == "trashed"
    purge(run)
    assert zoo.load(1) == b"wanted after all"


def test_a_number_is_never_used_twice(run, zoo):
    release(zoo, run.save(1)).ok(201)
    zoo.delete(f"checkpoints/{release(zoo, run.save(2)).ok(201)['id']}").ok()
    purge(zoo)
    assert zoo.checkpoint("main")["step"] == 1
    assert release(zoo, run.checkpoint(2)).ok(201)["step"] == 3


@pytest.mark.concurrent
def test_racing_releases_get_a_number_each_and_one_wins_a_precondition(run, zoo):
    sources = [run.save(step) for step in range(8)]
    assert sorted(in_parallel(lambda source: release(zoo, source).ok(201)["step"], sources)) == list(range(1, 9))
    fresh = [run.save(step) for step in range(8, 14)]
    assert sorted(in_parallel(lambda source: release(zoo, source, after=8).status, fresh)) == [201, *[412] * 5]


def test_after_takes_a_number_or_an_id(run, zoo):
    one, two, three = (run.save(step) for step in (1, 2, 3))
    assert release(zoo, one, after=1).fails(412)["current"] == 0
    zoo.get().fails(404, "no_run")
    first = release(zoo, one, after=0).ok(201)
    release(zoo, two, after=first["id"]).ok(201)
    assert release(zoo, three, after=first["id"]).fails(412)["current"] == 2
    release(zoo, three, after="latest").fails(400)


def test_a_repeat_gets_its_tags_and_needs_no_source(run, zoo):
    release(zoo, run.save(1)).ok(201)
    source = run.save(2)
    made = release(zoo, source, after=1, tags=["prod"], note="a").ok(201)
    zoo.put("tags/prod", json={"ref": 1}).ok()
    run.delete().ok()
    purge(run)
    again = release(zoo, source, after=1, tags=["prod", "new"], note="b").ok(200)
    assert (again["id"], again["tags"], again["meta"]) == (made["id"], ["new", "prod"], {"note": "a"})
    assert "keeps its note" in again["warnings"][0]


def test_from_must_be_an_id_of_that_run(run, zoo):
    saved = run.save(1, tag="good")
    for ref in ("@latest", "@best", "@good", "@1", ""):
        zoo.post("releases", json={"from": f"{run.project}/run{ref}"}).fails(400, "moving_ref")
    zoo.post("releases", json={"from": saved["id"]}).fails(400, "bad_request")
    run.run(run.project, "other").save(1)
    release(zoo, {**saved, "run": "other"}).fails(404, "no_such_ref")
    release(zoo, saved, note="x" * 20_000).fails(413)
    zoo.get().fails(404, "no_run")


def test_a_release_outlives_its_source_and_counts_on_its_own_quota(make_server):
    server = make_server(*slim_tools.NO_TRASH)
    run, zoo = server.run("train"), server.run("zoo", "chat")
    source = run.save(1, b"x" * 1000)
    set_quota(zoo, 999)
    release(zoo, source).fails(507, "over_quota")
    assert (used_bytes(zoo), events(zoo, "refused")[0]["data"]["code"]) == (0, "over_quota")
    set_quota(zoo, 1000)
    release(zoo, source).ok(201)
    assert (used_bytes(zoo), len(server.blob_keys())) == (1000, 1)

    run.delete(project_of(run), force=1).ok()
    slim_tools.collect(server)
    run.delete(project_of(run), release_name=1).ok()
    slim_tools.collect(server)
    assert (zoo.load(), zoo.checkpoint()["source"]) == (b"x" * 1000, link(source))


def test_a_source_that_is_purged_meanwhile_makes_no_version(make_server):
    gate = Gate()
    server = make_server(failpoints={"release.after_source": gate})
    run, zoo = server.run("train"), server.run("zoo", "chat")
    source = run.save(1)

    def remove():
        gate.wait()
        run.delete().ok()
        purge(run)
        gate.open()

    reply, _ = in_parallel(lambda work: work(), [lambda: release(zoo, source), remove])
    reply.fails(409, "damaged_blob")
    zoo.get().fails(404, "no_run")


def test_an_unsound_source_needs_force_and_main_is_the_newest_all_the_same(run, zoo):
    good = send(run, 1, {"model.safetensors": st(layers(count=400))}).ok()
    shrunk = send(run, 2, {"model.safetensors": st(layers(count=4))}).ok()
    diverged = send(run, 3, {"model.safetensors": st(layers(NAN, 400))}).ok()
    release(zoo, good).ok(201)
    assert release(zoo, shrunk).fails(409, "unsound_source")["doubts"] == shrunk["doubts"]
    assert release(zoo, diverged).fails(409, "unsound_source")["health"] == "nan"
    assert codes(release(zoo, shrunk, force=True).ok(201)) == ["shrunk"]
    keep(zoo, last=1)
    release(zoo, diverged, force=True).ok(201)
    assert (zoo.checkpoint("main")["health"], zoo.get().ok()["latest"]["step"]) == ("nan", 3)
    assert "latest" in reasons(zoo)[3]


def test_lost_bytes_are_not_released_even_by_force(server, run, zoo):
    content = unique_name("weights").encode()
    source = run.save(1, content)
    server.remove_blob(content)
    release(zoo, source, force=True).fails(409, "damaged_blob")
    run.save(1, content)
    release(zoo, source).ok(201)


def test_a_slim_checkpoint_is_released_and_its_old_id_is_not(run, zoo):
    whole = slim_tools.save(run, 1)
    slim_tools.save(run, 2)
    slim = slim_tools.slim(run, 1).ok()
    purge(run)
    assert release(zoo, whole).fails(410, "slimmed")["slimmed_to"] == slim["id"]
    assert release(zoo, slim).ok(201)["slim"]
    assert slim_tools.weights(zoo, "main") == slim_tools.weights(run, 1)


def test_a_version_keeps_its_source_through_appending_and_slimming(run, zoo):
    source = slim_tools.save(run, 1)
    release(zoo, source).ok(201)
    assert zoo.save(1, b"# Chat", "README.md", append=True)["source"] == link(source)
    release(zoo, source).ok(200)
    release(zoo, slim_tools.save(run, 2)).ok(201)
    assert slim_tools.slim(zoo, 1).ok()["source"] == link(source)
    assert len(events(zoo, "promoted")) == 2


def test_only_its_own_keep_applies_to_a_versioned_run(run, zoo):
    zoo.patch(project_of(zoo), json={"keep": {"last": 1}}).ok()
    for step in (5000, 4000, 3000):
        release(zoo, run.save(step)).ok(201)
    assert (zoo.steps(), zoo.get().ok()["keep"], zoo.post("prune").ok()["pruned"]) == ([1, 2, 3], None, 0)
    keep(zoo, last=2)
    release(zoo, run.save(2000)).ok(201)
    assert zoo.steps() == [3, 4]


def test_jobs_and_releases_keep_to_their_own_runs(run, zoo):
    source = run.save(1)
    release(zoo, source).ok(201)
    for refused in (
        zoo.upload(2, b"x"),
        zoo.upload(1, b"x", replace=True),
        zoo.upload(2, b"x", attempt="a", draft=True),
        zoo.put("attempts/a"),
        zoo.put("attempts/default"),
        zoo.post("attempts/default/heartbeat"),
        zoo.post("metrics", json={"step": 1, "loss": 1}),
        promote(zoo, 7, zoo.checkpoint()),
        zoo.patch(json={"versioned": False}),
    ):
        refused.fails(409, "run_versioned")
    assert zoo.get("status").ok()["restart"]["error"]["code"] == "run_versioned"
    zoo.post("checkpoints/1/metrics", json={"mmlu": 0.5}).ok()

    logged, opened, emptied, unused = (run.run(run.project, name) for name in ("logged", "opened", "emptied", "unused"))
    logged.post("metrics", json={"step": 1, "loss": 1}).ok()
    open_attempt(opened, "a")
    emptied.delete(f"checkpoints/{emptied.save(1)['id']}").ok()
    for trains in (run, logged, opened, emptied):
        release(trains, source).fails(409, "run_trains")
    unused.patch(json={"notes": "Soon."}).ok()
    assert release(unused, source).ok(201)["step"] == 1


def test_a_run_that_was_filled_by_promoting_is_converted(run):
    shelf = run.run(run.project, "shelf")
    for step in (10, 30, 20):
        promote(shelf, step, run.save(step)).ok(201)
    shelf.delete("checkpoints/30").ok()
    purge(shelf)
    assert shelf.patch(json={"versioned": True}).ok()["versioned"]
    assert not shelf.patch(json={"versioned": False}).ok()["versioned"]
    shelf.patch(json={"versioned": True}).ok()
    assert shelf.checkpoint("main")["step"] == 20
    assert release(shelf, run.checkpoint(10)).ok(201)["step"] == 31
    assert events(shelf, "changed")[0]["data"] == {"settings": ["versioned"]}

    open_attempt(run, "job")
    run.patch(json={"versioned": True}).fails(409, "run_trains")
    run.patch(json={"versioned": "yes"}).fails(400)
    twice = run.run(run.project, "twice")
    for attempt in "ab":
        promote(twice, 1, run.checkpoint(10), attempt=attempt).ok(201)
    twice.patch(json={"versioned": True}).fails(409, "conflict")


def test_a_promotion_that_retention_would_take_at_once_is_kept(run):
    sources = {step: run.save(step, metrics={"val_loss": 1 / step}) for step in (3000, 4000, 5000)}
    run.patch(json={"keep": {}}).ok()
    run.patch(project_of(run), json={"keep": {"last": 2, "best": 1}}).ok()
    shelf = run.run(run.project, "shelf")
    replies = [promote(shelf, step, sources[step]).ok(201) for step in (5000, 4000, 3000)]
    assert [(reply["state"], "warnings" in reply) for reply in replies] == [
        *[("complete", False)] * 2,
        ("complete", True),
    ]
    assert (replies[2]["source"], reasons(shelf)[3000]) == (link(sources[3000]), ["promoted"])

    promote(shelf, 6000, sources[5000]).ok(201)
    assert shelf.steps() == [3000, 5000, 6000]
    again = promote(shelf, 4000, sources[4000], tag="prod").ok(200)
    assert (again["state"], shelf.checkpoint("prod")["id"]) == ("complete", replies[1]["id"])
    shelf.put("tags/prod", json={"ref": 5000}).ok()
    assert promote(shelf, 4000, sources[4000], tag="prod").ok(200)["tags"] == ["prod"]


def test_a_repeated_save_sets_a_new_tag_or_says_that_an_old_one_has_moved(run):
    keep(run, last=1)
    pruned = run.save(1, b"one")
    run.save(2, b"two")
    assert run.upload(1, b"one").ok(200)["state"] == "trashed"
    assert run.upload(1, b"one", tag="paper").ok(200)["state"] == "complete"
    assert run.checkpoint("paper")["id"] == pruned["id"]
    run.put("tags/paper", json={"ref": 2}).ok()
    assert locator(pruned) in run.upload(1, b"one", tag="paper").ok(200)["warnings"][0]
    assert run.checkpoint("paper")["step"] == 2

    run.delete(f"checkpoints/{pruned['id']}").ok()
    run.upload(pruned["id"], b"one", append=True, tag="late").fails(409, "conflict")
