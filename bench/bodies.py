#!/usr/bin/python3
"""The memory that request bodies take: each kind alone on a new server, and then all of them from many clients.

Each server has the default budget for bodies. Each kind is sent at its full size and at a tenth of it, and the figure
is the growth of ckptd's peak resident size, without PostgreSQL. The clients then send a random mix of all kinds, while
another logs small rows; there the figure is the peak of the whole process.
"""

import collections
import contextlib
import random
import threading
import time

from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import bodies, in_parallel, wait_until

MIB = 1 << 20
FLAGS = ("--hub-upstream", "off")


def ordinary(share):
    files, points = int(bodies.MOST_FILES * share), int(bodies.MOST_POINTS * share)
    return {
        "a manifest": bodies.manifest(files),
        "a config": bodies.config(int(8 * MIB * share)),
        "points in a JSON list": bodies.points_as_list(points),
        "points in JSON Lines": bodies.points_as_lines(points),
        "points in a Trainer's state": bodies.points_as_trainer_state(points),
        "points in CSV": bodies.points_as_csv(points),
        "a survey": bodies.survey(points),
    }


def kinds(share):
    return ordinary(share) | {name: make(int(2 * MIB * share)) for name, make in bodies.COSTLY.items()}


def send(run, body):
    """The status, and the seconds that it took. The reply is not parsed, since that would be timed too."""
    started = time.monotonic()
    with contextlib.closing(run.connect()) as connection:
        connection.timeout = 600
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.request(body.method, run.target(body.path.format(project=run.project)), body.data)
        reply = connection.getresponse()
        reply.read()
    return reply.status, time.monotonic() - started


def settle(server):
    wait_until(lambda: "\nckptd_manifests_stale 0\n" in server.get("/metrics").text, "the manifests", timeout=300)


def alone(folder, body):
    server = Ckptd(folder, *FLAGS)
    with contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        run = bodies.prepare(server.run("bench"))
        before = server.peak_bytes()
        status, seconds = send(run, body)
        settle(server)
        grown = server.peak_bytes() - before
    size = len(body.data)
    return [f"{size / MIB:.1f}", str(status), f"{seconds:.2f}", f"{grown / MIB:.0f} ({grown / size:.0f}x)"]


def together(folder, mix, clients, duration_s):
    server = Ckptd(folder, *FLAGS)
    done = threading.Event()

    def crowd(number):
        chooser = random.Random(number)
        answers: list[tuple[int, float]] = []
        while not done.is_set():
            answers.append(send(bodies.prepare(server.run(f"crowd-{number}-{len(answers)}")), chooser.choice(mix)))
        return answers

    def bystander():
        run, until = server.run("bystander"), time.monotonic() + duration_s
        answers: list[tuple[int, float]] = []
        while time.monotonic() < until:
            answers.append(send(run, bodies.Body("POST", "metrics", b'{"step":%d,"loss":1.5}' % len(answers))))
            time.sleep(0.05)
        done.set()
        return answers

    with contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        small, *large = in_parallel(lambda number: crowd(number) if number else bystander(), range(clients + 1))
        settle(server)
        peak = server.peak_bytes()
    answers = [answer for client in large for answer in client]
    statuses = collections.Counter(status for status, _ in answers)
    return [
        ", ".join(f"{status}: {count}" for status, count in sorted(statuses.items())),
        f"{max((seconds for status, seconds in answers if status in (413, 503)), default=0):.1f}",
        f"{sum(status == 200 for status, _ in small)} of {len(small)}",
        f"{sorted(seconds for _, seconds in small)[len(small) // 2] * 1000:.0f}",
        f"{peak / MIB:.0f}",
    ]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the server keeps data")
    parser.add_argument("--only", default="", help="measure alone only the kinds whose name holds this")
    parser.add_argument("--clients", type=int, default=32, help="that send large bodies at once; 0: skip that")
    parser.add_argument("--seconds", type=int, default=30, help="for which they send")
    options = parser.parse_args()
    print(f"{describe_machine()}\nMemory is the growth of ckptd's peak resident size, without PostgreSQL.\n")
    sizes = {"a tenth": kinds(0.1), "full size": kinds(1)}
    with workspace(options.medium) as folder:
        rows = [["body", *["MiB", "status", "seconds", "MiB of memory"] * 2]]
        for number, name in enumerate(name for name in sizes["a tenth"] if options.only in name):
            cells = [alone(folder / f"{number} {size}", mix[name]) for size, mix in sizes.items()]
            rows.append([name, *cells[0], *cells[1]])
        print_table(rows)
        if options.clients:
            heading = ["mix", "answers", "slowest refusal, s", "small logs taken", "their median, ms", "peak, MiB"]
            mixes = [
                [size, *together(folder / size, list(mix.values()), options.clients, options.seconds)]
                for size, mix in sizes.items()
            ]
            print_table([heading, *mixes])


if __name__ == "__main__":
    main()
