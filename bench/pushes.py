#!/usr/bin/python3
"""One file pushed with huggingface_hub, beside the same file sent with curl.

The safetensors file is sent with `curl -T`, and pushed by LFS and by Xet with upload_file of huggingface_hub 1.x. Its
values are random, like a trained model's, and new in each round. Figures are medians over the rounds.
"""

import contextlib
import statistics
import subprocess

from formats import format_builders as build
from rig import servers
from rig.curls import children_cpu_seconds, run_curls, warm_memory
from rig.files import MIB
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import clean_env, conda_env, sha256

# Xet sends a repeated chunk once and compresses the rest, so the values must be like those of a real model.
WEIGHTS = """
import sys, torch
for _ in range(int(sys.argv[1])):
    sys.stdout.buffer.write(torch.randn(1 << 19).mul(0.02).bfloat16().view(torch.uint8).numpy().data)
"""
# Prints the seconds that the call took, and the CPU time that it used.
PUSH = """
import sys, time
from huggingface_hub import upload_file
started, used = time.monotonic(), time.process_time()
upload_file(path_or_fileobj=sys.argv[1], path_in_repo="model.safetensors", repo_id="bench/run")
print(time.monotonic() - started, time.process_time() - used)
"""


def write_model(path, mebibytes):
    with path.open("wb", buffering=0) as file:
        file.write(build.safetensors_head(build.safetensors_header({"weight": mebibytes * MIB}, "BF16")))
        subprocess.run([conda_env("torch") / "bin/python", "-c", WEIGHTS, str(mebibytes)], stdout=file, check=True)


def by_curl(server, path):
    used = children_cpu_seconds()
    seconds, _ = run_curls([["-T", path, f"{server.run('bench').url}/checkpoints/1/files/"]])
    return seconds, children_cpu_seconds() - used


def by_push(server, path, **env):
    env = clean_env(HF_ENDPOINT=server.url, HF_HOME=server.folder / "hf", HF_HUB_DISABLE_PROGRESS_BARS=1, **env)
    printed = subprocess.check_output([conda_env("torch") / "bin/python", "-c", PUSH, path], env=env)
    return tuple(map(float, printed.split()))


WAYS = {
    "`curl -T`": by_curl,
    "Push by Xet": by_push,
    "Push by LFS": lambda server, path: by_push(server, path, HF_HUB_DISABLE_XET=1),
}


def measure(send, path, digest, medium):
    """Seconds, the client's and the server's CPU seconds, and the server's peak bytes. The server is a new one."""
    with workspace(medium) as folder, contextlib.ExitStack() as stack:
        server = servers.Ckptd(folder / "ckptd")
        stack.callback(server.stop)
        server.patch("/v1/projects/bench", json={}).ok()
        used = server.cpu_seconds()
        seconds, client_seconds = send(server, path)
        assert [file["sha256"] for file in server.run("bench").checkpoint()["files"]] == [digest]
        return seconds, client_seconds, server.cpu_seconds() - used, server.peak_bytes()


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the server keeps data")
    parser.add_argument("--size", type=int, default=2048, help="MiB of bfloat16 weights")
    parser.add_argument("--rounds", type=int, default=5, help="the medians are over this many uploads")
    options = parser.parse_args()
    print(f"{describe_machine()}\n{options.size:,} MiB, medians of {options.rounds}\n")
    with workspace("tmpfs") as folder:
        path = folder / "model.safetensors"
        write_model(path, options.size)
        digest = sha256(path)
        rounds = []
        for _ in range(options.rounds):
            warm_memory(2 * options.size * MIB)
            rounds.append([measure(send, path, digest, options.medium) for send in WAYS.values()])
    medians = [[statistics.median(figure) for figure in zip(*way, strict=True)] for way in zip(*rounds, strict=True)]
    rows = [["", "Time", "Against curl", "Client's CPU", "Server's CPU", "Server's peak"]]
    for name, (seconds, client, server, peak) in zip(WAYS, medians, strict=True):
        ratio = seconds / medians[0][0]
        rows.append(
            [name, f"{seconds:.1f} s", f"{ratio:.2f}", f"{client:.1f} s", f"{server:.1f} s", f"{peak / MIB:.0f} MiB"]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
