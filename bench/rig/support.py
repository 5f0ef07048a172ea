"""Working folders, sizes and tables."""

import argparse
import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path

PLACES = {"tmpfs": "/dev/shm", "disk": os.environ.get("BENCH_DISK", "/var/tmp")}


@contextlib.contextmanager
def workspace(medium):
    """A temporary folder on tmpfs or on disk that PostgreSQL's account can reach."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it is removed then too
    with tempfile.TemporaryDirectory(prefix="ckptd-bench-", dir=PLACES[medium]) as name:
        Path(name).chmod(0o755)
        yield Path(name)


class _Help(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
    pass


def option_parser(method):
    """Its --help shows the benchmark's method, paragraph by paragraph, and each default."""
    return argparse.ArgumentParser(description=method, formatter_class=_Help)


def words(*allowed):
    """An argparse type for a list of these words, separated by commas."""

    def parse(text):
        chosen = text.split(",")
        if not set(chosen) <= set(allowed):
            raise argparse.ArgumentTypeError(f"choose from {','.join(allowed)}")
        return chosen

    return parse


def print_table(rows):
    """As Markdown; the first row is the heading."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)


def describe_machine():
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", info)
    features = [name for name in ("sha_ni", "avx2", "avx512f") if re.search(rf"\b{name}\b", info)]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else 'a CPU'} ({', '.join(features)}), load {os.getloadavg()[0]:.1f}"
