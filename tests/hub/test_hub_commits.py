"""Repos, commits, tags and branches through the Hub's API."""

import random
import subprocess

import pytest
from hub_support import hub_error
from layouts.layout_tools import js, layers, st
from push_tools import Repo, pointer
from registry.registry_tools import events, keep, set_quota
from releases.release_tools import Team, link, release
from slimming import slim_tools

from harness import clean_env

WEIGHTS = st(layers())


def test_a_new_repo_has_an_empty_first_commit(repo):
    again = repo.create()
    assert (again.status, again.json["url"]) == (409, repo.id)
    empty = repo.sha()
    assert (repo.files(), repo.titles(), repo.branches()) == ({}, ["initial commit"], {"main": empty})
    missing = repo.run.head(f"/{repo.id}/resolve/main/README.md")
    assert (missing.headers["X-Error-Code"], missing.headers["X-Repo-Commit"]) == ("EntryNotFound", empty)
    repo.run.get("checkpoints/latest").fails(404, "no_checkpoint")
    repo.push({"a": b"a"}, parentCommit=empty)
    assert (repo.sha(empty), repo.files(empty), repo.titles()) == (empty, {}, ["Upload", "initial commit"])


def test_each_commit_is_the_next_version(repo):
    first = repo.push({"a": b"a", "dir/b": b"b", "dir/sub/c": b"", "dirt": b"d"}, summary="One", description="More.")
    changes = [("deletedFolder", {"path": "dir/"}), ("lfsFile", {"path": "copy", "oid": pointer("", b"b")[1]["oid"]})]
    second = repo.commit({"a": b"A", "dir/new": b"n"}, lines=changes).ok()
    assert second["commitUrl"] == f"{repo.id}/commit/{second['commitOid']}"
    assert repo.files() == {"a": b"A", "copy": b"b", "dir/new": b"n", "dirt": b"d"}
    one = repo.run.checkpoint(1)
    assert (one["id"], one["meta"], len(repo.files(1))) == (first, {"note": "One", "description": "More."}, 4)
    repo.commit({}, lines=[("deletedFile", {"path": path}) for path in repo.files()]).ok()
    assert (repo.run.steps(), repo.files()) == ([1, 2, 3], {})


def test_a_commit_that_changes_nothing_is_a_repeat_and_parent_commit_is_a_precondition(repo):
    first = repo.push({"a": b"1"})
    second = repo.push({"a": b"2"}, parentCommit=first[:7].upper())
    assert repo.commit({"a": b"2"}, parentCommit=first).ok()["commitOid"] == second
    assert repo.commit({}, lines=[("deletedFile", {"path": "absent"})]).ok()["commitOid"] == second
    assert second in hub_error(repo.commit({"a": b"3"}, parentCommit=first), 412)
    hub_error(repo.commit({"a": b"3"}, parentCommit=""), 400)
    assert repo.run.steps() == [1, 2]


def test_a_commit_is_checked_like_any_checkpoint_and_a_refusal_is_an_event(repo):
    repo.push({"model.safetensors": WEIGHTS})
    assert "model.safetensors" in hub_error(repo.commit({"model.safetensors": WEIGHTS[:-3]}), 422)
    hub_error(repo.commit({"other-00001-of-00002.safetensors": WEIGHTS}), 422)
    hub_error(repo.commit({}, lines=[pointer("never.bin", b"never sent")]), 409)
    hub_error(repo.commit({"model.safetensors/inside": b"x"}), 400)
    hub_error(repo.commit({"../up": b"x"}), 400)
    for body in ("", "not json", '{"key": "file"}', '{"key": "header", "value": {"summary": "s"}}\n{"key": "odd"}'):
        hub_error(repo.run.post(f"{repo.api}/commit/main", body), 400)
    assert repo.run.steps() == [1]
    told = [event["data"]["code"] for event in events(repo.run, "refused")]
    assert told[:3] == ["damaged_file", "incomplete_checkpoint", "missing_blobs"]


def test_what_can_be_refused_is_refused_at_preupload(repo, server):
    repo.push({"a": b"x" * 600})
    repo.run.put("tags/v1", json={"ref": 1}).ok()
    trains = Repo(server.run(repo.run.project, "trains"))
    trains.run.save(1)
    set_quota(repo.run, 1000)
    huge = {"files": [{"path": "huge", "size": 2**60}]}
    for reply, status, words in [
        (repo.announce({"a": b"y" * 600, "b": b"y" * 600}), 507, "quota"),
        (repo.run.post(f"{repo.api}/preupload/main", json=huge), 413, "--max-file-size"),
        (repo.announce({"a//b": b""}), 400, "a//b"),
        (repo.announce({"b": b""}, "v1"), 400, "is a tag"),
        (repo.announce({"b": b""}, "1"), 400, "cannot be a branch"),
        (repo.announce({"b": b""}, "refs%2Fpr%2F1"), 400, "no pull requests"),
        (repo.announce({"b": b""}, "main?create_pr=1"), 405, "pull requests"),
        (trains.announce({"b": b""}), 409, "holds steps"),
        (trains.create(), 400, "holds steps"),
        (server.post("/api/repos/create", json={"name": "bare"}), 400, "--hub-default-project"),
        (server.post("/api/repos/create", json={"name": "d", "organization": "o", "type": "dataset"}), 405, "datasets"),
        (server.post(f"/api/spaces/{repo.id}/preupload/main", json={}), 405, "Spaces"),
    ]:
        assert words in hub_error(reply, status)
    repo.announce({"a": b"x" * 600}).ok()
    assert events(trains.run, "refused")[0]["data"]["code"] == "run_trains"


def test_a_name_of_the_mirror_cannot_be_pushed_to_and_nothing_goes_upstream(mirror, hub, name):
    hub.add(name, {"config.json": b"{}"})
    theirs = Repo(mirror.run(*name.split("/")))
    assert "not a project" in hub_error(theirs.create(), 400)
    for reply in (
        theirs.announce({"a": b"a"}),
        theirs.commit({"a": b"a"}),
        mirror.get(f"{theirs.api}/xet-write-token/main"),
        mirror.post(f"/{name}.git/info/lfs/objects/batch", json={"operation": "upload", "objects": []}),
    ):
        assert "not a project" in hub_error(reply, 404, "RepoNotFound")
    assert (hub.asked(theirs.run.project), mirror.items("/v1/runs", q=name)) == ([], [])
    assert "cannot be pushed to" in hub_error(mirror.get(f"{theirs.api}/auth-check/write"), 405)


def test_the_step_comes_from_the_pushs_own_files_or_its_summary(repo):
    def step_after(files, summary="Upload"):
        return repo.run.checkpoint(repo.push(files, summary=summary))["meta"].get("found", {}).get("step")

    assert step_after({"model.safetensors": st(layers(2))}, "Training in progress, step 2") == 2
    state = {"last-checkpoint/trainer_state.json": js(global_step=2)}
    assert step_after(state, "Training in progress, epoch 1, checkpoint") == 2
    assert step_after({"model.safetensors": st(layers(4))}, "Training in progress, step 4") == 4
    assert step_after({"README.md": b"# A card"}) == 4
    assert step_after({"checkpoint-6/model.safetensors": st(layers(6))}, "Training in progress, epoch 3") == 6
    assert step_after({"model.safetensors": st(layers(7))}, "End of training, one step 2x faster") is None


def test_a_card_on_top_of_a_release_keeps_its_source(repo):
    source = repo.run.run().save(1, WEIGHTS, "model.safetensors")
    release(repo.run, source).ok(201)
    assert repo.run.checkpoint(repo.push({"README.md": b"# A card"}))["source"] == link(source)
    assert repo.run.checkpoint(repo.push({"model.safetensors": st(layers(2))}))["source"] is None


def test_a_push_on_top_of_a_release_is_not_that_release(repo):
    source = repo.run.run().save(1, WEIGHTS, "model.safetensors")
    release(repo.run, source).ok(201)
    repo.push({"config.json": b"{}"})
    release(repo.run, source, tags=["prod"]).ok(201)
    assert repo.files("prod") == {"model.safetensors": WEIGHTS}
    on_branch = repo.run.checkpoint(repo.push({"README.md": b"# A card"}, "dev", description="Tried."))
    assert set(release(repo.run, on_branch).ok(201)["meta"]) == {"found"}
    release(repo.run, on_branch).ok(200)


def test_a_card_clears_no_doubt_and_makes_nothing_whole(repo):
    train, other = repo.run.run(), repo.run.run()
    train.save(1, st(layers(count=400)), "model.safetensors")
    release(repo.run, train.save(2, st(layers(count=4)), "model.safetensors"), force=True).ok(201)
    assert [doubt["code"] for doubt in repo.run.checkpoint(repo.push({"README.md": b"#"}))["doubts"]] == ["shrunk"]
    for step in (1, 2):
        slim_tools.save(other, step)
    release(repo.run, slim_tools.slim(other, 1).ok()).ok(201)
    assert repo.run.checkpoint(repo.push({"README.md": b"#"}))["slim"]


def test_new_weights_of_an_unknown_format_have_no_source(repo):
    source = repo.run.run().save(1, b"the first weights", "policy.xyz")
    release(repo.run, source, force=True).ok(201)
    assert repo.run.checkpoint(repo.push({"README.md": b"#"}))["source"] == link(source)
    assert repo.run.checkpoint(repo.push({"policy.xyz": b"the other weights"}))["source"] is None


def test_a_branch_builds_on_its_own_head_and_leaves_main_alone(repo):
    repo.run.post(f"{repo.api}/branch/early", json={}).ok()
    keep(repo.run, last=1)
    first = repo.push({"a": b"1"}, summary="First")
    repo.run.post(f"{repo.api}/branch/stays", json={"startingPoint": first}).ok()
    for taken in ("stays", "main"):
        hub_error(repo.run.post(f"{repo.api}/branch/{taken}", json={}), 409)
    repo.push({"b": b"dev"}, "dev", summary="On dev")
    main = repo.push({"a": b"2"})
    head = repo.push({"c": b"dev"}, "dev", summary="Again")
    assert (repo.sha(), repo.files(), repo.run.checkpoint()["step"]) == (main, {"a": b"2"}, 2)
    assert (repo.files("dev"), repo.files("early")) == ({"a": b"1", "b": b"dev", "c": b"dev"}, {})
    assert repo.titles("dev") == ["Again", "On dev", "First", "initial commit"]
    assert repo.branches() == {"main": main, "dev": head, "early": repo.sha("early"), "stays": first}
    assert (repo.run.items("tags"), repo.run.get(f"{repo.api}/refs").ok()["tags"]) == ([], [])
    repo.run.put("tags/dev", json={"ref": 2}).fails(400)
    repo.run.delete(f"checkpoints/{first}").fails(409, "tagged")

    assert repo.run.save("dev", b"late", "late", append=True)["id"] == repo.sha("dev") != head
    repo.run.delete(f"{repo.api}/branch/dev").ok()
    hub_error(repo.run.delete(f"{repo.api}/branch/dev"), 404, "RevisionNotFound")
    assert repo.run.steps() == [1, 2]


def test_deleting_a_branch_leaves_what_a_job_starts_from(repo):
    head = repo.push({"model.safetensors": WEIGHTS}, "dev")
    repo.run.run().put("attempts/1", json={"init": f"{repo.id}@dev"}).ok()
    repo.run.delete(f"{repo.api}/branch/dev").ok()
    assert repo.run.checkpoint(head)["state"] == "complete"


def test_a_branch_goes_and_comes_back_with_its_head(repo):
    head = repo.push({"a": b"1"}, "dev")
    repo.run.delete(f"checkpoints/{head}", force=True).ok()
    assert list(repo.branches()) == ["main"]
    repo.run.post(f"checkpoints/{head}/restore").ok()
    assert repo.sha("dev") == head
    repo.run.delete(f"checkpoints/{head}", force=True).ok()
    repo.push({"b": b"2"}, "dev")
    assert repo.files("dev") == {"b": b"2"}


def test_a_hub_tag_is_a_tag(repo):
    hub_error(repo.run.post(f"{repo.api}/tag/main", json={"tag": "v1"}), 400)
    first = repo.push({"a": b"1"})
    repo.run.post(f"{repo.api}/tag/main", json={"tag": "v1", "message": "The first."}).ok()
    repo.push({"a": b"2"})
    hub_error(repo.run.post(f"{repo.api}/tag/main", json={"tag": "v1"}), 409)
    assert (repo.run.checkpoint("v1")["id"], repo.files("v1")) == (first, {"a": b"1"})
    repo.run.delete(f"{repo.api}/tag/v1").ok()
    hub_error(repo.run.delete(f"{repo.api}/tag/v1"), 404, "RevisionNotFound")


def test_roles_and_protected_tags_hold(make_server):
    team = Team(make_server("--auth", "on", "--hub-default-project", "pushed"))
    team.protect(team.zoo, "prod*")
    repo = Repo(team.zoo)
    writer, reader = (repo.via(team.member(role, team.zoo)) for role in ("write", "read"))
    writer.push({"a": b"1"})
    repo.run.post(f"{repo.api}/tag/main", json={"tag": "prod"}).ok()
    head = repo.push({"a": b"2"}, "prod-eu")
    for reply in (
        writer.run.delete(f"{repo.api}/tag/prod"),
        writer.run.post(f"{repo.api}/tag/main", json={"tag": "prod2"}),
        writer.run.post(f"{repo.api}/branch/prod2", json={}),
        writer.run.delete(f"{repo.api}/branch/prod-eu"),
        writer.announce({"a": b"3"}, "prod2"),
        writer.commit({"a": b"3"}, "prod-eu"),
    ):
        assert "protected" in hub_error(reply, 403)
    writer.run.delete(f"checkpoints/{head}", force=True).fails(403)
    writer.announce({"a": b"3"}).ok()
    team.protect(team.zoo, "main")
    assert "protected" in hub_error(writer.commit({"a": b"3"}), 403)
    writer.push({"a": b"3"}, "dev")

    repo.push({"a": b"4"})
    assert "needs the role 'write'" in hub_error(reader.announce({"a": b"5"}), 403)
    assert events(repo.run, "refused")[-1]["actor"] == "a-read"
    hub_error(reader.run.get(f"{repo.api}/xet-write-token/main"), 403)
    hub_error(repo.via(team.server).announce({"a": b"5"}), 401, "RepoNotFound")
    stranger = Repo(team.train).via(team.member("admin", team.zoo))
    absent = stranger.create().text
    team.train.save(1)
    assert stranger.create().text == absent

    team.admin.patch("/v1/projects/pushed", json={}).ok()
    assert (
        team.admin.post("/api/repos/create", json={"name": "bare", "organization": None}).ok()["url"] == "pushed/bare"
    )


@pytest.mark.once
def test_files_are_ignored_as_git_would(repo, tmp_path):
    choose = random.Random(1)
    subprocess.run(["git", "init", "-q", tmp_path], env=clean_env(HOME=tmp_path), check=True)
    folders, names = ["a", "b", "logs"], ["x.pt", "y.json", ".env", "a b"]
    paths = sorted(
        {"/".join([*choose.choices(folders, k=choose.randrange(4)), choose.choice(names)]) for _ in range(80)}
    )
    for _ in range(40):
        parts = [*folders, *names, "*", "**", "*.pt", "?", "[ab]"]
        rules = [
            choose.choice(["", "", "!", "/", "#"])
            + "/".join(choose.choices(parts, k=choose.randint(1, 3)))
            + choose.choice(["", "", "/", " "])
            for _ in range(choose.randint(1, 4))
        ]
        text = choose.choice(["\n", "\r\n"]).join(rules) + "\n"
        (tmp_path / ".gitignore").write_bytes(text.encode())
        git = subprocess.run(
            ["git", "check-ignore", *paths],
            cwd=tmp_path,
            env=clean_env(HOME=tmp_path),
            capture_output=True,
            text=True,
            check=False,
        )
        answers = repo.announce(dict.fromkeys(paths, b""), gitIgnore=text).ok()["files"]
        assert [item["path"] for item in answers if item["shouldIgnore"]] == git.stdout.splitlines(), rules
    repo.announce({"a": b"a", ".env": b"secret"}, gitIgnore=".env").ok()
    repo.commit({"a": b"a"}).ok()
    assert repo.files() == {"a": b"a"}
