"""Protected tags, and the history of tags."""

import pytest
from registry.registry_tools import events, keep, listing, make_tar
from release_tools import project_of, promote, release
from slimming import slim_tools


def barred(reply):
    return reply.fails(403, "forbidden")["protected_tag"]


def test_only_an_admin_says_what_is_protected(team):
    writer = team.zoo.via(team.member("write", team.zoo))
    writer.patch(project_of(writer), json={"protected_tags": ["prod"]}).fails(403)
    own_admin = team.zoo.via(team.member("admin", team.zoo))
    team.protect(own_admin, "prod", "v*", "main")
    writer.patch(project_of(writer), json={"protected_tags": None}).fails(403)
    assert writer.patch(project_of(writer), json={"notes": "x"}).ok()["protected_tags"] == ["prod", "v*", "main"]
    for wrong in ("best", "latest", "3", "", "a b", "zoo/prod"):
        own_admin.patch(project_of(writer), json={"protected_tags": [wrong]}).fails(400, "bad_name")
    assert own_admin.patch(project_of(writer), json={"protected_tags": None}).ok()["protected_tags"] == []
    changes = [event["data"]["settings"] for event in writer.items(f"{project_of(writer)}/events", action="changed")]
    assert changes == [["protected_tags"], ["notes"], ["protected_tags"]]


def test_a_writer_sets_a_protected_tag_in_no_way(team):
    run = team.train
    held, other = run.save(1, b"one", tag="prod"), run.save(2, b"two")
    run.upload(9, b"a", "a", attempt="default", draft=True, tag="v9").ok()
    team.protect(run, "prod", "v*")
    writer = run.via(team.member("write", run))
    writer.upload(5, b"a", attempt="default", draft=True).ok()
    ways = [
        writer.put("tags/prod", json={"ref": 2}),
        writer.put("tags/v2", json={"ref": 2}),
        writer.delete("tags/prod"),
        writer.upload(3, b"three", tag="prod"),
        writer.upload(2, b"two", tag="prod"),
        writer.upload(2, b"late", "late", append=True, tag="prod"),
        writer.upload(3, b"three", kind="extra", tag="prod"),
        writer.put("checkpoints/3/tar", make_tar({"a": b"a"}), tag="prod"),
        writer.put("checkpoints/3", json={"files": listing({"a": b"one"}), "tags": ["prod"]}),
        writer.post("checkpoints/5/commit", json={"attempt": "default", "tags": ["prod"]}),
        writer.post("checkpoints/2/commit", json={"attempt": "default", "tags": ["prod"]}),
        writer.upload(9, b"b", "b", attempt="default", draft=True),
        writer.post("checkpoints/9/commit", json={"attempt": "default"}),
        promote(writer, 3, other, tag="prod"),
        release(writer.run(run.project, "versions"), other, tags=["prod"]),
    ]
    assert [barred(reply) for reply in ways] == ["prod", "v2", *["prod"] * 9, "v9", "v9", "prod", "prod"]
    assert (run.items("tags"), run.steps()) == ([{"tag": "prod", "id": held["id"], "step": 1}], [1, 2])
    assert events(run, "refused")[0]["data"]["code"] == "forbidden"
    writer.put("tags/staging", json={"ref": 1}).ok()
    run.put("tags/prod", json={"ref": 2}).ok()


def test_a_writer_changes_nothing_that_a_protected_tag_is_on(team):
    run = team.train
    held = slim_tools.save(run, 1, tag="prod")
    later = slim_tools.save(run, 2)
    run.upload(1, b"begun", "a", attempt="default", files=2, replace=True).ok()
    team.protect(run, "prod")
    writer = run.via(team.member("write", run))
    for refused in (
        writer.upload("prod", b"late", "late", append=True),
        writer.put("checkpoints/1/tar", make_tar({"late": b"late"}), append=True),
        writer.upload(1, b"ended", "b", attempt="default", files=2, replace=True),
        writer.delete("checkpoints/1", force=True),
        writer.delete("checkpoints/prod"),
        slim_tools.slim(writer, 1),
        writer.post("rename", json={"to": "elsewhere"}),
        writer.delete(force=True),
    ):
        assert barred(refused) == "prod"
    run.delete("checkpoints/1", state="draft").ok()
    assert barred(writer.upload(1, b"other", replace=True)) == barred(promote(writer, 1, later, replace=True)) == "prod"
    writer.delete(project_of(run), force=True).fails(403)
    keep(writer, last=1, full=1)
    writer.post("prune", wait=True).ok()
    assert run.checkpoint("prod")["id"] == held["id"]

    slim_tools.slim(run, 1).ok()
    assert barred(writer.post("checkpoints/1/unslim")) == barred(writer.post(f"checkpoints/{held['id']}/restore"))
    slim = run.delete("checkpoints/prod", force=True).ok()
    assert barred(writer.post(f"checkpoints/{slim['id']}/restore")) == "prod"
    run.post(f"checkpoints/{slim['id']}/restore").ok()
    run.delete(force=True).ok()
    assert barred(writer.post("restore")) == "prod"


@pytest.mark.parametrize("glob", ["main", "*"])
def test_main_protects_the_newest_version_and_stops_no_training(team, glob):
    zoo = team.zoo
    job = zoo.run(zoo.project, "job")
    versions = [release(zoo, job.save(step)).ok(201) for step in (1, 2, 3)]
    zoo.delete("checkpoints/3").ok()
    team.protect(zoo, glob)
    token = team.member("write", zoo)
    writer = zoo.via(token)
    source = job.via(token).save(4)
    for refused in (
        release(writer, source),
        writer.delete("checkpoints/2"),
        writer.post(f"checkpoints/{versions[2]['id']}/restore"),
        writer.upload("main", b"late", "late", append=True),
        writer.post("rename", json={"to": "elsewhere"}),
        writer.delete(),
        job.via(token).patch(json={"versioned": True}),
    ):
        assert barred(refused) == "main"
    writer.delete("checkpoints/1").ok()
    writer.post(f"checkpoints/{versions[0]['id']}/restore").ok()
    assert zoo.checkpoint("main")["id"] == versions[1]["id"]


def test_the_history_has_every_change_of_what_a_tag_names(team):
    run = team.train
    one = slim_tools.save(run, 1, tag="prod")["id"]
    two = slim_tools.save(run, 2)["id"]
    slim_tools.save(run, 3)
    assert run.get("tags/prod/history").ok()["back"] is None
    run.via(team.member("write", run)).put("tags/prod", json={"ref": 2}).ok()
    grown = run.save(2, b"late", "late", append=True)["id"]
    slim = slim_tools.slim(run, 2).ok()["id"]
    run.post("checkpoints/2/unslim").ok()
    run.delete("checkpoints/2", force=True).ok()
    run.post(f"checkpoints/{grown}/restore").ok()
    one_grown = run.save(1, b"late", "late", append=True)["id"]
    page = run.get("tags/prod/history", limit=1).ok()
    assert (page["on"], page["back"]) == (grown, one_grown)
    run.delete("tags/prod").ok()

    moves = run.items("tags/prod/history", limit=3)[::-1]
    assert [(move["cause"], move["from"], move["to"]) for move in moves] == [
        ("tagged", None, one),
        ("tagged", one, two),
        ("appended", two, grown),
        ("slimmed", grown, slim),
        ("unslimmed", slim, grown),
        ("deleted", grown, None),
        ("restored", None, grown),
        ("untagged", grown, None),
    ]
    assert (moves[1]["actor"], moves[1]["from_step"], moves[1]["to_step"]) == ("a-write", 1, 2)
    page = run.get("tags/prod/history").ok()
    assert (page["on"], page["back"]) == (None, grown)
    run.get("tags/prdo/history").fails(404, "no_such_ref")
