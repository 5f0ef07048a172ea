"""Choosing, paging and resuming on the `tensors` and `weights.safetensors` routes."""

import json
import re

from formats import format_builders as build

from harness import SAMPLES, sha256

WEIGHTS = "checkpoints/1/weights.safetensors"
ONE, TWO = build.floats(1), build.floats(2)


def exported(run, **query):
    return build.read_safetensors(run.get(WEIGHTS, **query).ok(200))


def digests(run, **query):
    return {name: tensor["sha256"] for name, tensor in exported(run, **query).items()}


def test_drop_removes_rotary_caches(run):
    run.save(1, (SAMPLES / "tagged-latest/step_5.pt").read_bytes(), "step_5.pt")
    whole = set(exported(run))
    assert whole - set(exported(run, drop="*_cached")) == {"attn.rope.cos_cached", "attn.rope.sin_cached"}
    assert set(exported(run, drop=["attn.*", "norm.*"])) == {"embed.weight", "head.weight"}
    run.get(WEIGHTS, drop="*").fails(422, "no_weights")


def test_pipeline_ranks_with_the_same_names_list_the_options(run):
    run.save_folder(1, SAMPLES / "pipeline-ranks/checkpoint_5")
    error = run.get(WEIGHTS).fails(409, "ambiguous")
    assert error["options"] == ["file=prank_0_checkpoint.pt", "file=prank_1_checkpoint.pt"]
    assert set(build.read_safetensors(run.get(f"{WEIGHTS}?{error['options'][1]}").ok())) == {
        "0.weight",
        "0.bias",
        "1.weight",
    }
    assert run.get(WEIGHTS, file="nothing.pt").fails(404, "no_file")["options"] == ["file=prank_*_checkpoint.pt"]


def test_unrelated_models_are_not_merged_unasked(run):
    files = {"unet/w.safetensors": build.safetensors({"a": ONE}), "vae/w.safetensors": build.safetensors({"b": TWO})}
    run.save_files(1, files)
    assert run.get(WEIGHTS).fails(409, "ambiguous")["options"] == [f"file={path}" for path in files]
    assert digests(run, file="vae/*") == {"b": sha256(TWO)}
    assert digests(run, file=list(files)) == {"a": sha256(ONE), "b": sha256(TWO)}


def test_the_usual_name_wins_and_an_index_stands_for_its_shards(run):
    index = json.dumps({"weight_map": {"a": "left.pt", "b": "right.pt"}}).encode()
    files = {"model.safetensors": build.safetensors({"a": ONE}), "ema.index.json": index}
    run.save_files(
        1, files | {"left.pt": build.torch_state_dict({"a": TWO}), "right.pt": build.torch_state_dict({"b": TWO})}
    )
    assert digests(run) == {"a": sha256(ONE)}
    assert digests(run, file="ema.index.json") == {"a": sha256(TWO), "b": sha256(TWO)}


def test_the_optimizer_comes_only_when_asked_for(run):
    run.save_folder(1, SAMPLES / "hf-trainer/checkpoint-5")
    run.get(WEIGHTS, file="optimizer.pt").fails(422, "no_weights")
    assert "0.exp_avg" in exported(run, file="optimizer.pt", key="state")


def test_without_weights_there_is_a_refusal_and_an_empty_list(run):
    run.save(1, b"just text", "notes.txt")
    run.get(WEIGHTS).fails(422, "no_weights")
    assert run.items("checkpoints/1/tensors") == []


def test_a_file_stored_unchecked_is_read_on_demand(run, project):
    run.save(1, build.torch_state_dict({project: ONE}), "model.pt", check=0)
    assert digests(run) == {project: sha256(ONE)}
    assert [tensor["nan"] for tensor in run.items("checkpoints/1/tensors")] == [None]


def test_names_stay_text_in_the_header(run):
    name = 'a"b\\c\né'
    run.save(1, build.safetensors({name: ONE}), "model.safetensors")
    assert digests(run) == {name: sha256(ONE)}


def test_a_download_resumes_only_onto_the_same_bytes(run):
    saved = run.save(1, (SAMPLES / "single-file-prev/last.pt").read_bytes(), "last.pt")
    whole = run.get(WEIGHTS)
    assert whole.headers["X-Checkpoint-Id"] == saved["id"]
    resume = {"Range": "bytes=100-", "If-Range": whole.headers["ETag"]}
    assert run.get(WEIGHTS, headers=resume).ok(206) == whole.body[100:]
    run.get(WEIGHTS, headers=resume, drop="head.*").ok(200)
    moving = run.get("checkpoints/latest/weights.safetensors", headers={"Range": "bytes=100-"}, drop="head.*")
    assert f"{saved['id']}/weights.safetensors?drop=head" in moving.fails(428)["hint"]


def test_pages_stay_with_one_checkpoint_while_latest_moves(run):
    run.save_folder(1, SAMPLES / "hf-trainer/checkpoint-5")
    whole = run.items("checkpoints/1/tensors", limit=1000)
    assert len(whole) == 28 + 84
    assert run.items("checkpoints/1/tensors", limit=28) == whole
    first = run.get("checkpoints/latest/tensors", limit=30).ok()
    run.save(2, build.safetensors({"a": ONE}), "model.safetensors")
    assert first["items"] + run.get("checkpoints/latest/tensors", cursor=first["next"]).ok()["items"] == whole


def test_listing_and_planning_read_only_the_ends_of_a_torch_file(make_server):
    server = make_server()
    run = server.run()
    run.save(1, build.torch_state_dict({f"w{n}": ONE * (1 << 18) for n in range(24)}), "model.pt")
    assert len(run.items("checkpoints/1/tensors")) == 24
    assert int(run.head(WEIGHTS).headers["Content-Length"]) > 24 << 20
    read = re.search(r"^ckptd_verified_bytes_total (\d+)", server.get("/metrics").text, re.MULTILINE)
    assert 0 < int(read[1]) < 4 << 20


def test_changed_stored_bytes_are_never_exported(server, run, project):
    data = build.torch_state_dict({project: ONE})
    run.save(1, data, "model.pt")
    server.corrupt_blob(data)
    run.get(WEIGHTS).fails(409, "damaged_blob")
