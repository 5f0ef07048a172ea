#!/usr/bin/python3
"""Small requests: checkpoints a second, lookups of `latest`, and a checkpoint of 10,000 files beside one of 1,000.

A small checkpoint is one file of 4 KiB with a metric, and each client has a run of its own. wrk makes the lookups. The
checkpoint of many 4 KiB files is saved as one tar, and from 16 ranks with a request for each file; then it is listed
and downloaded.
"""

import contextlib
import io
import os
import re
import statistics
import subprocess
import time

from rig.files import write_weights
from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace

from harness import clean_env, curl, in_parallel, sha256

SMALL_BYTES = 4096
CLIENTS = (1, 16)
FILE_COUNTS = (1000, 10000)
UNITS_MS = {"us": 0.001, "ms": 1, "s": 1000}


def small_file():
    file = io.BytesIO()
    write_weights(file, "safetensors", SMALL_BYTES)
    return file.getvalue()


def put_all(run, requests):
    """Sends each (target, body) on one connection."""
    with contextlib.closing(run.connect()) as connection:
        for target, body in requests:
            connection.request("PUT", target, body)
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status == 201, text


def timed(work):
    started = time.monotonic()
    work()
    return time.monotonic() - started


def checkpoints_per_second(server, clients, count):
    """Each client saves one-file checkpoints with a metric to a run of its own."""

    def request(run, step):
        body = small_file()
        query = {"sha256": sha256(body), "m.val_loss": 1 / (step + 1)}
        return run.target(f"checkpoints/{step}/files/model.safetensors", **query), body

    runs = [server.run() for _ in range(clients)]
    work = [(run, [request(run, step) for step in range(count // clients)]) for run in runs]
    return count // clients * clients / timed(lambda: in_parallel(lambda item: put_all(*item), work))


def lookups(run, clients, seconds):
    """Requests a second, and the median and 99th percentile in milliseconds."""
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}s", "--latency", f"{run.url}/checkpoints/latest"]
    text = subprocess.run(command, env=clean_env(), capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in text, text
    latencies = [
        float(value) * UNITS_MS[unit] for value, unit in re.findall(r"^\s+(?:50|99)%\s+([\d.]+)(\w+)", text, re.M)
    ]
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", text)[0]), *latencies


def many_files(server, count):
    """Seconds for each thing that one does with a checkpoint of that many distinct files."""
    run = server.run()
    seconds = {}
    with workspace("tmpfs") as folder:
        (folder / "files").mkdir()
        for index in range(count):
            (folder / "files" / f"{index}.safetensors").write_bytes(small_file())
        subprocess.run(["tar", "cf", folder / "all.tar", "-C", folder / "files", "."], check=True)
        seconds["save as one tar"] = timed(lambda: curl("-f", "-T", folder / "all.tar", f"{run.url}/checkpoints/1/tar"))

    query = {"attempt": "bench", "files": count}
    requests = [
        (run.target(f"checkpoints/2/files/{index}.safetensors", **query), small_file()) for index in range(count)
    ]
    ranks = CLIENTS[-1]
    seconds[f"save from {ranks} ranks, a request a file"] = timed(
        lambda: in_parallel(lambda rank: put_all(run, requests[rank::ranks]), range(ranks))
    )
    assert [len(run.checkpoint(step)["files"]) for step in (1, 2)] == [count, count]
    for name, path in (("read its list of files", "checkpoints/1"), ("download as one tar", "checkpoints/1/tar")):
        seconds[name] = timed(lambda path=path: curl("-f", "-o", os.devnull, f"{run.url}/{path}"))
    return seconds


def report_small(server, options):
    run = server.run()
    for step in range(100):
        run.save(step, small_file(), "model.safetensors")
    rows = [["clients", "checkpoints saved a second", "`latest` a second", "median ms", "p99 ms"]]
    for clients in CLIENTS:
        saved = statistics.median(checkpoints_per_second(server, clients, options.count) for _ in range(options.rounds))
        rate, median, p99 = lookups(run, clients, options.seconds)
        rows.append([str(clients), f"{saved:.0f}", f"{rate:.0f}", f"{median:.2f}", f"{p99:.2f}"])
    print_table(rows)


def report_files(server):
    few, many = (many_files(server, count) for count in FILE_COUNTS)
    rows = [[name, f"{few[name]:.2f}", f"{many[name]:.2f}", f"{many[name] / few[name]:.1f}"] for name in few]
    print_table([["seconds to", *(f"{count:,} files" for count in FILE_COUNTS), "ratio"], *rows])


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--media", type=words(*PLACES), default=",".join(PLACES), help="where the server keeps data")
    parser.add_argument("--sections", type=words("small", "files"), default="small,files", help="what to measure")
    parser.add_argument("--rounds", type=int, default=3, help="of small checkpoints")
    parser.add_argument("--count", type=int, default=480, help="small checkpoints in a round")
    parser.add_argument("--seconds", type=int, default=3, help="of lookups")
    options = parser.parse_args()
    print(f"{describe_machine()}\nEach file has {SMALL_BYTES} bytes of fresh weights.\n")
    for medium in options.media:
        print(f"## {medium}\n", flush=True)
        with workspace(medium) as folder, contextlib.ExitStack() as stack:
            server = Ckptd(folder / "ckptd")
            stack.callback(server.stop)
            if "small" in options.sections:
                report_small(server, options)
            if "files" in options.sections:
                report_files(server)


if __name__ == "__main__":
    main()
