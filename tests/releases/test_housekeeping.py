"""Renaming a run, and deleting a project."""

import pytest
from registry.registry_tools import beat, curve, events, listing, log, open_attempt, start_job, trash
from release_tools import project_of, promote, purge, release

from harness import Gate, in_parallel, sha256, wait_until
from harness.hub import StandInHub


def rename(run, to):
    return run.post("rename", json={"to": to})


def test_the_old_name_answers_reads_and_the_job_that_is_running(run):
    start_job(run, "job")
    run.save(1, b"one", tag="paper")
    run.upload(2, b"a", "a", attempt="job", files=2).ok()
    assert rename(run, "better").ok()["name"] == "better"
    new = run.run(run.project, "better")

    assert run.upload(2, b"b", "b", attempt="job", files=2).ok()["run"] == "better"
    run.save(3)
    log(run, "job", [1, 2])
    beat(run, "job")
    run.patch(json={"status": "finished"}).ok()
    assert run.post("claims", json={"metric": "mmlu", "worker": "w", "wait_s": 1}).ok()["run"] == "better"
    for name in (run, new):
        assert (name.steps(), name.load("paper"), list(curve(name))) == ([1, 2, 3], b"one", [1, 2])
        assert name.get(f"/{run.project}/{name.name}/resolve/paper/model.bin").ok() == b"one"
        assert len(events(name, "saved")) == 3
        followed = name.get("/v1/events", project=run.project, run=name.name, action="renamed").ok()["items"]
        assert [event["data"] for event in followed] == [{"from": "run", "to": "better"}]
    assert [item["name"] for item in run.items("/v1/runs", project=run.project, q="better")] == ["better"]
    assert [item["name"] for item in run.items("/v1/runs", project=run.project)] == ["better"]


def test_the_old_name_is_never_a_fresh_start_and_deletes_nothing(run):
    saved = run.save(1, tag="paper")
    rename(run, "better").ok()
    for refused in (
        run.put("attempts/next"),
        run.upload(2, b"x", attempt="next"),
        run.post("metrics", json={"step": 1, "loss": 1}, attempt="next"),
        release(run, saved),
        run.delete(force=True),
        run.delete("checkpoints/1", force=True),
        run.delete("tags/paper"),
        rename(run, "third"),
    ):
        assert refused.fails(409, "run_renamed")["renamed_to"] == "better"
    assert rename(run, "better").ok()["name"] == "better"
    assert len(events(run, "renamed")) == 1


def test_the_old_name_lists_the_trash_but_does_not_purge_it(run):
    run.save(1)
    run.save(2)
    run.delete("checkpoints/1").ok()
    rename(run, "better").ok()
    listed = run.items("/v1/trash", project=run.project, run=run.name)
    assert [(item["run"], item["step"]) for item in listed] == [("better", 1)]

    purging = {"project": run.project, "before": "2999-01-01T00:00:00Z"}
    assert run.post("/v1/admin/purge", run=run.name, **purging).fails(409, "run_renamed")["renamed_to"] == "better"
    assert run.post("/v1/admin/purge", run="better", **purging).ok()["checkpoints"] == 1


def test_usage_gives_the_present_name_of_a_run_that_has_no_bytes(run):
    run.patch(json={}).ok()
    rename(run, "better").ok()
    assert [item["run"] for item in run.get("/v1/usage", project=run.project, run=run.name).ok()["items"]] == ["better"]


def test_usage_of_a_project_whose_name_is_freed_meanwhile_is_not_found(make_server):
    gate = Gate(hit=1)
    run = make_server(failpoints={"usage.after_subject": gate}).run()
    run.patch(project_of(run), json={}).ok()

    def free_the_name():
        gate.wait()
        run.delete(project_of(run), release_name=True).ok()
        gate.open()

    asked, _ = in_parallel(lambda job: job(), [lambda: run.get("/v1/usage", project=run.project), free_the_name])
    asked.fails(404, "no_project")


def test_a_name_is_taken_until_its_run_has_left_the_trash(run):
    other = run.run(run.project, "other")
    run.save(1)
    other.save(1)
    second = run.run(run.project, rename(run, "second").ok()["name"])
    third = run.run(run.project, rename(second, "third").ok()["name"])
    for taken in ("run", "second", "third"):
        rename(other, taken).fails(409, "conflict")
    for wrong in ("a/b", "", "a b", "x" * 200):
        rename(other, wrong).fails(400, "bad_name")
    rename(third, "run").ok()
    assert open_attempt(run, "again")["step"] == 1
    run.delete().ok()
    third.put("attempts/next").fails(409, "run_trashed")
    purge(run)
    assert rename(other, "second").ok()["name"] == "second"


@pytest.mark.concurrent
def test_saves_that_race_renames_all_land_in_the_one_run(make_server):
    first = make_server()
    nodes = [first, make_server.node(first)]
    run = first.run("p", "name0")
    run.save(0)

    def rename_often():
        for n in range(10):
            rename(nodes[1].run("p", f"name{n}"), f"name{n + 1}").ok()

    in_parallel(lambda work: work(), [rename_often, lambda: [run.save(step) for step in range(1, 20)]])
    assert [(item["name"], item["checkpoints"]) for item in first.items("/v1/runs")] == [("name10", 20)]


def test_a_deleted_project_takes_no_writes_and_comes_back(run):
    saved = run.save(1, b"one", tag="paper")
    fresh = run.run(run.project, "fresh")
    assert "run" in run.delete(project_of(run)).fails(409, "conflict")["message"]
    run.delete(project_of(run), force=True, release_name=True).fails(409, "conflict")
    assert run.steps() == [1]
    assert run.delete(project_of(run), force=True).ok() == {
        "project": run.project,
        "state": "deleted",
        "trashed_runs": 1,
    }
    assert run.delete(project_of(run)).ok()["trashed_runs"] == 0

    for refused in (
        run.upload(2, b"x"),
        run.put("attempts/next"),
        run.post("restore"),
        fresh.get("checkpoints/latest"),
        fresh.upload(1, b"x"),
        fresh.put("attempts/first"),
        fresh.patch(json={}),
        fresh.post("metrics", json={"step": 1, "loss": 1}),
        promote(fresh, 1, saved),
        release(fresh, saved),
        run.patch(project_of(run), json={"notes": "x"}),
        run.put(f"/v1/uploads/{run.project}/{sha256(b'x')}", b"x"),
    ):
        refused.fails(409, "project_deleted")
    run.get(project_of(run)).fails(404, "no_project")
    assert run.project not in [item["name"] for item in run.items("/v1/projects")]
    assert [item["run"] for item in trash(run)] == ["run"]
    assert "purge" in run.delete(project_of(run), release_name=True).fails(409, "conflict")["hint"]

    run.post(f"{project_of(run)}/restore").ok()
    run.post("restore").ok()
    assert run.load("paper") == b"one"
    actions = [event["action"] for event in run.items(f"{project_of(run)}/events")[:4]]
    assert actions == ["restored_run", "restored_project", "deleted_project", "deleted_run"]
    run.delete("/v1/projects/no-such-project").fails(404, "no_project")


def test_the_name_hides_the_hubs_owner_until_it_is_released(make_server):
    with StandInHub() as hub:
        repo = hub.add("org/model", {"config.json": b"of the Hub"})
        server = make_server(*hub.flags)
        for name in ("org", "team"):
            server.patch(f"/v1/projects/{name}", json={"notes": "A slip.", "protected_tags": ["*"]}).ok()
            server.put(f"/v1/uploads/{name}/{sha256(b'theirs')}", b"theirs").ok()
            server.delete(f"/v1/projects/{name}").ok()
        assert (server.get(repo.url("config.json")).status, hub.asked("org/")) == (404, [])
        for name in ("org", "org", "team"):
            assert server.delete(f"/v1/projects/{name}", release_name=True).ok()["state"] == "released"
        assert server.get(repo.url("config.json")).ok() == b"of the Hub"

    run = server.run("team")
    run.put("checkpoints/1", json={"files": listing({"a": b"theirs"})}).fails(409, "missing_blobs")
    run.save(1, b"new")
    shown = run.get(project_of(run)).ok()
    assert (shown["notes"], shown["protected_tags"], shown["used_bytes"]) == ("", [], 3)
    assert run.get("/v1/usage", project="team").ok()["stored"] == 3
    wait_until(lambda: sum("manifests/projects/" in key for key in server.store.keys()) == 1)  # noqa: SIM118


@pytest.mark.concurrent
def test_a_deleted_project_never_has_a_live_run(server, project):
    server.run(project).save(1)

    def start_runs(name):
        for n in range(6):
            assert server.run(project, f"{name}{n}").upload(1, b"x").status in (201, 409)

    def delete():
        wait_until(lambda: server.delete(f"/v1/projects/{project}", force=True).status == 200)

    in_parallel(lambda work: work(), [lambda: start_runs("a"), lambda: start_runs("b"), delete])
    assert server.items("/v1/runs", project=project) == []
