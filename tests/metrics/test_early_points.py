"""A point one step before a checkpoint scores it, unless it may be about other weights."""

import itertools
import json
import random

import pytest


def log(run, step, value, name="val_loss", attempt="a"):
    run.post("metrics", json={"step": step, name: value}, attempt=attempt).ok()


def save(run, step, attempt="a", **options):
    return run.save(step, attempt=attempt, **options)


def score(run, step):
    return run.checkpoint(step)["metrics"].get("val_loss")


def test_it_scores_in_either_order_and_leaves_the_curve_alone(run):
    log(run, 99, 1.0)
    assert save(run, 100)["metrics"] == {"val_loss": 1.0}
    save(run, 200)
    log(run, 199, 3.0)
    log(run, 199, 2.0)
    assert (score(run, 200), run.checkpoint("best")["step"]) == (2.0, 100)
    assert run.get("metrics", name="val_loss").ok()["series"]["val_loss"] == [[99, 1.0], [199, 2.0]]


def test_retention_keeps_the_best_by_it(run):
    run.patch(json={"keep": {"last": 1, "best": 1}}).ok()
    for step, value in [(10, 3), (20, 1), (30, 2), (40, 4)]:
        log(run, step - 1, value)
        save(run, step)
    assert run.steps() == [20, 40]


@pytest.mark.parametrize("source", ["point", "score", "file"])
def test_every_other_source_wins_in_every_order(server, source):
    def give(run):
        if source == "point":
            log(run, 10, 5.0)
        elif source == "score":
            run.post("checkpoints/10/metrics", json={"val_loss": 5.0}).ok()
        else:
            save(run, 10, data=json.dumps({"metrics": {"val_loss": 5.0}}).encode(), path="meta.json", append=1)

    for actions in itertools.permutations([give, lambda run: log(run, 9, 1.0)]):
        run = server.run()
        save(run, 10)
        for action in actions:
            action(run)
        log(run, 9, 0.5)
        assert score(run, 10) == 5.0


def test_it_outlives_an_append_and_a_replacement(run):
    log(run, 9, 1.0)
    save(run, 10)
    assert save(run, 10, path="late.txt", append=1)["metrics"] == {"val_loss": 1.0}
    assert save(run, 10, replace=1)["metrics"] == {"val_loss": 1.0}


def test_it_stays_within_its_attempt(run):
    log(run, 9, 1.0)
    assert save(run, 10, attempt="b")["metrics"] == {}


def test_it_ends_a_claim(run):
    save(run, 10)
    run.post("claims", json={"metric": "val_loss", "worker": "w"}).ok(200)
    log(run, 9, 1.0)
    assert run.items("claims") == []


@pytest.mark.parametrize(("save_every", "log_every"), [(1, 1), (2, 1), (3, 1), (1, 5)])
@pytest.mark.parametrize("first", [0, 1])
def test_a_run_that_counts_epochs_never_lends_a_score(run, first, save_every, log_every):
    for epoch in range(first, 8):
        if epoch % save_every == 0:
            assert save(run, epoch)["metrics"] == {}
        if epoch % log_every == 0:
            log(run, epoch, epoch)
    assert all(item["metrics"].get("val_loss", item["step"]) == item["step"] for item in run.items("checkpoints"))


def test_a_save_that_overtakes_the_one_before_does_not_take_its_score(run):
    for step in (3, 4):
        save(run, step)
    log(run, 5, 1.0)
    assert save(run, 6)["metrics"] == {}


def test_a_resumed_attempt_does_not_lend_the_score_of_what_it_loaded(run):
    save(run, 5)
    log(run, 5, 1.0, attempt="b")
    assert save(run, 6, attempt="b")["metrics"] == {}


def test_a_checkpoint_keeps_its_score_to_itself_after_it_is_collected(make_server):
    server = make_server("--trash-ttl", "0s")
    run = server.run()
    run.patch(json={"keep": {"last": 1}}).ok()
    save(run, 5)
    save(run, 6)
    server.post("/v1/admin/gc", wait=True).ok()
    assert run.steps(state="all") == [6]
    log(run, 5, 1.0)
    assert score(run, 6) is None


def test_the_highest_step_does_not_overflow(run):
    save(run, 2**63 - 1)
    log(run, 2**63 - 2, 1.0)
    assert score(run, 2**63 - 1) == 1.0


@pytest.mark.parametrize("seed", range(6))
def test_the_result_follows_from_the_points_and_saves_whatever_their_order(run, seed):
    rng = random.Random(seed)
    points, saves = {}, set()

    def expected(step):
        dense = step < 2 or step - 2 in points or (step == 2 and 3 not in points)
        taken = step - 1 in saves or {step - 2, step - 3} <= saves
        return points.get(step, None if dense or taken else points.get(step - 1))

    for _ in range(30):
        steps = rng.sample(range(40), rng.choice([1, 1, 3]))
        if rng.random() < 0.5 and steps[0] not in saves:
            saves.add(save(run, steps[0])["step"])
        else:
            rows = [{"step": step, "val_loss": rng.random(), "other": 1} for step in steps]
            run.post("metrics", json=rows, attempt="a").ok()
            points |= {row["step"]: row["val_loss"] for row in rows}
        scores = {item["step"]: item["metrics"].get("val_loss") for item in run.items("checkpoints")}
        assert scores == {step: expected(step) for step in saves}
