"""Reads the manual's pages for the tests, and holds their generated parts to what the program says."""

import os
import re
import subprocess

from harness import ROOT, clean_env


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def hold(page, name, expected):
    """Compares the part of docs/PAGE between the two comments with `expected`, or under `make docs` writes it."""
    path = ROOT / "docs" / page
    before, opening, rest = path.read_text().partition(f"<!-- {name}: written by make docs -->\n")
    actual, closing, after = rest.partition(f"<!-- end of {name} -->")
    assert closing, f"docs/{page} has no place for the {name}"
    expected = f"\n{expected}\n"
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(before + opening + expected + closing + after)
    else:
        assert actual == expected, f"the {name} in docs/{page} are out of date: run `make docs`"


def run_examples(page, server, folder):
    blocks = re.findall(r"^```bash\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    script = "".join(blocks).replace("http://127.0.0.1:8470", server.url)
    # `a && b` would hide a failure of `a` from `set -e`.
    script = script.replace(" && mv ", "; mv ").replace(" && curl ", "; curl ")
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=folder, env=clean_env(), capture_output=True, check=False
    )
    assert result.returncode == 0, (result.stdout[-2000:], result.stderr[-500:])
