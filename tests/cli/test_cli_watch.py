"""watch, beside a job that the test plays."""

import json
import os
import shutil

import pytest
from cli_support import BRISK, MIB, digests_in, digests_of, name_of, write_tree
from layouts.layout_tools import layers, pt

from harness import SAMPLES, random_bytes, wait_until
from harness.support import spawn


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def save(out, name, data=None):
    """Writes a file as a careful job does."""
    write_tree(out, {"next.tmp": data or random_bytes(100)})
    os.replace(out / "next.tmp", out / name)
    return (out / name).read_bytes()


def sample(name):
    return (SAMPLES / name).read_bytes()


def test_a_file_is_taken_only_once_it_is_closed(watch, run, out):
    watcher = watch()
    out.mkdir()
    with (out / "step_1.pt").open("wb", buffering=0) as file:
        file.write(b"a format that nothing can check, ")
        watcher.says("step_1.pt is open for writing")
        file.write(b"written slowly")
    watcher.says("saved step 1")
    assert run.load() == b"a format that nothing can check, written slowly"
    assert run.steps(state="trashed") == []


def test_a_file_from_a_writer_that_cannot_be_seen_is_taken_once_it_is_whole(watch, run, out):
    data = sample("tagged-latest/step_5.pt")
    watcher = watch()
    write_tree(out, {"step_5.pt": data[:20000]})
    watcher.says("cut short")
    with (out / "step_5.pt").open("ab") as file:
        file.write(data[20000:])
    watcher.says("saved step 5")
    assert run.load() == data


def test_nothing_is_taken_before_it_has_settled(watch, run, out):
    save(out, "step_1.pt")
    watcher = watch("--settle", "1h")
    watcher.process.terminate()
    watcher.says("once the last save has settled")
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_a_folder_waits_for_its_last_rank_even_if_the_one_before_is_gone(watch, run, out):
    layout = SAMPLES / "pipeline-ranks"
    shutil.copytree(layout / "checkpoint_5", out / "checkpoint_5")
    watcher = watch()
    watcher.says("saved step 5")
    shutil.rmtree(out / "checkpoint_5")
    shutil.copytree(layout / "checkpoint_10", out / "checkpoint_10", ignore=shutil.ignore_patterns("prank_1_*"))
    watcher.says("where its neighbours have 2")
    assert run.steps() == [5]
    shutil.copytree(layout / "checkpoint_10", out / "checkpoint_10", dirs_exist_ok=True)
    watcher.says("saved step 10")
    assert digests_of(run.checkpoint(10)) == digests_in(layout / "checkpoint_10")
    assert run.steps(state="trashed") == []


def test_rotating_names_make_one_checkpoint_a_step(watch, run, out):
    watcher = watch()
    for step, name in (10, "ckpt_step_10.pt"), (15, "last.pt.prev"), (20, "last.pt"):
        for alias in "last.pt", "best.pt":
            if (out / alias).exists():
                os.replace(out / alias, out / f"{alias}.prev")
            save(out, alias, sample(f"single-file-prev/{name}"))
        watcher.says(f"saved step {step}")
    assert watcher.stop().count("saved step") == 3
    assert run.steps() == [10, 15, 20]


@pytest.mark.parametrize("rotation", ["deleted", "renamed", "overwritten"])
def test_a_file_that_is_rotated_away_mid_upload(watch, run, server, out, make_relay, rotation):
    relay = make_relay(server.url, hold_after=MIB)
    first = save(out, "step_1.pt", random_bytes(24 * MIB))
    watcher = watch(CKPT_URL=relay.url)
    relay.wait_held()
    if rotation == "overwritten":
        (out / "step_1.pt").write_bytes(first := b"written again in place")
    elif rotation == "renamed":
        os.replace(out / "step_1.pt", out / "step_1.pt.prev")
    else:
        os.remove(out / "step_1.pt")
    second = save(out, "step_2.pt")
    relay.release()
    watcher.says("saved step 2")
    watcher.stop()
    assert (run.load(1), run.load()) == (first, second)
    assert [event["step"] for event in run.items("events", action="saved")] in ([1, 2], [2, 1])


def test_pruned_steps_do_not_come_back(watch, run, out):
    run.patch(json={"keep": {"last": 1}}).ok()
    for step in 1, 2, 3:
        save(out, f"step_{step}.pt")
    first = watch()
    first.says("saved step 3")
    first.stop()
    second = watch("--json")
    second.says('"step_3.pt"')
    os.utime(out / "step_1.pt")
    save(out, "step_4.pt")
    rows = [json.loads(line) for line in second.stop().splitlines() if line.startswith("{")]
    assert [(row["step"], row["result"]) for row in rows] == [
        (1, "gone"),
        (2, "gone"),
        (3, "present"),
        (1, "gone"),
        (4, "saved"),
    ]
    assert run.steps() == [4]


def test_a_watcher_follows_a_rename(watch, server, run, out):
    watcher = watch()
    save(out, "step_10.pt")
    watcher.says("saved step 10")
    run.post("rename", json={"to": "better"}).ok()
    for step in 20, 30:
        save(out, f"step_{step}.pt")
        watcher.says(f"saved step {step}")
    again = save(out, "step_20.pt")
    watcher.says("a new attempt starts here")
    assert f"the saves go to {run.project}/better" in watcher.stop()
    renamed = server.run(run.project, "better")
    assert (renamed.load(), renamed.get().ok()["activity"]) == (again, "ended")


def test_a_job_that_goes_back_starts_a_new_attempt(watch, run, out):
    watcher = watch()
    for step in 10, 20, 30:
        save(out, f"step_{step}.pt")
        watcher.says(f"saved step {step}")
    old = run.checkpoint()
    for step in 20, 30:
        data = save(out, f"step_{step}.pt")
        wait_until(lambda data=data: run.load() == data, f"the new step {step} to be latest")
    assert watcher.stop().count("new attempt") == 1
    assert run.checkpoint(old["id"])["state"] == "complete"
    assert run.checkpoint(20)["attempt"] == run.checkpoint(30)["attempt"] != old["attempt"]


def test_a_best_that_is_filed_late_does_not_move_latest(watch, run, out):
    watcher = watch()
    save(out, "step_15.pt", sample("tagged-latest/step_15.pt"))
    watcher.says("saved step 15")
    save(out, "best.pt", sample("tagged-latest/step_10.pt"))
    watcher.says("saved step 10")
    assert run.checkpoint()["step"] == 15


def test_it_takes_the_last_save_and_ends_with_the_job(watch, run, out):
    job = spawn(["sleep", "600"])
    watcher = watch("--pid", job.pid, "--interval", "1h")
    data = save(out, "crash_step_7.pt")
    job.kill()
    job.wait()
    watcher.ends()
    assert (run.checkpoint()["kind"], run.load()) == ("crash", data)


def test_it_outlasts_an_outage(lone_ckpt, make_server, out):
    server = make_server()
    watcher = lone_ckpt.start("watch", out, "p/r", *BRISK, "--retry-for", "0s", CKPT_URL=server.url)
    watcher.says("watching")
    server.kill()
    data = save(out, "step_1.pt")
    watcher.says("still watching")
    server.start()
    watcher.says("saved step 1")
    assert server.run("p", "r").load() == data


@pytest.mark.parametrize("first_life", [[10], [10, 20]])
def test_a_job_that_starts_again_is_a_new_attempt_whichever_file_is_largest(watch, run, out, first_life):
    watcher = watch()
    for step in first_life:
        write_tree(out / f"step_{step}", {"tokenizer.json": b"{}" + b" " * 5000, "adapter.pt": random_bytes(100)})
        watcher.says(f"saved step {step}")
    old = run.checkpoint(10)
    data = save(out / "step_10", "adapter.pt")
    watcher.says("new attempt")
    assert run.load(path="adapter.pt") == data
    assert run.checkpoint(old["id"])["state"] == "complete"


@pytest.mark.parametrize(
    "names",
    [["best.pt"] * 3, ["epoch=0-loss=0.5.ckpt", "epoch=0-loss=0.6.ckpt"]],
    ids=["only a best", "a score in the name"],
)
def test_a_restart_is_seen_under_any_name(watch, run, out, names):
    watcher = watch()
    for step, name in zip([10, 20], names[:-1], strict=False):
        save(out, name, pt({"state_dict": layers(), "global_step": step}))
        watcher.says(f"saved step {step}")
    data = save(out, names[-1], pt({"state_dict": layers(-1.0), "global_step": 10}))
    watcher.says("new attempt")
    assert run.load() == data


def test_a_file_that_only_one_save_had_is_not_waited_for(watch, run, out):
    watcher = watch()
    for step in 1, 2, 3, 4:
        names = ["model.pt", "optimizer.pt"] if step == 2 else ["model.pt"]
        write_tree(out / "next.tmp", {name: random_bytes(100) for name in names})
        os.replace(out / "next.tmp", out / f"step_{step}")
        watcher.says(f"saved step {step}")
        shutil.rmtree(out / f"step_{step}")
    assert run.steps() == [1, 2, 3, 4]


def test_it_ends_by_saying_that_the_newest_was_left_out(watch, out):
    watcher = watch("--json")
    save(out, "step_1.pt")
    write_tree(out, {"step_2.pt": b""})
    watcher.says('"torn"')
    assert watcher.stop().splitlines()[-1].startswith("the newest save, step_2.pt, was left out")


def test_a_second_run_is_named_or_with_each_run_followed(watch, run, server, out):
    save(out / "version_0", "step_1.pt")
    one, each = watch(), watch("--each-run")
    one.says("saved step 1")
    save(out / "version_1", "step_2.pt")
    each.says(f"saved step 2 of {name_of(run)}-version_1")
    assert one.stop().splitlines()[-1].startswith("the newest save, in version_1, was left out")
    assert (run.steps(), server.run(run.project, "run-version_0").steps()) == ([1], [1])


def test_an_unchanged_folder_costs_no_request(ckpt, watch, run, server, out, make_relay):
    save(out, "step_1.pt")
    ckpt("import", out, name_of(run))
    relay = make_relay(server.url)
    watcher = watch("--json", "--settle", "300ms", CKPT_URL=relay.url)
    sent = relay.bytes["up"]
    watcher.says("present")
    watcher.stop()
    assert relay.bytes["up"] == sent
