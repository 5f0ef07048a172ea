"""Renaming a run, and deleting a project."""

import os

from cli_support import name_of, write_tree


def test_rename_takes_a_name_with_or_without_its_project(ckpt, server, run):
    saved = run.save(1)
    assert ckpt("rename", name_of(run), "second").stdout == f"Renamed {name_of(run)} to {run.project}/second\n"
    assert ckpt.json("rename", f"{run.project}/second", f"{run.project}/third")["run"] == "third"
    assert server.run(run.project, "third").checkpoint()["id"] == saved["id"]
    assert ckpt("show", name_of(run)).stdout.split()[:2] == ["run", f"{run.project}/third"]
    assert "third" in ckpt.fails(6, "rm", "-r", name_of(run))


def test_the_old_name_takes_saves_but_no_new_attempt(ckpt, server, run, tmp_path):
    ckpt("import", write_tree(tmp_path / "out", {"step_1.pt": b"one"}), name_of(run))
    ckpt("rename", name_of(run), "better")
    ckpt("import", write_tree(tmp_path / "out", {"step_2.pt": b"two"}), name_of(run))
    write_tree(tmp_path, {"step_3.pt": b"three"})
    assert "better" in ckpt.fails(6, "push", "step_3.pt", name_of(run), "--attempt", "new")
    ckpt("push", "step_3.pt", name_of(run))
    assert server.run(run.project, "better").steps() == [1, 2, 3]


def test_a_project_is_deleted_only_when_that_is_confirmed(ckpt, run):
    def type_in(answer):
        return ("Type its name", lambda terminal: os.write(terminal, f"{answer}\n".encode()))

    run.save(1)
    assert "add -r" in ckpt.fails(2, "rm", run.project, "--force", "--yes")
    assert "--yes" in ckpt.fails(2, "rm", "-rf", run.project, stdin=f"{run.project}\n")
    ckpt.fails(2, "rm", "-rfy", f"{run.project}/")
    assert "--force" in ckpt.fails(6, "rm", "-r", run.project, "--yes")
    assert "nothing was deleted" in ckpt.at_terminal("rm", "-rf", run.project, when=type_in("y"), status=2)
    assert run.steps() == [1]

    assert "moved 1 run to the trash" in ckpt.at_terminal("rm", "-rf", run.project, when=type_in(run.project))
    run.upload(2, b"late").fails(409, "project_deleted")
    assert f"`ckpt restore {name_of(run)}`" in ckpt("restore", run.project).stderr
    ckpt("restore", name_of(run))
    assert run.steps() == [1]


def test_the_name_of_a_project_is_released_once_its_trash_is_empty(ckpt, run, tmp_path):
    push = ("push", write_tree(tmp_path / "out", {"weights": b"new"}), name_of(run), "--step", 7)
    run.save(1)
    assert ckpt.json("rm", "-rfy", run.project) == {"project": run.project, "state": "deleted", "trashed_runs": 1}
    assert f"`ckpt restore {run.project}`" in ckpt.fails(6, *push)
    assert len(ckpt("ls", run.project, "--trash").stdout.splitlines()) == 2
    assert f"`ckpt purge {run.project}`" in ckpt.fails(6, "rm", "-ry", run.project, "--release-name")
    ckpt("purge", run.project, "--yes")
    assert "its name is free" in ckpt("rm", "-ry", run.project, "--release-name").stdout
    ckpt(*push)
    assert run.steps() == [7]
