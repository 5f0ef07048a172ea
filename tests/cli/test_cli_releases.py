"""Releases, their lineage, and the tags that name them."""

import json

import pytest
from cli_support import name_of, rows
from layouts.layout_tools import INF, layers, st

from harness import SAMPLES


@pytest.fixture
def chat(server):
    """A run in another project, which does not exist yet."""
    return server.run(name="chat")


@pytest.fixture
def saved(run):
    """Two checkpoints, of which the first is best."""
    return [run.save(step, metrics={"val_loss": loss}) for step, loss in ((10, 1.0), (20, 2.0))]


def label(checkpoint):
    return f"{checkpoint['project']}/{checkpoint['run']}@{checkpoint['step']} ({checkpoint['id'][:8]})"


def test_versions_count_up_and_a_repeat_makes_none(ckpt, run, chat, saved):
    best = ("release", f"{name_of(run)}@best", name_of(chat), "--tag", "prod")
    said = ckpt(*best, "--after", 0).stdout
    first = chat.checkpoint(1)
    assert said == f"Released {label(saved[0])} as {label(first)}, tagged prod\n"
    assert ckpt(*best).stdout.startswith("Already released")

    worst = (*best, "--by", "val_loss", "--mode", "max")
    assert f"`ckpt ls {name_of(chat)}`" in ckpt.fails(6, *worst, "--after", 0)
    second = ckpt.json(*worst, "--after", first["id"])
    assert (second["step"], second["source"]["id"], second["tags"]) == (2, saved[1]["id"], ["prod"])
    assert ckpt(*best, "--after", 2, "-q").stdout == ""
    assert chat.steps() == [1, 2, 3]


def test_a_doubted_source_needs_force(ckpt, run, chat):
    run.save(1, st(layers(INF)), "model.safetensors")
    assert "--force" in ckpt.fails(6, "release", name_of(run), name_of(chat))
    assert "in doubt (diverged)" in ckpt("release", name_of(run), name_of(chat), "--force", "-q").stderr


@pytest.mark.usefixtures("saved")
def test_a_run_that_was_filled_by_promoting_is_converted_on_request(ckpt, server, run, chat):
    shelf = server.run(run.project, "shelf")
    assert f"`ckpt release {name_of(run)} {name_of(chat)}`" in ckpt.fails(2, "promote", name_of(run), name_of(chat))
    ckpt("promote", f"{name_of(run)}@10", name_of(shelf), "--step", 4)
    assert "--convert" in ckpt.fails(6, "release", name_of(run), name_of(shelf))
    assert ckpt.json("release", name_of(run), name_of(shelf), "--convert")["step"] == 5


@pytest.mark.usefixtures("saved")
def test_promote_passes_on_warnings(ckpt, server, run):
    shelf = server.run(run.project, "shelf")
    shelf.patch(json={"keep": {"last": 1, "best": 1}, "best": {"metric": "absent", "mode": "min"}}).ok()
    result = ckpt("promote", name_of(run), name_of(shelf), "--json")
    assert result.stderr.splitlines() == json.loads(result.stdout)["warnings"] != []


@pytest.mark.usefixtures("saved")
def test_a_versioned_run_takes_no_saves(ckpt, run, chat, tmp_path):
    ckpt("release", name_of(run), name_of(chat))
    folder = SAMPLES / "hf-trainer"
    for command in (["push", folder / "checkpoint-5"], ["import", folder], ["watch", tmp_path / "not-yet"]):
        assert f"ckpt release PROJECT/RUN@REF {name_of(chat)}" in ckpt.fails(6, *command, name_of(chat))
    assert chat.steps() == [1]


def test_show_and_lineage_say_where_a_version_came_from(ckpt, server, run, chat, saved):
    base = server.run(run.project, "base")
    origin = base.save(5)
    base.patch(json={"parent": "hub:org/model@v2"}).ok()
    run.patch(json={"parent": f"{name_of(base)}@5"}).ok()
    version = ckpt.json("release", name_of(run), name_of(chat), "--note", "safe\x1b[2J " + "long " * 50 + "end")
    base.delete().ok()

    shown = {row[0]: " ".join(row[1:]) for row in rows(ckpt("show", name_of(chat))) if row}
    assert (shown["source"], shown["note"]) == (label(saved[1]), "safe?[2J " + "long " * 50 + "end")
    assert "versioned" in shown
    shown = {row[0]: " ".join(row[1:]) for row in rows(ckpt("show", name_of(run))) if row}
    assert shown["parent"] == f"{name_of(base)}@{origin['id']}"
    assert not {"source", "versioned"} & set(shown)

    lines = rows(ckpt("lineage", name_of(chat)))
    assert [" ".join(line[:4]) for line in lines[1:]] == [
        f"- {label(version)} complete",
        f"source {label(saved[1])} complete",
        f"parent {label(origin)} trashed",
        "parent hub:org/model@v2 - -",
    ]
    assert ckpt.json("lineage", name_of(chat)) == chat.get("checkpoints/1/lineage").ok()["items"]


@pytest.mark.usefixtures("saved")
def test_what_a_fine_tune_starts_from_is_removed_only_by_force(ckpt, run, chat):
    chat.put("attempts/a", json={"init": f"{name_of(run)}@10"}).ok()
    assert "--force" in ckpt.fails(6, "rm", f"{name_of(run)}@10")
    ckpt("rm", f"{name_of(run)}@10", "--force")
    assert run.steps() == [20]


def test_a_tag_has_a_history_and_goes_back(ckpt, run, saved):
    name = name_of(run)
    first, second = ([str(each["step"]), f"({each['id'][:8]})"] for each in saved)
    ckpt("tag", f"{name}@10", "prod")
    assert "no earlier place" in ckpt.fails(4, "tag", "--back", name, "prod")
    ckpt("tag", f"{name}@20", "prod")
    assert ckpt("tag", "--back", name, "prod").stdout == f"Moved the tag prod back to {label(saved[0])}\n"
    ckpt("tag", "-d", name, "prod")
    assert [row[2:] for row in rows(ckpt("tag", "--history", name, "prod"))[1:]] == [
        ["untagged", *first, "-"],
        ["tagged", *second, *first],
        ["tagged", *first, *second],
        ["tagged", "-", *first],
    ]
    assert ckpt.json("tag", "--history", name, "prod", "-n2") == run.items("tags/prod/history")[:2]
    assert ckpt.json("tag", "--back", name, "prod")["id"] == run.checkpoint("prod")["id"] == saved[0]["id"]


def test_going_back_undoes_no_move_that_it_has_not_seen(ckpt, run, make_mock):
    for step in (1, 2):
        run.save(step, tag="prod")

    def relay(handler):
        if handler.command == "GET":
            reply = run.get(handler.path)
            run.save(3, tag="prod")
        else:
            body = handler.rfile.read(int(handler.headers["Content-Length"]))
            reply = run.put(handler.path, body, headers={"If-Match": handler.headers["If-Match"]})
        handler.reply(reply.status, reply.body)

    mock = make_mock(answer=relay)
    assert "--history" in ckpt.fails(6, "tag", "--back", name_of(run), "prod", CKPT_URL=mock.url)
    assert run.checkpoint("prod")["step"] == 3


def test_protect_lists_adds_and_removes(ckpt, run):
    ckpt.fails(4, "protect", run.project, "prod")
    run.save(1)
    assert ckpt.json("protect", run.project) == []
    ckpt("protect", run.project, "prod", "v*")
    assert sorted(ckpt.json("protect", run.project, "main", "prod")) == ["main", "prod", "v*"]
    ckpt.fails(4, "protect", "-d", run.project, "main", "v1")
    ckpt("protect", "-d", run.project, "v*")
    assert sorted(ckpt("protect", run.project).stdout.split()) == ["main", "prod"]
    assert "protects no tags" in ckpt("protect", "-d", run.project, "main", "prod").stdout
