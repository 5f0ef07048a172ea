"""Retention through the API. The rules themselves are held to a model in tests/c/test_retention.c."""

import pytest
from registry_tools import keep, open_attempt

from harness import sha256


def save_steps(run, *steps, **options):
    for step in steps:
        run.save(step, **options)


def collect(server):
    return server.post("/v1/admin/gc", wait=True).ok()


def test_keep_last_goes_by_step(run):
    keep(run, last=2)
    save_steps(run, 9800, 9900, 10000)
    assert (run.steps(), run.steps(state="trashed")) == ([9900, 10000], [9800])


def test_best_stays_also_across_a_restart(make_server):
    server = make_server()
    run = server.run()
    keep(run, last=1)
    run.save(1, b"best", metrics={"val_loss": 0.1})
    run.save(2, metrics={"val_loss": 0.5})
    server.restart()
    open_attempt(run, "second")
    run.save(3, metrics={"val_loss": 0.6})
    assert (run.steps(), run.load("best")) == ([1, 3], b"best")


def test_a_save_in_flight_prunes_nothing(make_server):
    server = make_server(failpoints={"upload.before_row": "kill@3"})
    run = server.run()
    keep(run, last=1)
    run.save(500, b"five hundred", attempt="a")
    run.save(1000, path="rank0", attempt="a", files=2)
    try:
        run.upload(1000, b"never acknowledged", "rank1", attempt="a", files=2)
    except ConnectionError:
        server.wait_killed()
    server.start()
    assert run.load() == b"five hundred"


def test_a_job_that_starts_from_nothing_does_not_cost_the_old_ones_work(run):
    keep(run, last=1)
    save_steps(run, 600, 700, attempt="a")
    save_steps(run, 10, 20, attempt="b")
    assert (run.checkpoint()["step"], run.steps()) == (20, [20, 700])


def test_abandoned_checkpoints_stay_until_the_run_passes_them(run):
    save_steps(run, 1, 2, 3, 4, attempt="a")
    keep(run, last=2)
    open_attempt(run, "b", from_=2)
    run.post("prune").ok()
    assert run.steps() == [1, 2, 3, 4]
    run.save(3)
    assert [(item["attempt"], item["step"]) for item in run.items("checkpoints")] == [("a", 2), ("a", 4), ("b", 3)]


def test_a_crash_save_prunes_no_regular_one(run):
    save_steps(run, 1, 2)
    keep(run, last=1)
    save_steps(run, 3, 4, kind="crash")
    assert run.steps() == [1, 2, 4]
    run.save(5)
    assert run.steps() == [4, 5]


def test_schedules(run):
    keep(run, every=[{"steps": 10, "last": 2}, {"steps": 20, "last": 1}, {"steps": 50}], off_schedule=True)
    save_steps(run, 10, 20, 25, 30, 40, 50, 60, 70, 90, 110)
    assert run.steps() == [25, 50, 60, 90, 110]


def test_unscored_checkpoints_wait_for_their_score(run):
    keep(run, last=1, unscored=["mmlu"])
    save_steps(run, 1, 2, 3)
    assert run.steps() == [1, 2, 3]
    run.post("checkpoints/2/metrics", json={"mmlu": 0.3}).ok()
    assert run.steps() == [1, 3]


def test_tagged_and_restored_checkpoints_stay(run):
    keep(run, last=1)
    run.save(1, tag="paper")
    pruned = run.save(2, b"two")
    run.save(3)
    assert run.load(pruned["id"]) == b"two"
    run.post(f"checkpoints/{pruned['id']}/restore").ok()
    run.save(4)
    assert run.steps() == [1, 2, 4]


def test_the_retry_of_a_save_that_was_pruned_at_once_is_a_repeat(run):
    keep(run, last=1)
    run.save(200)
    first = run.upload(100, b"slow").ok(201)
    assert first["state"] == "trashed"
    assert run.upload(100, b"slow").ok(200) == first


def test_a_dry_run_says_why_and_changes_nothing(run):
    run.save(1, metrics={"val_loss": 1})
    run.save(2, b"two")
    run.save(3)

    def reasons(response):
        return {item["step"]: item["reasons"] for item in response.ok()["items"]}

    expected = {1: ["best"], 2: [], 3: ["latest", "keep.last"]}
    assert reasons(run.post("prune", json={"keep": {"last": 1}}, dry_run=True)) == expected
    run.post("prune", json={"keep": {"last": 1}}).fails(400)
    assert run.post("prune").ok()["pruned"] == 0
    keep(run, last=1)
    assert reasons(run.post("prune", dry_run=True)) == reasons(run.get("retention")) == expected
    assert run.steps() == [1, 2, 3]
    done = run.post("prune").ok()
    assert (done["pruned"], done["pruned_bytes"], run.steps()) == (1, 3, [1, 3])


def test_a_projects_policy_is_its_runs_default(server, project):
    server.patch(f"/v1/projects/{project}", json={"keep": {"last": 1}}).ok()
    usual, exempt = server.run(project, "usual"), server.run(project, "exempt")
    keep(exempt)
    for run in (usual, exempt):
        save_steps(run, 1, 2)
    assert (usual.steps(), exempt.steps()) == ([2], [1, 2])


def test_the_trash_waits_for_its_time(make_server):
    server = make_server("--trash-ttl", "1h", "--draft-ttl", "1h")
    run = server.run()
    first = run.save(1, b"one")
    run.delete("checkpoints/1").ok()
    run.save(2, attempt="a", files=2)
    collect(server)
    assert (run.load(first["id"]), run.steps(state="draft")) == (b"one", [2])

    server.sql("UPDATE checkpoints SET trashed_at = trashed_at - interval '2h', touched_at = now() - interval '2h'")
    assert server.post("/v1/admin/gc", wait=True, dry_run=True).ok()["checkpoints"] == 1
    report = collect(server)
    assert (report["checkpoints"], report["drafts"], run.steps(state="all")) == (1, 1, [])
    run.save(2, path="rank1", attempt="a", draft=True)
    run.post("checkpoints/2/commit", json={"attempt": "a"}).fails(409, "missing_files")


def test_when_a_deleted_run_expires_only_shared_blobs_remain(make_server):
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "0s")
    doomed, other = server.run("p", "doomed"), server.run("p", "other")
    doomed.save_files(1, {"shared": b"shared", "own": b"own"}, metrics={"loss": 1})
    other.save(1, b"shared")
    doomed.delete().ok()
    assert collect(server)["runs"] == 1
    assert [sha256(server.store.read(key)) for key in server.blob_keys()] == [sha256(b"shared")]
    assert other.load() == b"shared"
    doomed.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_what_a_job_is_about_to_load_outlives_its_replacement(make_server):
    server = make_server("--trash-ttl", "0s", "--draft-ttl", "0s")
    run = server.run()
    run.save(1, b"old", attempt="a")
    resume = open_attempt(run, "b")
    run.save(1, b"new", replace=True)
    collect(server)
    assert run.load(resume["id"]) == b"old"
    run.save(2)
    collect(server)
    run.get(f"checkpoints/{resume['id']}").fails(404, "no_such_ref")


@pytest.mark.parametrize("policy", [{"last": None}, {"every": [], "unscored": [], "off_schedule": False}])
def test_a_policy_whose_rules_are_all_unset_keeps_everything(run, policy):
    keep(run, **policy)
    for step in (1, 2, 3):
        run.save(step)
    assert run.steps() == [1, 2, 3]
