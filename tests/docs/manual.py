"""Holds the generated parts of the manual to what the program says."""

import os
import re

from harness import ROOT


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def error_codes():
    """(code, status, meaning) of each."""
    header = (ROOT / "common/err_codes.h").read_text().replace("\\\n", "")
    codes = re.findall(r'X\(RC_\w+,\s+"(\w+)",\s+(\d+),\s+"([^"]+)"\)', header)
    assert len(codes) == header.count("X(RC_")
    return codes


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
