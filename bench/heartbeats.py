#!/usr/bin/python3
"""What running jobs cost: each sends a heartbeat every 30 s, on a new connection, as the clients do.

Meanwhile another project saves a small checkpoint twice a second. CPU and WAL are those of ckptd and PostgreSQL
together, and include the saves.
"""

import contextlib
import os
import statistics
import time

from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import in_parallel

INTERVAL_S = 30
SENDERS = 8


def timed(run, method, path, body=None):
    """Milliseconds."""
    started = time.monotonic()
    with contextlib.closing(run.connect()) as connection:
        connection.request(method, run.target(path), body)
        reply = connection.getresponse()
        text = reply.read()
        assert reply.status in (200, 201), text
    return (time.monotonic() - started) * 1000


def start(runs):
    for run in runs:
        timed(run, "PUT", "attempts/job")
        timed(run, "POST", "attempts/job/heartbeat")


def paced(items, work):
    """Spreads the work evenly over one interval."""
    started = time.monotonic()
    results = []
    for index, item in enumerate(items):
        time.sleep(max(0, started + index * INTERVAL_S / len(items) - time.monotonic()))
        results.append(work(item))
    return results


def measure(folder, count):
    server = Ckptd(folder / str(count), "--lost-after", "10m")  # setting up takes a while
    with contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        runs = [server.run("bench", f"run-{number}") for number in range(count)]
        shares = [runs[first::SENDERS] for first in range(SENDERS)]
        in_parallel(start, shares)
        saver = server.run("other")

        def beats(share):
            return paced(share, lambda run: timed(run, "POST", "attempts/job/heartbeat"))

        def saves():
            return paced(range(60), lambda step: timed(saver, "PUT", f"checkpoints/{step}/files/x", os.urandom(4096)))

        cpu_s, wal_bytes = server.cpu_seconds_with_database(), server.wal_bytes()
        saved, *beaten = in_parallel(lambda share: beats(share) if share else saves(), [None, *shares])
        cpu_s, wal_bytes = server.cpu_seconds_with_database() - cpu_s, server.wal_bytes() - wal_bytes
        beat_ms = sorted(ms for share in beaten for ms in share)
        assert f'ckptd_runs{{activity="running"}} {count}\n' in server.get("/metrics").text
        return [
            f"{count:,}",
            f"{statistics.median(beat_ms):.1f} ({beat_ms[len(beat_ms) * 99 // 100]:.1f})",
            f"{statistics.median(saved):.0f}",
            f"{cpu_s / INTERVAL_S:.0%}",
            f"{wal_bytes / INTERVAL_S / 1024:.0f}",
        ]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the server keeps data")
    parser.add_argument("--count", type=int, default=10000, help="of jobs; a tenth of it is measured too")
    options = parser.parse_args()
    print(f"{describe_machine()}\nCPU and WAL include PostgreSQL, and two small saves a second.\n")
    heading = ["jobs", "a heartbeat, ms (p99)", "a save, ms", "share of a core", "KiB of WAL a second"]
    with workspace(options.medium) as folder:
        print_table([heading, *(measure(folder, count) for count in (options.count // 10, options.count))])


if __name__ == "__main__":
    main()
