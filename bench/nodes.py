#!/usr/bin/python3
"""1, 2 and 4 servers on one database and store: what they move, and the CPU that each part takes for it.

The servers share one database and one store on tmpfs, and also the machine's cores. So this shows what further servers
cost, and not what they would add on machines of their own. Each rank sends a file of 4 KiB and commits. Figures are
medians over the rounds.
"""

import contextlib
import os
import statistics
import time

from rig.curls import children_cpu_seconds, run_curls, warm_memory
from rig.files import MIB, fresh_payload
from rig.servers import Ckptd
from rig.support import describe_machine, option_parser, print_table, workspace
from rig.timing import Link

from harness import in_parallel

STREAMS = 16
RANKS = 512


def measured(servers, work):
    """The seconds that it takes, and the CPU seconds of the servers, PostgreSQL and the clients."""

    def clocks():
        database = servers[0].cpu_seconds_with_database() - servers[0].cpu_seconds()
        clients = time.process_time() + children_cpu_seconds()
        return time.monotonic(), sum(server.cpu_seconds() for server in servers), database, clients

    before = clocks()
    work()
    return [now - then for now, then in zip(clocks(), before, strict=True)]


def upload_shards(servers, size):
    with workspace("tmpfs") as sources:
        payloads = [fresh_payload(sources, "safetensors", size) for _ in range(STREAMS)]
        uploads = [servers[number % len(servers)].put_arguments(payload) for number, payload in enumerate(payloads)]
        warm_memory(STREAMS * size)
        seconds, *cpu = measured(servers, lambda: run_curls(uploads))
        servers[0].forget(payloads)
    return [STREAMS * size / MIB / seconds, *(part / (STREAMS * size / 2**30) for part in cpu)]


def save_from_ranks(servers):
    """Each rank sends a small file and commits, so this is all cost that does not depend on bytes."""
    run = servers[0].run()

    def some(first):
        with contextlib.closing(Link(run.via(servers[first % len(servers)]))) as link:
            for rank in range(first, RANKS, STREAMS):
                link.ask("PUT", f"checkpoints/1/files/{rank}", os.urandom(4096), attempt="a", draft=1)
                body = {"attempt": "a", "rank": rank, "world_size": RANKS, "files": [str(rank)]}
                link.ask("POST", "checkpoints/1/commit", body)

    figures = measured(servers, lambda: in_parallel(some, range(STREAMS)))
    assert run.checkpoint()["file_count"] == RANKS
    return figures


def medians(rounds, work):
    return [f"{statistics.median(column):.2f}" for column in zip(*(work() for _ in range(rounds)), strict=True)]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="for each number of servers")
    parser.add_argument("--shard-size", type=int, default=64, help=f"MiB of each of the {STREAMS} files")
    options = parser.parse_args()
    print(f"{describe_machine()}\n")
    uploads = [["servers", f"{STREAMS} uploads, MiB/s", "CPU s/GiB: servers", "PostgreSQL", "clients"]]
    ranks = [["servers", f"{RANKS} ranks, seconds", "CPU s: servers", "PostgreSQL", "clients"]]
    with workspace("tmpfs") as folder, contextlib.ExitStack() as stack:
        servers = [Ckptd(folder / "0")]
        stack.callback(servers[0].stop)
        for count in (1, 2, 4):
            while len(servers) < count:
                servers.append(servers[0].another_server(folder / str(len(servers))))
                stack.callback(servers[-1].stop)
            uploads.append(
                [str(count), *medians(options.rounds, lambda: upload_shards(servers, options.shard_size * MIB))]
            )
            ranks.append([str(count), *medians(options.rounds, lambda: save_from_ranks(servers))])
    print_table(uploads)
    print_table(ranks)


if __name__ == "__main__":
    main()
