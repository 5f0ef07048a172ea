#!/usr/bin/python3
"""What one run's trouble costs the others: thousands of ranks that save at once, and a server that freezes.

All ranks of a run with a config of 3 MiB send a small file and commit at once. Or a second server freezes while it
holds the run's lock, and writers queue behind it. Meanwhile another project asks for `latest` 50 times a second.
"""

import asyncio
import collections
import contextlib
import json
import os
import resource
import signal
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rig.servers import HOST, Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace
from rig.timing import Link, milliseconds


@contextlib.contextmanager
def bystander(server):
    """Yields the growing list of the times that another project's `latest` takes."""
    run = server.run()
    run.save(1)
    link, times, done = Link(run), [], threading.Event()

    def look():
        while not done.wait(0.02):
            times.append(milliseconds(link.ask, "GET", "checkpoints/latest"))

    with ThreadPoolExecutor(1) as pool:
        looking = pool.submit(look)
        try:
            yield times
        finally:
            done.set()
        looking.result()


async def status_of(server, method, target, body):
    reader, writer = await asyncio.open_connection(HOST, server.port)
    head = f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    reply = await reader.read()
    writer.close()
    return int(reply.split()[1])


async def save_from(server, run, ranks):
    async def rank(number):
        target = run.target(f"checkpoints/1/files/rank{number}", attempt="a", draft=1)
        body = {"attempt": "a", "rank": number, "world_size": ranks, "files": [f"rank{number}"]}
        return [
            await status_of(server, "PUT", target, os.urandom(4096)),
            await status_of(server, "POST", run.target("checkpoints/1/commit"), json.dumps(body).encode()),
        ]

    return collections.Counter(status for pair in await asyncio.gather(*map(rank, range(ranks))) for status in pair)


def spread(times):
    return [f"{statistics.median(times):.1f}", f"{max(times):.0f}"]


def crowd(server, ranks):
    run = server.run()
    run.patch(json={"config": {"data": [os.urandom(14).hex() for _ in range(100_000)]}}).ok()
    run.put("attempts/a").ok()
    with bystander(server) as times:
        started = time.monotonic()
        statuses = asyncio.run(save_from(server, run, ranks))
        seconds = time.monotonic() - started
    assert run.checkpoint()["file_count"] == ranks, statuses
    return [f"{ranks:,}", f"{seconds:.1f}", str(statuses[503]), *spread(times), str(server.peak_bytes() >> 20)]


def freeze_with_a_lock(server, other, run):
    holds = "SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND wait_event_type = 'Client'"
    body = json.dumps([{"step": step, "loss": step} for step in range(100_000)])
    threading.Thread(target=run.via(other).post, args=("metrics", body), daemon=True).start()
    while True:
        other.process.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
        if server.sql(holds):
            return
        other.process.send_signal(signal.SIGCONT)
        time.sleep(0.02)


def frozen_node(server, other, writers):
    run = server.run()
    run.save(1)
    freeze_with_a_lock(server, other, run)
    try:
        with bystander(server) as times, ThreadPoolExecutor(writers) as pool:
            logs = (
                pool.submit(milliseconds, Link(run).ask, "POST", "metrics", {"step": n, "lr": 1})
                for n in range(writers)
            )
            waited_ms = max(log.result() for log in list(logs))
    finally:
        other.process.send_signal(signal.SIGCONT)
    return [str(writers), f"{waited_ms / 1000:.1f}", *spread(times)]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="tmpfs", help="where the server keeps data")
    parser.add_argument("--ranks", type=int, default=4096, help="a tenth of them is measured too")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"{describe_machine()}\n")
    others = ["another project's `latest`, median ms", "worst ms"]
    with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
        server = Ckptd(folder / "first")
        stack.callback(server.stop)
        rows = [crowd(server, ranks) for ranks in (options.ranks // 10, options.ranks)]
        print_table([["ranks", "seconds", "503s", *others, "peak MiB"], *rows])
        other = server.another_server(folder / "second")
        stack.callback(other.stop)
        rows = [frozen_node(server, other, writers) for writers in (40, 400)]
        print_table([["writers behind a frozen server", "seconds until they are served", *others], *rows])


if __name__ == "__main__":
    main()
