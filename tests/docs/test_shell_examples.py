"""The `bash` blocks of the README and of these pages run as they stand, in order, against a new registry."""

import re
import shutil
import subprocess

import pytest
from manual import run_examples
from reader import Reader

from harness import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_readme(make_server, tmp_path):
    server = make_server()
    Reader(server.url, tmp_path).follow("README.md")
    assert server.run("tinylm", "baseline").checkpoint("best")["metrics"]["val_loss"] == 1.92


def test_saving_loading_and_retention(make_server, tmp_path):
    ranks = SAMPLES / "pipeline-ranks" / "checkpoint_5"
    shutil.copy(SAMPLES / "single-file-prev" / "best.pt", tmp_path / "model.pt")
    shutil.copytree(SAMPLES / "hf-trainer" / "checkpoint-5", tmp_path / "checkpoint-200")
    for rank in range(2):
        shutil.copy(ranks / f"prank_{rank}_checkpoint.pt", tmp_path / f"rank{rank}.pt")
    (tmp_path / "eval.json").write_text("{}")
    server = make_server()
    for page in ("saving", "loading", "retention"):
        run_examples(f"docs/{page}.md", server, tmp_path)
    assert server.run("tinylm", "baseline").steps() == [100, 200, 300, 400, 500, 600, 700]
    assert server.run("tinylm", "release").checkpoint("v1")["metrics"]["val_loss"] == 1.7


def test_slimming(make_server, tmp_path):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    server = make_server()
    run_examples("docs/slimming.md", server, tmp_path)
    assert server.run("tinylm", "milestones").checkpoint(5)["dropped_files"] == ["optimizer.pt", "scheduler.pt"]


def test_comparing(make_server, tmp_path):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    server = make_server()
    run_examples("docs/comparing.md", server, tmp_path)
    assert server.run("tinylm", "compared").steps() == [10, 20]


def test_releases_and_lineage(make_server, tmp_path):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    server = make_server()
    for page in ("releases", "lineage"):
        run_examples(f"docs/{page}.md", server, tmp_path)
    assert (tmp_path / "chat.pt").read_bytes() == (SAMPLES / "single-file-prev" / "best.pt").read_bytes()
    assert server.run("chat", "sft").items("checkpoints/5/lineage")[2]["locator"] == "hub:Qwen/Qwen3-0.6B@main"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.once
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
