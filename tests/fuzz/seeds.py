"""Writes the first inputs of each fuzzer, from the samples.

usage: seeds.py OUT    fills OUT/NAME/ for every fuzzer
"""

import argparse
import collections
import json
import sys
import zipfile
from pathlib import Path

from formats import format_builders as build
from formats import wide_files as wide
from hub import push_tools as xet
from layouts import layout_tools as make
from layouts import test_file_verdicts as verdicts
from layouts import test_job_best as scores
from layouts import test_layout_table as table
from metrics import event_builders as tb
from registry.registry_tools import make_tar
from slimming import slim_tools as slim

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
ULTRALYTICS = {
    "epoch": -1,
    "train_metrics": {"fitness": 0.5, "a": 1.0},
    "train_results": {"epoch": [1, 2], "a": [1.0, 2.0]},
}


def read(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(SAMPLES.glob(pattern))]


def checkpoint(files):
    return b"".join(b"\n==> " + name.encode() + b"\n" + data for name, data in files.items())


def seeds():
    archives = read("formats/[!l]*.pt", "layouts/epoch-best-last/checkpoint3.pt", "layouts/tagged-latest/step_5.pt")
    # Without CRCs, a change to the pickle gets as far as the pickle machine.
    unguarded = [build.without_crcs(data) for data in [*archives, wide.experts(3)]]
    shards = read("formats/dcp_nan/*.distcp")
    dcp = {path.name: build.without_crcs(path.read_bytes()) for path in sorted(SAMPLES.glob("formats/dcp_nan/*"))}
    part = build.safetensors({"a": build.floats(1, float("nan")), "b": b""})
    index = json.dumps({"metadata": {"total_size": 8}, "weight_map": {"a": "m-1.safetensors"}}).encode()
    documents = read("layouts/hf-trainer/checkpoint-10/*.json", "layouts/dcp-sharded/0000000010/*.json")
    documents += [
        index,
        b'\xef\xbb\xbf{"loss": NaN, "seed": 18446744073709551615, "s": "\\ud83d\\ude00\\n", "x": [-Infinity]}',
    ]
    extra = slim.pickled([argparse.Namespace(a={1: {2}}), collections.OrderedDict(b=("c" * 5000, 1.5))])
    mixed = slim.together(ema=slim.model(), rng_state=make.tensor(1), sampler={"at": 1}, extra=extra)
    events = [
        tb.file_start(),
        tb.event(3, tb.simple("loss", 2.5), tb.image("digit", b"png")),
        tb.event(4, tb.tensor("acc", "half", 0.5), tb.tensor("n", "int8", -3, raw=True, shape=[1])),
        tb.event(5, tb.tensor("acc", "double", 0.75, plugin=None)),
        tb.purge(4),
        tb.event(3, tb.simple("loss", 2.25)),
    ]
    return {
        "torch": [*archives[:2], *unguarded, build.zipped(build.unzipped(archives[0]), zipfile.ZIP_DEFLATED, b"note")],
        "legacy": read("formats/legacy.pt"),
        "pickle": [next(v for k, v in build.unzipped(data).items() if k.endswith("/data.pkl")) for data in archives],
        "safetensors": [part, *read("formats/*.safetensors")],
        "metadata": [
            *read("formats/dcp_nan/.metadata", "layouts/dcp-sharded/0000000010/.metadata"),
            *wide.spellings(wide.WideSave(2, weights=1)).values(),
        ],
        "distcp": [*shards, *map(build.without_crcs, shards)],
        "gguf": [build.small_gguf(), build.small_gguf(float("nan"))],
        "index": documents,
        "zip": [build.zipped({"a": b"12345", "b.npz": build.zipped({"c": b"6"})}) + tail for tail in (b"", bytes(9))],
        "hdf5": [*(make.hdf5(200, version) for version in range(4)), make.hdf5(700, user_block=512)],
        "tar": [make_tar({"a": b"1", "b" * 200: b"2"})[:4096]],
        "npy": [b"\x93NUMPY\1\0\x3c\0{'descr': '<f2', 'fortran_order': False, 'shape': (2, 3), }\n" + bytes(12)],
        "msgpack": [b"\x83\xa4step\x07\xa1a\xdc\x00\x02\xcb" + bytes(8) + b"\xc0\xa1w\xc7\x03\x01abc"],
        "tensorflow": [build.tf_index([8, 300])],
        "standins": [data[:400] for data, _ in verdicts.STAND_INS.values()],
        "scores": [
            build.without_crcs(scores.lightning(20, {"epoch=1-step=20.ckpt": 0.25}, 0.25)),
            build.without_crcs(make.pt(ULTRALYTICS)),
            build.without_crcs(
                make.pt({"args": {"eval_metric": "top1"}, "metric": 1.0, "a.weight.absmax": make.tensor(1.0)})
            ),
            scores.trainer(scores.TWO_SETS[:6], 20, 0.2)["trainer_state.json"],
        ],
        "checkpoint": [
            checkpoint(dcp),
            checkpoint({path: build.without_crcs(data) for path, data in mixed.items()}),
            *(
                checkpoint(files)
                for files, _ in [*table.ROWS.values(), *table.SETS.values()]
                if ".metadata" not in str(list(files))
            ),
            checkpoint({"m-1.safetensors": part, "m.index.json": index, "trainer_state.json": documents[2]}),
            *(checkpoint({"model.pt": data}) for data in unguarded if len(data) < 10_000),
        ],
        "survey": [
            b'{"folders": {"": ["step_1/", "step_2/", "x/"], "step_1": ["a.pt"], "step_2": "step_1", "x": null},'
            b' "earlier": {"": [{"name": "step_0", "step": 0, "files": ["a.pt", "optimizer.pt"]}]}}',
            part,
            b"checkpoint-5/model.safetensors\ncheckpoint-5/trainer_state.json\ncheckpoint-9/rng_state_1.pth\n"
            b"model.safetensors\nruns/a/events.out.tfevents.1\nlatest\tcheckpoint-5\ntmp-checkpoint-12/a.pt",
            b"a/weights/last.pt\na/results.csv\tepoch,x|1,2\nb/model.01-0.5.keras\nb/logs/train/x.tfevents.1",
            b't/checkpoint_000000/model.pt\nt/result.json\t{"checkpoint_dir_name": "checkpoint_000000", "x": 1}',
            b"mp_rank_00/a-step=1.ckpt\nmp_rank_01/a-step=1.ckpt\na-step=1-unfinished\nckpt-1.index\n0/meta.yaml",
        ],
        "range": [b"bytes=0-499", b"bytes=-5", b"bytes=7-", b"bytes=0-0, 5-9", b'"x", W/"abc"', b"*"],
        "path": [b"a/b/model.pt", b"../x", b"a%2Fb%C3%A9", "größe/.metadata".encode(), b"latest", b"run-1.2_b"],
        "rows": [
            b'step,loss,"val loss",time\r\n1,2.5,,2026-01-31T12:00:00Z\n2,nan,1e-3,1700000000\n',
            b"\xef\xbb\xbfstep;loss\n1;2,5\n",
            b"step\tlr\n3\t0.1\n",
            b'{"step": 1, "a": {"b": NaN}}\n{"step": 2, "lr": 3e-4}\n',
            b'[{"step": 1, "loss": 2.1}]',
            b"   epoch,  train/box_loss\n 1, 1.68\nepoch,lr/pg0\n1,0.1\n",
            b"training_iteration,trial_id,node_ip,epoch,loss\n1,12e45,10.128.100.101,0,2\n",
            b"[[1700000000.5, 1, 2.5]]",
        ],
        "tfevents": [b"".join(map(tb.record, events)), b"".join(bytes([len(event)]) + event for event in events)],
        "json": documents,
        "xorb": [b"".join(xet.chunk(b"some bytes" * n, n % 3) for n in range(1, 5)) + b"XETBLOB\1"],
        "shard": [xet.shard(("1" * 64, [("2" * 64, 9, 0, 2), ("3" * 64, 4, 1, 5)]), (None, []))],
    }


for fuzzer, inputs in seeds().items():
    folder = Path(sys.argv[1]) / fuzzer
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
