"""Reads a safetensors file into torch tensors, without the package of that name."""

from __future__ import annotations

import json
import math
import os
from typing import IO, Any

from ckpt._errors import Error

LONGEST_HEADER_BYTES = 100_000_000  # the format's own limit
DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def read(path: str, file: IO[bytes], map_location: Any) -> dict[str, Any]:
    """Reads each byte once and in order, and gives each tensor memory of its own."""
    try:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, LONGEST_HEADER_BYTES):
            raise ValueError("it has no header")
        header = json.loads(file.read(length))
        entries = [(name, entry) for name, entry in header.items() if name != "__metadata__"]
        entries.sort(key=lambda named: tuple(named[1]["data_offsets"]))
        tensors = {}
        for name, entry in entries:
            begin, end = (8 + length + offset for offset in entry["data_offsets"])
            if not file.tell() == begin <= end <= size:
                raise ValueError(f"{name!r} is not where the header says")
            tensors[name] = _place(_read_tensor(file, entry["dtype"], entry["shape"], end - begin), map_location)
    except (ValueError, KeyError, TypeError, AttributeError, ImportError) as cause:
        hint = "fetch it with checkpoint.download(FOLDER)"
        raise Error("unknown_format", f"{path} cannot be read as safetensors: {cause}", hint) from cause
    return tensors


def _read_tensor(file: Any, dtype_name: str, shape: list[int], size: int) -> Any:
    import torch

    dtype = getattr(torch, DTYPES.get(dtype_name, ""), None)
    if dtype is None:
        raise ValueError(f"this torch has no type for {dtype_name}")
    if min(shape, default=0) < 0 or math.prod(shape) * torch.empty(0, dtype=dtype).element_size() != size:
        raise ValueError(f"a tensor of shape {shape} does not have {size} bytes")
    if not size:
        return torch.empty(shape, dtype=dtype, device="cpu")
    data = bytearray(size)
    file.readinto(data)
    return torch.frombuffer(data, dtype=dtype).reshape(shape)


def _place(tensor: Any, map_location: Any) -> Any:
    """Takes every form of `map_location` that torch.load does, for a tensor that was saved from the CPU."""
    if isinstance(map_location, dict):
        map_location = map_location.get("cpu")
    elif callable(map_location):
        map_location = getattr(map_location(tensor.untyped_storage(), "cpu"), "device", None)
    return tensor if map_location is None else tensor.to(map_location)
