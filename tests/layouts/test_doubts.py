"""A doubt protects the last sound checkpoint, and hides nothing."""

import random

import pytest
from layouts.layout_tools import INF, NAN, codes, js, layers, moments, pt, reasons, send, st, verdict, without
from registry.registry_tools import keep, make_tar, open_attempt


def whole(step, ranks=2):
    return {f"rank{rank}.pt": pt({"model": layers(float(step)), "optimizer": moments()}) for rank in range(ranks)}


DOUBTFUL = {
    "no_weights shrunk": lambda step: {"config.json": js(step=step)},
    "shrunk": lambda step: whole(step, ranks=1),
    "diverged": lambda step: whole(step) | {"rank1.pt": pt({"model": layers(INF), "optimizer": moments()})},
    "unrecognised": lambda step: whole(step) | {"ema.pt": b"noise %d" % step},
}


@pytest.mark.parametrize("doubts", DOUBTFUL)
def test_the_last_sound_one_outlasts_any_number_of_doubtful_ones(run, doubts):
    keep(run, last=1)
    assert [verdict(run, step, whole(step)) for step in (1, 2)] == ["sound"] * 2
    assert reasons(run) == {2: ["latest", "keep.last"]}
    assert [verdict(run, step, DOUBTFUL[doubts](step)) for step in (3, 4, 5)] == [doubts] * 3
    assert reasons(run) == {2: ["last_sound"], 5: ["latest", "keep.last"]}
    assert " ".join(codes(run.checkpoint("latest"))) == doubts
    assert verdict(run, 6, whole(6)) == "sound"
    assert run.steps() == [6]


def test_the_best_sound_one_stays_beside_a_doubtful_best(run):
    keep(run, last=1)
    for step, loss, files in (1, 0.5, whole(1)), (2, 0.1, DOUBTFUL["diverged"](2)), (3, 0.9, whole(3)):
        send(run, step, files, **{"m.val_loss": loss}).ok()
    assert reasons(run) == {1: ["best_sound"], 2: ["best"], 3: ["latest", "keep.last"]}


def test_in_a_run_with_nothing_sound_the_least_doubted_stays(run):
    keep(run, last=1)
    for step in 1, 2:
        assert verdict(run, step, whole(step), check=0) == "unchecked"
    assert verdict(run, 3, {"config.json": js()}) == "no_weights shrunk"
    assert reasons(run) == {2: ["least_doubted"], 3: ["latest", "keep.last"]}


@pytest.mark.parametrize(
    ("name", "diverged"),
    [("loss", True), ("train/box_loss", True), ("Loss/train", True), ("loss_scale", False), ("best_loss", False)],
)
def test_a_loss_that_is_not_finite_is_a_doubt_whenever_it_is_logged(run, name, diverged):
    expected = ["diverged"] * diverged
    send(run, 1, whole(1)).ok()
    run.post("metrics", json=[{"step": 2, name: "NaN"}]).ok()
    assert codes(send(run, 2, whole(2, ranks=3)).ok()) == expected
    # Only a sound checkpoint is the measure of the next.
    assert verdict(run, 3, whole(3)) == ("sound" if diverged else "shrunk")
    run.post("metrics", json=[{"step": 1, name: "Infinity"}]).ok()
    assert codes(run.checkpoint(1)) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"a.pt": pt({"model": layers(), "optimizer": moments(), "lr_scheduler": {"n": 1}, "step": 2})},
        {"w.safetensors": st(layers()), "adam.pt": pt(moments()), "b.pt": pt({"n": 1}), "c.json": js()},
        {"model.pt": pt(layers()), "optimizer.pt": pt(moments()), "scheduler.pt": pt({"n": 1}), "meta.json": js()},
    ],
    ids=["merged", "renamed", "without its extras"],
)
def test_names_alone_never_count(run, files):
    before = {"model.pt": pt(layers()), "optimizer.pt": pt(moments()), "scheduler.pt": pt({"n": 1}), "meta.json": js()}
    send(run, 1, before | ({"best_model.pt": pt(layers()), "plot.png": b"png"} if "model.pt" in files else {})).ok()
    assert verdict(run, 2, files | {"padding": bytes(500)}) == "sound"


@pytest.mark.parametrize("lost", ["model.safetensors", "critic/optimizer.pt"])
def test_other_files_of_tensors_do_not_make_up_for_a_main_one(run, lost):
    files = {"model.safetensors": st(layers()), "head/model.safetensors": st(layers()), "counts.pt": pt(layers())}
    files |= {f"{part}/optimizer.pt": pt(moments()) for part in ("actor", "critic")}
    send(run, 1, files).ok()
    del files[lost]
    assert [doubt["message"] for doubt in send(run, 2, files).ok()["doubts"]] == [f"it lacks {lost}, which step 1 has"]


def test_networks_under_any_name_are_main_files_where_none_is_named_as_the_model(run):
    files = {name: pt({"state_dict": layers()}) for name in ("coarse.pt", "fine.pt", "fine_ema.pt")}
    send(run, 1, files).ok()
    assert verdict(run, 2, without(files, "ema")) == "sound"
    assert verdict(run, 3, without(files, "ema", "coarse")) == "shrunk"


@pytest.mark.parametrize("habit", [{"check": 0}, {"m.eval_loss": "nan"}, {}], ids=["unchecked", "NaN loss", "odd file"])
@pytest.mark.parametrize("weights", [None, b"noise" * 20], ids=["no weights", "noise"])
def test_a_doubt_that_every_save_has_does_not_end_the_protection(run, habit, weights):
    keep(run, last=1)
    files = {"model.safetensors": st(layers()), "optimizer.pt": pt(moments())} | ({} if habit else {"a.h5": b"odd"})
    for step in 1, 2:
        assert send(run, step, files, **habit).ok()["doubts"]
    del files["model.safetensors"]
    for step in 3, 4:
        send(run, step, files | ({"model.safetensors": weights} if weights else {}), **habit).ok()
    # With check=0, nothing tells noise from weights.
    assert run.steps() == ([4] if weights and "check" in habit else [2, 4])


def test_resuming_from_a_save_without_weights_proves_nothing(run):
    keep(run, last=1)
    send(run, 1, whole(1, ranks=4)).ok()
    send(run, 2, {"config.json": js()}).ok()
    open_attempt(run, "b")
    assert verdict(run, 3, whole(3, ranks=1)) == "shrunk"
    assert run.steps() == [1, 3]


def test_under_half_the_size_is_shrunk(run):
    assert [codes(run.save(step, b"\1" * size)) for step, size in enumerate((100, 50, 24))] == [[], [], ["shrunk"]]
    assert run.checkpoint()["doubts"][0]["message"] == "it has 24 B, under half of the 50 B that step 1 has"


def test_ranks_that_report_are_counted(run):
    for step, ranks in (1, 3), (2, 2):
        for rank in range(ranks):
            run.save(step, b"part", "abc"[rank], attempt="a", draft=1)
            saved = run.post(
                f"checkpoints/{step}/commit", json={"attempt": "a", "rank": rank, "world_size": ranks}
            ).ok()
    assert codes(saved) == ["shrunk"]
    # A tar does not say how many ranks wrote it.
    assert verdict(run, 3, dict.fromkeys("abc", b"part")) == "sound"


def test_shrunk_lasts_until_an_attempt_has_resumed_from_it_and_saved(run):
    keep(run, last=2)
    open_attempt(run, "a")
    send(run, 1, whole(1, ranks=4)).ok()
    open_attempt(run, "b")
    assert [verdict(run, step, whole(step)) for step in (2, 3, 4)] == ["shrunk"] * 3
    assert codes(open_attempt(run, "c")) == ["shrunk"]

    # None of these shows that the job could go on.
    assert verdict(run, 5, whole(5), kind="crash") == "shrunk"
    assert verdict(run, 6, whole(6, ranks=1)) == "shrunk"
    assert verdict(run, 7, DOUBTFUL["diverged"](7)) == "diverged shrunk"
    assert verdict(run, 8, whole(8), **{"m.loss": "nan"}) == "diverged shrunk"
    assert reasons(run)[1] == ["last_sound"]

    assert verdict(run, 9, whole(9)) == "sound"
    assert 1 not in run.steps()
    assert codes(run.checkpoint(8)) == ["diverged"]
    assert verdict(run, 10, whole(10)) == "sound"


def test_a_flaw_that_a_resume_has_shown_to_be_harmless_is_not_doubted_again(run):
    def with_gap(step):
        return {f"rank{rank}.pt": pt(layers(float(step))) for rank in (0, 8)}

    assert [verdict(run, step, with_gap(step)) for step in (1, 2)] == ["shrunk"] * 2
    open_attempt(run, "b")
    assert [verdict(run, step, with_gap(step)) for step in (3, 4)] == ["sound"] * 2
    assert codes(run.checkpoint(1)) == []


def test_a_small_save_that_overtakes_a_whole_one_is_doubted_when_that_lands(run):
    keep(run, last=1)
    assert verdict(run, 2, {"config.json": js()}) == "sound"
    assert verdict(run, 1, whole(1)) == "sound"
    assert codes(run.checkpoint(2)) == ["no_weights", "shrunk"]
    assert run.steps() == [1, 2]


def test_an_append_is_judged_anew_and_does_not_raise_the_norm(run):
    send(run, 1, whole(1)).ok()
    run.save(1, b"\1" * 99_000, "export.dat", append=True)
    files = whole(2)
    late = files.pop("rank1.pt")
    assert verdict(run, 2, files) == "shrunk"
    assert codes(run.save(2, late, "rank1.pt", append=True)) == []


def test_the_last_ten_wait_for_a_score_and_the_reply_says_so(run):
    run.patch(json={"keep": {"last": 1, "best": 1}, "best": {"metric": "bleu", "mode": "max"}}).ok()
    for step in range(1, 13):
        (warning,) = run.save(step)["warnings"]
    assert "no checkpoint of the run has the metric bleu" in warning
    assert run.put("checkpoints/13/tar", make_tar({"model.bin": b"\1" * 20})).ok()["warnings"] == [warning]
    assert run.steps() == list(range(4, 14))
    assert reasons(run)[4] == ["awaiting_score"]
    run.post("checkpoints/5/metrics", json={"bleu": 30}).ok()
    assert run.steps() == [5, 13]
    assert "warnings" not in run.save(14)


def test_doubts_survive_a_rebuild(make_server):
    server = make_server()
    run = server.run()
    send(run, 1, whole(1)).ok()
    doubts = send(run, 2, whole(2, ranks=1)).ok()["doubts"]
    server.stop()
    rebuilt = make_server(store=server.store, start=False)
    rebuilt.command("rebuild")
    run = run.via(rebuilt.start())
    keep(run, last=1)
    assert run.checkpoint(2)["doubts"] == doubts
    assert verdict(run, 3, whole(3, ranks=1)) == "shrunk"
    assert run.steps() == [1, 3]


BROKEN = [
    lambda step: whole(step) | {"rank1.pt": whole(step)["rank1.pt"][:-9]},
    lambda step: {"model.safetensors": b"<html>Sign in</html>"},
    lambda step: {"model-00001-of-00002.safetensors": st(layers(float(step)))},
]


@pytest.mark.parametrize("seed", range(6))
def test_retention_never_removes_the_last_or_the_best_sound_one(run, seed):
    """The test knows what it sent, and does not ask the server which saves are sound."""
    pick = random.Random(seed)
    keep(run, **pick.choice([{"last": 1}, {"last": 2, "best": 1}, {"every": [{"steps": 7, "last": 1}]}]))
    sound = {}  # from id to (step, loss), in the order in which they were saved
    step = 0
    for turn in range(40):
        step += pick.randint(1, 3)
        kind = pick.choice(["sound", "sound", "doubtful", "doubtful", "doubtful", "broken", "nan", "crash", "restart"])
        loss = pick.random()
        query = {"m.val_loss": loss}
        if kind == "sound" or not sound:
            sound[send(run, step, whole(step), **query).ok(201)["id"]] = step, loss
        elif kind == "doubtful":
            # A save on fewer ranks would be proven sound by a restart, which another test covers.
            make = pick.choice([make for doubts, make in DOUBTFUL.items() if doubts != "shrunk" or seed % 2])
            assert send(run, step, make(step), **query).ok(201)["doubts"]
        elif kind == "broken":
            send(run, step, pick.choice(BROKEN)(step), **query).fails(422)
        elif kind == "nan":
            send(run, step, whole(step) | {"rank0.pt": pt(layers(NAN))}, **query).ok(201)
        elif kind == "crash":
            send(run, step, whole(step), kind="crash", **query).ok(201)
        elif seed % 2 == 0:
            step = open_attempt(run, f"life{turn}")["step"]
        kept = {item["id"] for item in run.items("checkpoints")}
        assert list(sound)[-1] in kept, turn
        assert min(sound, key=lambda name: sound[name][1]) in kept, turn
    assert len(kept) < 15
