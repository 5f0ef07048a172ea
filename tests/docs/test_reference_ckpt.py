"""The manual's page on `ckpt` is the command's own help."""

import re
import subprocess

from manual import hold

from harness import BUILD, clean_env


def help_of(*words):
    return subprocess.run(
        [BUILD / "ckpt", "help", *words], env=clean_env(), capture_output=True, text=True, check=True
    ).stdout


def test_the_page_has_the_help_of_every_command():
    overview = help_of()
    names = re.findall(r"^  (\S.*?)  ", overview.split("COMMANDS\n")[1].split("\n\n")[0], re.M)
    links = ",\n".join(f"[{name}](#ckpt-{name.replace(' ', '-')})" for name in names)
    parts = [f"## Overview\n\n```text\n{overview}```\n", f"## Commands\n\n{links}\n"]
    for name in names:
        text = re.sub(r"\nCOMMON OPTIONS\n(.+\n)+", "", help_of(*name.split()))
        parts.append(f"### ckpt {name}\n\n```text\n{text}```\n")
    hold("reference/ckpt.md", "commands", "\n".join(parts))
