"""Retention never judges a checkpoint before the rows that were logged ahead of the next save."""

import json
import signal

import pytest
from python_support import python, spooled

import ckpt
from harness import sha256, wait_until

POLICY = {"keep": {"last": 1, "best": 1}, "best": {"metric": "val", "mode": "min"}}

# Step 1 is scored, so that retention does not wait for scores. Those of the others come behind 60,000 values.
TRAIN = """
job.save(1, [1], metrics={"val": 5}, per_rank=True)
for step in range(2, 3002):
    job.log(step, {f"layer{layer}": step for layer in range(20)})
for step, val in ((4000, 1), (5000, 3), (6000, 4)):
    job.save(step, [step], per_rank=True)
    job.log(step, val=val)
"""


def test_the_best_checkpoint_outlasts_a_backlog_of_rows(new_run, run, proxy):
    run.patch(json=POLICY).ok()
    proxy.down = True
    job = new_run(url=proxy.url, spool_saves=4)
    exec(TRAIN, {"job": job})
    proxy.down = False
    job.close()
    assert (run.steps(), run.checkpoint("best")["step"]) == ([4000, 6000], 4000)


@pytest.mark.parametrize("ranks", [1, 2])
def test_rows_survive_a_kill_with_the_save_that_follows_them(environment, name, new_run, run, proxy, ranks):
    run.patch(json=POLICY).ok()
    proxy.down = True
    code = f"job = ckpt.Run({name!r}, spool_saves=4)\n{TRAIN}\nos.kill(os.getpid(), 9)"
    for rank in reversed(range(ranks)):
        died = python(code, environment, CKPT_URL=proxy.url, CKPT_ATTEMPT="dead", RANK=rank, WORLD_SIZE=ranks)
        assert died.returncode == -signal.SIGKILL, died.stderr
    proxy.down = False
    assert new_run(url=proxy.url).start().step == 6000
    assert (run.steps(), run.checkpoint("best")["step"]) == ([4000, 6000], 4000)
    assert len(run.get("metrics", name="layer7", attempt="dead").ok()["series"]["layer7"]) == 3000


def test_bytes_go_ahead_of_the_rows_but_the_save_does_not(new_run, run, proxy, tmp_path):
    proxy.turns_away = b"/metrics"
    job = new_run(url=proxy.url, retry_s=0.3)
    job.log(1, loss=1)
    job.save(1, b"weights")
    wait_until(lambda: run.get(f"/v1/uploads/{run.project}/{sha256(b'weights')}").json.get("state") == "stored")
    with pytest.raises(ckpt.Error, match="unreachable"):
        job.flush()
    assert run.get("checkpoints/1").status == 404
    proxy.turns_away = None
    wait_until(lambda: not spooled(tmp_path))
    assert run.checkpoint(1)["metrics"] == {"loss": 1}


def test_a_crash_save_does_not_wait_for_rows_but_keeps_them_in_the_spool(new_run, run, proxy, tmp_path):
    proxy.turns_away = b"/metrics"
    job = new_run(url=proxy.url, retry_s=0.3)
    with pytest.raises(ckpt.Error, match="unreachable"), job.save_on_crash(lambda: b"last") as reached:
        job.log(1, loss=1)
        reached(1)
        raise ZeroDivisionError
    wait_until(lambda: run.get("checkpoints/1").status == 200)
    [rows] = spooled(tmp_path, "*.save/rows.json")
    assert [row["loss"] for row in json.loads(rows.read_text())] == [1]
    proxy.turns_away = None
    wait_until(lambda: not spooled(tmp_path))


def test_rows_that_are_refused_cost_no_save(new_run, run):
    job = new_run()
    with pytest.raises(ckpt.Error, match="metrics of steps 1 to 1 were not stored"):
        job.log(1, {f"name{index}": 1 for index in range(20_001)})
        job.save(1, b"weights")
        job.flush()
    job.flush()
    assert run.load() == b"weights"


def test_an_entry_of_the_first_release_is_delivered(new_run, tmp_path):
    job = new_run()
    folder = job._spool.scratch() / "01767225600000000000-0a1b2c3d.save"
    (folder / "files").mkdir(parents=True)
    (folder / "files/state.bytes").write_bytes(b"old")
    (folder / "save.json").write_text(
        '{"save": {"attempt": "old", "step": 7, "marks": {"metrics": {}, "meta": {}, "tags": [], "kind": "regular"}, '
        '"rank": 0, "world_size": 1, "replace": false}, "sizes": {"state.bytes": 3}}'
    )
    assert (job.resume(), job.resumed.attempt) == (b"old", "old")
