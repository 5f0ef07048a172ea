"""Lightning, accelerate and torch.distributed.checkpoint, each the real package, through the README's own lines."""

import os
import signal
import subprocess

import pytest
from python_support import JOBS, PACKAGE, curve, kill, python, tensor_bytes, weights

from harness import clean_env, conda_env, wait_until
from harness.support import spawn

pytestmark = [pytest.mark.once, pytest.mark.timeout(600)]
slow = pytest.mark.slow


@pytest.fixture
def env(environment, name):
    return {**environment, "RUN": name}


@pytest.fixture
def whole(server, project):
    """The run of a job that is never killed."""
    return server.run(project, "whole")


@pytest.fixture
def lightning_jobs(torch_jobs):
    torch_jobs.ask(load="lightning.pytorch")
    return torch_jobs


def statuses(run):
    return [attempt["status"] for attempt in run.get().ok()["attempts"]]


def paths(run, ref):
    return [file["path"] for file in run.checkpoint(ref)["files"]]


def has_step(run, step):
    return run.get(f"checkpoints/{step}").status == 200


def kill_after_step_8(jobs, run):
    for job in jobs:
        job.wait_for("held")
    wait_until(lambda: has_step(run, 8))
    kill(jobs)


def assert_same_weights(run, whole, step):
    assert tensor_bytes(weights(run, step)) == tensor_bytes(weights(whole, step))
    assert tensor_bytes(weights(run, step)) != tensor_bytes(weights(whole, 8))


def test_the_package_imports_a_framework_only_when_it_is_used(environment):
    code = """
import sys
class Refusal:
    def find_spec(self, name, *_):
        if name in ("torch", "lightning", "accelerate", "transformers"):
            raise ImportError(name)
assert not {"ckpt.dcp", "ckpt.lightning", "ckpt.accelerate", "ckpt.hf"} & set(sys.modules)
assert not hasattr(ckpt, "keras")
sys.meta_path.insert(0, Refusal())
for module in ("dcp", "lightning", "accelerate", "hf"):
    try:
        getattr(ckpt, module)
    except ImportError as error:
        print(error)
"""
    result = python(code, environment)
    assert result.stdout.split() == ["torch", "lightning", "accelerate", "transformers"], result.stderr


def assert_lightning_resumed(run, whole):
    assert run.steps() == [4, 8, 12, 16]
    assert_same_weights(run, whole, 16)
    assert curve(run, "loss")[-8:] == curve(whole, "loss")[-8:]
    assert [step for step, _ in curve(whole, "loss")] == list(range(1, 17))
    assert curve(run, "val_loss") == [[4, 0.5], [8, 0.25], [12, 0.75], [16, 0.625]]
    assert (run.checkpoint("best")["step"], run.checkpoint(12)["metrics"]["val_acc"]) == (8, 0.75)
    found = run.get().ok()
    assert found["best"] == {"metric": "val_loss", "mode": "min"}
    assert found["config"] == {"lr": 0.1, "api_key": "***", "fail_at": None}
    assert statuses(run) == [None, "finished"]


@pytest.mark.parametrize(
    ("package", "strategy", "ranks"),
    [
        ("lightning.pytorch", "auto", 1),
        ("pytorch_lightning", "ddp", 2),
        pytest.param("pytorch_lightning", "auto", 1, marks=slow),
        pytest.param("lightning.pytorch", "ddp", 2, marks=slow),
        pytest.param("lightning.pytorch", "sharded", 2, marks=slow),
    ],
)
def test_a_killed_lightning_job_ends_with_the_same_weights(
    lightning_jobs, env, run, whole, tmp_path, package, strategy, ranks
):
    def start(**variables):
        variables = {**env, "PACKAGE": package, **variables}
        return lightning_jobs.start(JOBS / "lit_fit.py", output, strategy, ranks, env=variables, ranks=ranks)

    lightning_jobs.ask(load=package)
    output = tmp_path / "output"
    for job in start(RUN=f"{run.project}/whole"):
        job.finish()
    kill_after_step_8(start(HOLD_AT=10), run)
    output.rename(tmp_path / "lost")
    for job in start():
        job.finish()

    assert_lightning_resumed(run, whole)
    sharded = [".metadata", "__0_0.distcp", "__1_0.distcp", "meta.pt"]
    assert paths(run, 16) == (sharded if strategy == "sharded" else ["epoch=3-step=16.ckpt"])
    assert len(run.items("events", action="saved")) == 4  # and not `last.ckpt` too
    # The test of the best weights, which the second attempt had to fetch, is at their step.
    assert curve(run, "test_sum") == curve(whole, "test_sum") == [[8, whole.checkpoint(8)["metrics"]["test_sum"]]]
    assert not list(tmp_path.glob("spool*/*/*/*/resumed/*"))


@slow
@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn", "ddp_fork"])
def test_lightning_starts_the_other_rank_itself(env, run, whole, tmp_path, strategy):
    def start(**variables):
        command = [conda_env("torch") / "bin/python", "-u", JOBS / "lit_fit.py", tmp_path / "output", strategy, "2"]
        variables = {**env, "OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", **variables}
        return spawn(command, env=clean_env(PYTHONPATH=PACKAGE, **variables), start_new_session=True)

    assert start(RUN=f"{run.project}/whole").wait() == 0
    job = start(HOLD_AT=10)
    try:
        wait_until(lambda: has_step(run, 8) or job.poll() is not None, timeout=300)
    finally:
        os.killpg(job.pid, signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    assert start().wait() == 0
    assert_lightning_resumed(run, whole)
    assert [step for step, _ in curve(run, "test_sum")] == [8]


@slow
@pytest.mark.parametrize(
    ("first", "imported"),
    [
        ("import pytorch_lightning", "False"),
        ("sys.modules['lightning'] = None; import ckpt.lightning", "False"),
        ("import ckpt.lightning", "True"),
    ],
    ids=["chosen by the script", "the only one installed", "imported after ours"],
)
def test_the_older_package_name_works_by_itself(environment, server, project, tmp_path, first, imported):
    code = f"import runpy, sys; {first}; runpy.run_module('lit_cases'); print(bool(sys.modules.get('lightning')))"
    env = clean_env(PYTHONPATH=f"{PACKAGE}:{JOBS}", PACKAGE="pytorch_lightning", CUDA_VISIBLE_DEVICES="", **environment)
    command = [conda_env("torch") / "bin/python", "-c", code, project, tmp_path, "plain"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.stdout.split()[-1:] == [imported], result.stderr
    assert server.run(project, "plain").steps() == [4, 8, 12]


@slow
def test_lightning_ranks_do_not_start_from_different_states(lightning_jobs, environment, project, tmp_path):
    lightning_jobs.run(JOBS / "lit_cases.py", project, tmp_path, "plain", env=environment)
    [file] = tmp_path.glob("own/**/*.ckpt")
    file.rename(tmp_path / "on_exception.ckpt")
    output = lightning_jobs.run(JOBS / "lit_cases.py", project, tmp_path, "stray", env=environment, ranks=2, status=1)
    assert output.count("only rank 0 has found a checkpoint") == 2


@pytest.fixture
def lightning_cases(lightning_jobs, environment, server, project, tmp_path):
    def run_cases(*cases):
        lightning_jobs.run(JOBS / "lit_cases.py", project, tmp_path, *cases, env=environment)
        return [server.run(project, case) for case in cases]

    return run_cases


def test_the_usual_ways_to_set_up_lightning(lightning_cases):
    plain, several, own, failing, unwritten, forked = lightning_cases(
        "plain", "several", "own_settings", "failing", "unwritten", "forked"
    )
    assert (plain.steps(), plain.checkpoint("best")["step"], statuses(plain)) == ([4, 8, 12], 8, ["finished"])
    assert plain.get().ok()["best"] is None

    assert several.get().ok()["best"] == {"metric": "val_acc", "mode": "max"}
    assert (several.checkpoint()["step"], several.checkpoint()["metrics"]["val_acc"]) == (8, 0.25)
    extra = several.checkpoint("weights-only")
    assert (extra["step"], extra["kind"], extra["metrics"]["val_acc"]) == (12, "extra", 0.75)

    assert (own.get().ok()["config"], own.checkpoint("best")["step"]) == ({"mine": 1}, 12)
    assert (failing.checkpoint()["step"], failing.checkpoint()["kind"], statuses(failing)) == (6, "crash", ["failed"])
    assert unwritten.steps() == []
    assert curve(forked, "test_sum") == [[8, forked.checkpoint("best")["metrics"]["test_sum"]]]


def test_hyperparameters_become_json_without_secrets(lightning_cases, server, project):
    server.patch(f"/v1/projects/{project}", json={"config": {"team": "default"}}).ok()
    [run] = lightning_cases("odd_values")
    assert run.get().ok()["config"] == {
        "path": "/data",
        "limit": "inf",
        "act": "ReLU",
        "dtype": "torch.float16",
        "db": {"url": "pg://***@db/x", "password": "***"},
        "sizes": [1, 2],
        "client": "SimpleNamespace",
        "max_tokens": 5,
        "argv": ["--token", "***", "--lr", "1"],
        "lora": ["attn.key", "attn.value"],
        "db_password": "***",
        "image_token": 7,
    }


@slow
@pytest.mark.parametrize("case", ["two_optimizers", "remote", "in_background", "no_autolog", "twice"])
def test_each_lightning_checkpoint_has_its_own_score(lightning_cases, case):
    [run] = lightning_cases(case)
    steps = [8, 16, 24] if case == "two_optimizers" else [4, 8, 12]
    assert (run.steps(), statuses(run)) == (steps, ["finished"])
    assert [run.checkpoint(step)["metrics"]["val_acc"] for step in steps] == [0.5, 0.25, 0.75]
    assert [run.checkpoint(step)["meta"]["found"]["step"] for step in steps] == steps


@pytest.mark.parametrize("ranks", [2, pytest.param(1, marks=slow)])
def test_a_killed_accelerate_job_ends_with_the_same_weights(torch_jobs, env, run, whole, tmp_path, ranks):
    torch_jobs.ask(load="accelerate")
    script = JOBS / "accelerated.py"
    torch_jobs.run(script, env={**env, "RUN": f"{run.project}/whole"}, ranks=ranks)
    kill_after_step_8(torch_jobs.start(script, env={**env, "HOLD_AT": 10}, ranks=ranks), run)
    assert torch_jobs.run(script, env=env, ranks=ranks).count("resumed from step 8.") == ranks

    assert_same_weights(run, whole, 12)
    states = [f"random_states_{rank}.pkl" for rank in range(ranks)]
    assert paths(run, 12) == ["model.safetensors", "optimizer.bin", *states, "scheduler.bin"]
    assert curve(run, "loss") == curve(whole, "loss")
    assert run.checkpoint(12)["metrics"]["val/acc"] == 0.75
    assert (run.get().ok()["config"], statuses(run)) == ({"lr": 0.1, "hf_token": "***"}, [None, "finished"])
    assert not list(tmp_path.glob("spool*/*/*/*/resumed/*"))


@pytest.mark.parametrize(("before", "after"), [(2, 1), (1, 2), pytest.param(2, 2, marks=slow)])
def test_a_killed_dcp_job_ends_with_the_same_weights(torch_jobs, env, run, whole, tmp_path, before, after):
    script = JOBS / "dcp_loop.py"
    torch_jobs.run(script, env={**env, "RUN": f"{run.project}/whole"})
    kill_after_step_8(torch_jobs.start(script, env={**env, "HOLD_AT": 10}, ranks=before), run)
    assert torch_jobs.run(script, env=env, ranks=after).count("resumed from step 8.") == after

    assert_same_weights(run, whole, 12)
    assert paths(run, 12) == [".metadata", *(f"__{rank}_0.distcp" for rank in range(after))]
    assert (run.checkpoint("async")["step"], run.checkpoint("best")["step"]) == (8, 8)
    assert statuses(run) == [None, "finished"]


def test_a_dcp_save_that_fails_says_so_on_every_rank(torch_jobs, environment, run, name):
    torch_jobs.run(JOBS / "dcp_faults.py", name, env=environment, ranks=2)
    assert (run.steps(), statuses(run)) == ([7, 8, 9], ["finished"])
