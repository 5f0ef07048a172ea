#!/usr/bin/python3
"""What thousands of waiting followers and eval workers cost, and how long a save takes among them.

One save wakes all waiters, and a second save goes to another project while they wake. Every follower gets the event,
and one worker gets the checkpoint. Figures are medians of 20 rounds.
"""

import contextlib
import http.client
import json
import os
import resource
import selectors
import socket
import statistics
import time

from rig.servers import HOST, Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import wait_until

IDLE_S = 3
SAVES = 20
WAIT_S = 600


def follower(_number):
    return f"GET /v1/events?project=bench&action=saved&after=now&wait_s={WAIT_S}", ""


def worker(number):
    return "POST /v1/projects/bench/claims", json.dumps({"metric": "m", "worker": f"w{number}", "wait_s": WAIT_S})


def send(server, selector, line, body):
    connection = socket.create_connection((HOST, server.port))
    selector.register(connection, selectors.EVENT_READ, connection)
    connection.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def timed_save(run, step):
    with contextlib.closing(run.connect()) as connection:
        started = time.monotonic()
        connection.request("PUT", run.target(f"checkpoints/{step}/files/model.bin"), os.urandom(4096))
        assert connection.getresponse().status == 201
        return (time.monotonic() - started) * 1000


def one_round(server, selector, kind, count, step):
    """Saves while all wait, and again while they wake. Milliseconds for each, and until all are answered."""
    wait_until(lambda: server.stat("ckptd_http_waiters") == count, "all to wait")
    started = time.monotonic()
    first = timed_save(server.run("bench"), step)
    second = timed_save(server.run("other"), step)
    answered = 0
    while answered < (count if kind is follower else min(count, 1)):
        for key, _ in selector.select():
            reply = http.client.HTTPResponse(key.fileobj)
            reply.begin()
            assert reply.status == 200, reply.read()
            reply.read()
            selector.unregister(key.fileobj).fileobj.close()
            answered += 1
    woken = (time.monotonic() - started) * 1000
    for number in range(answered):
        send(server, selector, *kind(f"{step}.{number}"))
    # Those who got nothing are still looking.
    wait_until(lambda: server.stat("ckptd_http_waiters") == count, "all to wait")
    return first, second, woken


def measure(folder, kind, count):
    with contextlib.ExitStack() as stack:
        server = Ckptd(folder / f"{kind.__name__}-{count}")
        stack.callback(server.stop)
        selector = stack.enter_context(selectors.DefaultSelector())
        stack.callback(lambda: [key.data.close() for key in selector.get_map().values()])
        for number in range(count):
            send(server, selector, *kind(number))
        first, second, woken = zip(
            *(one_round(server, selector, kind, count, step) for step in range(SAVES)), strict=True
        )
        cpu_s = server.cpu_seconds()
        time.sleep(IDLE_S)
        idle = (server.cpu_seconds() - cpu_s) / IDLE_S
        return [
            f"{count:,} {kind.__name__}s" if count else "none",
            f"{statistics.median(first):.0f}",
            f"{statistics.median(second):.0f} ({max(second):.0f})",
            f"{statistics.median(woken):.0f}" if count else "",
            f"{idle:.1%}",
            f"{server.stat('process_resident_memory_bytes') / 2**20:.0f}",
            f"{server.stat('ckptd_db_pool_waits_total'):.0f}",
        ]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="tmpfs", help="where the server keeps data")
    parser.add_argument("--count", type=int, default=2000, help="of waiters")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"{describe_machine()}\nMedians of {SAVES} rounds, in milliseconds, with the worst in brackets.\n")
    heading = [
        "waiters",
        "the save that wakes them",
        "a save as they wake",
        "until answered",
        "idle CPU",
        "MiB",
        "pool waits",
    ]
    with workspace(options.medium) as folder:
        cases = [(follower, 0), (follower, options.count), (worker, options.count)]
        print_table([heading, *(measure(folder, kind, count) for kind, count in cases)])


if __name__ == "__main__":
    main()
