"""Real torch jobs: the examples, gloo ranks, torch.distributed.checkpoint and the Trainer."""

import json
import os
import re
import signal

import pytest
from python_support import EXAMPLES, JOBS, curve, kill, spooled, tensor_bytes, weights

from harness import free_port, wait_until

pytestmark = [pytest.mark.once, pytest.mark.timeout(400)]

TRAIN = EXAMPLES / "train.py"


def hold(tmp_path, *steps):
    """The start of a command that stops at these steps, and the files that hold it there."""
    folder = tmp_path / "holds"
    folder.mkdir()
    for step in steps:
        (folder / str(step)).touch()
    return (JOBS / "held.py", folder), [folder / str(step) for step in steps]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_killed_job_ends_with_the_same_weights(torch_jobs, environment, server, proxy, run, name, tmp_path, ranks):
    whole = server.run(run.project, "whole")
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--start-method=fork", "--run-path"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    torch_jobs.run(*(torchrun if ranks > 1 else []), TRAIN, f"{run.project}/whole", env=environment)

    # The registry gets step 20. It is away for step 30, which dies with the job in its spool.
    env = {**environment, "CKPT_URL": proxy.url}
    held, holds = hold(tmp_path, 25, 35)
    jobs = torch_jobs.start(*held, TRAIN, name, env=env, ranks=ranks)
    jobs[0].wait_for("held at 25")
    wait_until(lambda: run.steps() == [10, 20] and not spooled(tmp_path))
    proxy.down = True
    holds[0].unlink()
    for job in jobs:
        job.wait_for("held at 35")
    kill(jobs)
    assert len(spooled(tmp_path)) == ranks
    proxy.down = False

    assert torch_jobs.run(TRAIN, name, env=env, ranks=ranks).count("resumed from step 30") == ranks
    assert run.steps() == [40, 50, 60]
    assert len(run.get().ok()["attempts"]) == 2
    for file in ["state.pt"] if ranks == 1 else ["rank0.pt", "rank1.pt"]:
        assert tensor_bytes(weights(run, 60, file)) == tensor_bytes(weights(whole, 60, file))
        assert tensor_bytes(weights(run, 60, file)) != tensor_bytes(weights(whole, 50, file))
    assert curve(run, "loss")[-30:] == curve(whole, "loss")[-30:]


def test_sigterm_to_one_rank_saves_one_step_on_all(torch_jobs, environment, run, name, tmp_path):
    held, holds = hold(tmp_path, 14)
    jobs = torch_jobs.start(*held, TRAIN, name, env=environment, ranks=2)
    jobs[1].wait_for("held at 14")
    os.kill(jobs[1].pid, signal.SIGTERM)
    holds[0].unlink()
    for job in jobs:
        job.finish(128 + signal.SIGTERM)
    latest = run.checkpoint()
    assert (latest["step"], latest["kind"], latest["file_count"]) == (14, "crash", 2)


def test_eval_workers_score_each_checkpoint_once(torch_jobs, environment, run, name):
    torch_jobs.run(TRAIN, name, env=environment)
    run.patch(json={"keep": {}}).ok()
    workers = [torch_jobs.start(EXAMPLES / "eval_worker.py", name, 0, env=environment)[0] for _ in range(2)]
    lines = [line for worker in workers for line in worker.finish().splitlines() if line.startswith("step")]
    assert sorted(line.split(":")[0] for line in lines) == ["step 40", "step 50", "step 60"]
    assert run.checkpoint("best")["metrics"]["val_loss"] < 2  # untrained, it is about 8


def test_states_and_unpickling(torch_jobs, environment, name, tmp_path):
    torch_jobs.run(JOBS / "states.py", name, tmp_path, env=environment)


def test_a_load_checks_first_and_holds_one_state(torch_jobs, environment, name, proxy, tmp_path):
    torch_jobs.run(JOBS / "loads.py", name, tmp_path, "layouts", env=environment)
    proxy.flip_download_at = 4 << 20
    torch_jobs.run(JOBS / "loads.py", name, tmp_path, "changed", env={**environment, "CKPT_URL": proxy.url})


def test_a_distributed_checkpoint_loads_on_any_number_of_ranks(torch_jobs, environment, run, name):
    torch_jobs.run(JOBS / "sharded.py", name, "save", env=environment, ranks=2)
    saved = run.checkpoint("best")
    assert [file["path"] for file in saved["files"]] == [".metadata", "__0_0.distcp", "__1_0.distcp"]
    for ranks in (2, 1):
        torch_jobs.run(JOBS / "sharded.py", name, "load", env=environment, ranks=ranks)


def test_a_trainer_saves_and_resumes_on_another_machine(torch_jobs, environment, server, run, name, tmp_path):
    for module in ("transformers.trainer", "transformers.models.gpt2.modeling_gpt2"):
        torch_jobs.ask(load=module)
    script, whole = JOBS / "trainer.py", server.run(run.project, "whole")
    assert "resuming from None" in torch_jobs.run(script, f"{run.project}/whole", tmp_path / "whole", env=environment)

    output = tmp_path / "output"
    jobs = torch_jobs.start(*hold(tmp_path, 10)[0], script, name, output, env=environment)
    jobs[0].wait_for("held at 10")
    wait_until(lambda: run.steps() == [4, 8])
    kill(jobs)
    output.rename(tmp_path / "lost")

    assert f"resuming from {output}/checkpoint-8" in torch_jobs.run(script, name, output, env=environment)
    assert run.load(12, "model.safetensors") == whole.load(12, "model.safetensors")
    assert run.load(12, "model.safetensors") != whole.load(8, "model.safetensors")
    assert json.loads(run.load(12, "trainer_state.json"))["global_step"] == 12
    assert curve(run, "loss")[-4:] == curve(whole, "loss")[-4:]
    assert run.checkpoint("best")["step"] == 4
    config = run.get().ok()["config"]
    assert (config["learning_rate"], config["model"]["n_embd"], config["output_dir"]) == (0.01, 8, str(output))
    assert "hush" not in json.dumps(config)
    assert [attempt["status"] for attempt in run.get().ok()["attempts"]] == [None, "finished"]
    assert (output / "checkpoint-4/model.safetensors").read_bytes() == run.load(4, "model.safetensors")


def test_a_trainer_on_two_ranks_saves_the_files_of_both(torch_jobs, environment, run, name, tmp_path):
    for module in ("transformers.trainer", "transformers.models.gpt2.modeling_gpt2"):
        torch_jobs.ask(load=module)
    run.patch(json={"config": {"mine": 1}}).ok()
    torch_jobs.run(JOBS / "trainer.py", name, tmp_path / "output", env=environment, ranks=2)
    assert run.get().ok()["config"] == {"mine": 1}
    assert run.steps() == [4, 8, 12]
    paths = {file["path"] for file in run.checkpoint(12)["files"]}
    assert {"model.safetensors", "optimizer.pt", "rng_state_0.pth", "rng_state_1.pth"} <= paths


@pytest.mark.parametrize("where", ["save", "reached"])
def test_superseded_ranks_stop_at_one_step(torch_jobs, environment, run, name, where):
    jobs = torch_jobs.start(JOBS / "superseded.py", name, where, env=environment, ranks=2)
    jobs[0].wait_for("started")
    run.put("attempts/usurper", json={"takeover": True}).ok()
    [step] = {re.search(r"superseded at (\d+)", job.finish())[1] for job in jobs}
    assert run.checkpoint(step)["abandoned"]


@pytest.mark.parametrize("restarts", [0, 1], ids=["a new torchrun", "the same torchrun"])
def test_torchrun_does_not_wait_for_its_killed_workers(torch_jobs, environment, run, name, restarts):
    def torchrun(status):
        command = ["torch.distributed.run", "--nproc-per-node=2", "--start-method=fork", "--run-path"]
        command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", f"--max-restarts={restarts}"]
        return torch_jobs.run(*command, JOBS / "mortal.py", name, env=environment, status=status)

    if not restarts:
        torchrun(status=1)
    output = torchrun(status=0)
    assert (output.count("resumed from step 1"), "waiting up to" in output) == (2, False)
    assert len(run.items("events", action="taken_over")) == 1
    assert [(event["action"], event["step"]) for event in run.items("events")][1] == ("saved", 2)
    assert run.items("events")[0]["action"] == "ended"
