"""An id in a paper keeps working after its checkpoint is slimmed, and nobody takes a part for the whole."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from layouts.layout_tools import js, pt, send
from registry.registry_tools import listing, paths
from slim_tools import NO_TRASH, apart, collect, files_of, model, save, slim, together, weights

from harness import Gate, sha256


@pytest.fixture(scope="module")
def server(make_module_server):
    return make_module_server(*NO_TRASH)


def with_config(seed):
    return {**together(seed), "config.json": js(model_type="tiny")}


def in_torchs_format(seed):
    files = {**apart(seed), "pytorch_model.bin": pt(model(seed))}
    del files["model.safetensors"]
    return files


@pytest.mark.parametrize(
    ("shape", "dropped"), [(apart, "optimizer.pt"), (in_torchs_format, "optimizer.pt"), (with_config, "state.pt")]
)
def test_the_old_id_serves_what_survives_and_says_what_is_gone(server, run, shape, dropped):
    whole = save(run, 1, shape)
    save(run, 2, shape)
    old, hub = f"checkpoints/{whole['id']}", f"/{run.project}/run/resolve/{whole['id']}"
    exported, offered = run.get(f"{old}/weights.safetensors"), run.get(f"{hub}/model.safetensors")
    new = slim(run, 1).ok()["id"]
    assert files_of(run, whole["id"]) == shape(1)
    assert run.checkpoint(whole["id"])["slimmed_to"] == run.delete(old).fails(409, "conflict")["slimmed_to"] == new

    collect(server)
    assert not server.sql("SELECT 1 FROM blobs WHERE sha256 = decode(%s, 'hex')", sha256(shape(1)[dropped]))
    for route, before in ((f"{old}/weights.safetensors", exported), (f"{hub}/model.safetensors", offered)):
        after = run.get(route)
        assert (after.ok(200), after.headers["ETag"]) == (before.ok(200), before.headers["ETag"])
    assert run.load(whole["id"], "config.json") == run.get(f"{hub}/config.json").body == shape(1)["config.json"]
    for route in (f"files/{dropped}", "tar", "tar?include=config.json", "file", "sha256sums", "tensors"):
        assert run.get(f"{old}/{route}").fails(410, "slimmed")["slimmed_to"] == new
    assert run.get(f"{hub}/{dropped}").status == 410
    assert run.get(f"/api/models/{run.project}/run/tree/{whole['id']}").status == 410
    run.download(whole["id"], "values.json").fails(404, "no_file")

    remnant = run.checkpoint(whole["id"])
    assert (remnant["files"], remnant["size"]) == (whole["files"], whole["size"])
    assert (remnant["slimmed_to"], dropped in remnant["dropped_files"]) == (new, True)
    assert run.post(f"{old}/metrics", json={"mmlu": 1}).ok()["id"] == slim(run, whole["id"]).ok()["id"] == new
    for refused in (
        run.delete(old),
        run.get(f"{old}/weights.safetensors", file="*.pt"),
        run.post(f"{old}/unslim"),
        run.post(f"{old}/restore"),
        run.post("checkpoints/1/unslim"),
        run.put("attempts/b", json={"from": whole["id"]}),
        run.put("checkpoints/7", json={"from": whole["id"]}),
        run.put("tags/t", json={"ref": whole["id"]}),
    ):
        assert refused.fails(410, "slimmed")["slimmed_to"] == new


def test_it_lasts_as_long_as_the_slim_one_and_never_gains_its_late_files(server, run):
    whole = save(run, 1)
    save(run, 2)
    before = weights(run, 1)
    slim(run, 1).ok()
    appended = run.save(1, b"late", "notes.txt", append=1)
    collect(server)
    assert weights(run, whole["id"]) == before
    run.download(whole["id"], "notes.txt").fails(404, "no_file")
    route = f"checkpoints/{whole['id']}/weights.safetensors"
    assert run.get(route, key="model").fails(410, "slimmed")["slimmed_to"] == appended["id"]
    server.run(run.project, "other").save(1)
    server.run(run.project, "other").get(route).fails(404, "no_such_ref")
    run.delete("checkpoints/1").ok()
    collect(server)
    run.get(route).fails(404, "no_such_ref")


@pytest.mark.parametrize("shape", [apart, with_config])
def test_a_retry_of_its_save_is_a_repeat_and_a_replacement_makes_it_whole(server, run, shape):
    files = shape(1)
    run.save_files(1, files)
    run.save_files(2, shape(2))
    new = slim(run, 1).ok()
    collect(server)
    for reply in (
        send(run, 1, files, attempt="a"),
        run.put("checkpoints/1", json={"files": listing(files)}, attempt="a"),
        run.post("checkpoints/1/commit", json={"attempt": "a", "files": list(files)}),
        run.post("checkpoints/1/commit", json={"attempt": "a", "files": len(files)}),
        *(run.upload(1, data, path, attempt="a", files=len(files)) for path, data in files.items()),
    ):
        assert reply.ok(200)["id"] == new["id"]
    send(run, 1, shape(3), attempt="a").fails(409, "conflict")
    again = send(run, 1, files, attempt="a", replace=1).ok(201)
    assert (again["slim"], paths(again)) == (False, sorted(files))


def test_a_retry_of_a_replacement_is_a_repeat_too(run):
    save(run, 1, replace=1)
    save(run, 2)
    new = slim(run, 1).ok()
    assert send(run, 1, together(1), replace=1).ok(200)["id"] == new["id"]


def test_a_dropped_file_that_is_appended_is_stored(server, run):
    whole = save(run, 1, apart)
    save(run, 2, apart)
    slim(run, 1).ok()
    assert run.upload(1, apart(1)["optimizer.pt"], "optimizer.pt", append=1).ok(201)["slim"]
    collect(server)
    assert run.load(1, "optimizer.pt") == apart(1)["optimizer.pt"]
    run.download(whole["id"], "optimizer.pt").fails(410, "slimmed")


@pytest.mark.parametrize(
    "route",
    [
        "checkpoints/{id}/weights.safetensors",
        "checkpoints/{id}/files/model.safetensors",
        "/{project}/run/resolve/{id}/model.safetensors",
    ],
)
def test_an_old_id_answers_in_the_instant_that_the_whole_one_leaves_the_trash(make_server, route):
    gate = Gate(hit=2)
    server = make_server(*NO_TRASH, failpoints={"read.after_resolve": gate})
    run = server.run()
    whole, _ = (save(run, step, apart) for step in (1, 2))
    route = route.format(id=whole["id"], project=run.project)
    before = run.get(route).ok(200)
    slim(run, 1).ok()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(run.get, route)
        gate.wait()
        collect(server)
        gate.open()
        assert reply.result().ok(200) == before
    run.get(f"checkpoints/{whole['id']}/tar").fails(410, "slimmed")
