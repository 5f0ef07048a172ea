"""pull against a server that lies, and into a folder that holds traps."""

import os
import re
import subprocess

import pytest
from cli_support import CKPT, read_tree, write_tree

from harness import clean_env

GOOD = {"model.pt": b"new weights", "sub/optimizer.pt": b"new state"}


@pytest.fixture
def outside(tmp_path):
    return write_tree(tmp_path / "outside", {"precious": b"keep me"})


@pytest.mark.parametrize("path", ["../x", "a/../../x", "ABSOLUTE", "", ".", "a//b", "a\\b", "a\x1b[2Jb", "ok/below"])
def test_an_unsafe_listing_writes_nothing(lone_ckpt, make_mock, tmp_path, path):
    path = str(tmp_path / "x") if path == "ABSOLUTE" else path
    mock = make_mock({"ok": b"fine", path: b"evil"})
    error = lone_ckpt.fails(7, "pull", "p/r", "dest", CKPT_URL=mock.url)
    assert "not a safe place" in error
    assert "\x1b" not in error
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("served", [b"NEW STATE", b"new", b"", b"new state and more"])
def test_wrong_bytes_spoil_no_good_file(lone_ckpt, make_mock, tmp_path, served):
    old = {"model.pt": b"old weights", "sub/optimizer.pt": b"old state"}
    dest = write_tree(tmp_path / "dest", old)
    mock = make_mock(GOOD, served={"sub/optimizer.pt": served})
    assert "sub/optimizer.pt" in lone_ckpt.fails(7, "pull", "p/r", dest, CKPT_URL=mock.url)
    assert read_tree(dest) == old
    assert sorted(os.listdir(dest)) == ["model.pt", "sub"]


def test_a_failed_pull_leaves_no_new_folder(lone_ckpt, make_mock, tmp_path):
    mock = make_mock(GOOD, served={"model.pt": b"bad weights"})
    lone_ckpt.fails(7, "pull", "p/r", "dest", CKPT_URL=mock.url)
    assert not (tmp_path / "dest").exists()


def test_the_ref_is_resolved_once(lone_ckpt, make_mock, tmp_path):
    mock = make_mock(GOOD)
    lone_ckpt("pull", "p/r@best", "dest", CKPT_URL=mock.url)
    assert read_tree(tmp_path / "dest") == GOOD
    assert [request.path.split("/")[6] for request in mock.requests] == ["best", mock.ID, mock.ID]


@pytest.mark.parametrize("link", ["sub", ".ckpt-partial"])
def test_a_linked_folder_is_not_followed(lone_ckpt, make_mock, tmp_path, outside, link):
    (tmp_path / "dest").mkdir()
    (tmp_path / "dest" / link).symlink_to(outside)
    assert "symbolic link" in lone_ckpt.fails(6, "pull", "p/r", "dest", CKPT_URL=make_mock(GOOD).url)
    assert read_tree(outside) == {"precious": b"keep me"}
    assert os.listdir(tmp_path / "dest") == [link]


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_linked_file_is_replaced_not_written_through(lone_ckpt, make_mock, tmp_path, outside, make_link):
    (tmp_path / "dest").mkdir()
    make_link(outside / "precious", tmp_path / "dest" / "model.pt")
    lone_ckpt("pull", "p/r", "dest", CKPT_URL=make_mock(GOOD).url)
    assert read_tree(tmp_path / "dest") == GOOD
    assert read_tree(outside) == {"precious": b"keep me"}


def test_dest_itself_may_be_a_link(lone_ckpt, make_mock, tmp_path, outside):
    (tmp_path / "dest").symlink_to(outside)
    lone_ckpt("pull", "p/r", "dest", CKPT_URL=make_mock(GOOD).url)
    assert read_tree(outside) == GOOD | {"precious": b"keep me"}


def test_a_folder_in_a_files_place_stops_the_pull_before_any_change(lone_ckpt, make_mock, tmp_path):
    old = {"model.pt": b"old", "sub/optimizer.pt/inner": b"x"}
    dest = write_tree(tmp_path / "dest", old)
    assert "is a folder" in lone_ckpt.fails(6, "pull", "p/r", dest, CKPT_URL=make_mock(GOOD).url)
    assert read_tree(dest) == old


@pytest.fixture
def staged(lone_ckpt, make_mock, tmp_path):
    """The staged file that a pull of one file left when the server stopped half way, and a server that is whole."""
    mock = make_mock({"model.pt": b"0123456789"})

    def stop_half_way(request):
        request.reply(200, b"01234", {"Content-Length": 10})

    mock.answer_files = stop_half_way
    lone_ckpt.fails(8, "pull", "p/r", "dest", "--retry-for", "0s", CKPT_URL=mock.url)
    mock.answer_files = None
    assert os.listdir(tmp_path / "dest") == [".ckpt-partial"]
    (file,) = (tmp_path / "dest" / ".ckpt-partial").iterdir()
    assert file.read_bytes() == b"01234"
    return file, mock


def test_a_server_that_ignores_the_range_is_taken_from_the_start(lone_ckpt, staged, tmp_path):
    _, mock = staged
    lone_ckpt("pull", "p/r", "dest", CKPT_URL=mock.url)
    assert mock.requests[-1].headers["Range"] == "bytes=5-"
    assert read_tree(tmp_path / "dest") == {"model.pt": b"0123456789"}


def test_bad_staged_bytes_are_fetched_again(lone_ckpt, staged, tmp_path):
    file, mock = staged
    file.write_bytes(bytes(10))
    lone_ckpt("pull", "p/r", "dest", CKPT_URL=mock.url)
    assert read_tree(tmp_path / "dest") == {"model.pt": b"0123456789"}


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_link_among_the_staged_files_is_not_written_through(lone_ckpt, staged, tmp_path, outside, make_link):
    file, mock = staged
    file.unlink()
    make_link(outside / "precious", file)
    lone_ckpt("pull", "p/r", "dest", CKPT_URL=mock.url)
    assert read_tree(tmp_path / "dest") == {"model.pt": b"0123456789"}
    assert read_tree(outside) == {"precious": b"keep me"}


@pytest.mark.parametrize(
    ("status", "body", "exit_status"),
    [
        (404, {"error": {"code": "no_checkpoint", "message": "m", "hint": "h"}}, 3),
        (404, {"error": {"code": "no_such_ref", "message": "m", "hint": "h"}}, 4),
        (409, {"error": {"code": "no_healthy_checkpoint", "message": "m", "hint": "h"}}, 6),
        (403, {"error": {"code": "forbidden", "message": "m", "hint": "h"}}, 5),
        (503, {"error": {"code": "storage_unavailable", "message": "m", "hint": "h"}}, 8),
        (404, b"<html>no such page</html>", 1),
        (502, b"<html>bad gateway</html>", 8),
        (200, b"<html>please sign in</html>", 1),
        (200, {"id": "../../tokens", "files": []}, 1),
    ],
)
def test_only_no_checkpoint_means_a_fresh_start(lone_ckpt, make_mock, status, body, exit_status):
    mock = make_mock(answer=lambda request: request.reply(status, body))
    assert "error: " in lone_ckpt.fails(exit_status, "pull", "p/r", "--retry-for", "0s", CKPT_URL=mock.url)


def test_all_files_are_synced_before_any_is_renamed_and_their_folders_after(make_mock, tmp_path):
    mock = make_mock({"a": b"1", "b": b"2", "sub/c": b"3"})
    (tmp_path / "dest" / "sub").mkdir(parents=True)
    trace = ["strace", "-f", "-y", "-o", "trace", "-e", "trace=fsync,renameat,renameat2"]
    env = clean_env(CKPT_URL=mock.url, XDG_CONFIG_HOME=tmp_path, ASAN_OPTIONS="detect_leaks=0")  # that needs ptrace too
    subprocess.run([*trace, CKPT, "pull", "-qj1", "p/r", "dest"], cwd=tmp_path, env=env, check=True)
    calls = re.findall(r'fsync\(\d+<.*/(\w+)>|rename.*"(\w)"', (tmp_path / "trace").read_text())
    steps = [f"rename {name}" if name else "sync file" if len(path) == 64 else f"sync {path}" for path, name in calls]
    assert steps[-8:] == [*["sync file"] * 3, "rename a", "rename b", "sync dest", "rename c", "sync sub"]
