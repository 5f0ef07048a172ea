"""GET /v1/usage: where the bytes go."""

from pathlib import Path

import pytest
from registry_tools import keep, make_tar
from upgrade import stored_registry
from usage_tools import MIXED, ask, figures, optimizer, trainer_files, usage, weights

from harness import SAMPLES, Gate, sha256, unique_name
from harness.hub import StandInHub

RELEASES = sorted((Path(__file__).parents[1] / "upgrade" / "registries").glob("*"))
CONFIG = len(trainer_files(0)["config.json"])


def save(run, step, files, **query):
    return run.put(f"checkpoints/{step}/tar", make_tar(files), **query).ok()


def of(run):
    return usage(run, project=run.project, run=run.name)


def optimizers(*seeds):
    return sum(len(optimizer(seed)) for seed in seeds)


def test_a_trainers_saves_are_divided_and_equal_files_count_once(run):
    for step in (5, 10, 15):
        run.save_folder(step, SAMPLES / "hf-trainer" / f"checkpoint-{step}")
    folders = {step: SAMPLES / "hf-trainer" / f"checkpoint-{step}" for step in (5, 10, 15)}
    files = {path.read_bytes(): path.name for folder in folders.values() for path in folder.iterdir()}
    sizes = {name: sum(len(data) for data in files if files[data] == name) for name in files.values()}
    oldest = {(folders[5] / name).read_bytes() for name in ("optimizer.pt", "scheduler.pt")}

    found = of(run)
    assert found["stored"] == sum(map(len, files)) == run.get(f"/v1/projects/{run.project}").ok()["used_bytes"]
    assert (found["weights"], found["optimizer"]) == (sizes["model.safetensors"], sizes["optimizer.pt"])
    assert found["slimming_saves"] == sum(map(len, oldest))
    assert figures(found) == figures(found["items"][0]) == figures(found["projects"][0])


def test_one_torch_file_is_divided_by_its_tensors(run):
    run.save(10, MIXED.read_bytes(), "model.pt")
    # Adam has two moments for each of the 1,360 parameters, and a step count for each of 5 tensors.
    assert of(run)["weights"] == pytest.approx(4 * 1360, rel=0.4)
    assert of(run)["optimizer"] == pytest.approx(2 * 4 * 1360 + 5 * 4, abs=1)
    assert of(run)["slimming_saves"] == 0
    run.save(20, b"later")
    run.save(30, b"last")
    assert of(run)["slimming_saves"] == of(run)["optimizer"]


def test_dcp_shards_are_divided_by_their_metadata(run):
    for step in (10, 25):
        run.save_folder(step, SAMPLES / "dcp-sharded" / f"{step:010}")
    run.save(30, b"last", attempt="a")
    found = of(run)
    assert 0 < found["weights"] < found["optimizer"] < found["stored"]
    assert found["slimming_saves"] == pytest.approx(found["optimizer"] / 2, abs=3)


def test_slimming_spares_the_last_two_and_tags_and_extras_and_crash_saves(run):
    for step in range(1, 6):
        save(run, step, trainer_files(step))
    save(run, 1, trainer_files(6), kind="extra")
    save(run, 6, trainer_files(7), kind="crash")
    assert of(run)["slimming_saves"] == optimizers(1, 2, 3)
    run.put("tags/paper", json={"ref": 2}).ok()
    assert of(run)["slimming_saves"] == optimizers(1, 3)
    run.delete("tags/paper").ok()
    run.delete("checkpoints/5").ok()
    assert of(run)["slimming_saves"] == optimizers(1, 2)


def test_slimming_goes_by_keep_full_of_the_run_or_its_project(run):
    for step in range(1, 6):
        save(run, step, trainer_files(step))
    assert of(run)["slimming_saves"] == optimizers(1, 2, 3)
    run.patch(f"/v1/projects/{run.project}", json={"keep": {"full": 4}}).ok()
    assert of(run)["slimming_saves"] == optimizers(1)
    keep(run, full=1)
    assert of(run)["slimming_saves"] == optimizers(1, 2, 3, 4)
    keep(run, last=9)
    assert of(run)["slimming_saves"] == optimizers(1, 2, 3)


def test_what_another_run_holds_is_shared_and_is_not_saved(server, run):
    first, _, _ = (save(run, step, trainer_files(step)) for step in (1, 2, 3))
    release = server.run(run.project, "release")
    release.put("checkpoints/1", json={"from": first["id"]}).ok()

    found = usage(server, project=run.project)
    assert [row["run"] for row in found["items"]] == ["run", "release"]
    assert [row["shared_between_runs"] for row in (found, *found["items"])] == [first["size"]] * 3
    assert found["stored"] == sum(row["stored"] for row in found["items"]) - first["size"]
    assert found["slimming_saves"] == 0

    release.delete(force=1).ok()
    assert [of(release)[name] for name in ("stored", "trash", "shared_between_runs")] == [first["size"]] * 3
    assert of(release)["items"][0]["trashed"]
    found = usage(server, project=run.project)
    assert (found["trash"], found["slimming_saves"]) == (0, optimizers(1))


def test_drafts_and_loose_uploads_are_other(make_server):
    run = make_server().run()
    run.save(1, weights(1), "model.safetensors", attempt="a", files=2)
    run.put(f"/v1/uploads/{run.project}/{sha256(b'loose')}", b"loose").ok()
    draft = len(weights(1))
    assert figures(of(run)) == {"stored": draft, "other": draft}
    assert figures(usage(run)) == {"stored": draft + 5, "other": draft + 5, "unreferenced": 5}


def test_runs_come_in_pages_the_largest_first(server, project):
    for number, size in enumerate((30, 10, 50, 10, 40)):
        server.run(project, f"run-{number}").save(1, unique_name("x").encode()[-8:].ljust(size, b"."))
    server.run(project, "empty").patch(json={}).ok()
    usage(server, project=project)
    rows = server.items("/v1/usage", project=project, limit=2)
    assert [(row["run"][-1], row["stored"]) for row in rows] == [("2", 50), ("4", 40), ("0", 30), ("1", 10), ("3", 10)]
    assert [figures(row) for row in usage(server, project=project, run="empty")["items"]] == [{}]


def test_what_does_not_exist_is_refused(server, run):
    server.get("/v1/usage", project=run.project).fails(404, "no_project")
    run.save(1)
    server.get("/v1/usage", project=run.project, run="other").fails(404, "no_run")
    server.get("/v1/usage", run="run").fails(400)
    server.get("/v1/usage", project="a/b").fails(400)


def test_a_token_learns_nothing_of_other_projects_or_gated_repos(make_server):
    with StandInHub() as hub:
        server = make_server("--auth", "on", *hub.flags, env={"HF_TOKEN": hub.token})
        admin = server.admin
        token = admin.post("/v1/tokens", json={"name": "reader", "role": "read", "projects": ["mine"]}).ok()["token"]
        reader = server.with_token(token)
        for step in (1, 2, 3):
            save(admin.run("mine"), step, trainer_files(step))
        public = hub.add("org/open", {"model.bin": b"p" * 700, "same.bin": weights(2)})
        for path in ("model.bin", "same.bin"):
            admin.get(public.url(path)).ok()
        before = usage(reader)
        assert (before["mirror"], before["shared_between_projects"]) == (700, len(weights(2)))
        assert before["stored"] == before["projects"][0]["stored"] + 700

        shared = save(admin.run("theirs"), 1, trainer_files(1))["size"]
        gated = hub.add("org/closed", {"model.bin": b"g" * 900, "same.bin": weights(3)}, gated=True)
        for path in ("model.bin", "same.bin"):
            admin.get(gated.url(path)).ok()
        everything = usage(admin)

    assert usage(reader) == before
    assert before["slimming_saves"] == optimizers(1)
    for project in ("theirs", "absent"):
        reader.get("/v1/usage", project=project).fails(403, "forbidden")
    server.get("/v1/usage").fails(401)
    assert (everything["stored"], everything["mirror"]) == (before["stored"] + 900, 1600)
    assert everything["stored"] == admin.get("/v1/admin/status").ok()["storage"]["stored_bytes"]
    assert everything["shared_between_projects"] == shared + len(weights(2)) + len(weights(3))
    assert everything["slimming_saves"] == 0


def test_a_reply_says_when_counting_lags_and_a_crash_loses_no_change(make_server):
    gate = Gate()
    server = make_server(failpoints={"tally.before_commit": gate})
    run = server.run()
    size = save(run, 1, trainer_files(1))["size"]
    gate.wait()
    size += save(run, 2, trainer_files(2))["size"] - CONFIG
    lagging = ask(server)
    assert lagging["uncounted"] > 0
    assert figures(lagging) == {"stored": size, "other": size}

    server.kill()
    found = usage(server.start())
    assert (found["stored"], found["other"], found["optimizer"]) == (size, CONFIG, optimizers(1, 2))


def test_a_rebuilt_registry_is_counted_alike_and_so_is_a_healed_file(make_server):
    old = make_server()
    run = old.run("p")
    for step in range(1, 5):
        save(run, step, trainer_files(step))
    run.delete("checkpoints/2").ok()
    old.run("q").save(10, MIXED.read_bytes(), "model.pt")
    before = usage(old)
    old.remove_blob(MIXED.read_bytes())
    old.stop()

    server = make_server(store=old.store, start=False)
    assert "1 damaged checkpoint and" in server.command("rebuild", check=False).stderr
    assert usage(server.start(), project="q")["optimizer"] == 0
    server.run("q").save(10, MIXED.read_bytes(), "model.pt")
    assert usage(server) == before


@pytest.mark.own_store
@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_what_an_earlier_release_stored_is_counted_as_a_new_save_is(folder, make_server, run):
    run.save(10, MIXED.read_bytes(), "model.pt")
    server = make_server(*stored_registry.FLAGS, store="disk", start=False)
    token, _ = stored_registry.load(folder, server)
    admin = server.start().with_token(token)

    found = usage(admin)
    assert found["stored"] == admin.get("/v1/admin/status").ok()["storage"]["stored_bytes"]
    assert found["projects"][0]["stored"] == admin.get("/v1/projects/tinylm").ok()["used_bytes"]
    assert found["mirror"] == len(b"{}mirrored")
    baseline = of(admin.run("tinylm", "baseline"))
    assert baseline["trash"] == len(b"pruned")
    assert baseline["optimizer"] == of(run)["optimizer"] > 0
