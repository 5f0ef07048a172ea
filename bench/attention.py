#!/usr/bin/python3
"""What the pages poll, on the registry of metrics.py, as more and more runs need a person.

That registry has 10,000 runs and 100,000 checkpoints on disk, and three metrics in every run. SQL puts the runs in
trouble (rig/troubled_runs.sql). Times are medians, with one client on a connection that is kept alive.
"""

import contextlib
import json
import statistics
from pathlib import Path

from metrics import RUNS, Registry, read_options
from rig.support import describe_machine, print_table, workspace

TROUBLE = Path(__file__).parent / "rig" / "troubled_runs.sql"
TARGETS = [
    "/v1/attention",
    "/v1/attention?project=project-2",
    "/v1/attention?project=big&run=run-3",
    "/v1/metric-names",
    "/v1/metric-names?project=big",
    "/v1/metric-names?project=project-2&q=LOSS",
]


def measure(registry, repeats):
    registry.connection.close()
    count = json.loads(registry.timed(TARGETS[0])[1])["count"]
    medians = [statistics.median(registry.timed(target)[0] for _ in range(repeats)) for target in TARGETS]
    return [f"{count:,} in trouble", *(f"{seconds * 1000:.1f} ms" for seconds in medians)]


def main():
    options = read_options(__doc__)
    print(describe_machine(), "\n", flush=True)

    with workspace("disk") as folder, contextlib.ExitStack() as cleanup:
        registry = Registry(folder / "full", RUNS)
        cleanup.callback(registry.stop)
        columns = [["request", *TARGETS], measure(registry, options.repeats)]
        for every in (500, 50):
            registry.sql(TROUBLE.read_text().replace(":every", str(every)))
            registry.sql("VACUUM ANALYZE")
            columns.append(measure(registry, options.repeats))
        print_table([list(row) for row in zip(*columns, strict=True)])


if __name__ == "__main__":
    main()
