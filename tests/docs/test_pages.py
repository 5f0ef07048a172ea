"""The README's example runs as it stands, and the manual's links lead somewhere."""

import re

import pytest
from manual import anchor
from reader import Reader

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_readme(make_server, tmp_path):
    server = make_server()
    Reader(server.url, tmp_path).follow("README.md")
    assert server.run("tinylm", "hello").checkpoint("best")["metrics"]["val_loss"] == 1.92


def anchors(page):
    return set(map(anchor, re.findall(r"^#+ (.*)", page.read_text(), re.M)))


@pytest.mark.once
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not heading or heading in anchors(target), f"{path}#{heading}"
