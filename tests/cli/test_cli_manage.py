"""Browsing, tags, the trash, retention, metrics and the mirror."""

import math
import re
import subprocess

import pytest
from cli_support import CKPT, name_of, rows

from harness import SAMPLES, clean_env
from harness.hub import StandInHub
from harness.support import ROOT


@pytest.fixture
def saved(run):
    """Three checkpoints, of which the middle one is best."""
    losses = {10: 3.0, 20: 1.25, 3000: 2.0}
    return {step: run.save(step, metrics={"val_loss": loss}) for step, loss in losses.items()}


def test_ls_goes_from_projects_down_to_files(ckpt, run, saved):
    assert [run.project, "1"] in [row[:2] for row in rows(ckpt("ls"))]
    assert rows(ckpt("ls", run.project))[1][:3] == [name_of(run), "-", "3"]
    assert rows(ckpt("ls", run.project, "--sort", "m.val_loss"))[1][-1] == "1.25"
    assert rows(ckpt("ls", run.project, "--sort", "-m.val_loss"))[1][-1] == "3"
    heading, *lines = ckpt("ls", name_of(run)).stdout.splitlines()
    assert [line[: heading.index("  ID")] for line in lines] == ["3000", "  20", "  10"]
    assert [line[heading.index("REFS") :] for line in lines] == ["latest", "best", ""]
    assert [line[: heading.index("  SAVED")].split()[-1] for line in lines] == ["2", "1.25", "3"]
    assert [item["step"] for item in ckpt.json("ls", name_of(run), "-n2")] == [3000, 20]
    assert ckpt.json("ls", f"{name_of(run)}@10") == saved[10]["files"]
    ckpt.fails(4, "ls", f"{run.project}x")


def test_ls_filters_the_runs_of_a_project_or_of_all(ckpt, server, run, saved):
    for each in (run, server.run(run.project, "other")):
        each.patch(json={"config": {run.project: "a&b +"}}).ok()
    where = ["--where", f"config.{run.project}=a&b +"]
    assert [row[0] for row in rows(ckpt("ls", *where))[1:]] == [f"{run.project}/other", name_of(run)]
    assert [item["name"] for item in ckpt.json("ls", run.project, "--where", "m.val_loss<2", *where)] == ["run"]
    run.delete().ok()
    assert [row[0] for row in rows(ckpt("ls", run.project, "--trash", *where))[1:]] == [name_of(run)]
    assert "in quotes" in ckpt.fails(2, "ls", run.project, "--where", "m.val_loss")
    assert "takes a project" in ckpt.fails(2, "ls", name_of(run), *where)


def test_show_takes_any_ref_and_the_start_of_an_id(ckpt, run, saved):
    assert ["id", saved[20]["id"]] in rows(ckpt("show", f"{name_of(run)}@best"))
    assert ckpt.json("show", f"{name_of(run)}@best", "--by", "val_loss", "--mode", "max")["step"] == 10
    assert ckpt.json("show", f"{name_of(run)}@{saved[10]['id'][:8]}") == run.checkpoint(10)
    error = run.get("checkpoints/11").fails(404)
    shown = ckpt.fails(4, "show", f"{name_of(run)}@11")
    assert error["message"] in shown
    assert error["hint"] in shown


def test_tag_rm_restore_and_their_log(ckpt, run, saved):
    name = name_of(run)
    ckpt("tag", f"{name}@best", "v1")
    assert rows(ckpt("tag", name))[1] == ["v1", "20", saved[20]["id"]]
    assert "--force" in ckpt.fails(6, "rm", f"{name}@20")
    ckpt("tag", "-d", name, "v1")
    ckpt.fails(4, "tag", "-d", name, "v1")
    ckpt.fails(2, "rm", f"{name}@latest")

    undo = re.search("`ckpt (.*)`", ckpt("rm", f"{name}@20").stdout)[1]
    assert run.steps() == [10, 3000]
    assert [item["step"] for item in ckpt.json("ls", name, "--trash")] == [20]
    ckpt(*undo.split())
    assert run.steps() == [10, 20, 3000]
    actions = ["restored", "deleted", "untagged", "tagged"]
    assert [row[3:6] for row in rows(ckpt("log", name, "-n4"))[1:]] == [[a, "20", saved[20]["id"][:8]] for a in actions]

    ckpt("rm", "-r", name)
    ckpt.fails(6, "pull", name)
    ckpt.fails(6, "import", SAMPLES / "hf-trainer", name)
    ckpt("restore", name)
    assert run.checkpoint()["step"] == 3000


def test_promote_and_score(ckpt, run, server, saved):
    ckpt("score", f"{name_of(run)}@10", "val_loss=0.5", "mmlu=0.4")
    ckpt("promote", f"{name_of(run)}@best", f"{run.project}/release", "--tag", "v1")
    promoted = server.run(run.project, "release").checkpoint("v1")
    assert (promoted["step"], promoted["files"]) == (10, saved[10]["files"])
    assert "--replace" in ckpt.fails(6, "promote", name_of(run), f"{run.project}/release", "--step", 10)


@pytest.mark.usefixtures("saved")
def test_keep_and_prune(ckpt, run):
    name = name_of(run)
    assert ["keep", "everything"] in rows(ckpt("keep", name))
    assert "Would move 1 checkpoint" in ckpt("keep", name, "--last", 1, "--dry-run").stdout
    assert run.get().ok()["keep"] is None

    ckpt("keep", name, "--last", 1, "--every", "1000:5", "--every", 7, "--by", "val_loss")
    assert run.get().ok()["keep"] == {"last": 1, "every": [{"steps": 1000, "last": 5}, {"steps": 7}]}
    plan = ckpt("prune", name, "--dry-run")
    assert {row[0]: row[4] for row in rows(plan)[1:-1]} == {"10": "goes", "20": "stays", "3000": "stays"}
    assert "it is best" in plan.stdout
    assert run.steps() == [10, 20, 3000]
    ckpt("prune", name)
    assert run.steps() == [20, 3000]

    ckpt("keep", run.project, "--best", 2)
    assert ckpt.json("keep", name, "--inherit")["keep"] == {"best": 2}
    assert not ckpt.json("keep", name, "--all")["keep"]


def test_metrics_are_listed_plotted_and_exported(ckpt, run):
    points = [{"step": step, "loss": 9 if step == 500 else 1 + math.exp(-step / 100)} for step in range(1001)]
    run.post("metrics", json=[*points, {"step": 1, "bad": "NaN"}]).ok()
    assert ["loss", "1001", "1", "1", "9"] in rows(ckpt("metrics", name_of(run)))

    title, top, *_, steps = ckpt("metrics", name_of(run), "loss", LC_ALL="C").stdout.splitlines()
    assert (title, top.split()[0], steps.split()) == ("loss: 1 at step 1000", "9", ["0", "1000"])
    assert top.count("*") <= 2
    assert abs(top.index("*") - (steps.index("0") + len(steps)) / 2) <= 2  # the spike, half way
    assert re.search("[\u2801-\u28ff]", ckpt("metrics", name_of(run), "loss", "--log").stdout)
    assert "1 point not drawn" in ckpt("metrics", name_of(run), "bad").stdout
    assert (
        ckpt("metrics", name_of(run), "loss", "--csv").stdout.split()
        == run.get("metrics", name="loss", format="csv").text.split()
    )
    ckpt.fails(4, "metrics", name_of(run), "absent")


def test_a_search_without_a_project_lists_runs(ckpt, server, run):
    wanted = server.run(run.project, f"found-{run.project}")
    wanted.save(1)
    run.save(1)
    assert [row[0] for row in rows(ckpt("ls", "--search", f"found-{run.project}"))] == ["RUN", name_of(wanted)]


def test_tensors(ckpt, run):
    ckpt("push", SAMPLES / "hf-trainer" / "checkpoint-5" / "model.safetensors", name_of(run), "-s5")
    assert ["model.safetensors", "transformer.wte.weight", "F32", "[32,16]"] in rows(ckpt("tensors", name_of(run)))


@pytest.mark.usefixtures("saved")
def test_colour_and_relative_times_are_for_terminals(ckpt, run):
    screen = ckpt.at_terminal("ls", name_of(run))
    assert "\x1b[32mlatest\x1b[0m" in screen
    assert " ago" in screen
    assert "\x1b" not in ckpt.at_terminal("ls", name_of(run), NO_COLOR=1)
    assert "\x1b" not in ckpt("ls", name_of(run)).stdout


def test_stored_text_cannot_drive_the_terminal(ckpt, run, tmp_path):
    (tmp_path / "f").write_text("x")
    ckpt("push", "f", name_of(run), "-s1", "--meta", r'{"note": "a\u001b[2J\u009bb\nc"}')
    assert ["meta.note", "a?[2J?b", "c"] in rows(ckpt("show", name_of(run)))


def test_the_documented_resume_script(ckpt, server, tmp_path):
    run = server.run()
    script = re.search(r"```sh\n(status=0.*?)```", (ROOT / "docs/reference/ckpt.md").read_text(), re.DOTALL)[1]
    command = ["sh", "-ec", script.replace("tinylm/baseline", name_of(run)).replace("ckpt ", f"{CKPT} -q ")]

    def job():
        result = subprocess.run(
            command, env=clean_env(**ckpt.env), cwd=tmp_path, capture_output=True, text=True, check=False
        )
        return result.returncode, result.stdout

    assert job() == (0, "starting afresh\n")
    run.save(1)
    assert job() == (0, "resuming from resume/\n")
    run.delete().ok()
    assert job() == (6, "")


def test_mirror(lone_ckpt, make_server):
    with StandInHub() as hub:
        hub.add("org/model", {"config.json": b"{}", "weights.bin": b"w" * 1000})
        lone_ckpt.env["CKPT_URL"] = make_server(*hub.flags).url
        pin = lone_ckpt.json("mirror", "pin", "org/model", "--include", "*.bin")
        assert (pin["state"], pin["cached_size"]) == ("ready", 1000)
        assert f" at {pin['commit']}:" in lone_ckpt("mirror", "pin", "org/model", "--include", "*.bin").stdout
        listing = rows(lone_ckpt("mirror", "ls"))
        assert listing[1][:2] == ["org/model", "public"]
        assert listing[-1][:5] == [str(pin["id"]), "org/model", "main", "*.bin", "ready"]
        lone_ckpt.fails(4, "mirror", "pin", "org/absent")
        lone_ckpt.fails(6, "mirror", "rm", "org/model")
        lone_ckpt("mirror", "unpin", "org/model")
        lone_ckpt("mirror", "rm", "org/model")
        assert lone_ckpt.json("mirror", "ls")["size"] == 0


def test_unpin_says_which_pins_stay_for_other_teams(lone_ckpt, make_server):
    with StandInHub() as hub:
        hub.add("org/model", {"config.json": b"{}", "weights.bin": b"w"})
        server = make_server(*hub.flags, "--auth", "on")
        admin = server.admin
        lone_ckpt.env["CKPT_URL"] = server.url
        for team, globs in [("speech", ["*.json", "*.bin"]), ("vision", ["*.bin", "*"])]:
            made = admin.post("/v1/tokens", json={"name": team, "role": "write", "projects": [team]}).ok()
            lone_ckpt.env["CKPT_TOKEN"] = made["token"]
            for glob in globs:
                lone_ckpt("mirror", "pin", "org/model", "--include", glob)
        assert "held by 'speech'" in lone_ckpt.fails(5, "mirror", "unpin", "1")
        result = lone_ckpt("mirror", "unpin", "org/model")
        assert "Removed 1 pin; pin 1 stays for speech; pin 2 stays for speech" in result.stdout + result.stderr
