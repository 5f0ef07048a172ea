"""`include` and `exclude` mean in the package what they mean to the server."""

import random

import pytest

import ckpt
from ckpt._patterns import matching
from harness.shared_cases import FILES, each_choice


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.once
@each_choice()
def test_a_download_and_a_save_choose_as_the_table_says(new_run, run, tmp_path, choice):
    run.save_files(1, FILES)
    job = new_run()
    options = {"include": choice.include or None, "exclude": choice.exclude}
    whole = job.checkpoint().download(tmp_path / "whole")
    if not choice.chosen:
        with pytest.raises(ckpt.Error, match="no_file"):
            job.checkpoint().download(tmp_path / "part", **options)
        with pytest.raises(ValueError, match="no files"):
            job.save_folder(2, whole, **options)
        return
    assert files_in(job.checkpoint().download(tmp_path / "part", **options)) == choice.chosen
    job.save_folder(2, whole, **options)
    assert job.checkpoint(2).files == choice.chosen


def test_one_pattern_needs_no_list_and_an_empty_list_includes_nothing():
    assert matching(["a", "b", "ab"], "a*", "ab") == ["a"]
    assert matching(["a"], "", "") == ["a"]
    assert matching(["a"], []) == []


def test_random_patterns_choose_what_the_server_chooses(run):
    paths = sorted(["a", "b/a", "b/]/é", "[a]", "-", "!", "^a", "é", "模a", "1", "ab", ":]", "*", "[/a"])
    run.save_files(1, dict.fromkeys(paths, b"bytes"))
    pieces = [*"ab[[[]]]!^-\\*?/:é模", "[:alpha:]", "[:punct:]", "[:nothing:]", "a-é"]
    chance = random.Random(1)
    partial = 0
    for _ in range(1500):
        pattern = "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        pattern = chance.choice(["{}", "{}*", "[{}]", "*[{}]*"]).format(pattern)
        reply = run.get("checkpoints/1/sha256sums", include=pattern)
        chosen = [] if reply.status == 404 else [line[66:].removeprefix("./") for line in reply.text.splitlines()]
        assert matching(paths, pattern) == chosen, pattern
        partial += 0 < len(chosen) < len(paths)
    assert partial > 300


@pytest.mark.parametrize("path", ["n" * 300, "n" * 300 + "/file"], ids=["file", "folder"])
def test_a_name_that_no_disk_takes_can_be_left_out(new_run, run, tmp_path, path):
    run.save_files(1, {path: b"long", ".ckpt-partial/x": b"hidden"})
    checkpoint = new_run().checkpoint()
    with pytest.raises(ckpt.Error, match=r"(?s)too long.*bad_path.*exclude="):
        checkpoint.download(tmp_path / "dest")
    assert files_in(checkpoint.download(tmp_path / "dest", exclude=path)) == [".ckpt-partial/x"]
