"""Follows a page of the manual as its reader would: in a shell at the top of a clone, with `ckpt` and Python."""

import re
import subprocess
import sys
from pathlib import Path

from harness import BUILD, ROOT, clean_env
from harness.support import spawn


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


class Reader:
    def __init__(self, url, folder, python=Path(sys.executable)):
        self._url, self._folder = url, folder
        for part in ("bin", "home"):
            (folder / part).mkdir()
        (folder / "tests").symlink_to(ROOT / "tests")
        self.add_command("python", f'exec {python} "$@"')
        self.env = clean_env(CKPT_URL=url, HOME=folder / "home", PYTHONPATH=ROOT / "clients/python")
        self.env.update(PATH=f"{folder}/bin:{BUILD}:{python.parent}:{self.env['PATH']}")
        self.env.update(HF_ENDPOINT=url, PIP_DISABLE_PIP_VERSION_CHECK="1")

    def add_command(self, name, script):
        path = self._folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def local(self, text):
        """With the test's own server in place of the manual's."""
        return re.sub(r"127\.0\.0\.1:847[01]", self._url.partition("//")[2], text)

    def start(self, command, **variables):
        env = {**self.env, **{name: str(value) for name, value in variables.items()}}
        return spawn(command, cwd=self._folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def follow(self, page):
        """Saves each `python` block that begins with a file name, runs the `bash` blocks, and returns the output."""
        for code in blocks(page, "python"):
            if named := re.match(r"# (\w+\.py)\n", code):
                (self._folder / named[1]).write_text(code)
        # `a && b` would hide a failure of `a` from `set -e`.
        script = self.local("".join(blocks(page, "bash"))).replace(" && mv ", "; mv ").replace(" && curl ", "; curl ")
        shell = self.start(["bash", "-euo", "pipefail", "-c", f"trap 'jobs -p | xargs -r kill' EXIT\n{script}"])
        printed, errors = shell.communicate()
        assert shell.returncode == 0, f"{printed[-2000:]}\n{errors[-1500:]}"
        return printed
