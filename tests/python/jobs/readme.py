"""The lines of the README's table "In your training code", for the tests and their jobs to run."""

import os
import re
from pathlib import Path

README = Path(__file__).parents[3] / "README.md"


def pieces(row):
    """The pieces of code in a row."""
    [cells] = re.findall(rf"^\| {row} \|(.*)\|$", README.read_text(), re.M)
    return re.findall("`(.*?)`", cells)


def lines(row, run=None):
    """The same, for `run` or else the one that RUN names."""
    return [code.replace("tinylm/baseline", run or os.environ["RUN"]) for code in pieces(row)]
