#!/usr/bin/python3
"""Whether requests get slower as a run grows: each at two sizes, and then through a simulated year of one run.

The two sizes take turns. Figures are medians, apart from the first prune, which is a single run, and the wide rows,
which are means of 200 requests. The year has a save every 20 minutes, of which each tenth is kept, and a restart each
day. Its database also holds a run that is a tenth as old.
"""

import contextlib
import json
import os
import random
import statistics

from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace
from rig.timing import Link, by_turns, milliseconds

from harness import in_parallel

MILESTONES = {"last": 2, "best": 1, "every": [{"steps": 1000}]}
SAVES_A_DAY = 72


def save(link, step, **query):
    link.ask("PUT", f"checkpoints/{step}/files/weights", os.urandom(64), **query)


def filled(server, count, stride=1, **query):
    """A link to a new run with that many checkpoints, each with bytes of its own."""
    run = server.run()

    def some(first):
        with contextlib.closing(Link(run)) as link:
            for number in range(first, count + 1, 2):
                save(link, number * stride, **{"m.val_loss": 1 / number}, **query)

    in_parallel(some, (1, 2))
    return run


def saves_under_a_policy(server, count):
    run = filled(server, count, 1000)
    run.patch(json={"keep": MILESTONES}).ok()
    run.patch(f"/v1/projects/{run.project}", json={"quota_bytes": 1 << 40}).ok()
    link = Link(run)
    return lambda number: save(link, count * 1000 + 1 + number, **{"m.val_loss": 2})


def first_prunes(server, count):
    run = filled(server, count)
    run.patch(json={"keep": {"last": 3}}).ok()
    return lambda _: Link(run).ask("POST", "prune")


def rows(steps, names):
    return [{"step": step} | {f"metric{name}": random.random() for name in range(names)} for step in steps]


def restarts(server, count):
    """Each attempt logs 50 names, saves, and has logged two steps more when it dies."""
    link = Link(server.run())

    def restart(attempt):
        link.ask("PUT", f"attempts/{attempt}")
        link.ask("POST", "metrics", rows(range(10 * attempt + 1, 10 * attempt + 13), 50))
        save(link, 10 * attempt + 10)

    for attempt in range(count - 5):
        restart(attempt)
    return lambda number: restart(count - 5 + number)


def idle_claims(server, count):
    link = Link(filled(server, count, **{"m.mmlu": 0.4}))
    return lambda _: link.ask("POST", f"/v1/projects/{link.run.project}/claims", {"metric": "mmlu", "worker": "w"})


def lookups_with_a_config(server, kibibytes):
    run = filled(server, 1)
    run.patch(json={"config": {"data": [os.urandom(14).hex() for _ in range(kibibytes * 32)]}}).ok()
    link = Link(run)
    return lambda _: link.ask("GET", "checkpoints/latest")


CASES = [
    ("A save under a policy and a quota, by checkpoints kept", saves_under_a_policy, 400, 4000, 30),
    ("The first prune, by checkpoints", first_prunes, 450, 4500, 1),
    ("A restart, by its number", restarts, 50, 500, 10),
    ("A claim that finds no work, by checkpoints scored", idle_claims, 300, 3000, 100),
    ("`latest`, by KiB of config", lookups_with_a_config, 300, 3000, 100),
]


def report_sizes(server):
    table = [["", "small", "ms", "large", "ms", "ratio"]]
    for title, prepare, small, large, rounds in CASES:
        large_work = prepare(server, large)
        few, many = by_turns([prepare(server, small), large_work], rounds)
        table.append([title, f"{small:,}", f"{few:.1f}", f"{large:,}", f"{many:.1f}", f"{many / few:.1f}"])
    print_table(table)


def report_wide_rows(server, rounds=200):
    """Means, since only some rows pay for moving points into their chunks."""
    table = [["points", "of one name, ms", "KiB of WAL", "as one row, ms", "KiB of WAL", "ratio of times"]]
    for width in (200, 2000):
        cells = []
        for bodies in (
            [rows(range(number * width, (number + 1) * width), 1) for number in range(rounds)],
            [rows([number], width) for number in range(rounds)],
        ):
            link, wal_bytes = Link(server.run()), server.wal_bytes()
            ms = statistics.mean(milliseconds(link.ask, "POST", "metrics", json.dumps(body)) for body in bodies)
            cells += [ms, (server.wal_bytes() - wal_bytes) / rounds / 1024]
        table.append([f"{width:,}", *(f"{cell:.1f}" for cell in cells), f"{cells[2] / cells[0]:.1f}"])
    print_table(table)


def live_a_day(link, day):
    """Milliseconds for each kind of request. A save comes every 100 steps, and each tenth is a milestone."""
    first = day * SAVES_A_DAY * 100
    times = {"restart": [milliseconds(link.ask, "PUT", f"attempts/{day}")]}
    link.ask("POST", f"attempts/{day}/heartbeat")
    for step in range(first + 100, first + SAVES_A_DAY * 100 + 1, 100):
        work = {
            "log": lambda step=step: link.ask("POST", "metrics", rows(range(step - 90, step + 1, 10), 10)),
            "save": lambda step=step: save(link, step, **{"m.val_loss": 1 / step + random.random()}),
            "score": lambda step=step: link.ask("POST", f"checkpoints/{step}/metrics", {"mmlu": random.random()}),
            "idle claim": lambda: link.ask("POST", "claims", {"metric": "mmlu", "worker": "w"}),
            "`latest`": lambda: link.ask("GET", "checkpoints/latest"),
        }
        for name, request in work.items():
            times.setdefault(name, []).append(milliseconds(request))
    times["status"] = [milliseconds(link.ask, "GET", "status")]
    link.ask("POST", "metrics", rows([step + 10, step + 20], 10))
    return times


def report_year(server, days):
    """The last five days take turns with those of a run that is a tenth as old."""
    links = {age: Link(server.run()) for age in (days // 10, days)}
    for age, link in links.items():
        link.ask("PATCH", "", {"keep": MILESTONES})
        for day in range(age - 5):
            live_a_day(link, day)
    last_days = [{age: live_a_day(link, age - left) for age, link in links.items()} for left in range(5, 0, -1)]
    names = list(last_days[0][days])
    table = [["ms on the five days up to", *names]]
    for age in links:
        medians = (statistics.median(ms for day in last_days for ms in day[age][name]) for name in names)
        table.append([f"day {age}", *(f"{ms:.1f}" for ms in medians)])
    print_table(table)
    [(megabytes,)] = server.sql("SELECT pg_database_size(current_database()) >> 20")
    kept = links[days].run.get().ok()["checkpoints"]
    print(f"{days * SAVES_A_DAY:,} saves, of which {kept:,} are kept.")
    print(f"Both runs take {megabytes} MiB of database. The server's peak was {server.peak_bytes() >> 20} MiB.\n")


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="tmpfs", help="where the server keeps data")
    parser.add_argument("--sections", type=words("sizes", "wide", "year"), default="sizes,wide,year", help="which")
    parser.add_argument("--days", type=int, default=365, help="of the year; at least 50")
    options = parser.parse_args()
    print(f"{describe_machine()}\n")
    for section in options.sections:
        with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
            server = Ckptd(folder / "ckptd", "--idle-timeout", "1h")
            stack.callback(server.stop)
            if section == "year":
                report_year(server, options.days)
            elif section == "sizes":
                report_sizes(server)
            else:
                report_wide_rows(server)


if __name__ == "__main__":
    main()
