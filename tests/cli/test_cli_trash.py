"""`ckpt ls --trash` and `ckpt purge`."""

import os

import pytest
from cli_support import name_of

from harness import random_bytes


@pytest.fixture
def trashed(server, run):
    """A checkpoint of 1000 bytes and a run of 20 in the project's trash."""
    scratch = server.run(run.project, "scratch")
    run.save(1, random_bytes(1000))
    run.save(2)
    scratch.save(1, random_bytes(20))
    return run.delete("checkpoints/1").ok(), scratch.delete().ok()


def left(run):
    return [item["run"] for item in run.items("/v1/trash", project=run.project)]


def test_ls_shows_runs_and_checkpoints_with_their_expiry(ckpt, run, trashed):
    times = [f"{item['trashed_at'][:19]}Z {item['expires_at'][:19]}Z" for item in trashed]
    lines = [" ".join(line.split()) for line in ckpt("ls", run.project, "--trash").stdout.splitlines()]
    assert lines == [
        "RUN STEP ID CAUSE SIZE FREES TRASHED EXPIRES",
        f"{name_of(run)} 1 {trashed[0]['id'][:8]} deleted 1000 B 1000 B {times[0]}",
        f"{run.project}/scratch all - deleted 20 B 20 B {times[1]}",
    ]
    assert len(ckpt("ls", f"{run.project}/scratch", "--trash").stdout.splitlines()) == 2
    assert [item["run"] for item in ckpt.json("ls", "--trash") if item["project"] == run.project] == ["run", "scratch"]
    assert [item["expires_at"] for item in ckpt.json("ls", run.project, "--trash")] == [trashed[1]["expires_at"]]
    ckpt.fails(4, "ls", f"{run.project}/typo", "--trash")


def test_rm_says_when_the_bytes_are_freed(ckpt, run):
    saved = run.save(1)
    notice = ckpt("rm", f"{name_of(run)}@1").stderr
    assert run.checkpoint(saved["id"])["expires_at"][:19] in notice
    assert f"`ckpt purge {name_of(run)}`" in notice


@pytest.mark.usefixtures("trashed")
def test_purge_removes_nothing_unless_it_is_confirmed(ckpt, run):
    assert "Would remove 1 run and 2 checkpoints for good, and free 1020 B" in ckpt("purge", run.project, "-n").stdout
    assert "--yes" in ckpt.fails(2, "purge", run.project, stdin="y\n")
    assert "--all" in ckpt.fails(2, "purge", "--yes")
    ckpt.fails(2, "purge", f"{name_of(run)}@1", "--yes")
    ckpt.fails(2, "purge", run.project, "--before", "noon", "--yes")
    assert "Nothing was removed" in ckpt.at_terminal(
        "purge", run.project, when=("Go on", lambda fd: os.write(fd, b"\n"))
    )
    assert left(run) == ["run", "scratch"]

    assert ckpt.json("purge", f"{run.project}/scratch", "--yes")["freed_bytes"] == 20
    assert "Removed 1 checkpoint for good, and freed 1000 B" in ckpt("purge", run.project, "-y").stdout
    assert "nothing to purge" in ckpt("purge", run.project).stdout


@pytest.mark.usefixtures("trashed")
def test_purge_takes_only_what_it_showed(ckpt, run):
    def delete_more_and_agree(terminal):
        run.delete("checkpoints/2").ok()
        os.write(terminal, b"y\n")

    screen = ckpt.at_terminal("purge", run.project, when=("Go on", delete_more_and_agree))
    assert "Removed 1 run and 2 checkpoints" in screen
    assert run.steps(state="trashed") == [2]


def test_older_than_goes_by_the_time_in_the_trash(ckpt, server, run, trashed):
    server.sql("UPDATE checkpoints SET trashed_at = trashed_at - interval '3h' WHERE id = %s", trashed[0]["id"])
    assert "Not old enough: 1 item" in ckpt("purge", run.project, "--older-than", "2h", "--yes").stderr
    assert left(run) == ["scratch"]


def test_purge_all_says_what_stays(lone_ckpt, make_server):
    server = make_server()
    for project in ("p", "q"):
        server.run(project).save(1, attempt="a")
    server.run("p").post("claims", json={"metric": "mmlu", "worker": "w"}).ok(200)
    for project in ("p", "q"):
        server.run(project).save(1, attempt="a", replace=True)
    assert "stays, since it is in use: leased" in lone_ckpt("purge", "--all", "--yes", CKPT_URL=server.url).stderr
    assert [item["project"] for item in server.items("/v1/trash")] == ["p"]
