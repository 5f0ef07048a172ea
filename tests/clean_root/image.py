"""Carries out a Dockerfile's instructions in roots that stand in for its Debian base image."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass, field

from roots import Root


@dataclass
class Image:
    root: Root
    user: str = "root"
    cwd: str = "/"
    env: dict = field(default_factory=dict)
    entrypoint: list = field(default_factory=list)
    cmd: list = field(default_factory=list)
    health_check: str = ""

    def options(self, **env):
        return {"user": self.user, "cwd": self.cwd, "env": {**self.env, **env}}

    def shell(self, script, **env):
        return self.root.run(["/bin/sh", "-c", script], **self.options(**env))


def stages(text):
    """{name: [(instruction, the rest of its line)]}; the last stage has no name."""
    found = {}
    for line in re.sub(r"^#.*\n", "", text, flags=re.M).replace("\\\n", "").splitlines():
        word, _, rest = line.partition(" ")
        if word == "FROM":
            assert rest.startswith("debian:"), rest
            steps = found[rest.partition(" AS ")[2]] = []
        elif word:
            steps.append((word, rest.strip()))
    return found


def copy(image, words, context, earlier):
    if words[0].startswith("--from="):
        context = earlier[words.pop(0).partition("=")[2]].root.folder
    source, target = words
    target = image.root / (target if target.startswith("/") else f"{image.cwd}/{target}")
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-aT", "--no-preserve=ownership", context / source.lstrip("/"), target], check=True)


def build_stage(root, steps, context, earlier, **build_arguments):
    image = Image(root)
    arguments = {}
    for word, rest in steps:
        if word == "RUN":
            image.shell(rest, **arguments)
        elif word == "COPY":
            copy(image, rest.split(), context, earlier)
        elif word == "ARG":
            name, _, default = rest.partition("=")
            arguments[name] = build_arguments.get(name, default)
        elif word == "ENV":
            image.env.update(pair.split("=", 1) for pair in shlex.split(rest))
        elif word == "WORKDIR":
            image.cwd = rest
            (root / rest).mkdir(parents=True, exist_ok=True)
        elif word == "USER":
            image.user = rest
        elif word == "HEALTHCHECK":
            image.health_check = rest.partition("CMD ")[2]
        elif word in ("ENTRYPOINT", "CMD"):
            setattr(image, word.lower(), json.loads(rest))
        else:
            assert word in ("EXPOSE", "VOLUME"), f"{word} is not implemented"
    return image
