#!/usr/bin/python3
"""How long a trainer waits for a save and for a resume, beside torch's own tools.

The state is 300 float32 tensors on the CPU, in one process. The spool, the peers' files and ckptd, on loopback, share
one disk. The wait is the time inside the call. Figures are medians, and leave out each process's first save, which is
shown by itself. Before each save the weights change, and the last save has been written and uploaded. Each ratio is to
the first row of its kind and size.

The fastest fair setting of dcp.async_save keeps one DefaultStager, and so its buffers, for all saves. Its asynchronous
staging is off, since that returns before the state may be changed.

Each resume is a new process with an empty spool, timed after `import torch`. run.resume includes opening the attempt
and checking the SHA-256; curl and torch.load check nothing.

CPU is that of all threads, and of curl, during the call. Added memory is the rise of the process's peak resident size,
so it leaves out the page cache that the peers' files take.
"""

import collections
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from rig.files import MIB
from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace

from harness import ROOT, clean_env, conda_env

JOB = Path(__file__).parent / "rig" / "trainer_job.py"
# By section, the names that the job knows. The first is the peer that the others are compared with.
WAYS = {
    "background": {
        "async_save_reusing": "`dcp.async_save`, one stager for all saves",
        "async_save": "`dcp.async_save`, as it comes",
        "save_later": "`run.save(wait=False)`",
        "save_dcp_later": "`run.save_dcp(wait=False)`",
    },
    "durable": {"torch_save": "`torch.save` and `fsync`", "save": "`run.save`"},
    "resume": {"curl_and_load": "`curl` and `torch.load`", "resume": "`run.resume`"},
}


def job(server, folder, way, run, mebibytes, saves):
    """Runs a new process. Returns the seconds and CPU seconds of each call, and how far its memory rose."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        env = clean_env(PYTHONPATH=ROOT / "clients/python", CKPT_URL=server.url, CKPT_SPOOL=scratch)
        command = [conda_env("torch") / "bin/python", JOB, way, f"bench/{run}", scratch, str(mebibytes), str(saves)]
        return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)


def forget(server, run):
    server.run("bench", run).delete()
    server.post("/v1/admin/gc", wait=1).ok()


def measure(server, folder, section, mebibytes, options):
    ways = list(WAYS[section])
    is_resume = section == "resume"
    results = collections.defaultdict(list)
    if is_resume:
        job(server, folder, "save", f"resume-{mebibytes}", mebibytes, 1)
    for turn in range(options.rounds * (options.saves if is_resume else 1)):
        for way in ways[turn % len(ways) :] + ways[: turn % len(ways)]:
            run = f"resume-{mebibytes}" if is_resume else f"{way}-{mebibytes}-{turn}"
            results[way].append(job(server, folder, way, run, mebibytes, options.saves))
            if not is_resume:
                forget(server, run)
    if is_resume:
        forget(server, f"resume-{mebibytes}")

    def usual(way, field):
        """In milliseconds. A process's first save is shown by itself."""
        return [value * 1000 for result in results[way] for value in result[field][0 if is_resume else 1 :]]

    for way in ways:
        waits = usual(way, "seconds")
        yield [
            WAYS[section][way],
            f"{mebibytes:,}",
            f"{statistics.median(waits):,.0f} ({min(waits):,.0f} to {max(waits):,.0f})",
            f"{statistics.median(waits) / statistics.median(usual(ways[0], 'seconds')):.2f}",
            f"{statistics.median(usual(way, 'cpu_seconds')):,.0f}",
            "" if is_resume else f"{statistics.median(result['seconds'][0] for result in results[way]) * 1000:,.0f}",
            f"{max(result['peak_bytes'] for result in results[way]) / MIB:,.0f}",
        ]


def main():
    parser = option_parser(__doc__)
    parser.add_argument(
        "--medium", choices=PLACES, default="disk", help="of the spool, the peers' files and the server"
    )
    parser.add_argument("--mebibytes", type=int, default=1024, help="of the state; a tenth of it is measured too")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each way of saving")
    parser.add_argument("--saves", type=int, default=3, help="in each process; there are as many resumes as saves")
    parser.add_argument("--sections", type=words(*WAYS), default=",".join(WAYS), help="separated by commas")
    options = parser.parse_args()
    if options.saves < 2:
        parser.error("--saves must be at least 2, since the first is counted by itself")
    print(f"{describe_machine()}\n")
    heading = ["", "MiB", "wait, ms (range)", "times the peer", "CPU, ms", "first save, ms", "added memory, MiB"]
    with workspace(options.medium) as folder:
        server = Ckptd(folder / "server", "--hub-upstream", "off")
        try:
            for section in options.sections:
                sizes = (options.mebibytes // 10, options.mebibytes)
                print_table(
                    [heading, *(row for size in sizes for row in measure(server, folder, section, size, options))]
                )
        finally:
            server.stop()


if __name__ == "__main__":
    main()
