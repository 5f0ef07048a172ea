"""A crash save when a kill follows SIGTERM, and the device on which ranks agree to make one."""

import os
import re
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from python_support import JOBS, spooled

from ckpt._background import Uploader
from ckpt._ranks import Ranks
from harness import free_port, wait_until

# Subprocesses are what torchrun starts by default, but each takes seconds to import torch.
each_kind_of_worker = pytest.mark.parametrize(
    "forks", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["forks", "subprocesses"]
)


@pytest.mark.parametrize(
    ("backends", "device"),
    [("cuda:nccl", "cuda"), ("cuda:nccl,cpu:gloo", "cpu"), ("cpu:gloo,cuda:gloo", "cpu"), ("xpu:xccl", "xpu")],
)
def test_ranks_talk_on_a_device_that_their_group_has(monkeypatch, backends, device):
    """Only a machine with GPUs has these groups, so a mock says what torch says there."""
    torch = mock.Mock()
    torch.distributed.get_world_size.return_value = 2
    torch.distributed.get_backend.return_value = "undefined"
    torch.distributed.get_backend_config.return_value = backends
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "torch.distributed", torch.distributed)
    Ranks(alone=False).on_any(True)
    torch.tensor.assert_called_once_with([1], device=device)


def test_after_sigterm_a_save_does_not_wait_for_room(new_run, run, proxy, tmp_path):
    proxy.down = True
    job = new_run(url=proxy.url, spool_saves=1)
    with pytest.raises(SystemExit), job.save_on_crash(lambda: b"crash") as reached:
        job.save(1, b"first")
        signal.raise_signal(signal.SIGTERM)
        job.save(2, b"second")
        assert len(spooled(tmp_path)) == 2
        proxy.down = False
        reached(2)
    assert (run.steps(), run.load()) == ([1, 2], b"second")


def test_a_crash_save_is_sent_before_those_that_wait(new_run, run, proxy, monkeypatch):
    proxy.down = True
    job = new_run(url=proxy.url)
    add = Uploader.add
    with pytest.raises(SystemExit), job.save_on_crash(lambda: b"crash") as reached:
        for step in (1, 2, 3):
            job.save(step, b"regular")
        # The registry is back once the crash save is in the queue.
        monkeypatch.setattr(Uploader, "add", lambda *arguments: (add(*arguments), setattr(proxy, "down", False)))
        signal.raise_signal(signal.SIGTERM)
        reached(4)
    assert [event["step"] for event in reversed(run.items("events", action="saved"))] == [1, 4, 2, 3]
    assert run.load() == b"crash"


@pytest.mark.once
@pytest.mark.timeout(400)
def test_a_step_outlives_the_workers_of_its_data_loader(torch_jobs, environment, run, name):
    torch_jobs.run(JOBS / "loader.py", name, env=environment, status=128 + signal.SIGTERM)
    assert (run.checkpoint()["step"], run.checkpoint()["kind"]) == (2, "crash")


@pytest.fixture
def torchrun(torch_jobs, environment, name, proxy, tmp_path):
    """Starts two workers of preempted.py, and returns torchrun's job and their process ids once they train."""

    def start(*arguments, forks=True):
        command = [JOBS / "short_grace.py", tmp_path / "grace is over", "--nproc-per-node=2"]
        command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        command += ["--start-method=fork", "--run-path"] if forks else []
        env = {**environment, "CKPT_URL": proxy.url, "CKPT_RETRY_FOR": "3m"}
        [job] = torch_jobs.start(*command, JOBS / "preempted.py", name, *arguments, env=env)
        for rank in range(2):
            job.wait_for(f"rank {rank} trains")
        return job, [int(re.search(rf"rank {rank} trains as process (\d+)", job.output)[1]) for rank in range(2)]

    return start


@pytest.mark.once
@pytest.mark.timeout(400)
@each_kind_of_worker
def test_the_next_attempt_delivers_a_crash_save_that_torchrun_has_cut(
    torchrun, torch_jobs, environment, run, name, proxy, tmp_path, forks
):
    job, _ = torchrun("per_rank", *([] if forks else ["loader"]), forks=forks)
    proxy.down = True
    os.kill(job.pid, signal.SIGTERM)
    wait_until(lambda: len(spooled(tmp_path)) == 2)
    (tmp_path / "grace is over").touch()
    output = job.finish(1)
    assert (output.count("forcefully exiting"), "DataLoader worker" in output, run.steps()) == (2, False, [])

    proxy.down = False
    output = torch_jobs.run(
        JOBS / "preempted.py", name, "per_rank", env={**environment, "CKPT_URL": proxy.url}, ranks=2
    )
    saved = run.checkpoint()
    assert saved["kind"] == "crash"
    for rank in range(2):
        assert f"rank {rank} resumed step {saved['step']} of rank {rank}\n" in output
    assert [attempt["context"]["world_size"] for attempt in run.get().ok()["attempts"]] == [2, 2]


@pytest.mark.once
@pytest.mark.timeout(400)
@each_kind_of_worker
def test_sigterm_straight_to_a_worker_starts_no_countdown(torchrun, run, proxy, tmp_path, forks):
    """Rank 1 has nothing to save. If it left, torchrun would kill rank 0 at once."""
    (tmp_path / "grace is over").touch()
    job, workers = torchrun("shared", forks=forks)
    proxy.down = True
    os.kill(workers[1], signal.SIGTERM)
    wait_until(lambda: spooled(tmp_path))
    tries = proxy.turned_away
    wait_until(lambda: proxy.turned_away >= tries + 4, "rank 0 to outlive several tries")
    assert Path(f"/proc/{workers[1]}/cmdline").read_bytes(), "rank 1 has left"
    proxy.down = False
    job.finish(1)
    assert run.checkpoint()["kind"] == "crash"
    assert run.get().ok()["attempts"][0]["status"] == "failed"
