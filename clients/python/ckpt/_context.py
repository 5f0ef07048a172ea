"""Describes how this process was started, for the record of its attempt. It holds no environment variable."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import platform
import pwd
import shlex
import socket
import subprocess
import sys
import threading
from typing import Any

from ckpt._errors import logger
from ckpt._secrets import masked

PATIENCE_S = 1.0
# With these limits the whole stays below the 16 KiB that the registry takes.
COMMAND_BYTES = 8000
PACKAGES_BYTES = 4000
LONGEST_WORD = 2000
LONGEST_NAME = 100
# They have a `__version__` only once it is asked for. Asking any other module could print a warning, or import more.
LAZY_PACKAGES = ("transformers", "diffusers")


def collect(world_size: int) -> dict[str, Any]:
    """Never fails, and leaves out what a slow disk or name service has not told within PATIENCE_S."""
    context: dict[str, Any] = {"world_size": world_size}
    for name, find in (("command", _command), ("host", _host), ("packages", _packages)):
        try:
            context[name] = find()
        except Exception:
            logger.debug("ckpt: the context has no %s", name, exc_info=True)
    found = _look_up_once().copy()
    if "ckpt" in found:
        context.setdefault("packages", {})["ckpt"] = found.pop("ckpt")
    return {**context, **found}


def _printable(text: str) -> str:
    """Control characters become escapes. So do bytes that are not UTF-8, which Python holds as U+DC80 to U+DCFF."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1].replace("udc", "x") for letter in text)


def _name(text: str) -> str:
    return _printable(text)[:LONGEST_NAME]


def _command() -> str:
    """From sys.argv, since the real command of a spawned worker is only multiprocessing's."""
    module = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "__main__")
    script = sys.argv[:1] if module == "__main__" else ["-m", module.removesuffix(".__main__")]
    words = [sys.executable or "python", *script, *sys.argv[1:]]
    shown: list[str] = []
    room = COMMAND_BYTES
    # A long word is left out whole: cut short, it could lose what shows that it holds a secret.
    short = (word if len(word) <= LONGEST_WORD else f"<{len(word)} characters>" for word in words)
    for word, safe in zip(words, masked(short)):
        quoted = shlex.quote(_printable(safe))
        room -= max(len(json.dumps(quoted)), min(len(word), LONGEST_WORD) // 4)  # the second bounds the work
        if room < 0:
            shown.append(f"'<{len(words) - len(shown)} more words>'")
            break
        shown.append(quoted)
    return " ".join(shown)


def _host() -> str:
    return _name(socket.gethostname())


def _packages() -> dict[str, str]:
    """The packages that the job has imported. Listing all that are installed takes long on a shared disk."""
    versions = {"python": platform.python_version()}
    room = PACKAGES_BYTES
    for name, module in sys.modules.copy().items():
        if "." in name or name.startswith("_") or not issubclass(type(module), type(sys)):
            continue
        members = object.__getattribute__(module, "__dict__")  # vars() would load a module that is imported lazily
        version = getattr(module, "__version__", None) if name in LAZY_PACKAGES else members.get("__version__")
        if isinstance(version, str) and not _is_standard(members.get("__file__")):
            room -= len(json.dumps({_name(name): _name(version)}))
            if room < 0:
                break
            versions[_name(name)] = _name(version)
    return dict(sorted(versions.items()))


def _is_standard(file: object) -> bool:
    """Installed packages may lie below the standard library's folder. A module without a file is built in."""
    return not isinstance(file, str) or (file.startswith(os.path.dirname(os.__file__)) and "-packages/" not in file)


@functools.cache
def _look_up_once() -> dict[str, Any]:
    """What may be slow to learn. A thread fills it in, and a later attempt of this process gets what came late."""
    found: dict[str, Any] = {}

    def look_up() -> None:
        for step in (_find_user, _find_own_version, _find_git):
            try:
                step(found)
            except Exception:
                logger.debug("ckpt: the context lacks a part", exc_info=True)

    thread = threading.Thread(target=look_up, name="ckpt-context", daemon=True)
    with contextlib.suppress(RuntimeError):  # no thread can be started
        thread.start()
        thread.join(PATIENCE_S)
    return found


def _find_user(found: dict[str, Any]) -> None:
    found["user"] = str(os.getuid())  # a container's user often has no name
    found["user"] = _name(pwd.getpwuid(os.getuid()).pw_name)


def _find_own_version(found: dict[str, Any]) -> None:
    import importlib.metadata

    found["ckpt"] = _name(importlib.metadata.version("ckpt"))


def _find_git(found: dict[str, Any]) -> None:
    """The repository of the script, or else that of the working folder."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    for folder in [os.path.dirname(os.path.realpath(script)), "."] if script else ["."]:
        if head := _git(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD"):
            commit, branch = map(_name, head.splitlines())
            found["git"] = git = {"commit": commit, "branch": None if branch == "HEAD" else branch, "dirty": None}
            if (changes := _git(folder, "status", "--porcelain", "--untracked-files=no")) is not None:
                found["git"] = {**git, "dirty": bool(changes)}
            return


def _git(folder: str, *arguments: str) -> str | None:
    """It takes no lock and starts no daemon, so killing it leaves nothing behind."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", folder, *arguments]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S, check=False)
    return os.fsdecode(result.stdout) if result.returncode == 0 else None
