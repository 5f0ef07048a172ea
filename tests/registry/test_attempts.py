"""Restarts, rewinds and zombies."""

import pytest
from registry_tools import open_attempt, place

from harness import Gate, in_parallel


def save_steps(run, attempt, *steps):
    return [run.save(step, attempt=attempt, metrics={"val_loss": 1 / step}) for step in steps]


def test_a_first_start_has_nothing_to_resume(run):
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    assert run.put("attempts/4711.0").ok(200) == {"attempt": "4711.0", "resume": None}
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    assert run.save(1)["attempt"] == "4711.0"


def test_order_is_by_step_not_by_arrival(run):
    save_steps(run, "a", 10000, 9900)
    assert run.checkpoint()["step"] == 10000


@pytest.mark.concurrent
def test_every_rank_gets_the_same_resume_though_a_slow_upload_lands(run):
    first, *_ = save_steps(run, "a", 100)
    assert {resume["id"] for resume in in_parallel(lambda _: open_attempt(run, "b"), range(8))} == {first["id"]}
    assert save_steps(run, "a", 200)[0]["abandoned"]
    assert open_attempt(run, "b") == run.checkpoint() == run.checkpoint("best")
    assert run.checkpoint()["id"] == first["id"]


def test_an_attempt_that_has_saved_cannot_be_opened(run):
    open_attempt(run, "a")
    run.save(1)
    run.delete("checkpoints/1").ok()
    run.put("attempts/a").fails(409, "attempt_reused")


def test_a_rewind_survives_a_second_restart_and_a_zombie(run):
    save_steps(run, "a", 400, 500, 600, 700)
    assert open_attempt(run, "b", from_=500)["step"] == 500
    assert open_attempt(run, "c")["step"] == 500
    save_steps(run, "a", 800)
    save_steps(run, "b", 510)
    assert place(run.checkpoint()) == place(run.checkpoint("best")) == ("a", 500)
    assert run.checkpoint(700)["abandoned"]
    assert run.load(700)

    save_steps(run, "c", 600)
    assert place(run.checkpoint()) == place(run.checkpoint(600)) == ("c", 600)
    assert place(run.checkpoint(600, attempt="a")) == ("a", 600)


def test_a_rewind_can_be_undone(run):
    *_, last = save_steps(run, "a", 500, 700)
    open_attempt(run, "b", from_=500)
    save_steps(run, "b", 600)
    assert not open_attempt(run, "c", from_=last["id"])["abandoned"]
    assert open_attempt(run, "d")["id"] == last["id"]


def test_a_job_that_does_not_open_its_attempt_abandons_nothing(run):
    save_steps(run, "a", 700)
    save_steps(run, "b", 10)
    save_steps(run, "a", 800)
    assert place(run.checkpoint()) == ("b", 10)
    assert place(run.checkpoint("best")) == ("a", 800)


def test_ranks_that_disagree_on_from_are_told(run):
    first, _ = save_steps(run, "a", 1, 2)
    assert open_attempt(run, "b", from_=1)["step"] == 1
    assert open_attempt(run, "b")["step"] == 1
    assert open_attempt(run, "b", from_=first["id"])["step"] == 1
    run.put("attempts/b", json={"from": 2}).fails(409, "conflict")


def test_a_from_that_names_nothing_is_no_fresh_start(run):
    run.put("attempts/a", json={"from": 500}).fails(404, "no_such_ref")
    run.save(1, attempt="a")
    run.put("attempts/b", json={"from": "typo"}).fails(404, "no_such_ref")
    run.put("attempts/b", json={"from": "best"}).fails(404, "no_best")
    assert [attempt["name"] for attempt in run.get().ok()["attempts"]] == ["a"]


def test_only_abandoned_checkpoints_are_no_fresh_start(run):
    save_steps(run, "a", 1, 2)
    open_attempt(run, "b", from_=1)
    run.delete("checkpoints/1").ok()
    run.put("attempts/c").fails(409, "no_healthy_checkpoint")
    assert open_attempt(run, "c", from_=2)["step"] == 2


def test_a_look_before_the_first_save_does_not_make_the_next_start_a_fresh_one(run):
    open_attempt(run, "a")
    open_attempt(run, "b")
    save_steps(run, "a", 1)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    assert place(open_attempt(run, "c")) == ("a", 1)


@pytest.mark.concurrent
@pytest.mark.parametrize("named", [{"attempt": "dead"}, {}], ids=["named", "unnamed"])
def test_an_upload_on_its_way_stays_older_than_an_attempt_that_opens_meanwhile(make_server, named):
    gate = Gate(hit=1)
    run = make_server(failpoints={"upload.before_row": gate}).run()

    def restart():
        gate.wait()
        run.save(10, attempt="alive")
        gate.open()

    in_parallel(lambda work: work(), [lambda: run.save(900, **named), restart])
    assert run.steps() == [10, 900]
    assert place(run.checkpoint()) == ("alive", 10)


@pytest.mark.parametrize("declared", [True, False])
def test_an_old_name_is_refused_once_a_later_attempt_has_saved(run, declared):
    if declared:
        assert open_attempt(run, "old") is None
    else:
        run.post("metrics", json={"step": 1, "loss": 2}, attempt="old").ok()
    open_attempt(run, "new")
    save_steps(run, "new", 1000)
    run.put("attempts/old").fails(409, "attempt_reused")
    assert open_attempt(run, "newer")["step"] == 1000


def test_a_checkpoint_restored_after_a_fresh_start_is_not_passed_over_in_silence(run):
    (saved,) = save_steps(run, "a", 100)
    run.delete("checkpoints/100").ok()
    assert open_attempt(run, "b") is None
    run.post("checkpoints/100/restore").ok()
    run.get("checkpoints/latest").fails(409, "no_healthy_checkpoint")
    run.put("attempts/c").fails(409, "no_healthy_checkpoint")
    assert open_attempt(run, "c", from_=100)["id"] == saved["id"]


def test_a_replaced_checkpoint_that_a_tag_holds_is_no_fresh_start(run):
    open_attempt(run, "a")
    run.save(1, tag="paper")
    run.delete(f"checkpoints/{run.save(1, replace=True)['id']}").ok()
    run.put("attempts/b").fails(409, "no_healthy_checkpoint")
    assert open_attempt(run, "b", from_="paper")["step"] == 1


def test_a_job_that_always_saves_with_replace_moves_latest_after_a_rewind(run):
    _, old = save_steps(run, "a", 300, 400)
    open_attempt(run, "b", from_=300)
    new = run.upload(400, b"again", replace=True).ok(201)
    assert run.upload(400, b"again", replace=True).ok(200) == new
    assert place(run.checkpoint()) == ("b", 400)
    assert run.checkpoint(old["id"])["state"] == "complete"
