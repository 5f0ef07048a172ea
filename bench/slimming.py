#!/usr/bin/python3
"""What `keep.full` saves in real training, how fast slimming is, and what it costs a save.

Stored: a Llama of 1.1 million parameters trains with Adam, and saves at each step under "keep": {"full": 2}. It runs in
the Trainer, in a loop with run.save, and under FSDP on two ranks with run.save_dcp. With bf16 weights, the optimizer's
state is in fp32 and holds a master copy. Stored bytes are all files of the store once the trash is empty. The least
that would do is two whole checkpoints and the weights of the others. Every save must load with the weights that the job
had at its step, and a new process that resumes from the last must have bit-identical weights at each of three further
steps.

Rate: medians of POST C/slim on a freshly written checkpoint that has to be split. Memory is ckptd's peak resident size
meanwhile, without PostgreSQL. While the larger torch file is split, its run gets one save of 1 MiB after another, with
pauses of 50 ms.
"""

import concurrent.futures
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from rig.files import MIB
from rig.servers import Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, words, workspace
from rig.timing import Link, milliseconds

from harness import ROOT, clean_env, conda_env

JOB = Path(__file__).parent / "rig" / "slimming_job.py"
SHAPES = {"files": "Files of its own (Trainer)", "torch": "One torch file", "dcp": "DCP shards"}
SECTIONS = ("stored", "rate")
FULL = 2
SLACK = 1.1  # of the stored bytes over the least
SAVE_BYTES = MIB
SAVE_PAUSE_S = 0.05
QUIET_SAVES = 40


def job(server, folder, task, shape, run, *arguments):
    """Runs a new process with an empty spool and folder, and returns what it found."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        env = clean_env(PYTHONPATH=ROOT / "clients/python", CKPT_URL=server.url, CKPT_SPOOL=f"{scratch}/spool")
        env.update(HF_HUB_OFFLINE="1", HF_ENDPOINT=server.url, OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")
        command = [conda_env("torch") / "bin/python", JOB, task, shape, f"bench/{run}", scratch, *map(str, arguments)]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SystemExit(result.stderr)
        return json.loads(Path(scratch, "found.json").read_text())


def stored_bytes(server):
    """Every file of the store once the trash is empty, manifests too."""
    server.post("/v1/admin/gc", wait=1).ok()
    return sum(path.stat().st_size for path in (server.folder / "data/blobs").rglob("*") if path.is_file())


def forget(server, run):
    run.delete().ok()
    server.post("/v1/admin/gc", wait=1).ok()


def measure_stored(server, folder, shape, precision, saves):
    """A row of the table, and whether all of it is as it should be."""
    run = server.run("bench", f"{shape}-{precision}")
    run.patch(json={"keep": {"full": FULL}}).ok()
    before = stored_bytes(server)
    first = job(server, folder, "train", shape, run.name, precision, saves)
    run.post("prune", wait=1).ok()
    stored = stored_bytes(server) - before
    listed = run.items("checkpoints")
    raw = sum(run.checkpoint(item.get("slimmed_from", item["id"]))["size"] for item in listed)
    least = FULL * run.checkpoint()["size"] + (saves - FULL) * first["weight_bytes"]

    second = job(server, folder, "resume", shape, run.name, precision, saves)
    equal = sum(first["trained"][step] == digest for step, digest in second["loaded"].items())
    further = {step: digest for step, digest in first["trained"].items() if int(step) > saves}
    resumes = second["trained"] == further
    if len(set(first["trained"].values())) < len(first["trained"]):
        raise SystemExit("the weights did not change at every step, so saves may have shared their bytes")
    row = [SHAPES[shape], precision, str(sum(item["slim"] for item in listed))]
    row += [f"{size / MIB:,.1f}" for size in (raw, stored, least)]
    row += [f"{stored / raw:.1%}", f"{equal} of {saves}", "yes" if resumes else "NO"]
    return row, stored <= SLACK * least and equal == saves and resumes


def slim_copy(server, source, beside=None):
    """Slims a copy of `source`. Returns the seconds, the server's peak memory, and what `beside(run, done)` gives."""
    run = server.run("bench", "copy")
    for step in (1, 2):  # the second is `latest`, which stays whole
        run.put(f"checkpoints/{step}", json={"from": source["id"]}).ok()
    os.sync()
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        slimming = pool.submit(milliseconds, lambda: run.post("checkpoints/1/slim").ok())
        found = beside(run, slimming.done) if beside else None
        seconds, peak = slimming.result() / 1000, server.peak_bytes()
    forget(server, run)
    return seconds, peak, found


def time_saves(run, done):
    """The milliseconds of saves to the run, until `done()`."""
    link, times = Link(run), []
    for step in itertools.count(10):
        times.append(milliseconds(link.ask, "PUT", f"checkpoints/{step}/files/state.raw", os.urandom(SAVE_BYTES)))
        time.sleep(SAVE_PAUSE_S)
        if done():
            break
    link.close()
    return times


def latency_row(label, times):
    return [label, str(len(times)), f"{statistics.median(times):.0f}", f"{max(times):.0f}"]


def measure_rate(server, folder, options):
    unlimited = server.another_server(folder / "unlimited", "--slim-rate", "0", "--hub-upstream", "off")
    servers = {"default": server, "0": unlimited}
    rates = [["", "whole, MiB", "weights, MiB", "--slim-rate", "seconds", "weights, MiB/s", "peak memory, MiB"]]
    latencies = [["a save of 1 MiB", "saves", "median, ms", "worst, ms"]]
    try:
        for shape, mebibytes in itertools.product(("torch", "dcp"), (options.mebibytes // 10, options.mebibytes)):
            run = server.run("bench", "source")
            weights = job(server, folder, "large", shape, run.name, mebibytes)["weight_bytes"] / MIB
            source = run.checkpoint()
            for limit, each in servers.items():
                rounds = [slim_copy(each, source) for _ in range(options.rounds)]
                seconds, peak = statistics.median(each[0] for each in rounds), max(each[1] for each in rounds)
                sizes = [f"{source['size'] / MIB:,.0f}", f"{weights:,.0f}"]
                rates.append(
                    [SHAPES[shape], *sizes, limit, f"{seconds:.2f}", f"{weights / seconds:,.0f}", f"{peak / MIB:.0f}"]
                )
            if (shape, mebibytes) == ("torch", options.mebibytes):
                turns = iter(range(1, QUIET_SAVES + 1))
                quiet = time_saves(server.run("bench", "quiet"), lambda turns=turns: next(turns) == QUIET_SAVES)
                latencies.append(latency_row("with no slimming", quiet))
                for limit, each in servers.items():
                    latencies.append(
                        latency_row(f"while slimming, rate {limit}", slim_copy(each, source, time_saves)[2])
                    )
            forget(server, run)
    finally:
        unlimited.stop()
    print_table(rates)
    print_table(latencies)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="of the server and the spool")
    parser.add_argument("--sections", type=words(*SECTIONS), default=",".join(SECTIONS), help="separated by commas")
    parser.add_argument("--shapes", type=words(*SHAPES), default=",".join(SHAPES), help="of the section `stored`")
    parser.add_argument("--saves", type=int, default=50, help="of each training run")
    parser.add_argument("--mebibytes", type=int, default=1000, help="of weights for the rate; a tenth is measured too")
    parser.add_argument("--rounds", type=int, default=3, help="for each rate")
    options = parser.parse_args()
    if options.saves <= FULL:
        parser.error(f"--saves must be more than the {FULL} that stay whole")
    print(f"{describe_machine()}\n")
    results = []
    with workspace(options.medium) as folder:
        server = Ckptd(folder / "server", "--hub-upstream", "off")
        try:
            if "stored" in options.sections:
                cases = itertools.product(options.shapes, ("fp32", "bf16"))
                results = [measure_stored(server, folder, shape, kind, options.saves) for shape, kind in cases]
                heading = [
                    "optimizer in",
                    "weights",
                    "slim",
                    "raw, MiB",
                    "stored",
                    "least",
                    "of raw",
                    "load equal",
                    "resumes",
                ]
                print_table([heading, *(row for row, _ in results)])
            if "rate" in options.sections:
                measure_rate(server, folder, options)
        finally:
            server.stop()
    if not all(is_right for _, is_right in results):
        raise SystemExit("too much was stored, or a save did not give back the weights that the job had")


if __name__ == "__main__":
    main()
