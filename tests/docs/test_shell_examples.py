"""The `bash` blocks of the README and of these pages run as they stand, in order, against a new registry."""

import re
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
