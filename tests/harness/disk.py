"""A disk that can be filled: a small tmpfs, mounted in a namespace of its own and reached through /proc."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from harness.support import scratch_dir, spawn


@contextlib.contextmanager
def small_disk(size_mib):
    point = scratch_dir("disk")
    script = f'mount -t tmpfs -o size={size_mib}m tmpfs "$0" && echo mounted && exec sleep infinity'
    with spawn(["unshare", "-Urm", "sh", "-c", script, point], stdout=subprocess.PIPE) as holder:
        try:
            if holder.stdout.readline() != b"mounted\n":
                pytest.skip("this system allows no private mount")
            yield Path(f"/proc/{holder.pid}/root{point}")
        finally:
            holder.kill()


def move_to_disk(server, disk, *folders):
    """Before a server's first start: keeps these folders of its data folder on `disk`."""
    server.data.mkdir(exist_ok=True)
    for name in folders:
        place = disk / f"{server.folder.name}-{name}"
        place.mkdir()
        (server.data / name).symlink_to(place)


def run_on_disk(server, disk):
    """Before a server's first start: runs it in the namespace of `disk`, with its whole data folder there."""
    _, _, holder, _, *point = disk.parts
    server.data = Path("/", *point, "data")
    enter = ["nsenter", "--target", holder, "--user", "--mount", "--preserve-credentials"]
    # PostgreSQL refuses root, which is the only account of that namespace. A new one clears the signal at death.
    server.wrapper = [*enter, "unshare", "--map-user=65534", "--map-group=65534", "setpriv", "--pdeathsig", "KILL"]
