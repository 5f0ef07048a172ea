"""Heartbeats, exclusive opening, takeovers and side processes, without torch."""

import subprocess
import sys

import pytest
from python_support import PACKAGE, python, spooled

import ckpt
from harness import clean_env, wait_until
from harness.support import spawn


@pytest.fixture(scope="module")
def brisk_server(make_module_server):
    return make_module_server("--lost-after", "2s")


@pytest.fixture
def brisk(brisk_server, project):
    """The run on a server that soon takes a silent job for lost. On the shared one, to wait is to time out."""
    return brisk_server.run(project)


@pytest.fixture
def start_job(environment, name):
    """Starts a job that resumes, saves step 1, runs `then`, prints a line and waits to be killed."""
    jobs = []

    def start(then="print()", saves=True, **variables):
        code = f"import ckpt, os, sys\nrun = ckpt.Run({name!r})\nrun.resume()\n"
        code += "run.save(1, [1])\nrun.flush()\n" if saves else ""
        command = [sys.executable, "-u", "-c", f"{code}{then}\nsys.stdin.read()"]
        env = clean_env(PYTHONPATH=PACKAGE, **{**environment, **variables})
        jobs.append(spawn(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert jobs[-1].stdout.readline()
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.communicate()


def kill(job):
    job.kill()
    job.wait()


def standing(run):
    status = run.get("status").ok()
    return status["activity"], status["job"] and status["job"]["status"]


def heartbeat_at(run):
    return run.get("status").ok()["job"]["heartbeat_at"]


def wait_for_heartbeats(run, count=2):
    seen = set()
    wait_until(lambda: seen.add(heartbeat_at(run)) or len(seen) > count, "heartbeats")


def warnings(caplog, words):
    return [record for record in caplog.records if words in record.getMessage()]


RUNNING, FINISHED, FAILED = ("running", None), ("ended", "finished"), ("ended", "failed")


def test_a_job_runs_from_its_start_to_its_close_and_again_if_it_writes_on(new_run, run):
    job = new_run()
    job.start()
    assert (standing(run), job.status()["job"]["attempt"]) == (RUNNING, job.attempt)
    job.close()
    assert standing(run) == FINISHED
    job.log(1, loss=1)
    wait_until(lambda: standing(run) == RUNNING)
    job.start()
    assert [attempt["status"] for attempt in run.get().ok()["attempts"]] == ["finished", None]


def test_a_job_that_never_opens_runs_from_its_first_regular_save(new_run, run):
    with new_run() as job:
        job.log(1, loss=1)
        job.save(1, b"average", kind="extra")
        job.flush()
        assert standing(run) == (None, None)
        job.save(1, b"weights")
        job.flush()
        assert standing(run) == RUNNING
    assert standing(run) == FINISHED


SIGTERM = "with run.save_on_crash(lambda: [2]) as reached:\n os.kill(os.getpid(), signal.SIGTERM)\n reached(2)"


@pytest.mark.parametrize(
    ("ending", "status", "expected"),
    [
        ("pass", 0, FINISHED),
        ("with run: raise SystemExit(0)", 0, FINISHED),
        ("with run: raise SystemExit(3)", 3, FAILED),
        ("with run: 1 / 0", 1, FAILED),
        ("try: 1 / 0\nfinally: run.close()", 1, FAILED),
        ("1 / 0", 1, FAILED),
        (SIGTERM, 143, FAILED),
    ],
)
def test_how_a_process_ends_is_how_its_attempt_ends(environment, name, run, ending, status, expected):
    result = python(f"run = ckpt.Run({name!r})\nrun.start()\nrun.save(1, [1])\n{ending}", environment)
    assert (result.returncode, standing(run)) == (status, expected), result.stderr
    assert run.steps()[0] == 1


def test_heartbeats_go_on_while_saves_and_rows_are_stuck_and_the_end_waits(new_run, brisk, proxy_to, brisk_server):
    proxy = proxy_to(brisk_server)
    job = new_run(url=proxy.url)
    job.start()
    proxy.turns_away = b"/metrics"
    job.log(1, loss=1)
    job.save(1, b"one")
    wait_for_heartbeats(brisk)
    assert (standing(brisk), brisk.steps()) == (RUNNING, [])
    proxy.turns_away = None
    job.close()
    assert [event["action"] for event in brisk.items("events")][:2] == ["ended", "saved"]


def test_heartbeats_that_fail_do_no_harm(new_run, run, proxy, caplog):
    proxy.turns_away = b"/heartbeat"
    with new_run(url=proxy.url, attempt="named", retry_s=0.1) as job:
        job.start()
        job.save(1, b"one")
    assert (run.steps(), standing(run), len(warnings(caplog, "a heartbeat of"))) == ([1], (None, None), 1)


def test_a_forked_child_neither_ends_the_attempt_nor_keeps_its_lock(start_job, new_run, run):
    job = start_job(
        "if not os.fork():\n with run: sys.exit()\nos.wait()\n"
        "if not os.fork():\n print(); sys.stdin.read(); os._exit(0)"
    )
    assert standing(run) == RUNNING
    kill(job)
    assert new_run().resume() == [1]


def test_a_job_that_was_killed_restarts_at_once(start_job, new_run, run, tmp_path, caplog):
    kill(start_job())
    kill(start_job())
    with new_run() as job:
        assert job.resume() == [1]
    assert (len(run.items("events", action="taken_over")), caplog.text) == (2, "")
    assert not list(tmp_path.glob("spool/.locks-*/*"))


@pytest.mark.parametrize(
    ("job", "count"),
    [
        ({"SLURM_JOB_ID": "4711"}, "SLURM_RESTART_COUNT"),
        ({"SLURM_JOB_ID": "4711", "TORCHELASTIC_RUN_ID": "none"}, "TORCHELASTIC_RESTART_COUNT"),
        ({"TORCHELASTIC_RUN_ID": "abc"}, "TORCHELASTIC_RESTART_COUNT"),
        ({"TORCHELASTIC_RUN_ID": "none"}, "TORCHELASTIC_RESTART_COUNT"),
    ],
)
def test_a_risen_restart_count_takes_over_on_another_node(start_job, environment, name, tmp_path, job, count):
    kill(start_job(**job, **{count: 0}, CKPT_SPOOL=tmp_path / "other node"))
    result = python(f"print(ckpt.Run({name!r}).resume())", environment, **job, **{count: 1})
    assert (result.stdout, result.stderr) == ("[1]\n", "")


def test_another_job_waits_until_a_killed_one_is_lost(start_job, new_run, brisk_server, brisk, tmp_path, caplog):
    job = start_job(CKPT_URL=brisk_server.url, CKPT_SPOOL=tmp_path / "other node")
    kill(job)
    assert new_run(url=brisk_server.url).resume() == [1]
    assert len(warnings(caplog, "waiting up to")) == 1
    assert not brisk.items("events", action="taken_over")


def test_a_notebook_on_the_jobs_spool_is_refused_and_harms_nothing(new_run, brisk_server, brisk, proxy_to, tmp_path):
    proxy = proxy_to(brisk_server)
    job = new_run(url=proxy.url)
    job.start()
    job.save(1, [1])
    job.flush()
    proxy.turns_away = b"/checkpoints/2"
    job.save(2, [2])
    notebook = new_run(url=proxy.url, retry_s=0)
    with pytest.raises(ckpt.Error, match=r"run\.checkpoint\(\).*takeover=True") as caught:
        notebook.resume()
    assert (caught.value.code, caught.value.details["holder"]) == ("run_busy", job.attempt)
    assert (notebook.checkpoint().load(), len(spooled(tmp_path))) == ([1], 1)
    proxy.turns_away = None
    job.close()
    assert (brisk.checkpoint()["step"], len(brisk.get().ok()["attempts"])) == (2, 1)


def test_one_dead_job_does_not_let_a_notebook_take_over_from_a_living_one(start_job, new_run, brisk_server, brisk):
    job = new_run(url=brisk_server.url)
    job.start()
    second = start_job(saves=False, then="run.log(1, loss=1); run.flush(); print()", CKPT_URL=brisk_server.url)
    job.log(1, loss=1)
    job.flush()
    kill(second)
    with pytest.raises(ckpt.Error) as caught:
        new_run(url=brisk_server.url).resume()
    assert (caught.value.code, caught.value.details["holder"]) == ("run_busy", job.attempt)
    job.save(2, [2])
    job.close()
    assert brisk.checkpoint()["step"] == 2


@pytest.mark.parametrize(("mount", "believed"), [("nfs4 rw,local_lock=none", True), ("nfs rw,nolock", False)])
def test_another_machines_lock_counts_only_where_locks_are_shared(new_run, tmp_path, monkeypatch, mount, believed):
    locks = new_run()._spool.locks
    locks.take("there").release(leave_file=True)
    (tmp_path / "mounts").write_text(f"/dev/root / ext4 rw 0 0\nfiler:/ {tmp_path.resolve()} {mount} 0 0\n")
    (tmp_path / "boot_id").write_text("another kernel")
    monkeypatch.setattr("ckpt._locks.MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr("ckpt._locks.BOOT_ID", tmp_path / "boot_id")
    assert [state.name for state in locks.states("there")] == ["FREE" if believed else "UNKNOWN"]


@pytest.mark.parametrize("cycle", ["", "trainer = [run]\ntrainer.append(trainer)\ndel trainer\n"])
def test_a_run_that_is_made_anew_in_one_process_ends_the_one_that_was_dropped(environment, name, run, cycle):
    cell = f"run = ckpt.Run({name!r})\nstep = (run.resume() or 0) + 1\nrun.save(step, step)\nrun.flush()\n"
    result = python("import gc\ngc.disable()\n" + (cell + cycle) * 2, environment)
    assert (result.returncode, result.stderr, run.steps()) == (0, "", [1, 2])


def test_a_job_that_is_taken_over_warns_once_and_stops_after_its_save(new_run, run, caplog):
    job, other = new_run(), new_run()
    with pytest.raises(ckpt.Error, match="superseded") as caught, job:
        job.start()
        job.save(1, [1])
        job.flush()
        assert other.resume(takeover=True) == [1]
        for step in (2, 3):
            job.log(step, loss=1)
            job.flush()
        job.save(3, [3])
        pytest.fail("the job went on")
    assert caught.value.details["superseded_by"] == other.attempt
    assert (run.checkpoint(3)["abandoned"], run.checkpoint()["step"]) == (True, 1)
    assert len(warnings(caplog, f"attempt '{other.attempt}' of {job.name} has superseded this job")) == 1


def test_a_job_that_learns_it_from_its_last_save_fails(environment, name, run):
    code = f"run = ckpt.Run({name!r})\nrun.start()\nckpt.Run({name!r}).start(takeover=True)\nrun.save(1, [1])"
    result = python(code, environment)
    assert (result.returncode, run.steps()) == (1, [1])
    assert "[superseded]" in result.stderr


def test_a_guarded_job_saves_its_step_before_it_stops(new_run, run):
    job = new_run()
    job.start()
    new_run().start(takeover=True)
    with pytest.raises(ckpt.Error, match="superseded"), job.save_on_crash(lambda: [7]) as reached:
        job.log(7, loss=1)
        job.flush()
        reached(7)
    assert run.checkpoint(7)["kind"] == "crash"


def test_a_look_does_not_end_a_job(new_run, run, caplog):
    with new_run() as job:
        job.start()
        job.save(1, [1])
        job.flush()
        run.put("attempts/look").ok()
        for step in (2, 3):
            job.save(step, [step])
            job.flush()
    assert len(warnings(caplog, "attempt 'look'")) == 1
    assert new_run().resume() == [3]


def test_side_processes_and_looks_do_not_make_a_name_old(new_run, run, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    assert new_run(attempt="job").resume() is None
    run.post("metrics", json={"step": 1, "mmlu": 0.3}, attempt="eval").ok()
    run.put("attempts/look").ok()
    monkeypatch.setenv("RANK", "1")
    assert new_run(attempt="job").resume() is None
    run.put("attempts/usurper", json={"takeover": True}).ok()
    with pytest.raises(ckpt.Error, match="attempt_reused"):
        new_run(attempt="job").resume()


def test_a_side_process_writes_into_the_running_attempt_and_ends_nothing(new_run, run, monkeypatch):
    job = new_run()
    job.start()
    job.save(5, b"weights")
    job.save(5, b"its own average", kind="extra", tags="own")
    job.flush()
    monkeypatch.setenv("CKPT_ATTEMPT", "inherited")
    with new_run(join=True) as side:
        side.log(5, mmlu=0.3)
        side.save(5, b"average", kind="extra", tags="average")
        for mistake in (side.start, lambda: side.save(6, b"regular"), lambda: job.save(6, b"", kind="other")):
            with pytest.raises(ValueError, match=r"join=True|kind is one of"):
                mistake()
    assert [attempt["name"] for attempt in run.get().ok()["attempts"]] == [job.attempt]
    assert [run.load(ref) for ref in ("latest", "own", "average")] == [b"weights", b"its own average", b"average"]
    assert (standing(run), run.checkpoint()["metrics"]) == (RUNNING, {"mmlu": 0.3})


def test_an_extra_from_several_ranks_shares_its_step_with_a_regular_save(environment, name, run):
    saves = "run.save(1, [1], per_rank=True); run.save(1, [2], per_rank=True, kind='extra', tags='ema')"
    for rank in range(2):
        result = python(f"run = ckpt.Run({name!r}); {saves}", environment, RANK=rank, WORLD_SIZE=2, CKPT_ATTEMPT="a")
        assert result.returncode == 0, result.stderr
    assert [run.load(ref, "rank1.json") for ref in ("latest", "ema")] == [b"[1]", b"[2]"]


def test_a_visitor_is_told_and_sends_no_heartbeat(new_run, run, caplog):
    job = new_run()
    job.start()
    job.save(1, b"weights")
    job.flush()
    with new_run() as visitor:
        visitor.save(9, b"average")
    assert warnings(caplog, "latest")
    assert (run.load(), [attempt["status"] for attempt in run.get().ok()["attempts"]]) == (b"weights", [None, None])


def test_stall_after_s_is_a_setting(new_run, run):
    job = new_run()
    job.configure(stall_after_s=1)
    job.start()
    wait_until(lambda: job.status()["activity"] == "stalled")
    assert run.get().ok()["stall_after_s"] == 1
