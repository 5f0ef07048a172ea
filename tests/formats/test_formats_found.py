"""What is found inside a checkpoint, and what NaN does to it."""

import json
import math

import pytest
from formats import format_builders as build

from harness import BUILD, SAMPLES, curl, in_parallel, sha256

CONFIG = {"model": {"vocab": 32, "width": 16, "context": 16}, "train": {"lr": 0.01, "seed": 0}}
HEALTHY = build.safetensors({"w": build.floats(1, 2), "mask": build.floats(-math.inf, math.inf)})
SPOILT = build.safetensors({"w": build.floats(1, math.nan), "mask": build.floats(0, 0)})


def found_in(run, sample):
    path = SAMPLES / sample
    saved = run.save_folder(1, path) if path.is_dir() else run.save(1, path.read_bytes(), path.name)
    assert saved["metrics"] == saved["meta"]["found"].get("metrics", {})
    return saved["meta"]["found"]


@pytest.mark.parametrize(
    ("sample", "step", "metrics", "parameters"),
    [
        ("single-file-prev/last.pt", 20, {"train_loss": 2.5579724311828613, "val_loss": 2.5715246200561523}, 1360),
        ("tagged-latest/step_5.pt", 5, {"val_loss": 3.1403026580810547}, 2128),
        ("pipeline-ranks/checkpoint_5", 5, None, 1872),
        ("epoch-best-last/checkpoint3.pt", 15, {"val_loss": 2.375974178314209}, 1872),
        ("dcp-sharded/0000000020", 20, None, 1872),
        ("hf-trainer/checkpoint-10", 10, {"eval_loss": 2.690293073654175, "loss": 2.827883720397949}, 7360),
    ],
)
def test_each_layout_gives_its_step_metrics_and_size(run, sample, step, metrics, parameters):
    found = found_in(run, sample)
    assert (found["step"], found.get("metrics"), found["parameters"]) == (step, metrics, parameters)


@pytest.mark.parametrize(
    ("sample", "config"),
    [
        ("single-file-prev/last.pt", CONFIG),
        ("epoch-best-last/checkpoint3.pt", {"save_dir": "checkpoints", "lr": 0.01, "width": 16}),
        ("dcp-sharded/0000000010", CONFIG),
        ("hf-trainer/checkpoint-5", {"model_type": "gpt2", "n_layer": 2}),
    ],
)
def test_each_layout_gives_its_config(run, sample, config):
    assert found_in(run, sample)["config"].items() >= config.items()


def test_imports_that_weights_only_refuses_get_a_warning(server, project):
    found = found_in(server.run(project, "a"), "epoch-best-last/checkpoint3.pt")
    assert {"argparse.Namespace", "collections.OrderedDict", "torch.FloatStorage"} <= set(found["imports"])
    assert found["warnings"] == [
        "checkpoint3.pt imports what torch.load(weights_only=True) refuses: argparse.Namespace"
    ]
    assert "warnings" not in found_in(server.run(project, "b"), "dcp-sharded/0000000010")


def test_a_bare_curl_makes_best_work(run):
    losses = {}
    for step in (10, 20):
        path = SAMPLES / f"single-file-prev/ckpt_step_{step}.pt"
        saved = json.loads(curl("--fail-with-body", "-T", path, f"{run.url}/checkpoints/{step}/files/").stdout)
        losses[step] = saved["metrics"]["val_loss"]
    assert run.checkpoint("best")["step"] == min(losses, key=losses.get)
    assert run.checkpoint("best", metric="val_loss", mode="max")["step"] == max(losses, key=losses.get)


def test_a_metric_that_was_sent_wins_over_one_that_was_found(run):
    saved = run.save(1, (SAMPLES / "single-file-prev/last.pt").read_bytes(), "last.pt", metrics={"val_loss": 9})
    assert saved["metrics"] == {"val_loss": 9, "train_loss": 2.5579724311828613}


def test_an_upload_tells_what_is_inside(server, project):
    data = (SAMPLES / "tagged-latest/step_5.pt").read_bytes()
    server.put(f"/v1/uploads/{project}/{sha256(data)}", data).ok()
    stored = server.get(f"/v1/uploads/{project}/{sha256(data)}").ok()
    assert (stored["format"], stored["step"], stored["metrics"]) == ("torch", 5, {"val_loss": 3.1403026580810547})


def trainer_state(step, last_eval):
    log = [{"loss": 1 / n, "step": n} for n in range(1, step + 1)]
    log.insert(last_eval, {"eval_loss": math.nan, "eval_f1": 0.5, "eval_runtime": 3.0, "step": last_eval})
    return json.dumps({"best_metric": 0.1, "global_step": step, "log_history": log}, indent=2).encode()


def test_only_what_a_trainer_logged_at_that_step_counts(run):
    now = run.save(1, trainer_state(20_000, 20_000), "trainer_state.json")
    assert now["metrics"] == {"loss": 1 / 20_000, "eval_loss": "NaN", "eval_f1": 0.5}
    assert run.save(2, trainer_state(100, 99), "trainer_state.json")["metrics"] == {"loss": 0.01}


def test_json_under_another_name_is_not_believed(run):
    assert run.save(1, b'{"step": 3, "val_loss": 0.1}', "example.json")["metrics"] == {}


def test_gguf_and_safetensors_metadata(run):
    found = run.save(1, build.small_gguf(), "model.gguf")["meta"]["found"]
    assert found["config"] == {"general.architecture": "llama", "general.alignment": 64, "llama.shift": -2}
    assert run.items("checkpoints/1/tensors") == [
        {"file": "model.gguf", "name": "quantized", "dtype": "Q8_0", "shape": [2, 32], "nan": None},
        {"file": "model.gguf", "name": "norm", "dtype": "F32", "shape": [20, 3], "nan": False},
    ]
    assert run.save(2, build.small_gguf(math.nan), "model.gguf")["health"] == "nan"
    found = run.save(3, (SAMPLES.parent / "formats/dtypes.safetensors").read_bytes(), "w")["meta"]["found"]
    assert (found["step"], found["metrics"]) == (7, {"val_loss": 1.5})


def test_latest_steps_over_nan_and_retention_keeps_it(run):
    run.patch(json={"keep": {"last": 3}}).ok()
    assert run.save(100, HEALTHY, "model.safetensors")["health"] == "ok"
    for step in (200, 300, 400):
        saved = run.save(step, SPOILT, "model.safetensors")
        assert (saved["health"], saved["meta"]["found"]["warnings"]) == ("nan", ["model.safetensors holds NaN: w"])
    latest = run.checkpoint()
    assert (latest["step"], latest["state"]) == (100, "complete")
    assert [skipped["step"] for skipped in latest["skipped"]] == [400, 300, 200]
    assert run.load() == HEALTHY

    run.patch(json={"allow_nan": True}).ok()
    assert run.checkpoint()["step"] == 400


def test_nan_alone_is_not_a_fresh_start(run):
    run.save_files(
        1, {"model.safetensors": HEALTHY, "optimizer.pt": build.torch_state_dict({"m": build.floats(math.nan)})}
    )
    run.get("checkpoints/latest").fails(409, "no_healthy_checkpoint")


@pytest.mark.concurrent
def test_memory_stays_flat_with_many_large_structures_at_once(make_server):
    server = make_server()
    many = {f"layers.{n}.weight": build.floats(n) for n in range(30_000)}
    shapes = [build.safetensors(many), build.torch_zip(b"]" + b"]a" * 2_200_000)]

    saved = in_parallel(
        lambda step: server.run().save(step, shapes[step % 4 == 3], "model.bin", sha256=None), range(16)
    )
    assert saved[0]["meta"]["found"]["parameters"] == 30_000
    assert "more than the 128 MiB" in saved[3]["meta"]["found"]["warnings"][0]
    assert max(size for (size,) in server.sql("SELECT length(report::text) FROM blobs")) < 1000
    assert BUILD.name != "build" or server.resident_bytes() < 168 << 20
