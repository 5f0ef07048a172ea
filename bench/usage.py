#!/usr/bin/python3
"""GET /v1/usage on a registry and on one a tenth its size, and what counting adds to a save.

The checkpoints are written by SQL (rig/usage_registry.sql), and the server counts them itself, as after an upgrade.

Each has five files: three of its own, its run's config, and a tokenizer that all share. A tenth of the checkpoints are
in one run and the rest in runs of nine, in 100 projects. One run in ten repeats another, and one checkpoint in twenty
is in the trash. Figures are medians of 20 requests. The cost of a save is the median of 400, by turns with a server
whose counting has been taken out.
"""

import contextlib
import json
import os
import statistics
import time
from pathlib import Path

from registry.registry_tools import make_tar
from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace
from rig.timing import Link, by_turns, milliseconds

from harness import SAMPLES, wait_until

SEED = Path(__file__).parent / "rig" / "usage_registry.sql"
FLAGS = ("--trash-ttl", "30d", "--draft-ttl", "30d", "--idle-timeout", "1h")
TRAINER = SAMPLES / "hf-trainer" / "checkpoint-5"
NAMES = ("model.safetensors", "optimizer.pt", "trainer_state.json", "config.json")
FILES = {name: (TRAINER / name).read_bytes() for name in NAMES} | {"tokenizer.json": b'{"vocab": {}}'}
QUERIES = {
    "Everything": {},
    "A project with half of the runs": {"project": "big"},
    "A run with a tenth of the checkpoints": {"project": "big", "run": "long"},
}
COUNTING_TRIGGERS = "SELECT tgname, tgrelid::regclass::text FROM pg_trigger WHERE tgname LIKE 'usage%'"


def save(link, step):
    """With new weights, so that there is a blob to count."""
    files = FILES | {"model.safetensors": FILES["model.safetensors"][:-8] + bytes(byte & 63 for byte in os.urandom(8))}
    link.ask("PUT", f"checkpoints/{step}/tar", make_tar(files))


def wait_for_count(server):
    wait_until(lambda: not server.sql("SELECT 1 FROM usage_changes LIMIT 1"), "the count", timeout=3600)


def measure(server, count, rounds):
    save(Link(server.run("template")), 1)
    server.sql(SEED.read_text().replace(":checkpoints", str(count)))
    started = time.monotonic()
    link = Link(server.run("big", "long"))
    while_counting = []
    while server.sql("SELECT 1 FROM usage_changes LIMIT 1"):
        while_counting.append(milliseconds(link.ask, "GET", "/v1/usage"))
        time.sleep(2)
    counted_s = time.monotonic() - started

    [(stored,)] = server.sql("SELECT sum(size)::int8 FROM blobs")
    reply = json.loads(link.ask("GET", "/v1/usage"))
    assert (reply["stored"], reply["uncounted"]) == (stored, 0), reply

    def ask(query):
        return milliseconds(lambda: link.ask("GET", "/v1/usage", **query))

    times = {title: [ask(query) for _ in range(rounds)] for title, query in QUERIES.items()}
    for step in range(count, count + rounds):
        times.setdefault("A save to that run", []).append(milliseconds(save, link, step))
        times.setdefault("Everything, right after that save", []).append(ask({}))
    for number in range(rounds):
        server.run("big", f"run-{2 * number + 2}").delete(force=1).ok()
        times.setdefault("Everything, right after a run is deleted", []).append(ask({}))
    times["Everything, during the first count"] = while_counting
    [(megabytes,)] = server.sql(
        "SELECT sum(pg_total_relation_size(oid))::int8 >> 20 FROM pg_class WHERE relname ~ '^usage_' AND relkind = 'r'"
    )
    cells = {title: f"{statistics.median(ms):.0f} ms, at worst {max(ms):.0f}" for title, ms in times.items()}
    return cells | {"The first count": f"{counted_s:.0f} s", "Its tables": f"{megabytes} MiB"}


def report_sizes(options):
    columns = {}
    for count in (options.checkpoints // 10, options.checkpoints):
        with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
            server = Ckptd(folder / "ckptd", *FLAGS)
            stack.callback(server.stop)
            columns[f"{count:,} checkpoints"] = measure(server, count, 20)
    titles = next(iter(columns.values()))
    print_table([["", *columns], *([title, *(cells[title] for cells in columns.values())] for title in titles)])


def report_saves(options, rounds=400):
    """Two servers take turns. One has lost the triggers that note changes, and so counts nothing."""
    with workspace(options.medium) as folder, contextlib.ExitStack() as stack:
        servers = {title: Ckptd(folder / title.split()[0], *FLAGS) for title in ("without counting", "with counting")}
        for server in servers.values():
            stack.callback(server.stop)
        for trigger, table in servers["without counting"].sql(COUNTING_TRIGGERS):
            servers["without counting"].sql(f"DROP TRIGGER {trigger} ON {table}")
        links = [Link(server.run()) for server in servers.values()]
        before = [server.cpu_seconds_with_database() for server in servers.values()]
        medians = by_turns([lambda step, link=link: save(link, step) for link in links], rounds)
        table = [["A save of five files", "ms", "CPU ms, with the database and background work"]]
        for (title, server), ms, cpu_s in zip(servers.items(), medians, before, strict=True):
            wait_for_count(server)
            table.append([title, f"{ms:.1f}", f"{(server.cpu_seconds_with_database() - cpu_s) * 1000 / rounds:.1f}"])
        print_table(table)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="tmpfs", help="where the server keeps data")
    parser.add_argument("--sections", type=words("sizes", "saves"), default="sizes,saves", help="which")
    parser.add_argument("--checkpoints", type=int, default=100_000, help="of the larger registry")
    options = parser.parse_args()
    print(f"{describe_machine()}\n")
    for section in options.sections:
        if section == "sizes":
            report_sizes(options)
        else:
            report_saves(options)


if __name__ == "__main__":
    main()
