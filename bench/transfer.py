#!/usr/bin/python3
"""Uploads and downloads with curl: ckptd beside nginx, docker-registry, MinIO and MLflow, and through S3.

All servers listen on loopback and share the cores with their clients, one curl for each stream. Every file is a
checkpoint of a new run. Each round has fresh files of bfloat16 weights, so nothing is deduplicated, and the servers
take turns going first. Figures are medians over the rounds, after each server has been warmed up with 128 small files.
Memory is the sum of the peak resident sizes of a server's processes, and ckptd's PostgreSQL is shown apart.

ckptd is the release build with its own PostgreSQL, and with every check and sync on: SHA-256, block checksums, the
format check and the scan for NaN. Its mirror serves files that it has fetched from a second ckptd. nginx (WebDAV,
sendfile) neither hashes nor syncs, so it shows the transport's limit. docker-registry and MinIO check each upload's
SHA-256, and MinIO runs with --no-compat, which spares it an MD5. MLflow runs under gunicorn and checks nothing.

The row "no lanes" hashes with OpenSSL alone. For one upload and for downloads it runs the same code as ckptd, so the
difference there shows the machine's noise. OPENSSL_ia32cap=':~0x20000000' hides the CPU's SHA extensions from both.

Downloads on disk come from the page cache. Downloads through S3 start with an empty local cache, and fill it. That S3
is a MinIO on tmpfs and on the same cores, so every byte costs them twice; alone, it is not asked to check a digest.

BENCH_DISK names the folder that stands for the disk. Debian may start nginx and docker-registry as services when it
installs them. The benchmark does not use those, so you may disable them.
"""

import contextlib
import hashlib
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict

from rig import servers
from rig.curls import children_cpu_seconds, run_curls, warm_memory
from rig.files import EXTENSIONS, MIB, fresh_payload
from rig.support import describe_machine, option_parser, print_table, words, workspace

PEERS = {
    "ckptd": servers.Ckptd,
    "no-lanes": servers.CkptdWithoutLanes,
    "mirror": servers.CkptdMirror,
    "nginx": servers.Nginx,
    "registry": servers.DockerRegistry,
    "minio": servers.MinioPeer,
    "mlflow": servers.Mlflow,
}
SECTIONS = ("tmpfs", "disk", "s3")
STREAMS = 16
WARM_UP_ROUNDS = 8
SHAPES = ("1 large", f"{STREAMS} large", f"{STREAMS} small")
UPLOADS, DOWNLOADS = (tuple(f"{shape} {way}" for shape in SHAPES) for way in ("up", "down"))
CASES = UPLOADS + DOWNLOADS


class Results:
    """Rates in MiB/s, and the server's and curl's CPU seconds for each GiB, by server and case."""

    def __init__(self):
        self.rates = defaultdict(list)
        self.costs = defaultdict(list)
        self.client_costs = defaultdict(list)

    def measure(self, server, case, argument_lists, size):
        before, client_before = server.cpu_seconds(), children_cpu_seconds()
        seconds, received = run_curls(argument_lists)
        self.rates[server.name, case].append(size / MIB / seconds)
        self.costs[server.name, case].append((server.cpu_seconds() - before) / (size / MIB / 1024))
        self.client_costs[server.name, case].append((children_cpu_seconds() - client_before) / (size / MIB / 1024))
        return received

    def rate(self, name, case):
        return statistics.median(self.rates[name, case])


def transfer(server, shape, payloads, results):
    upload, download = f"{shape} up", f"{shape} down"
    size = sum(payload.size for payload in payloads)
    uploads = [server.put_arguments(payload) for payload in payloads]
    warm_memory(size * (2 if isinstance(server, servers.CkptdOnS3) else 1))
    (Results() if isinstance(server, servers.CkptdMirror) else results).measure(server, upload, uploads, size)
    server.before_download(payloads)
    received = results.measure(server, download, [server.get_arguments(payload) for payload in payloads], size)
    assert received == [payload.size for payload in payloads]
    server.forget(payloads)


def synced_write_rate(payload, folder):
    """The better of dd through the page cache and dd around it, each with a final fsync."""
    rates = []
    for direct in (False, True):
        flags = ["oflag=direct"] if direct else []
        warm_memory(payload.size)
        started = time.monotonic()
        command = ["dd", f"if={payload.path}", f"of={folder}/probe", "bs=8M", "conv=fsync", "status=none", *flags]
        if subprocess.run(command, check=False).returncode == 0:
            rates.append(payload.size / MIB / (time.monotonic() - started))
        (folder / "probe").unlink(missing_ok=True)
    return max(rates)


def sha256_seconds_a_gibibyte():
    data = os.urandom(MIB)
    digest = hashlib.sha256()
    started = time.process_time()
    for _ in range(256):
        digest.update(data)
    return (time.process_time() - started) * 4


def play_round(options, section, running, results, folder):
    shapes = zip(SHAPES, (1, STREAMS, STREAMS), (options.size, options.shard_size, options.small_size), strict=True)
    for shape, count, size in shapes:
        with workspace("tmpfs") as sources:
            payloads = [fresh_payload(sources, options.format, size * MIB) for _ in range(count)]
            for server in running:
                if section == "disk":
                    os.sync()
                transfer(server, shape, payloads, results)
            results.costs["SHA-256", f"{shape} up"].append(sha256_seconds_a_gibibyte())
            if section == "disk" and count == 1:
                results.rates["dd", ""].append(synced_write_rate(payloads[0], folder))


def warm_up(options, running):
    """A server that has been running has its database connections open, and their statements planned."""
    for _ in range(WARM_UP_ROUNDS):
        with workspace("tmpfs") as sources:
            payloads = [fresh_payload(sources, options.format, MIB) for _ in range(STREAMS)]
            for server in running:
                transfer(server, SHAPES[-1], payloads, Results())


def print_rates(running, results):
    def cell(values, digits):
        return f"{statistics.median(values):.{digits}f}" if values else ""

    def ranged(values):
        return f"{cell(values, 0)} ({min(values):.0f}-{max(values):.0f})" if values else ""

    rates = [
        [
            server.name,
            *(ranged(results.rates[server.name, case]) for case in CASES),
            f"{server.peak_bytes() / MIB:.0f} MiB",
        ]
        for server in running
    ]
    print_table([["MiB/s: median (range)", *CASES, "peak memory"], *rates])
    names = [*(server.name for server in running), "SHA-256"]
    costs = [[name, *(cell(results.costs[name, case], 2) for case in CASES)] for name in names]
    client = [
        cell([cost for server in running for cost in results.client_costs[server.name, case]], 2) for case in CASES
    ]
    print_table([["CPU s/GiB", *CASES], *costs, ["curl", *client]])


def print_ratios(ours, running, results):
    peers = [server for server in running if not isinstance(server, servers.Ckptd)]
    groups = {server.name: [server] for server in peers}
    groups["the faster verifying peer"] = [server for server in peers if server.verifies]
    groups["the fastest but nginx"] = [server for server in peers if not isinstance(server, servers.Nginx)]

    def ratio(group, case):
        if not results.rates[ours.name, case]:
            return ""
        return f"{results.rate(ours.name, case) / max(results.rate(server.name, case) for server in group):.2f}"

    rows = [
        [name, *(ratio(group, case) for case in CASES)]
        for name, group in groups.items()
        if len(group) > 1 or (group and group[0].name == name)
    ]
    if rows:
        print_table([[f"{ours.name}, as a multiple of", *CASES], *rows])


def report(section, running, results):
    print_rates(running, results)
    ours = [server for server in running if isinstance(server, servers.Ckptd)]
    for server in ours:
        print_ratios(server, running, results)
    if not ours or not results.rates[ours[0].name, CASES[0]]:
        return
    one, many = (results.rate(ours[0].name, case) for case in CASES[:2])
    if section == "tmpfs" and results.rates["nginx", CASES[0]]:
        for case in UPLOADS:
            own, *parts = (statistics.median(results.costs[name, case]) for name in (ours[0].name, "nginx", "SHA-256"))
            print(f"{case}: ckptd takes {own / sum(parts):.2f} times the CPU of nginx and SHA-256 together.")
    if section == "disk":
        disk = results.rate("dd", "")
        shares = f"One upload reaches {one / disk:.0%} of that, {STREAMS} {many / disk:.0%}."
        print(f"dd writes and syncs {disk:.0f} MiB/s. {shares}")
    print(f"ckptd's PostgreSQL uses {ours[0].database_bytes() / MIB:.0f} MiB besides.\n")


def run_section(options, section):
    kinds = [PEERS[name] for name in options.peers if name not in ("mirror", "no-lanes") or section == "tmpfs"]
    if section == "s3":
        kinds = [servers.CkptdOnS3, servers.MinioStore]
    print(f"## {section}\n", flush=True)
    with workspace("disk" if section == "disk" else "tmpfs") as folder, contextlib.ExitStack() as stack:
        running = []
        for kind in kinds:
            running.append(kind(folder / kind.__name__))
            stack.callback(running[-1].stop)
        warm_up(options, running)
        results = Results()
        finished = 0
        try:
            while finished < options.rounds:
                first = finished % len(running)
                play_round(options, section, running[first:] + running[:first], results, folder)
                finished += 1
                print(f"round {finished} of {options.rounds} done, load {os.getloadavg()[0]:.1f}", file=sys.stderr)
        finally:
            if finished:  # an interrupted run still tells what it has
                report(section, running, results)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--sections", type=words(*SECTIONS), default=",".join(SECTIONS), help="where servers keep data")
    parser.add_argument("--peers", type=words(*PEERS), default=",".join(PEERS), help="who runs on tmpfs and disk")
    parser.add_argument("--rounds", type=int, default=3, help="each has fresh bytes")
    parser.add_argument("--size", type=int, default=512, help="MiB of the single file")
    parser.add_argument("--shard-size", type=int, default=64, help=f"MiB of each of the {STREAMS} large files")
    parser.add_argument("--small-size", type=int, default=12, help=f"MiB of each of the {STREAMS} small files")
    parser.add_argument("--format", choices=EXTENSIONS, default="safetensors", help="what the files are")
    options = parser.parse_args()
    print(describe_machine())
    sizes = f"1 x {options.size} MiB, {STREAMS} x {options.shard_size} MiB, {STREAMS} x {options.small_size} MiB"
    print(f"{options.rounds} rounds of {options.format}: {sizes}\n")
    for section in options.sections:
        run_section(options, section)


if __name__ == "__main__":
    main()
