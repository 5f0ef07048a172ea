"""ckpt du."""

import re

from registry.registry_tools import make_tar
from registry.usage_tools import trainer_files, usage

from harness import unique_name


def rows(output):
    return {cells[0]: cells[1:] for cells in (re.split(r"\s{2,}", line.strip()) for line in output.splitlines())}


def test_du_lists_projects_and_runs_and_says_what_is_shared(make_server, lone_ckpt):
    server = make_server()
    lone_ckpt.env["CKPT_URL"] = server.url
    assert rows(lone_ckpt("du").stdout)["(total)"] == ["-"] * 7
    for name, data in (("big", b"x" * 3072), ("copy", b"x" * 3072), ("old", b"y" * 1024)):
        server.run("lm", name).save(1, data, "notes.txt")
    server.run("lm", "old").delete(force=1).ok()
    for step in (1, 2, 3):
        server.run("vision").put(f"checkpoints/{step}/tar", make_tar(trainer_files(step))).ok()
    whole = usage(server)

    projects = rows(lone_ckpt("du").stdout)
    assert projects["PROJECT"] == ["STORED", "WEIGHTS", "OPTIMIZER", "OTHER", "TRASH", "SHARED", "SLIMMING SAVES"]
    assert projects["lm"] == ["4.0 KiB", "-", "-", "3.0 KiB", "1.0 KiB", "-", "-"]
    assert [cell != "-" for cell in projects["vision"]] == [True, True, True, True, False, False, True]
    assert list(rows(lone_ckpt("du", "lm").stdout).items())[1:] == [
        ("big", ["3.0 KiB", "-", "-", "3.0 KiB", "-", "3.0 KiB", "-"]),
        ("copy", ["3.0 KiB", "-", "-", "3.0 KiB", "-", "3.0 KiB", "-"]),
        ("old (trashed)", ["1.0 KiB", "-", "-", "-", "1.0 KiB", "-", "-"]),
        ("(total)", ["4.0 KiB", "-", "-", "3.0 KiB", "1.0 KiB", "3.0 KiB", "-"]),
        ("3.0 KiB is shared between rows, and counts once in the total.", []),
    ]
    assert "3.0 KiB is shared with other runs" in lone_ckpt("du", "lm/copy").stdout
    assert lone_ckpt.json("du") | {"next": None} == whole


def test_du_refuses_what_is_not_a_project_or_a_run(ckpt, run):
    run.save(1)
    assert "no project" in ckpt.fails(4, "du", unique_name("absent"))
    assert "no run" in ckpt.fails(4, "du", f"{run.project}/absent")
    ckpt.fails(2, "du", f"{run.project}/run@1")
    assert ckpt("__complete", "--", "du", f"{run.project}/").stdout == f"{run.project}/run\n"
