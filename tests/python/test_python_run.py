"""Saving, logging, resuming and claiming, without torch."""

import math
import signal

import pytest
from python_support import python, refusal, spooled

import ckpt
from harness import SAMPLES, wait_until


def test_a_second_attempt_resumes_what_the_first_saved(new_run, run, tmp_path):
    with new_run() as first:
        assert first.resume() is None
        first.save(10, {"weights": [1.5, 2]}, metrics={"eval": {"acc": 0.5}}, meta={"epoch": 1}, tags=["warm"])
    second = new_run()
    assert second.resume() == {"weights": [1.5, 2]}
    found = second.resumed
    assert (found.step, found.attempt, found.tags, found.kind) == (10, first.attempt, ["warm"], "regular")
    assert (found.metrics, found.meta["epoch"], found.files) == ({"eval/acc": 0.5}, 1, ["state.json"])
    assert [attempt["name"] for attempt in run.get().ok()["attempts"]] == [first.attempt, second.attempt]
    assert not spooled(tmp_path, "*")


def test_resuming_again_begins_another_attempt_and_can_rewind(new_run, run):
    job = new_run()
    assert job.resume() is None
    job.save(1, b"one")
    job.save(2, b"")
    assert job.resume() == b""
    assert job.resume(1) == b"one"
    assert run.checkpoint(2)["abandoned"]


def test_saving_a_step_again_replaces_it(new_run):
    job = new_run()
    job.save(5, b"early")
    job.save(5, b"final", tags="final")
    assert job.checkpoint(5).load() == job.checkpoint("final").load() == b"final"


def test_no_error_passes_for_a_fresh_start(new_run, run, server, proxy):
    proxy.down = True
    assert refusal(new_run(url=proxy.url, retry_s=0).resume).code == "unreachable"
    assert refusal(new_run(url=f"{server.url}/elsewhere").resume).status == 404
    run.save(1, f"weights of {run.project}".encode())
    server.corrupt_blob(f"weights of {run.project}".encode())
    assert refusal(new_run().resume).code == "damaged_blob"
    assert refusal(new_run().resume).code == "no_healthy_checkpoint"
    run.delete().ok()
    error = refusal(new_run().resume)
    assert (error.code, error.status) == ("run_trashed", 409)
    assert error.hint in str(error)


def test_logged_rows_arrive_in_batches_without_a_flush(new_run, run, proxy):
    job = new_run(url=proxy.url)
    proxy.down = True
    for step in range(3000):
        job.log(step, {"train/loss": step / 2}, lr=0.1, unset=None)
    job.log(step=3000, lr=math.inf)
    wait_until(lambda: proxy.turned_away)
    proxy.down = False
    wait_until(lambda: run.get("metrics").status == 200 and run.items("metrics")[0]["count"] == 3001)
    series = run.get("metrics", attempt=job.attempt, points=10000).ok()["series"]
    assert series["train/loss"] == [[step, step / 2] for step in range(3000)]
    assert series["lr"][-1] == [3000, "Infinity"]
    assert proxy.turned_away < 100


def test_the_backlog_of_rows_is_bounded_and_says_so(new_run, proxy, monkeypatch):
    monkeypatch.setattr("ckpt._background.BACKLOG_VALUES", 6)
    proxy.down = True
    job = new_run(url=proxy.url)
    job.log(1, loss=1)
    job.log(2, loss=1)
    assert "from step 3" in refusal(job.log, 3, loss=1).message
    proxy.down = False
    job.close()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda job: ckpt.Run("no-project"), ValueError),
        (lambda job: ckpt.Run("../run"), ValueError),
        (lambda job: ckpt.Run("a/b", url="registry"), ValueError),
        (lambda job: ckpt.Run("a/b", token="two\nlines"), ValueError),
        (lambda job: job.log(1.5, loss=1), TypeError),
        (lambda job: job.log(1, loss=[1, 2]), TypeError),
        (lambda job: job.log(1, {"a\nb": 1}), ValueError),
        (lambda job: job.save(-1, b"x"), ValueError),
        (lambda job: job.save(1, None), TypeError),
        (lambda job: job.save(1, {1: "a key that JSON would change"}), TypeError),
        (lambda job: job.save(1, b"x", meta={"set": {1}}), TypeError),
        (lambda job: job.save_folder(1, SAMPLES / "absent"), FileNotFoundError),
        (lambda job: job.save_folder(1, SAMPLES / "tagged-latest", include="*.absent"), ValueError),
    ],
)
def test_mistakes_are_raised_at_once_and_leave_nothing(new_run, tmp_path, call, error):
    with pytest.raises(error):
        call(new_run())
    assert not spooled(tmp_path, "*")


def test_a_folder_goes_there_and_back(new_run, tmp_path):
    source = SAMPLES / "dcp-sharded" / "0000000020"
    job = new_run()
    job.save_folder(20, source)
    assert refusal(job.resume).code == "ambiguous"
    target = tmp_path / "restored"
    target.mkdir()
    (target / "params.json").write_text("stale")
    assert job.resumed.download(target) == target

    def contents(folder):
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert contents(target) == contents(source)
    assert sorted(contents(job.resumed.download(tmp_path / "some", include="train_*"))) == [
        "train_state_00000.json",
        "train_state_00001.json",
    ]
    assert refusal(job.resumed.load, "absent").code == "no_file"


def test_a_file_of_another_kind_is_not_taken_for_a_pickle(new_run, run):
    run.save_folder(1, SAMPLES / "hf-trainer" / "checkpoint-5")
    assert refusal(new_run().checkpoint().load, "model.safetensors").code == "unknown_format"


def test_a_download_does_not_follow_a_link_out_of_its_folder(new_run, run, tmp_path):
    run.save(1, b"x", "sub/odd name?#%.bin")
    (tmp_path / "target").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "target/sub").symlink_to(tmp_path / "outside")
    checkpoint = new_run().checkpoint()
    assert refusal(checkpoint.download, tmp_path / "target").code == "bad_path"
    assert not list((tmp_path / "outside").iterdir())
    assert (checkpoint.download(tmp_path / "clean") / "sub/odd name?#%.bin").read_bytes() == b"x"


def test_an_exception_makes_a_crash_save(new_run, run):
    job = new_run()
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(ZeroDivisionError), job.save_on_crash(lambda: b"last words") as reached:
        reached(7)
        raise ZeroDivisionError
    assert (run.checkpoint()["step"], run.checkpoint()["kind"], run.load()) == (7, "crash", b"last words")
    assert signal.getsignal(signal.SIGTERM) is handler


def test_a_crash_save_never_replaces_a_regular_one(new_run, run):
    job = new_run()
    with pytest.raises(KeyboardInterrupt), job.save_on_crash(lambda: b"half updated") as reached:
        job.save(7, b"whole")
        reached(7)
        raise KeyboardInterrupt
    assert (run.checkpoint()["kind"], run.load()) == ("regular", b"whole")


def test_sigterm_waits_for_the_end_of_the_step(environment, name, run):
    result = python(
        f"""
with ckpt.Run({name!r}).save_on_crash(lambda: state) as reached:
    for step in range(1, 10):
        state = ["torn"]
        if step == 3:
            os.kill(os.getpid(), signal.SIGTERM)
        state = [step]
        reached(step)
""",
        environment,
    )
    assert result.returncode == 143, result.stderr
    assert (run.checkpoint()["step"], run.checkpoint()["kind"], run.load()) == (3, "crash", b"[3]")


def test_claims_come_newest_first_and_one_that_is_passed_over_does_not_return(new_run, run):
    for step in (1, 2, 3):
        run.save(step, b"%d" % step, "state.bytes")
    seen = []
    for checkpoint in new_run().claims("eval/acc", wait_s=0):
        seen.append(checkpoint.step)
        if checkpoint.step != 2:
            checkpoint.score({"eval/acc": int(checkpoint.load()) / 10})
    assert seen == [3, 2, 1]
    assert [item["metrics"] for item in run.items("checkpoints")] == [{"eval/acc": 0.1}, {}, {"eval/acc": 0.3}]


def test_a_lease_is_renewed_while_the_body_runs(new_run, run):
    run.save(1)
    for checkpoint in new_run().claims("mmlu", wait_s=0, lease_s=3):
        [first] = run.items("claims")
        wait_until(lambda first=first: run.items("claims")[0]["expires_at"] > first["expires_at"], "a renewal")
        checkpoint.score(mmlu=0.4)
    assert run.checkpoint()["metrics"] == {"mmlu": 0.4}


def test_a_doubt_is_a_warning_at_save_and_at_resume(new_run, caplog):
    with new_run() as first:
        first.configure(keep={"best": 1})
        first.save(1, {"weights": [1.5] * 99})
        first.save(2, {"weights": []})
    second = new_run()
    assert [doubt["code"] for doubt in second.start().doubts] == ["shrunk"]
    unscored, saved, resumed = (record.getMessage() for record in caplog.records if record.levelname == "WARNING")
    assert "keep.best is set, but no checkpoint" in unscored
    assert f"step 2 of {first.name} was saved, but is in doubt (shrunk): it has" in saved
    assert f"step 2 of {first.name} is being resumed, but is in doubt (shrunk)" in resumed
