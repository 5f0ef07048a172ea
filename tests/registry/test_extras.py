"""Side products, saved with kind=extra."""

from registry_tools import curve, keep, log, make_tar, open_attempt, paths, restart_loads


def test_an_extra_answers_only_to_its_id_and_tags(run):
    regular = run.save(100, metrics={"val_loss": 2})
    extra = run.save(200, b"average", kind="extra", tag="ema", metrics={"val_loss": 1})
    assert (extra["kind"], extra["doubts"], extra["superseded"]) == ("extra", [], False)
    assert run.load("ema") == run.load(extra["id"]) == b"average"
    run.get("checkpoints/200").fails(404, "no_such_ref")
    assert run.checkpoint()["id"] == run.checkpoint("best")["id"] == regular["id"]
    assert run.post("claims", json={"metric": "mmlu", "worker": "w"}).ok()["id"] == regular["id"]
    run.put("attempts/b", json={"from": "ema"}).fails(409, "conflict")
    assert open_attempt(run, "b")["id"] == regular["id"]


def test_extras_share_a_step_with_the_job_and_each_other_and_can_be_sent_again(run):
    ids = [
        run.upload(1, data, kind=kind).ok(201)["id"] for data, kind in [(b"a", "extra"), (b"b", None), (b"c", "extra")]
    ]
    again = [
        run.upload(1, data, kind=kind).ok(200)["id"] for data, kind in [(b"a", "extra"), (b"b", None), (b"c", "extra")]
    ]
    assert ids == again and len(set(ids)) == 3
    assert run.load(1) == b"b"
    tar = make_tar({"model.bin": b"a", "config.txt": b"more"})
    assert run.put("checkpoints/1/tar", tar, kind="extra").ok(201)["id"] not in ids


def test_an_extra_and_a_regular_save_can_arrive_in_pieces_at_once(run):
    for rank in range(2):
        for kind in ("regular", "extra"):
            run.save(1, f"{kind}{rank}".encode(), f"part{rank}", attempt="a", files=2, kind=kind, tag=kind)
    assert (run.load(1, "part1"), run.load("extra", "part0")) == (b"regular1", b"extra0")


def test_the_pieces_or_the_commit_alone_may_say_that_it_is_an_extra(run):
    for step, (of_piece, of_commit) in enumerate([("extra", None), (None, "extra")]):
        run.save(step, attempt="a", draft=True, kind=of_piece)
        first, again = (run.post(f"checkpoints/{step}/commit", attempt="a", kind=of_commit).ok() for _ in range(2))
        assert (first["kind"], first["id"]) == ("extra", again["id"])


def test_an_extra_stays_until_it_is_deleted(run):
    keep(run, last=1)
    run.save(1, attempt="a")
    extra = run.save(2, attempt="a", kind="extra")
    extra = run.upload(extra["id"], b"{}", "card.json", append=True).ok(201)
    open_attempt(run, "b", from_=1)
    for step in (2, 3):
        run.save(step)
    verdicts = {item["id"]: item for item in run.items("retention")}
    assert (verdicts[extra["id"]]["reasons"], verdicts[extra["id"]]["abandoned"], len(verdicts)) == (
        ["extra"],
        False,
        2,
    )
    run.delete(f"checkpoints/{extra['id']}").ok()
    assert paths(run.post(f"checkpoints/{extra['id']}/restore").ok()) == ["card.json", "model.bin"]


def test_an_extra_and_the_curves_take_nothing_from_each_other(run):
    log(run, "a", [1, 2], val_loss=5, lr=1)
    assert run.save(2, attempt="a", kind="extra", metrics={"val_loss": 1})["metrics"] == {"val_loss": 1}
    run.save(1, attempt="export", kind="extra", metrics={"val_loss": 1})
    assert curve(run, "val_loss") == {1: 5, 2: 5}
    assert run.save(3)["attempt"] == "a"


def test_a_run_of_extras_is_no_fresh_start(run):
    open_attempt(run, "a")
    extra = run.save(1, kind="extra")
    run.put("attempts/b").fails(409, "no_healthy_checkpoint")
    assert run.get("status").ok()["restart"]["error"]["code"] == "no_healthy_checkpoint"
    promoted = run.put("checkpoints/1", json={"from": extra["id"]}).ok(201)
    assert (promoted["kind"], restart_loads(run)["id"]) == ("regular", promoted["id"])
