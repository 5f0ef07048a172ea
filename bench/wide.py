#!/usr/bin/python3
"""What the checks cost on wide checkpoints: DCP metadata of many ranks, and a torch file of many tensors.

The DCP checkpoint is that of an 8B model with Adam: 873 tensors, each cut over all ranks. The torch file is that of a
mixture of experts. The tensors are tiny, so these are the costs of structure alone. Figures are single runs on disk,
and a peak is the server's highest so far.
"""

import contextlib
import time
from dataclasses import dataclass

from formats import format_builders as build
from formats import wide_files as wide
from rig import servers
from rig.files import MIB
from rig.support import describe_machine, option_parser, print_table, words, workspace

from harness import in_parallel

SECTIONS = ("dcp", "torch", "limits")
AT_ONCE = 8


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def cells(self):
        return [f"{self.seconds:.3f} s", f"{self.cpu_seconds:.2f} s", f"{self.peak_bytes / MIB:.0f} MiB"]


class Trial:
    """One size of one case, on a server of its own."""

    def __init__(self, server):
        self.server = server
        self.run = server.run("bench")
        self.figures = {}

    @contextlib.contextmanager
    def timing(self, step):
        started, cpu = time.monotonic(), self.server.cpu_seconds()
        yield
        self.figures[step] = Cost(time.monotonic() - started, self.server.cpu_seconds() - cpu, self.server.peak_bytes())

    def list_and_export(self):
        with self.timing("List every tensor, 1,000 a page"):
            listed = self.run.items("checkpoints/1/tensors", limit=1000)
        with self.timing("Export: the headers"):
            self.run.head("checkpoints/1/weights.safetensors").ok()
        with self.timing("Export: every byte"):
            exported = self.run.get("checkpoints/1/weights.safetensors")
        return listed, build.read_safetensors(exported.body)

    def crowd(self, data):
        """Each project has the file read for itself."""
        runs = [self.server.run(f"crowd{n}") for n in range(AT_ONCE)]
        with self.timing(f"{AT_ONCE} such uploads at once"):
            in_parallel(lambda run: run.post(f"/v1/uploads/{run.project}/inspect", data).ok(), runs)


def dcp(trial, ranks):
    save = wide.WideSave(ranks)
    metadata = save.metadata()
    files = save.upload_shards(trial.run)
    cut = wide.upload(trial.run, save.shard(0)[: -save.item_bytes])
    with trial.timing("Upload and check `.metadata`"):
        files[".metadata"] = wide.upload(trial.run, metadata)
    with trial.timing("Refuse a save with a cut shard"):
        wide.complete(trial.run, 1, files | {save.paths[-1]: cut}).fails(422, "incomplete_checkpoint")
    with trial.timing("Complete the save"):
        assert wide.complete(trial.run, 1, files).ok()["doubts"] == []
    listed, exported = trial.list_and_export()
    assert [(each["name"], each["nan"]) for each in listed] == [(name, False) for name in save.names]
    assert exported == save.exported()
    trial.crowd(metadata)
    return f"{ranks:,} ranks, {len(metadata) / MIB:.0f} MiB"


def torch(trial, count):
    data = wide.experts(count, nan_at=count - 1)
    with trial.timing("Upload and check the file"):
        digest = wide.upload(trial.run, data)
    with trial.timing("Complete the save"):
        saved = wide.complete(trial.run, 1, {"model.pt": digest}).ok()
    assert (saved["health"], saved["doubts"]) == ("nan", [])
    listed, exported = trial.list_and_export()
    assert len(listed) == len(exported) == count
    trial.crowd(data)
    return f"{count:,} tensors, {len(data) / MIB:.0f} MiB"


def too_much_metadata(trial, size_mib):
    save = wide.WideSave(1, weights=1)
    files = {".metadata": wide.padded(save.metadata(), size_mib * MIB), save.paths[0]: save.shard(0)}
    past_the_limit(trial, f"`.metadata` of {size_mib} MiB", files)


def too_many_tensors(trial, count):
    past_the_limit(trial, f"Torch file of {count:,} tensors", {"model.pt": wide.experts(count)})


def past_the_limit(trial, title, files):
    with trial.timing(title):
        saved = trial.run.save_files(1, files)
    assert [doubt["code"] for doubt in saved["doubts"]] == ["unchecked"]


def measure(case, size):
    with workspace("disk") as folder, contextlib.ExitStack() as stack:
        server = servers.Ckptd(folder / "ckptd", "--hub-upstream", "off")
        stack.callback(server.stop)
        trial = Trial(server)
        return case(trial, size), trial.figures


def compare(name, case, size):
    (small_title, small), (large_title, large) = measure(case, round(size / 10)), measure(case, size)
    rows = [
        [step, *small[step].cells(), *cost.cells(), f"{cost.seconds / small[step].seconds:.1f}x"]
        for step, cost in large.items()
    ]
    print_table([[name, small_title, "CPU", "Peak", large_title, "CPU", "Peak", "Growth"], *rows])


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--sections", type=words(*SECTIONS), default=",".join(SECTIONS), help="the cases")
    parser.add_argument("--ranks", type=int, default=1024, help="that share 873 tensors; a tenth is measured too")
    parser.add_argument("--tensors", type=int, default=200_000, help="in the torch file; a tenth is measured too")
    options = parser.parse_args()
    print(describe_machine())
    print("A peak is the server's so far.\n")
    if "dcp" in options.sections:
        compare("DCP", dcp, options.ranks)
    if "torch" in options.sections:
        compare("Torch", torch, options.tensors)
    if "limits" in options.sections:
        figures = measure(too_much_metadata, 400)[1] | measure(too_many_tensors, 400_000)[1]
        rows = [[title, *cost.cells()] for title, cost in figures.items()]
        print_table([["Past the limit", "Stored as `unchecked` in", "CPU", "Peak"], *rows])


if __name__ == "__main__":
    main()
