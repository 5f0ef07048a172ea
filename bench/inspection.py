#!/usr/bin/python3
"""What looking inside costs: the same upload with curl, with and without check=0.

The file holds bfloat16 weights, in each format. The two ways take turns going first, and figures are medians. On a
noisy machine the share that is added moves by as much as 20 points with 7 rounds, so use --rounds 31.
"""

import contextlib
import json
import os
import statistics
import time
import zipfile
from collections import defaultdict

from formats import format_builders as build
from rig import servers
from rig.files import EXTENSIONS, MIB, Payload, finite_weights
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace

from harness import curl, sha256

CHECKED = {"torch": "checksums", "safetensors": "structure"}


def write_torch(file, sizes):
    tensors = {name: build.pickled_tensor(name, size // 2, "BF16") for name, size in sizes.items()}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02" + build.pickled_dict(tensors) + b".")
        for name, size in sizes.items():
            with archive.open(f"model/data/{name}", "w") as storage:
                storage.writelines(finite_weights(size))
        archive.writestr("model/version", "3\n")


def write_safetensors(file, sizes):
    file.write(build.safetensors_head(build.safetensors_header(sizes, "BF16")))
    for size in sizes.values():
        file.writelines(finite_weights(size))


def make_payload(folder, kind, options):
    sizes = {f"layer{n}": options.size * MIB // options.tensors // 2 * 2 for n in range(options.tensors)}
    path = folder / f"w{os.urandom(8).hex()}.{EXTENSIONS[kind]}"
    with path.open("wb") as file:
        (write_torch if kind == "torch" else write_safetensors)(file, sizes)
    return Payload(path, sha256(path), path.stat().st_size)


def upload(server, payload, kind, inspect):
    """Seconds on the clock and on the server's CPU. The bytes are removed again, so that every upload stores them."""
    *arguments, url = server.put_arguments(payload)
    cpu, started = server.cpu_seconds(), time.monotonic()
    saved = json.loads(curl("--fail-with-body", *arguments, url if inspect else f"{url}&check=0").stdout)
    figures = time.monotonic() - started, server.cpu_seconds() - cpu
    assert saved["meta"].get("found", {}).get("checked") == ({CHECKED[kind]: 1} if inspect else None), saved
    server.forget([payload])
    return figures


def compare(server, payload, kind, rounds):
    seconds, cpu = defaultdict(list), defaultdict(list)
    upload(server, payload, kind, inspect=True)
    for number in range(rounds):
        for inspect in (True, False) if number % 2 else (False, True):
            wall_s, cpu_s = upload(server, payload, kind, inspect)
            seconds[inspect].append(wall_s)
            cpu[inspect].append(cpu_s)
    plain, checked = (statistics.median(seconds[inspect]) for inspect in (False, True))
    extra_cpu = statistics.median(cpu[True]) - statistics.median(cpu[False])
    return [f"{plain:.3f} s", f"{checked:.3f} s", f"{checked / plain - 1:+.1%}", f"{extra_cpu:+.2f} s"]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--sections", type=words(*PLACES), default=",".join(PLACES), help="where the server keeps data")
    parser.add_argument("--rounds", type=int, default=7, help="the medians are over this many uploads of each kind")
    parser.add_argument("--size", type=int, default=1024, help="MiB of bfloat16 weights")
    parser.add_argument("--tensors", type=int, default=300, help="how many tensors share them")
    options = parser.parse_args()
    print(describe_machine())
    print(f"{options.size} MiB in {options.tensors} tensors, medians of {options.rounds}\n")
    rows = [["Store", "Format", "check=0", "Inspected", "Time added", "CPU added", "Peak memory"]]
    for medium in options.sections:
        with workspace("disk") as source, workspace(medium) as folder, contextlib.ExitStack() as stack:
            server = servers.Ckptd(folder / "ckptd")
            stack.callback(server.stop)
            for kind in CHECKED:
                payload = make_payload(source, kind, options)
                os.sync()
                figures = compare(server, payload, kind, options.rounds)
                rows.append([medium, kind, *figures, f"{server.peak_bytes() / MIB:.0f} MiB"])
                payload.path.unlink()
    print_table(rows)


if __name__ == "__main__":
    main()
