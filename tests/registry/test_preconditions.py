"""A write that says what its sender saw acts on nothing else, and can still be retried."""

import pytest
from registry_tools import events, keep, open_attempt
from slimming import slim_tools

from harness import in_parallel, wait_until


def previewed(run, **settings):
    items = run.post("prune", json=settings, dry_run=1).ok()["items"]
    return {
        "prunes": [item["id"] for item in items if not item["keep"]],
        "slims": [item["id"] for item in items if item["to_slim"]],
    }


@pytest.fixture(params=["run", "project"])
def path(request, run):
    run.patch(json={}).ok()
    return "" if request.param == "run" else f"/v1/projects/{run.project}"


def test_a_stale_change_is_refused_and_a_retry_is_not(run, path):
    first = {"notes": "mine", "if": {"notes": "", "best": None}}
    for _ in range(2):
        assert run.patch(path, json=first).ok()["notes"] == "mine"
    error = run.patch(path, json={**first, "notes": "theirs", "status": "x"}).fails(412, "precondition_failed")
    assert error["current"] == {"notes": "mine", "best": None}
    assert [run.get(path).ok()[name] for name in ("notes", "status")] == ["mine", None]
    assert len(run.items(f"/v1/projects/{run.project}/events", action="changed")) == 1


def test_every_setting_is_compared_as_get_shows_it(run, path):
    config = {"seed": 2**64 - 1, "lr": 1.0, "layers": [1, {"a": 2}]}
    shown = run.patch(path, json={"config": config, "keep": {"last": 2, "best": 1}, "stall_after_s": 5}).ok()
    own = ("quota_bytes", "protected_tags") if path else ("versioned", "parent")
    seen = {name: shown[name] for name in ("status", "notes", "best", "allow_nan", "stall_after_s", *own)}
    seen |= {"config": {**config, "lr": 1}, "keep": {"best": 1, "last": 2}}
    for name in seen:
        run.patch(path, json={"status": "new", "if": {**seen, name: "other"}}).fails(412)
    run.patch(path, json={"status": "new", "if": {"config": {**config, "seed": 2**64 - 2}}}).fails(412)
    run.patch(path, json={"status": "new", "if": seen}).ok()


def test_an_inherited_setting_counts(run):
    run.patch(f"/v1/projects/{run.project}", json={"notes": "shared"}).ok()
    assert run.patch(json={"notes": "own", "if": {"notes": ""}}).fails(412)["current"] == {"notes": "shared"}
    run.get().fails(404)
    run.patch(json={"notes": "own", "if": {"notes": "shared"}}).ok()


def test_a_malformed_condition_is_refused(run, path):
    run.patch(path, json={"if": {"note": ""}}).fails(400, "unknown_field")
    for condition in ("notes", [], {"prunes": ["abc"]}, {"slims": None}):
        run.patch(path, json={"if": condition}).fails(400)


@pytest.mark.concurrent
def test_one_of_several_editors_wins(run, path):
    replies = in_parallel(lambda n: run.patch(path, json={"notes": str(n), "if": {"notes": ""}}), range(8))
    assert sorted(reply.status for reply in replies) == [200] + [412] * 7


def test_a_refusal_shows_nothing_that_the_token_may_not_read(make_server):
    admin = make_server("--auth", "on").admin
    admin.run("secret").save(1)
    admin.run("open").patch(json={"parent": "secret/run@1"}).ok()
    token = admin.post("/v1/tokens", json={"name": "t", "role": "write", "projects": ["open"]}).ok()["token"]
    client, change = admin.with_token(token), {"notes": "x", "if": {"parent": None}}
    assert client.run("open").patch(json=change).fails(412)["current"] == {"parent": {"hidden": True}}
    client.run("secret").patch(json=change).fails(403)
    client.run("secret").delete(tags="", checkpoints=0).fails(403)


def test_a_preview_tries_out_best(run):
    for step in (1, 2, 3):
        run.save(step, metrics={"acc": -step, "val_loss": abs(step - 2)})
    run.patch(json={"best": {"metric": "acc", "mode": "min"}}).ok()
    for best, kept in (({"metric": "acc", "mode": "max"}, [1, 3]), (None, [2, 3])):
        items = run.post("prune", json={"keep": {"best": 1}, "best": best}, dry_run=1).ok()["items"]
        assert [item["step"] for item in items if item["keep"]] == kept


def test_exactly_what_was_previewed_goes(run):
    for step in (1, 2, 3):
        run.save(step)
    policy = {"keep": {"last": 1}}
    stale = previewed(run, **policy)
    run.save(4, tag="held")
    run.save(5)
    fresh = previewed(run, **policy)
    for prune in (0, 1):
        assert run.patch(json={**policy, "if": stale}, prune=prune).fails(412)["current"] == fresh
    assert (run.get().ok()["keep"], run.steps()) == (None, [1, 2, 3, 4, 5])

    request = {**policy, "if": {"keep": None, "prunes": fresh["prunes"][::-1], "slims": []}}
    assert run.patch(json=request, prune=1).ok()["checkpoints"] == 2
    run.delete("tags/held").ok()
    run.patch(json=request, prune=1).ok()
    assert (run.steps(), len(events(run, "pruned"))) == ([4, 5], 3)


def test_pruning_under_an_unchanged_policy_is_checked_too(run):
    for step in (1, 2, 3):
        run.save(step)
    run.patch(json={"keep": {"last": 1}, "if": previewed(run, keep={"last": 1})}).ok()
    assert run.steps() == [1, 2, 3]
    run.patch(json={"if": {"prunes": previewed(run)["prunes"][:1]}}, prune=1).fails(412)
    run.patch(json={}, prune=1).ok()
    assert run.steps() == [3]


def test_only_what_the_preview_marked_is_slimmed(run):
    run.save(1, b"nothing to drop")
    for step in (2, 3):
        slim_tools.save(run, step)
    policy = {"keep": {"full": 1}}
    stale = previewed(run, **policy)
    assert stale["slims"] == [run.checkpoint(2)["id"]]
    slim_tools.save(run, 4)
    run.patch(json={**policy, "if": stale}, prune=1).fails(412)

    request = {**policy, "if": previewed(run, **policy)}
    for _ in range(2):
        run.patch(json=request, prune=1).ok()
    wait_until(lambda: slim_tools.slim_steps(run) == [2, 3], "the slimming")
    run.patch(json=request, prune=1).ok()


@pytest.mark.once
def test_ten_thousand_ids(make_server):
    server = make_server()
    run = server.run()
    run.save(10_001)
    server.sql(
        "SELECT set_config('ckptd.rebuilding', 'on', false);"
        "INSERT INTO checkpoints (id, project_id, run_id, attempt_id, step, state, kind, saved_by)"
        " SELECT lpad(n::text, 40, '0'), project_id, run_id, attempt_id, n, state, kind, saved_by"
        " FROM checkpoints, generate_series(1, 10000) n"
    )
    request = {"keep": {"last": 1}, "if": {"prunes": [f"{n:040}" for n in range(1, 10_001)], "slims": []}}
    for _ in range(2):
        assert run.patch(json=request, prune=1).ok()["checkpoints"] == 1


@pytest.mark.parametrize("target", ["checkpoints/1", ""])
def test_a_delete_takes_only_the_tags_that_it_names(run, target):
    run.save(1, tag=["a", "b"])
    for query in ({"tags": ""}, {"tags": "a"}, {"tags": "a,c", "force": 1}):
        assert run.delete(target, **query).fails(412, "precondition_failed")["tags"] == ["a", "b"]
    assert run.steps() == [1]
    for _ in range(2):
        assert run.delete(target, tags="b,a,c").ok()["state"] == "trashed"


@pytest.mark.parametrize("target", ["checkpoints/1", ""])
def test_naming_the_tags_does_not_override_awaited(run, target):
    run.save(1, tag="a")
    open_attempt(run.run(run.project, "tune"), "job", init=f"{run.project}/run@a")
    run.delete(target, tags="a").fails(409, "awaited")
    run.delete(target, tags="a", force=1).ok()


def test_a_run_that_has_saved_since_is_not_deleted(run):
    keep(run)
    run.save(1)
    run.save(2)
    assert run.delete(checkpoints=1, force=1).fails(412, "precondition_failed")["checkpoints"] == 2
    run.delete(checkpoints=-1).fails(400)
    for _ in range(2):
        run.delete(checkpoints=2, tags="").ok()
