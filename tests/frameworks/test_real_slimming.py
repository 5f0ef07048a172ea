"""What the real frameworks save is slimmed, and their own loaders then find the same weights."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, clean_env, conda_env

pytestmark = [pytest.mark.once, pytest.mark.timeout(1800)]  # The first test of an environment creates it.

TRAINER = {"optimizer.pt", "rng_state.pth", "scheduler.pt"}
ACCELERATE = {"optimizer.bin", "random_states_0.pkl", "scheduler.bin"}
SHARDS = {".metadata", "__0_0.distcp", "__1_0.distcp"}
# What each variant loses. None stands for its only file.
DROPPED = {
    ("trainer", "plain"): TRAINER,
    ("trainer", "lora"): TRAINER,
    ("accelerate", "steps"): ACCELERATE,
    ("accelerate", "pickled"): ACCELERATE,
    ("accelerate", "two_ranks"): ACCELERATE | {"random_states_1.pkl"},
    ("lightning", "defaults"): None,
    ("lightning", "monitored"): None,
    ("lightning", "sharded"): SHARDS,
    ("dcp", "plain"): SHARDS,
}
WITHOUT_OPTIMIZER = [("trainer", "save_only_model"), ("lightning", "weights_only"), ("dcp", "huggingface")]


@pytest.fixture(scope="module")
def server(make_module_server):
    """Its trash is emptied by each GC."""
    return make_module_server("--trash-ttl", "0s", "--hub-upstream", "off")


@pytest.fixture
def push(ckpt, saves_of, project):
    """Saves a variant's first save as steps 1 and 2, so that 1 may be slimmed. Returns the run's name and the save."""

    def push_twice(job, variant):
        out = saves_of(job, "torch")
        save = out / variant / next(iter(json.loads((out / "expected.json").read_text())[variant]["saves"]))
        for step in (1, 2):
            ckpt("push", save, f"{project}/{job}-{variant}", "--step", step)
        return f"{project}/{job}-{variant}", save

    return push_twice


def test_the_weights_load_by_step_and_by_either_id(ckpt, server, push, tmp_path):
    cases = []
    for variant, dropped in DROPPED.items():
        name, save = push(*variant)
        slim = ckpt.json("slim", f"{name}@1")
        assert set(slim["dropped_files"]) == (dropped or {save.name}), variant
        cases.append({"run": name, "save": str(save), "refs": ["1", slim["id"], slim["slimmed_from"]]})
    server.post("/v1/admin/gc", wait=1).ok()
    assert server.get(f"/v1/runs/{name}/checkpoints/{slim['slimmed_from']}/tar").fails(410, "slimmed")

    env = clean_env(PYTHONPATH=ROOT / "clients/python", CKPT_URL=server.url, CKPT_SPOOL=tmp_path / "spool")
    env.update(HF_ENDPOINT=server.url, HF_HOME=str(tmp_path / "hf"), HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
    command = [conda_env("torch") / "bin/python", "-B", Path(__file__).parent / "jobs/load_slim.py", json.dumps(cases)]
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("from_pretrained") == 6


def test_a_save_without_an_optimizer_stays_whole(ckpt, push):
    for variant in WITHOUT_OPTIMIZER:
        assert "known to be an optimizer's state" in ckpt.fails(6, "slim", f"{push(*variant)[0]}@1")
