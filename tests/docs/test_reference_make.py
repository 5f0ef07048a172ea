"""The table of make's targets is what `make help` says. `make docs` rewrites it."""

import re
import subprocess

from manual import hold, table

from harness import ROOT, clean_env


def test_targets():
    env = clean_env(MAKEFLAGS=None, MAKELEVEL=None)
    listed = subprocess.run(["make", "-s", "help"], cwd=ROOT, env=env, capture_output=True, text=True, check=True)
    targets = re.findall(r"^  (make \S+) +(.*)", listed.stdout, re.M)
    rows = [[f"`{command}`", re.sub(r'\b([A-Z_]+=(?:"[^"]*"|[^\s,;)]+))', r"`\1`", text)] for command, text in targets]
    hold("contributing.md", "targets", table(["Command", "Does"], rows))
