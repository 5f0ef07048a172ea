#!/usr/bin/python3
"""Comparing and casting weights, at two sizes a factor of ten apart.

A model of 100 float32 tensors in one safetensors file is compared with others and cast, with curl on loopback. Times
are medians, and a peak is the server's highest so far, without PostgreSQL. A cast's time includes its check for
overflow.
"""

import contextlib
import json
import statistics

from formats import format_builders as build
from rig import servers
from rig.files import MIB, finite_weights
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace
from rig.timing import milliseconds

from harness import curl

TENSORS = 100


def save(run, step, dtype, size, folder):
    """`size` bytes of new weights, all under 2 in magnitude."""
    sizes = {f"layers.{n}.weight": size // TENSORS for n in range(TENSORS)}
    path = folder / "model.safetensors"
    with path.open("wb") as file:
        file.write(build.safetensors_head(build.safetensors_header(sizes, dtype)))
        for part in sizes.values():
            file.writelines(finite_weights(part))
    curl("--fail-with-body", "-T", path, f"{run.url}/checkpoints/{step}/files/")
    path.unlink()


def compare(run, step, status):
    reply = curl("--fail-with-body", f"{run.url}/checkpoints/{step}/diff/tensors?against={run.project}/{run.name}@1")
    assert [item["status"] for item in json.loads(reply.stdout)["items"]] == [status] * TENSORS


def download(run, query):
    curl("-f", "-o", "/dev/null", f"{run.url}/checkpoints/1/weights.safetensors{query}")


WORK = {
    "Compare F32 with F32": lambda run: compare(run, 2, "changed"),
    "Compare BF16 with F32": lambda run: compare(run, 3, "changed"),
    "Compare equal files": lambda run: compare(run, 1, "same"),
    "Download as stored": lambda run: download(run, ""),
    "Download as BF16": lambda run: download(run, "?dtype=BF16"),
    "Download as F16": lambda run: download(run, "?dtype=F16"),
}


def measure(size, options):
    """{work: (seconds, the server's peak bytes so far)}, on a new server."""
    with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
        server = servers.Ckptd(folder / "ckptd")
        stack.callback(server.stop)
        run = server.run("bench")
        for step, dtype, part in (1, "F32", size), (2, "F32", size), (3, "BF16", size // 2):
            save(run, step, dtype, part, folder)
        figures = {}
        for name, work in WORK.items():
            seconds = statistics.median(milliseconds(work, run) for _ in range(options.rounds)) / 1000
            figures[name] = seconds, server.peak_bytes()
        return figures


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the server keeps data")
    parser.add_argument("--size", type=int, default=100, help="MiB of F32 weights in the smaller model")
    parser.add_argument("--rounds", type=int, default=5, help="the medians are over this many requests")
    options = parser.parse_args()
    print(f"{describe_machine()}\n{TENSORS} tensors, medians of {options.rounds}\n")
    tensor_bytes = options.size * MIB // TENSORS // 4 * 4
    small, large = (measure(factor * tensor_bytes * TENSORS, options) for factor in (1, 10))
    rows = [["", f"{options.size} MiB", "Peak", f"{10 * options.size:,} MiB", "Peak"]]
    for name in WORK:
        cells = [(f"{seconds:.3f} s", f"{peak / MIB:.0f} MiB") for seconds, peak in (small[name], large[name])]
        rows.append([name, *cells[0], *cells[1]])
    print_table(rows)


if __name__ == "__main__":
    main()
