"""push and pull against the real server, through cuts and restarts."""

import json
import re
import struct

import pytest
from cli_support import MIB, digests_in, digests_of, name_of, read_tree, write_tree

from harness import SAMPLES, curl, in_parallel, random_bytes, sha256, shared_cases, wait_until
from harness.wire import leave_wrong_start

pytestmark = pytest.mark.concurrent  # files travel on many threads

BIG = 24 * MIB


@pytest.fixture
def big(tmp_path):
    return write_tree(tmp_path / "big", {"weights.dat": random_bytes(BIG)})


def test_a_folder_goes_there_and_back(ckpt, run, tmp_path):
    files = {"a.dat": random_bytes(MIB), "empty": b"", "deep/er/é 1+1 #?%.txt": b"x", ".hidden": b"x", "-dash": b"y"}
    source = write_tree(tmp_path / "source", files)
    options = [
        "--step",
        7,
        "-m",
        "val_loss=1.5",
        "-mlr=1e-3",
        "--tag",
        "v1",
        "--attempt",
        "job.0",
        "--meta",
        '{"seed": 1}',
    ]
    saved = ckpt.json("push", source, name_of(run), *options)
    assert saved == run.checkpoint("v1")
    assert (saved["step"], saved["attempt"], saved["metrics"]) == (7, "job.0", {"val_loss": 1.5, "lr": 0.001})
    assert saved["meta"]["seed"] == 1
    assert digests_of(saved) == digests_in(source)

    result = ckpt("pull", name_of(run), "new/dest")
    assert read_tree(tmp_path / "new" / "dest") == files
    assert (result.stderr, result.stdout.count("\n")) == ("", 1)


def test_several_paths_keep_their_names(ckpt, run, tmp_path):
    write_tree(tmp_path, {"in/a": b"1", "in/sub/b": b"2", "other/a": b"3"})
    (tmp_path / "link").symlink_to("other/a")
    assert sorted(digests_of(ckpt.json("push", "in/a", "in/sub/", "link", name_of(run), "-s1"))) == [
        "a",
        "link",
        "sub/b",
    ]
    assert "both be saved as a" in ckpt.fails(2, "push", "in/a", "other/a", name_of(run), "-s2")
    assert "does not exist" in ckpt.fails(4, "push", "absent", name_of(run), "-s2")


def test_the_step_comes_from_the_name_or_from_inside(ckpt, run, tmp_path):
    assert ckpt.json("push", SAMPLES / "hf-trainer" / "checkpoint-10", name_of(run))["step"] == 10
    assert ckpt.json("push", SAMPLES / "single-file-prev" / "last.pt", name_of(run))["step"] == 20
    write_tree(tmp_path, {"notes.txt": b"no step"})
    assert "--step" in ckpt.fails(2, "push", "notes.txt", name_of(run))


def test_a_repeat_is_fine_and_other_files_need_replace(ckpt, run, tmp_path):
    write_tree(tmp_path, {"one/f": b"1", "two/f": b"2"})
    first = ckpt.json("push", "one", name_of(run), "-s1")
    assert ckpt.json("push", "one", name_of(run), "-s1") == first
    assert "--replace" in ckpt.fails(6, "push", "two", name_of(run), "-s1")
    ckpt("push", "two", name_of(run), "-s1", "--replace")
    assert run.load() == b"2"


def test_a_torn_file_is_refused_unless_unchecked(ckpt, run, tmp_path):
    torn = (SAMPLES / "tagged-latest" / "step_5.pt").read_bytes()[:20000]
    write_tree(tmp_path, {"model.pt": torn})
    error = ckpt.fails(7, "push", "model.pt", name_of(run), "-s5")
    assert "model.pt" in error
    assert "--no-check" in error
    ckpt.fails(3, "pull", name_of(run))
    ckpt("push", "model.pt", name_of(run), "-s5", "--no-check")
    assert run.load() == torn


def test_what_the_other_side_has_is_skipped(ckpt, run, server, tmp_path, make_relay):
    source = write_tree(tmp_path / "source", {"same": random_bytes(MIB), "changes": b"1"})
    ckpt("push", source, name_of(run), "-s1")
    ckpt("pull", name_of(run), "dest")
    write_tree(source, {"changes": b"2"})
    relay = make_relay(server.url)
    ckpt("push", source, name_of(run), "-s2", CKPT_URL=relay.url)
    assert "1 already there" in ckpt("pull", name_of(run), "dest", CKPT_URL=relay.url).stdout
    assert read_tree(tmp_path / "dest") == read_tree(source)
    assert sum(relay.bytes.values()) < MIB / 10


def test_include_and_exclude(ckpt, run, tmp_path):
    run.save_files(1, {"a.json": b"1", "b.json": b"2", "c.dat": b"3"})
    ckpt("pull", name_of(run), "dest", "--include", "*.json", "--exclude", "b*")
    assert read_tree(tmp_path / "dest") == {"a.json": b"1"}
    ckpt.fails(4, "pull", name_of(run), "dest", "--include", "*.pt")


def test_nothing_saved_yet_has_its_own_status(ckpt, run, tmp_path):
    assert "hint: " in ckpt.fails(3, "pull", name_of(run), "dest")
    assert not (tmp_path / "dest").exists()
    run.save(1)
    ckpt.fails(4, "pull", f"{name_of(run)}@2")
    ckpt.fails(4, "pull", f"{name_of(run)}@best")


def test_weights_alone(ckpt, run, tmp_path):
    ckpt("push", SAMPLES / "tagged-latest" / "step_5.pt", name_of(run))
    ckpt("pull", name_of(run), "dest", "--weights")
    assert read_tree(tmp_path / "dest") == {"model.safetensors": run.get("checkpoints/5/weights.safetensors").ok()}
    ckpt("pull", name_of(run), "small.safetensors", "-w", "--drop", "*_cached", "--drop", "attn.*")
    data = (tmp_path / "small.safetensors").read_bytes()
    names = set(json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])) - {"__metadata__"}
    assert names == {"embed.weight", "norm.weight", "norm.bias", "head.weight"}


def test_ranks_may_pull_into_one_folder(ckpt, run, tmp_path):
    files = {f"shard{i}": random_bytes(MIB) for i in range(3)}
    run.save_files(1, files)
    in_parallel(lambda _: ckpt("pull", name_of(run), "dest"), range(4))
    assert read_tree(tmp_path / "dest") == files


def test_a_killed_push_goes_on_where_it_stopped(ckpt, run, server, big, make_relay):
    relay = make_relay(server.url, hold_after=BIG * 2 // 3)
    push = ckpt.start("push", big, name_of(run), "-s1", CKPT_URL=relay.url)
    relay.wait_held()
    push.kill()
    relay.cut()
    upload = f"/v1/uploads/{run.project}/{sha256(big / 'weights.dat')}"
    wait_until(lambda: server.get(upload).ok()["offset"] > BIG / 2)
    ckpt.fails(3, "pull", name_of(run))

    again = make_relay(server.url)
    assert digests_of(ckpt.json("push", big, name_of(run), "-s1", CKPT_URL=again.url)) == digests_in(big)
    assert again.bytes["up"] < BIG / 2


def test_a_killed_pull_spoils_nothing_and_goes_on(ckpt, run, server, big, tmp_path, make_relay):
    ckpt("push", big, name_of(run), "-s1")
    dest = write_tree(tmp_path / "dest", {"weights.dat": b"the last good one"})
    relay = make_relay(server.url, hold_after=BIG * 2 // 3)
    pull = ckpt.start("pull", name_of(run), dest, CKPT_URL=relay.url)
    wait_until(lambda: any(file.stat().st_size > BIG * 0.6 for file in dest.glob(".ckpt-partial/*")))
    pull.kill()
    assert (dest / "weights.dat").read_bytes() == b"the last good one"

    again = make_relay(server.url)
    ckpt("pull", name_of(run), dest, CKPT_URL=again.url)
    assert digests_in(dest) == digests_in(big)
    assert again.bytes["down"] < BIG / 2


def test_transfers_outlast_a_server_crash(lone_ckpt, make_server, big, tmp_path, make_relay):
    server = make_server()
    for arguments in ["push", big, "p/r", "-s1"], ["pull", "p/r", "dest"]:
        relay = make_relay(server.url, hold_after=BIG // 2)
        transfer = lone_ckpt.start(*arguments, CKPT_URL=relay.url)
        relay.wait_held()
        server.kill()
        relay.cut()
        transfer.says("retrying")
        server.start()
        transfer.ends()
    assert digests_in(tmp_path / "dest") == digests_in(big)
    assert relay.bytes["down"] < BIG * 1.2


def test_a_file_that_changes_during_a_push_is_not_saved(ckpt, run, server, big, make_relay):
    relay = make_relay(server.url, hold_after=MIB)
    push = ckpt.start("push", big, name_of(run), "-s1", CKPT_URL=relay.url)
    relay.wait_held()
    with (big / "weights.dat").open("ab") as file:
        file.write(b"more")
    relay.release()
    assert "changed while it was being read" in push.ends(6)
    ckpt.fails(3, "pull", name_of(run))


def test_a_terminal_gets_a_bar_with_rate_and_time_left(ckpt, run, server, big, make_relay):
    relay = make_relay(server.url, hold_after=MIB)
    screen = ckpt.at_terminal(
        "push", big, name_of(run), "-s1", CKPT_URL=relay.url, when=("Uploading.* left", lambda _: relay.release())
    )
    assert re.search(r"\rUploading █*░+ +\d+%  [\d.]+ \w+ of 24(\.0)? MiB  [\d.]+ \w+/s  \w+ left", screen)
    assert re.search(r"\r\x1b\[KSaved \S+@1 ", screen)


@shared_cases.each_choice()
def test_pull_chooses_as_the_table_says(ckpt, run, tmp_path, choice):
    run.save_files(1, shared_cases.FILES)
    options = [
        word for name in ("include", "exclude") for pattern in getattr(choice, name) for word in (f"--{name}", pattern)
    ]
    ckpt("pull", name_of(run), "dest", *options, status=0 if choice.chosen else 4)
    assert sorted(read_tree(tmp_path / "dest")) == choice.chosen


def test_a_push_starts_again_if_a_cut_upload_left_wrong_bytes(ckpt, server, run, tmp_path):
    data = random_bytes(MIB)
    leave_wrong_start(server, run.project, data)
    ckpt("push", write_tree(tmp_path / "save", {"model": data}), name_of(run), "--step", 1)
    assert run.load() == data


@pytest.mark.parametrize("paths", [[".ckpt-partial"], [".ckpt-partial/x", ".ckpt-partial-1/y", "a/.ckpt-partial/z"]])
def test_files_named_like_the_staging_folder_come_back_and_go_up_again(ckpt, run, tmp_path, paths):
    files = {path: random_bytes(10) for path in ["model", *paths]}
    run.save_files(1, files)
    for options in ([], [], ["--include", "model"]):
        ckpt("pull", name_of(run), "dest", *options)
        assert read_tree(tmp_path / "dest") == files
    ckpt("push", "dest", name_of(run), "--step", 2)
    assert digests_of(run.checkpoint(2)) == digests_of(run.checkpoint(1))


def test_only_unfinished_downloads_are_cleared_away_or_left_out(ckpt, run, tmp_path):
    dest = write_tree(tmp_path / "dest", {".ckpt-partial/mine": b"kept", ".ckpt-partial/" + "a" * 64: b"unfinished"})
    ckpt("push", dest, name_of(run), "--step", 1)
    assert list(digests_of(run.checkpoint(1))) == [".ckpt-partial/mine"]
    run.save(2, b"weights", "model")
    ckpt("pull", name_of(run), dest)
    assert read_tree(dest) == {".ckpt-partial/mine": b"kept", "model": b"weights"}


@pytest.mark.parametrize("path", ["n" * 300, "n" * 256 + "/file", "模" * 86], ids=["file", "folder", "bytes"])
@pytest.mark.parametrize("check", [True, False])
def test_a_name_that_no_disk_takes_gets_a_warning_and_a_way_to_it(ckpt, run, tmp_path, path, check):
    longest = "m" * 255
    [warning] = run.save_files(1, {path: b"long", longest: b"fits"}, check=check)["meta"]["found"]["warnings"]
    assert warning.startswith(f"{path} has a name of over 255 bytes")
    error = ckpt.fails(1, "pull", name_of(run), "dest")
    assert "too long" in error
    assert not (tmp_path / "dest").exists()
    assert curl("-f", error.partition("curl -f -o NAME ")[2].strip()).stdout == b"long"
    ckpt("pull", name_of(run), "dest", "--exclude", path)
    assert read_tree(tmp_path / "dest") == {longest: b"fits"}
