#!/usr/bin/python3
"""Curves, refs and lists on a large database: 10 million points, 10,000 runs, 100,000 checkpoints, and a tenth of it.

A tenth of the points, one long curve, goes through the API and is timed. The rest is written by SQL
(rig/large_registry.sql), since saving 100,000 checkpoints one by one would take minutes and measure something else.

The embedded database is on disk, and there is one client, on loopback. Request times are medians, with pages of 100,
and the two registries take turns.
"""

import contextlib
import json
import random
import statistics
import time
from pathlib import Path

from rig.servers import Ckptd
from rig.support import describe_machine, option_parser, print_table, workspace

RUNS = 10_000
POINTS_PER_RUN = 100  # of the long curve, for each run in the database
BATCH = 1000
LONG = "/v1/runs/big/long"
SEED = Path(__file__).parent / "rig" / "large_registry.sql"

# A path that ends in `cursor=` is measured halfway through its list.
LOOKUPS = {
    "latest, in a run with a tenth of the checkpoints": f"{LONG}/checkpoints/latest",
    "best, in that run": f"{LONG}/checkpoints/best",
    "best by a metric on which they all tie": f"{LONG}/checkpoints/best?metric=tied&mode=max",
    "that run": LONG,
    "its checkpoints": f"{LONG}/checkpoints",
    "its checkpoints, halfway": f"{LONG}/checkpoints?cursor=",
    "its metrics' names": f"{LONG}/metrics",
    "project best, half of all runs": "/v1/projects/big/best",
    "project best, halfway": "/v1/projects/big/best?cursor=",
    "projects": "/v1/projects",
    "runs": "/v1/runs",
    "runs, halfway": "/v1/runs?cursor=",
    "runs of a project, by name": "/v1/runs?project=big&sort=name",
    "runs with all their metrics": "/v1/runs?metric=*",
    "runs by lowest val_loss": "/v1/runs?sort=m.val_loss",
    "runs of a project by highest acc, halfway": "/v1/runs?project=big&sort=-m.acc&cursor=",
    "runs that match a search": "/v1/runs?q=run-1",
    "a search that matches all, last updated first": "/v1/runs?q=run&sort=-updated_at",
    "a search that matches nothing": "/v1/runs?q=absent",
}


class Registry(Ckptd):
    """Its blobs are rows without bytes, so nothing may read or collect them."""

    def __init__(self, folder, runs):
        super().__init__(folder, "--scrub-interval", "0s", "--gc-interval", "0s")
        self.runs = runs
        self.sql(SEED.read_text().replace(":runs", str(runs)))
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")
        self.connection = self.connect()

    def timed(self, target, body=None):
        """Seconds for one request on a connection that is kept alive, and the reply's bytes."""
        started = time.perf_counter()
        self.connection.request("POST" if body else "GET", target, body)
        reply = self.connection.getresponse()
        content = reply.read()
        elapsed = time.perf_counter() - started
        assert reply.status == 200, (target, content)
        return elapsed, content

    def with_cursor(self, target):
        if not target.endswith("cursor="):
            return target
        first = target.removesuffix("cursor=")
        cursors = [self.get(f"{first}limit=100").ok()["next"]]
        while cursors[-1]:
            cursors.append(self.get(f"{first}limit=100&cursor={cursors[-1]}").ok()["next"])
        return target + cursors[len(cursors) // 2 - 1]

    def census(self):
        counts = "SELECT (SELECT sum(count) FROM curve_chunks), (SELECT count(*) FROM runs), count(*) FROM checkpoints"
        return "{:,} points, {:,} runs, {:,} checkpoints".format(*self.sql(counts)[0])


def points_per_second(registry, run, batches):
    """Each batch is a list of rows. Encoding them is not timed."""
    seconds = points = 0
    for rows in batches:
        elapsed, content = registry.timed(f"{run}/metrics", json.dumps(rows).encode())
        seconds += elapsed
        points += json.loads(content)["points"]
    return f"{points / seconds:,.0f} points/s"


def measure_curves(registry, repeats):
    rng = random.Random(1)
    length = registry.runs * POINTS_PER_RUN
    spike = length * 2 // 3 + 1

    def narrow(first):
        return [{"step": step, "loss": 50 if step == spike else rng.random()} for step in range(first, first + BATCH)]

    def wide(first, count):
        return [{"step": step} | {f"m{n}": rng.random() for n in range(10)} for step in range(first, first + count)]

    def thinned(window=""):
        results = [registry.timed(f"{LONG}/metrics?name=loss&points=1000{window}") for _ in range(repeats)]
        points = json.loads(results[0][1])["series"]["loss"]
        assert len(points) <= 1000
        assert [spike, 50] in points
        return f"{statistics.median(seconds for seconds, _ in results) * 1000:.1f} ms"

    return {
        "ingest, batches of 1,000 steps of one metric": points_per_second(
            registry, "/v1/runs/big/narrow", map(narrow, range(0, 200 * BATCH, BATCH))
        ),
        "ingest, batches of 100 steps of ten metrics": points_per_second(
            registry, "/v1/runs/big/wide", (wide(first, 100) for first in range(0, 10_000, 100))
        ),
        "ingest, a row of ten metrics at a time": points_per_second(
            registry, "/v1/runs/big/wide", (wide(step, 1) for step in range(10_000, 11_000))
        ),
        # Each checkpoint takes the point at its step, and its manifest is written again.
        "ingest, the long curve, 1% of its points at stored checkpoints": points_per_second(
            registry, LONG, map(narrow, range(0, length, BATCH))
        ),
        "ingest, a point at a time onto the long curve": points_per_second(
            registry, LONG, ([{"step": step, "loss": rng.random()}] for step in range(length, length + 1000))
        ),
        "the long curve thinned to 1,000, spike kept": thinned(),
        "a fifth of it thinned to 1,000": thinned(f"&from={spike - length // 10}&to={spike + length // 10}"),
        "all of it as CSV": f"{registry.timed(f'{LONG}/metrics?name=loss&format=csv')[0] * 1000:.0f} ms",
    }


def measure_lookup(registries, target, repeats):
    """The median in milliseconds for each registry. They take turns, so that noise hits both alike."""
    targets = [registry.with_cursor(target) for registry in registries]
    rounds = [[each.timed(path)[0] for each, path in zip(registries, targets, strict=True)] for _ in range(repeats)]
    return [statistics.median(seconds) * 1000 for seconds in zip(*rounds, strict=True)]


def read_options(description):
    parser = option_parser(description)
    parser.add_argument("--repeats", type=int, default=51, help="requests behind each median")
    return parser.parse_known_args()[0]


def main():
    options = read_options(__doc__)
    print(describe_machine(), "\n", flush=True)

    with workspace("disk") as folder, contextlib.ExitStack() as cleanup:
        registries = []
        for name, runs in (("tenth", RUNS // 10), ("full", RUNS)):
            registries.append(Registry(folder / name, runs))
            cleanup.callback(registries[-1].stop)
        for registry in registries:
            registry.connection.close()  # it may have idled out while the other was seeded

        tenth, full = (measure_curves(registry, options.repeats) for registry in registries)
        for registry in registries:
            registry.connection.close()
            print(f"{registry.folder.name}: {registry.census()}")
        print()
        print_table([["curves", "tenth", "full"], *([name, tenth[name], full[name]] for name in full)])

        rows = [["request (pages of 100)", "tenth", "full", "ratio"]]
        for name, target in LOOKUPS.items():
            small_ms, large_ms = measure_lookup(registries, target, options.repeats)
            rows.append([name, f"{small_ms:.2f} ms", f"{large_ms:.2f} ms", f"{large_ms / small_ms:.1f}"])
        print_table(rows)


if __name__ == "__main__":
    main()
