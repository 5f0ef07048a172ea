"""The lines of the README's table "Beyond curl", for the jobs to run."""

import os
import re
from pathlib import Path

README = Path(__file__).parents[3] / "README.md"


def lines(row, run=None):
    """The pieces of code in a row, for `run` or else the one that RUN names."""
    [cells] = re.findall(rf"^\| {row} \|(.*)\|$", README.read_text(), re.M)
    return [code.replace("tinylm/baseline", run or os.environ["RUN"]) for code in re.findall("`(.*?)`", cells)]
