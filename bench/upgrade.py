#!/usr/bin/python3
"""The first start on a registry of release 0.1.0 with 100,000 checkpoints and 10 million points, and on a tenth of it.

The registry is the one that 0.1.0 stored in tests/upgrade, enlarged by SQL (rig/old_registry.sql) with the rows and the
reports that 0.1.0 would have written. Its database is on an embedded PostgreSQL with the default settings. Each
checkpoint has five files of a tiny Trainer's, of which the store holds the two that the server reads again: the weights
and the optimizer. It reads only their structure, but all of a file that is marked for NaN, so a real one of those takes
longer.

Times run from the start of the process, which no client uses meanwhile. The CPU seconds are those of the server and of
the database's living processes. Afterwards the answers for some runs, and the totals, are compared with what the
registry was filled with.
"""

import contextlib
import os
import shutil
import time
from pathlib import Path

from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import ROOT, SAMPLES, wait_until
from harness.postgres import query

SEED = Path(__file__).parent / "rig" / "old_registry.sql"
RELEASED = ROOT / "tests/upgrade/registries/0.1.0"
TRAINER = SAMPLES / "hf-trainer" / "checkpoint-5"
READ_AGAIN = ("model.safetensors", "optimizer.pt")
NAMES = (*READ_AGAIN, "scheduler.pt", "trainer_state.json", "config.json")
# The other files are rows without bytes, so nothing may read or collect them.
FLAGS = ("--scrub-interval", "0s", "--gc-interval", "0s", "--trash-ttl", "30d", "--auth", "off")
LINKS_PER_FILE = 30_000
# Each is done when its query finds no row.
BACKGROUND = {
    "Checkpoints marked for NaN are checked again": "SELECT FROM checkpoints WHERE nan AND shape IS NULL",
    "Manifests are written again": "SELECT FROM stale_manifests",
    "Usage is counted, and divided into weights and optimizer": (
        "SELECT FROM usage_changes UNION ALL SELECT FROM usage_readings WHERE due_at IS NOT NULL"
    ),
}


def fill(host, data, count):
    """Makes the old registry in a database of its own on the host's PostgreSQL, and returns that database."""
    database = host.database.replace("dbname=postgres", "dbname=old")
    host.sql("CREATE DATABASE old")
    query(database, (RELEASED / "database.sql").read_text())
    shutil.copytree(RELEASED / "store", data / "blobs")

    host.run().save_files(1, {name: (TRAINER / name).read_bytes() for name in NAMES})
    query(database, "CREATE TABLE template (path text, size int8, sums bytea)")
    for row in host.sql("SELECT path, size, sums FROM files JOIN blobs ON id = blob_id JOIN block_sums USING (key)"):
        query(database, "INSERT INTO template VALUES (%s, %s, %s)", *row)
    query(database, SEED.read_text().replace(":checkpoints", str(count)))
    for name in READ_AGAIN:
        keys = query(database, "SELECT key FROM blobs WHERE size = %s", (TRAINER / name).stat().st_size)
        for number, (key,) in enumerate(keys):
            path = data / "blobs" / key
            path.parent.mkdir(exist_ok=True)
            if number % LINKS_PER_FILE == 0:
                original = shutil.copyfile(TRAINER / name, path)
            else:
                os.link(original, path)
    query(database, "VACUUM ANALYZE")
    query(database, "CHECKPOINT")
    return database


def check_run(server, number):
    run = server.run("big" if number % 2 == 0 else f"project-{1 + number // 2 % 99}", f"run-{number}")
    rewound = number % 5 == 1
    resumed = 250 if rewound else 300
    assert run.checkpoint()["step"] == resumed + 150
    assert [item["step"] for item in run.items("checkpoints") if item["abandoned"]] == ([300] if rewound else [])
    curve = run.get("metrics", name="loss").ok()["series"]["loss"]
    assert curve == [[step, (step > 150) + (step > resumed) + 1 / step] for step in range(1, resumed + 161)]
    assert [move["to_step"] for move in run.items("tags/paper/history")] == [100]
    assert run.put("attempts/next").ok()["resume"]["step"] == resumed + 150


def check(server, database, count):
    for number in (*range(1, 12), count // 10):
        check_run(server, number)
    last_step = max(1, count // 1000) * 5000
    long = server.run("big", "long")
    assert long.checkpoint()["step"] == last_step
    assert [item["count"] for item in long.items("metrics")] == [last_step + 10] * 2
    assert len(server.items("/v1/runs", where="config.optim.lr=0.002")) == count // 100

    owned = "SELECT sum(size)::int8 FROM blobs JOIN blob_owners ON id = blob_id WHERE owner = 'project:big'"
    kept = "SELECT sum(kept_count)::int8 FROM runs r JOIN projects p ON p.id = project_id WHERE p.name = 'big'"
    [(stored,)], [(complete,)] = query(database, owned), query(database, kept)
    usage = server.get("/v1/usage", project="big").ok()
    assert (usage["stored"], server.get("/v1/projects/big").ok()["used_bytes"]) == (stored, stored), usage
    assert usage["weights"] == complete * (TRAINER / "model.safetensors").stat().st_size, usage
    assert not query(database, "SELECT FROM blobs WHERE damaged_at IS NOT NULL")


def measure(folder, count, stack):
    def size():
        return f"{query(database, 'SELECT pg_database_size(current_database())')[0][0] >> 20:,} MiB"

    def note(title):
        cpu_s = host.cpu_seconds_with_database() + server.cpu_seconds() - cpu_before_s
        cells[title] = f"{time.monotonic() - started:.1f} s (CPU {cpu_s:.1f})"

    host = Ckptd(folder / "host")
    stack.callback(host.stop)
    database = fill(host, folder / "data", count)
    [(points,)] = query(database, "SELECT sum(count) FROM curve_chunks")
    cells = {"Points": f"{points:,}", "The database before": size()}

    started, cpu_before_s = time.monotonic(), host.cpu_seconds_with_database()
    server = Ckptd(folder / "ckptd", "--data", folder / "data", "--database", database, *FLAGS)
    stack.callback(server.stop)
    wait_until(lambda: server.get("/readyz").status == 200, "the server to be ready")
    note("/readyz answers, after the migrations and the descent of each run")
    assert not query(database, "SELECT FROM unsettled_runs")
    while waiting := [title for title in BACKGROUND if title not in cells]:
        time.sleep(1)
        for title in waiting:
            if not query(database, f"{BACKGROUND[title]} LIMIT 1"):
                note(title)
    cells["The database after"] = size()
    check(server, database, count)
    return cells


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the data is kept")
    parser.add_argument("--checkpoints", type=int, default=100_000, help="of the larger registry; at least 2,000")
    options = parser.parse_args()
    print(f"{describe_machine()}\n", flush=True)
    columns = {}
    for count in (options.checkpoints // 10, options.checkpoints):
        with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
            columns[f"{count:,} checkpoints"] = measure(folder, count, stack)
    titles = next(iter(columns.values()))
    print_table([["", *columns], *([title, *(cells[title] for cells in columns.values())] for title in titles)])


if __name__ == "__main__":
    main()
