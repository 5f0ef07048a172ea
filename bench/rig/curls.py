"""Moving files with curl, many at once."""

import os
import subprocess
import time

from harness import clean_env
from rig.files import MIB
from rig.support import workspace


def run_curls(argument_lists):
    """Starts one curl for each list, all at once. Returns the seconds until the last ended, and what each received."""
    started = time.monotonic()
    command = ["curl", "-qfsS", "-o", os.devnull, "-w", "%{size_download}"]
    curls = [subprocess.Popen(command + words, stdout=subprocess.PIPE, env=clean_env()) for words in argument_lists]
    received = [int(curl.communicate()[0]) for curl in curls]
    seconds = time.monotonic() - started
    assert all(curl.returncode == 0 for curl in curls), argument_lists[0]
    return seconds, received


def children_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def warm_memory(size):
    """On a virtual machine the first touch of a page can cost more than storing it, so no server may be the first."""
    with workspace("tmpfs") as folder, (folder / "pages").open("wb") as file:
        file.writelines(bytes(MIB) for _ in range(size // MIB))
