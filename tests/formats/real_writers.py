"""Writes small files with the libraries that people write them with. Runs in the torch environment.

usage: real_writers.py OUT
"""

import json
import sys
from pathlib import Path

import gguf
import h5py
import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch import nn

out = Path(sys.argv[1])
(out / "whole").mkdir()

for version in "earliest", "latest":
    for user_block in None, 512:
        with h5py.File(
            out / f"whole/{version}-{user_block}.h5", "w", libver=version, userblock_size=user_block
        ) as file:
            file["w"] = np.arange(999.0)
            (out / f"unclosed-{version}.h5").write_bytes(Path(file.filename).read_bytes())
np.save(out / "whole/array.npy", np.ones((30, 4), np.float16))
np.savez(out / "whole/plain.npz", w=np.arange(999.0))
np.savez_compressed(out / "whole/compressed.npz", w=np.arange(999.0))

# ggml uses Q8_1 only while it computes, and this library gives it another size than ggml does.
for kind in set(gguf.GGMLQuantizationType) - {gguf.GGMLQuantizationType.Q8_1}:
    writer = gguf.GGUFWriter(out / f"whole/{kind.name}.gguf", "llama")
    writer.add_tensor("w", np.ones((32, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

shared = nn.Linear(2, 2)
module = nn.ModuleDict({"a": shared, "b": shared, "rnn": nn.LSTM(2, 2), "norm": nn.BatchNorm1d(2), "none": None})
module["optimizer"] = nn.Linear(1, 1)
module.register_buffer("rng_state", torch.ones(1))
module.cache = torch.full([3], torch.nan)
module.unregistered = [nn.Linear(1, 1)]
shared.register_buffer("mask", torch.ones(2), persistent=False)
shared.register_buffer("kept", torch.ones(2))
for protocol in 2, 4:
    torch.save(module, out / f"module-{protocol}.pt", pickle_protocol=protocol)
torch.save(module, out / "module-legacy.pt", _use_new_zipfile_serialization=False)
(out / "state_dict.json").write_text(json.dumps(sorted(module.state_dict())))
torch.save({"model": shared.state_dict(), "log_alpha": nn.Parameter(torch.full([1], torch.nan))}, out / "parameter.pt")
torch.save(nn.Linear(2, 2, device="meta").state_dict(), out / "meta.pt")

for name, (weight, record) in {"record": (1, torch.nan), "nan": (torch.nan, torch.nan), "inf": (torch.inf, 1)}.items():
    state = {
        "model": {"layer.weight": torch.full([4], weight * 1.0)},
        "train_state": {"losses": torch.full([4], record * 1.0), "grad_norm": torch.full([2], record * 1.0)},
        "optimizer_0": {"exp_avg": torch.ones(4)},
    }
    dcp.save(state, checkpoint_id=out / f"dcp-{name}", no_dist=True)
