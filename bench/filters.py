#!/usr/bin/python3
"""`where=` on the list of runs, among 1,000 and 10,000 runs whose configs are like a Trainer's arguments.

SQL writes the runs, with the triggers on, and each curve is only a summary. One run's config has 4 MiB.

Each other run has three curves and a config of 148 keys. The data is on disk. Figures are medians for a first page of
up to 100 runs, with the slowest in brackets.
"""

import contextlib
import json
import random
import statistics
import time

from rig.servers import Ckptd
from rig.support import describe_machine, option_parser, print_table, workspace

SIZES = (1000, 10_000)
BATCH = 500
WORDS = ["eval", "save", "logging", "gradient", "dataloader", "batch", "steps", "strategy", "workers", "hub", "ddp"]
ALL = ["config.optim.lr>0", "config.seed>=0", "config.bf16=true", "config.output_dir!=x", "config.as_text>0"]
ALL += ["config.optim.betas=[0.9,0.999]", "m.val_loss<100"]

# The query, and how many runs its first page has.
FILTERS = {
    "No filter": ({}, 100),
    "A number that no run has": ({"where": "config.optim.lr>1"}, 0),
    "The same, where numbers are strings": ({"where": "config.as_text>1"}, 0),
    "Text that only the oldest run has": ({"where": "config.output_dir=out/run-0"}, 1),
    "One run of a project, in the order of updates": (
        {"where": "config.seed=0", "project": "bench", "sort": "-updated_at"},
        1,
    ),
    "One run, ranked by a metric": ({"where": "config.seed=0", "sort": "m.val_loss"}, 1),
    "A metric that no run reaches": ({"where": "m.val_loss<0"}, 0),
    "A last value that no run has": ({"where": "last.val_loss=NaN"}, 0),
    "A number that all have": ({"where": "config.optim.lr>0"}, 100),
    "Three conditions, of which two hold for all": ({"where": [*ALL[:2], "config.warmup>1"]}, 0),
    "Eight, of which seven hold for all": ({"where": [*ALL, "config.warmup>1"]}, 0),
    "Eight on metrics, likewise": ({"where": [*(f"m.loss<{n}" for n in range(3, 10)), "m.acc<0"]}, 0),
}


def trainer_config(seed):
    rng = random.Random(seed)
    names = random.Random(0)
    values: list[object] = [False, False, True, None, None, 0, 500, 0.1, "steps", "passive", [], rng.random()]
    config = {"_".join(names.sample(WORDS, 3)) + str(n): names.choice(values) for n in range(142)}
    lr = rng.uniform(1e-5, 1e-2)
    return config | {
        "optim": {"lr": lr, "betas": [0.9, 0.999]},
        "as_text": str(lr),
        "seed": seed,
        "bf16": True,
        "warmup": rng.random(),
        "output_dir": f"out/run-{seed}",
    }


def milliseconds(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def exchange(connection, method, target, body=None):
    connection.request(method, target, body)
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status == 200, content
    return content


def fill(server, count):
    server.patch("/v1/projects/bench", json={"config": trainer_config(count)}).ok()
    for first in range(0, count, BATCH):
        server.sql(
            "INSERT INTO runs (project_id, name, config) SELECT p.id, 'run-' || (c.value ->> 'seed'), c.value"
            " FROM projects p, json_array_elements(%s::json) c",
            json.dumps([trainer_config(seed) for seed in range(first, first + BATCH)], separators=(",", ":")),
        )
    server.sql(
        "INSERT INTO curves (run_id, project_id, name, count, last_step, last_value, min_value, max_value)"
        " SELECT id, project_id, unnest(ARRAY['loss', 'val_loss', 'acc']), 1, 1, 2, 1 + random(), 9 FROM runs"
    )


def measure(server, count, repeats):
    fill(server, count)
    figures = {}
    with contextlib.closing(server.connect()) as connection:

        def patch(name, config):
            body = json.dumps({"config": config})
            return milliseconds(lambda: exchange(connection, "PATCH", f"/v1/runs/bench/{name}", body))

        # It is halfway down the list, so that no first page has to carry its config.
        vocabulary = {f"token-{n:020}": n for n in range(120_000)}
        large_ms = patch(f"run-{count // 2}", trainer_config(count // 2) | {"vocabulary": vocabulary})
        small_ms = [patch("run-1", trainer_config(1) | {"round": n}) for n in range(repeats)]
    server.sql("VACUUM ANALYZE")
    with contextlib.closing(server.connect()) as connection:
        for name, (query, length) in FILTERS.items():
            target = server.target("/v1/runs", **query)
            assert len(json.loads(exchange(connection, "GET", target))["items"]) == length, name
            times = [milliseconds(lambda target=target: exchange(connection, "GET", target)) for _ in range(repeats)]
            figures[name] = f"{statistics.median(times):.0f} ms ({max(times):.0f})"
    ((size,),) = server.sql("SELECT pg_total_relation_size('run_config_parts')")
    return figures | {
        "Setting a config": f"{statistics.median(small_ms):.0f} ms ({max(small_ms):.0f})",
        "Setting the large one, once": f"{large_ms:.0f} ms",
        "The flattened configs": f"{size / 2**20:.0f} MiB",
    }


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=21, help="requests behind each median")
    options, _ = parser.parse_known_args()
    print(f"{describe_machine()}\nA config has {len(json.dumps(trainer_config(1))):,} bytes.\n", flush=True)
    columns = []
    for count in SIZES:
        with workspace("disk") as folder, contextlib.ExitStack() as stack:
            server = Ckptd(folder / "ckptd")
            stack.callback(server.stop)
            columns.append(measure(server, count, options.repeats))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table([["median (slowest)", *(f"{count:,} runs" for count in SIZES)], *rows])


if __name__ == "__main__":
    main()
