"""The half of the format tests that runs under real torch.

usage: torch_side.py write OUT SAMPLES    write the cases, and expected.json with what torch loads from each file
       torch_side.py load FOLDER          print what safetensors and transformers load from the exported files
       torch_side.py huge FILE            write a file past 4 GiB, and print what it holds
       torch_side.py wide FOLDER          write a DCP of 1,024 ranks, and a file of 200,000 tensors
"""

import argparse
import gc
import hashlib
import io
import json
import os
import pathlib
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch_numbers
from torch import nn
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

FLOATS = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
    "F8_E8M0": torch.float8_e8m0fnu,
    "C64": torch.complex64,
}
OTHERS = {
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "U16": torch.uint16,
    "U32": torch.uint32,
    "U64": torch.uint64,
    "BOOL": torch.bool,
}
NAMES = {dtype: name for name, dtype in (FLOATS | OTHERS).items()}
NAN = float("nan")


def describe(tensor):
    flat = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach()).reshape(-1)
    wide = flat.float() if flat.is_floating_point() and flat.element_size() == 1 else flat
    return {
        "dtype": NAMES[tensor.dtype],
        "shape": list(tensor.shape),
        "nan": tensor.dtype in FLOATS.values() and bool(wide.isnan().any()),
        "sha256": hashlib.sha256(flat.view(torch.uint8).numpy()).hexdigest(),
    }


def tensors_in(value, path=()):
    if isinstance(value, nn.Module):
        value = value.state_dict()
    if isinstance(value, torch.Tensor):
        yield ".".join(path), describe(value)
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(item, (*path, str(key)))


def load(path, scratch):
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    if path.name == ".metadata":
        dcp_to_torch_save(path.parent, scratch)
        path = scratch
    return torch.load(path, weights_only=False)


def every_dtype(nan=False):
    tensors = {name: (torch.rand(5, 7) * 9 + 1).to(dtype) for name, dtype in (FLOATS | OTHERS).items()}
    for name, dtype in FLOATS.items() if nan else ():
        values = torch.rand(70, 90) + 1
        values[41, 17] = NAN
        tensors[f"{name}_nan"] = values.to(dtype)
    masks = {name: torch.tensor([-np.inf, np.inf, 1]).to(FLOATS[name]) for name in ("F64", "F32", "F16", "BF16")}
    masks["F8_E5M2"] = masks["F32"].to(torch.float8_e5m2)
    masks["least"] = torch.full((3,), torch.finfo(torch.float32).min)
    return (
        tensors
        | {f"{name}_mask": mask for name, mask in masks.items()}
        | {"one": torch.tensor(2.5), "none": torch.ones(0, 3)}
    )


def views(rows):
    base, spoilt = torch.randn(rows, rows - 3), torch.randn(6, 8)
    spoilt[:, 0] = NAN
    noted = torch.randn(3)
    noted.note = "carries an attribute"
    return {
        "whole": base,
        "tied": base,
        "transposed": base.t(),
        "rows": base[2:5],
        "columns": base[:, 1:4],
        "stepped": base[::2, ::3],
        "diagonal": base.diagonal(),
        "expanded": torch.randn(1, 4).expand(3, 4),
        "channels_last": torch.randn(4, 3, 5, 5).to(torch.bfloat16).contiguous(memory_format=torch.channels_last),
        "beside_nan": spoilt[:, 1:],
        "parameter": nn.Parameter(torch.randn(2, 2)),
        "noted": noted,
        "größe": torch.randn(2),
    }


def small_model():
    return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Sequential(nn.Linear(3, 2)))


def write_loadable(out):
    """Files whose tensors are all compared with what torch loads."""
    weights = small_model().state_dict()
    torch.save({"model": every_dtype()}, out / "dtypes.pt")
    torch.save({"model": every_dtype(nan=True)}, out / "dtypes_nan.pt")
    safetensors.torch.save_file(every_dtype(), out / "dtypes.safetensors", {"step": "7", "val_loss": "1.5"})
    safetensors.torch.save_file(every_dtype(nan=True), out / "dtypes_nan.safetensors")
    torch.save({"state_dict": views(9)}, out / "views.pt")
    torch.save({"state_dict": views(1100)}, out / "large_views.pt")
    torch.save({"model": views(9), "tags": {"a"}, "raw": b"\xff"}, out / "protocol4.pt", pickle_protocol=4)
    torch.save({"model": views(9), "step": 12}, out / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save({"w": torch.tensor([1.0] * 999 + [NAN])}, out / "legacy_nan.pt", _use_new_zipfile_serialization=False)
    torch.save({"model": small_model(), "epoch": 1}, out / "module.pt")
    torch.save({"model.embed.weight": torch.randn(4, 2), "lm_head.weight": torch.randn(4, 2)}, out / "top.pt")
    torch.save({"model": {f"blocks.0._orig_mod.{k}": v for k, v in weights.items()}}, out / "compiled.pt")
    torch.save({"model": weights, "ema": {"model": small_model().state_dict()}}, out / "ema.pt")
    torch.save({"G": weights, "D": small_model().state_dict(), "loss": torch.tensor(1.0)}, out / "gan.pt")
    torch.save({"model": weights, "tokens": list(range(2_000_000))}, out / "long_list.pt")
    torch.serialization.set_crc32_options(False)
    torch.save({"model": views(9)}, out / "no_crc.pt")
    torch.serialization.set_crc32_options(True)

    scalars = {
        "model": weights,
        "iter_num": np.int64(40),
        "metrics": {"val_loss": np.float32(1.25), "acc": {"top1": np.float64(0.5)}, "best_acc": 0.9, "skipped": None},
        "train_loss": torch.tensor(2.5, dtype=torch.bfloat16),
        "ppl": torch.tensor(3.5, dtype=torch.float16),
        "best_val_loss": 0.1,
        "min_loss": 0.1,
        "loss_scale": 1024.0,
        "args": argparse.Namespace(seed=2**64 - 1, shift=-300, out=pathlib.PosixPath("/a/b"), dtype=torch.bfloat16),
    }
    torch.save(scalars, out / "scalars.pt")

    (out / "parts").mkdir()
    torch.save({"a.weight": torch.randn(3, 3)}, out / "parts/consolidated.00.pth")
    torch.save({"b.weight": torch.randn(2, 3).half()}, out / "parts/consolidated.01.pth")


def write_odd(out):
    """Files that torch.load would not give plain tensors for."""
    torch.jit.save(torch.jit.trace(small_model().eval(), torch.randn(2, 4)), out / "scripted.pt")
    np.savez(out / "arrays.npz", a=np.arange(9))
    with torch.serialization.skip_data():
        torch.save(small_model().state_dict(), out / "placeholder.pt")
    special = {
        "plain": torch.ones(2),
        "sparse": torch.eye(3).to_sparse(),
        "csr": torch.eye(4).to_sparse_csr(),
        "quantized": torch.quantize_per_tensor(torch.ones(5), 0.1, 0, torch.qint8),
        "conjugate": torch.ones(2, dtype=torch.complex64).conj(),
        "meta": torch.ones(6, device="meta"),
        "wide": torch.ones(2, dtype=torch.complex128),
    }
    torch.save({"model": special}, out / "special.pt")
    state = {"model": {"w": torch.ones(3)}, "step": 3}
    writer = dcp.FileSystemWriter(
        out / "dcp_mixed", serialization_format=dcp.filesystem.SerializationFormat.SAFETENSORS
    )
    dcp.save(state, storage_writer=writer, no_dist=True)


def dcp_rank(rank, out):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{out.resolve()}/rendezvous", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    torch.manual_seed(1)
    spoilt = torch.randn(6, 2)
    spoilt[5, 1] = NAN
    model = {
        "rows.weight": (torch.randn(301, 257), Shard(0)),
        "columns.weight": (torch.randn(700, 1601), Shard(1)),
        "inner.weight": (torch.randn(3, 4, 5).bfloat16(), Shard(2)),
        "lopsided.weight": (torch.randn(1, 3), Shard(0)),
        "copied.weight": (torch.randn(4), Replicate()),
    }
    state = {"model": {name: distribute_tensor(full, mesh, [how]) for name, (full, how) in model.items()}}
    state["model"]["count"] = torch.tensor(3)
    dcp.save(state, checkpoint_id=out / "dcp")
    small = {
        "bad": distribute_tensor(spoilt, mesh, [Shard(0)]),
        "good": distribute_tensor(spoilt[:4], mesh, [Shard(1)]),
    }
    dcp.save({"model": small}, checkpoint_id=out / "dcp_nan")
    dcp.save({"model": {"only": torch.ones(2)}}, checkpoint_id=out / "dcp_idle_rank")
    dist.destroy_process_group()


def write_transformers(out):
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=32, n_positions=8, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    model = GPT2LMHeadModel(config)
    model.save_pretrained(out / "hf_sharded", max_shard_size="12KB")
    model.config.save_pretrained(out / "hf_torch")
    torch.save(model.state_dict(), out / "hf_torch/pytorch_model.bin")


def write(out, samples):
    good, odd = out / "good", out / "odd"
    good.mkdir()
    odd.mkdir()
    torch.multiprocessing.start_processes(dcp_rank, (good,), nprocs=2, start_method="fork")
    write_loadable(good)
    write_transformers(good)
    write_odd(odd)

    expected = {}
    for path in sorted([*good.rglob("*"), *samples.rglob("*")]):
        if path.suffix in (".pt", ".pth", ".prev", ".bin", ".safetensors") or path.name == ".metadata":
            expected[str(path)] = dict(tensors_in(load(path, out / "scratch.pt")))
    torch_numbers.write(out / "numbers", load(good / "dcp/.metadata", out / "scratch.pt")["model"], views(300))
    allowed = sorted(torch._weights_only_unpickler._get_allowed_globals())
    (out / "expected.json").write_text(json.dumps({"tensors": expected, "allowed_imports": allowed}))


def load_exports(folder):
    from transformers import AutoModelForCausalLM

    loaded = {path.stem: dict(tensors_in(safetensors.torch.load_file(path))) for path in folder.glob("*.safetensors")}
    loaded["transformers"] = dict(tensors_in(AutoModelForCausalLM.from_pretrained(folder / "hf")))
    print(json.dumps(loaded))


def huge(path):
    """The last tensor starts past 4 GiB, and holds the only NaN."""
    big = torch.zeros(2**30 + 16)
    big[:: 2**18] = torch.arange(len(big[:: 2**18]))
    after = torch.tensor([[1.0, 2.0], [NAN, 4.0]]).t()
    torch.save({"model": {"big": big, "after": after}, "step": 9}, path)
    described = {"dtype": "F32", "shape": [len(big)], "nan": False, "sha256": hashlib.sha256(big.numpy()).hexdigest()}
    print(json.dumps({"big": described, "after": describe(after)}))


def write_wide_dcp(out, ranks, names):
    """Rank 0's part of dcp.save, with the plans and results that the ranks would send it. One shard stands for all."""
    from torch.distributed.checkpoint import default_planner, filesystem, metadata, planner, storage

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    def item_of(name, rank):
        chunk = metadata.ChunkStorageMetadata(torch.Size([rank, 0]), torch.Size([1, 4]))
        data = planner.TensorWriteData(chunk, metadata.TensorProperties(torch.bfloat16), torch.Size([ranks, 4]))
        index = metadata.MetadataIndex(name, chunk.offsets)
        return planner.WriteItem(index=index, type=planner.WriteItemType.SHARD, tensor_data=data)

    def results_of(plan, path):
        places = [filesystem._StorageInfo(path, n * length, length) for n in range(len(names))]
        return [storage.WriteResult(item.index, length, place) for item, place in zip(plan.items, places, strict=True)]

    torch.save(torch.ones(1, 4, dtype=torch.bfloat16), buffer := io.BytesIO())
    length = buffer.tell()
    (out / "shard").write_bytes(buffer.getvalue() * len(names))
    plans = [sent(planner.SavePlan([item_of(name, rank) for name in names])) for rank in range(ranks)]
    plans, described = default_planner.create_default_global_save_plan(plans)
    results = [sent(results_of(plan, f"__{rank}_0.distcp")) for rank, plan in enumerate(plans)]
    writer = dcp.FileSystemWriter(out)
    writer.set_up_storage_writer(True)
    writer.finish(described, results)


def wide(out):
    gc.disable()  # it would take most of the time
    write_wide_dcp(out, 1024, [f"{part}.{n}.weight" for part in ("model", "exp_avg", "exp_avg_sq") for n in range(291)])
    experts = nn.ModuleList(nn.Linear(2, 1, bias=False) for _ in range(200_000))
    experts[-1].weight.data[0, 1] = NAN
    model = nn.ModuleDict({"language_model_layers_mlp_routed_experts": experts})
    torch.save({"model": model.state_dict(), "step": 3}, out / "experts.pt")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    {"write": write, "load": load_exports, "huge": huge, "wide": wide}[sys.argv[1]](*map(Path, sys.argv[2:]))
