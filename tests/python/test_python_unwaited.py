"""Saves with wait=False: what they hold, their order among the other calls, and what becomes of their failures."""

import errno
import os
import signal
import threading

import pytest
from python_support import JOBS, python, spooled

import ckpt
from ckpt._spool import Spool
from ckpt._writer import Writer
from harness import free_port, random_bytes, wait_until

JOB = JOBS / "unwaited.py"
MIB = 1 << 20


class Disk:
    """Holds what is written in the background until `release`, or until the job waits for it."""

    def __init__(self, monkeypatch):
        self._released = threading.Event()
        self.release = self._released.set
        self.is_full = False
        add, wait = Spool.add, Writer.wait_for_spooling

        def held_add(*arguments):
            if threading.current_thread() is not threading.main_thread():
                self._released.wait()
                if self.is_full:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return add(*arguments)

        def releasing_wait(writer):
            if writer._spooled:
                self.release()
            wait(writer)

        monkeypatch.setattr(Spool, "add", held_add)
        monkeypatch.setattr(Writer, "wait_for_spooling", releasing_wait)


@pytest.fixture
def disk(monkeypatch):
    disk = Disk(monkeypatch)
    yield disk
    disk.release()


@pytest.fixture
def job(new_run, disk):
    job = new_run()
    job.start()
    return job


@pytest.mark.parametrize(
    ("state", "saved"), [(bytearray(b"ab"), b"ab"), ([1, [2]], b"[1, [2]]")], ids=["bytes", "json"]
)
def test_the_state_is_that_at_the_call(job, run, tmp_path, state, saved):
    job.save(1, state, wait=False)
    state[0] = 7
    assert not spooled(tmp_path, "*")
    job.close()
    assert run.load() == saved


@pytest.mark.parametrize("wait", [True, False])
def test_the_next_save_comes_after_it(job, run, wait):
    state = bytearray(b"first")
    job.save(1, state, wait=False)
    state[:] = b"again"
    job.save(1, state, wait=wait)
    job.save(2, bytearray(3 * MIB), wait=wait)
    job.flush()
    assert [event["step"] for event in run.items("events", action="saved")] == [2, 1, 1]
    assert (run.load(1), run.load(2)) == (b"again", bytes(3 * MIB))


def test_retention_knows_the_rows_that_were_logged_before_it(job, run):
    job.configure(keep={"last": 1, "best": 1}, best={"metric": "loss", "mode": "min"})
    for step, loss in enumerate([3, 1, 2, 4]):
        job.log(step, loss=loss)
        job.save(step, [step], wait=False)
    job.close()
    assert run.steps() == [1, 3]


@pytest.mark.parametrize("call", ["log", "save", "flush", "close"])
def test_a_failed_write_is_raised_once_by_the_next_call(job, disk, run, caplog, call):
    disk.is_full = True
    job.save(1, b"lost", wait=False)
    disk.release()
    wait_until(lambda: "No space left" in caplog.text)
    job._participant.wait_for_spooling()
    disk.is_full = False
    with pytest.raises(ckpt.Error, match=r"step 1 .* was not saved.* No space left") as caught:
        {"log": lambda: job.log(2, loss=1), "save": lambda: job.save(2, b"next")}.get(call, getattr(job, call))()
    assert caught.value.code == "local_error"
    job.close()
    assert run.steps() == ([2] if call == "save" else [])
    assert run.get().ok()["attempts"][0]["status"] == ("failed" if call == "close" else "finished")


@pytest.mark.parametrize("is_full", [False, True])
def test_a_crash_saves_its_step_only_if_the_write_fails(job, disk, run, is_full):
    disk.is_full = is_full
    with pytest.raises(ckpt.Error if is_full else KeyError), job.save_on_crash(lambda: b"crash") as reached:
        job.save(1, b"regular", wait=False)
        reached(1)
        raise KeyError
    assert run.load(1) == (b"crash" if is_full else b"regular")


def test_a_superseded_job_delivers_it_before_it_stops(job, run):
    run.put("attempts/usurper", json={"takeover": True}).ok()
    job.log(1, loss=1)
    job.flush()
    with pytest.raises(ckpt.Error, match="superseded"):
        job.save(1, b"late", wait=False)
    assert run.checkpoint(1)["abandoned"]


WRITES_LATE = """
import threading
from ckpt._spool import Spool
go, add = threading.Event(), Spool.add
def held_add(spool, save, owner, write, rows):
    return add(spool, save, owner, lambda output: (ready.set(), go.wait(), write(output)), rows)
ready, Spool.add = threading.Event(), held_add
run = ckpt.Run({name!r})
run.save(1, bytearray(b"x" * (9 << 20)), wait=False)
ready.wait()
"""


def test_exit_waits_for_it(environment, name, run):
    result = python(WRITES_LATE.format(name=name) + "import atexit; atexit.register(go.set)", environment)
    assert (result.returncode, result.stderr) == (0, "")
    assert run.load() == b"x" * 9 * MIB


def test_a_failed_write_fails_the_exit(environment, name):
    code = "import atexit; atexit.register(go.set); os.fsync = lambda _: os.close(-1)"
    result = python(WRITES_LATE.format(name=name) + code, environment)
    assert (result.returncode, "step 1" in result.stderr) == (1, True)


def test_a_forked_child_neither_waits_for_it_nor_spoils_it(environment, name, run):
    code = """
if not (child := os.fork()):
    try:
        run.save(2, b"child", wait=False)
    except ckpt.Error as error:
        print(error.code)
    raise SystemExit
os.waitpid(child, 0)
go.set()
"""
    result = python(WRITES_LATE.format(name=name) + code, environment)
    assert (result.returncode, result.stdout) == (0, "forked\n")
    assert (run.steps(), run.load()) == ([1], b"x" * 9 * MIB)


def test_bytes_of_many_strides_are_hashed_whole(new_run, run):
    data = random_bytes(13 * MIB + 1)
    with new_run() as job:
        job.save(1, memoryview(data), wait=False)
        assert job.resume() == data


@pytest.mark.once
@pytest.mark.timeout(400)
class TestWithTorch:
    @pytest.mark.parametrize("case", ["exact", "stand_ins", "one_copy", "full_disk"])
    def test_one_process(self, torch_jobs, environment, name, case):
        torch_jobs.run(JOB, name, case, env=environment)

    def test_a_kill_loses_only_the_save_that_was_being_written(self, torch_jobs, environment, name, new_run, tmp_path):
        torch_jobs.run(JOB, name, "killed", env=environment, status=-signal.SIGKILL)
        assert len(spooled(tmp_path, "*.tmp")) == 1
        assert new_run().start().step == 1
        assert not spooled(tmp_path, "*")

    def test_shards_under_torchrun(self, torch_jobs, environment, name, run):
        torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--start-method=fork", "--run-path"]
        torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        torch_jobs.run(*torchrun, JOB, name, "sharded", env=environment)
        assert [file["path"] for file in run.checkpoint(4)["files"]] == [".metadata", "__0_0.distcp", "__1_0.distcp"]
        assert (run.checkpoint(4)["health"], run.checkpoint(4)["doubts"]) == (run.checkpoint(0)["health"], [])
        torch_jobs.run(JOB, name, "load_sharded", env=environment)

    def test_a_failure_on_one_rank_reaches_all(self, torch_jobs, environment, name, run):
        first, second = torch_jobs.start(JOB, name, "one_rank_fails", env=environment, ranks=2)
        second.finish(-signal.SIGKILL)
        first.finish()
        assert run.steps() == [5]
