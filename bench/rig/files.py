"""Checkpoint files that no server has seen, in the formats that ckptd looks inside."""

import json
import os
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness import sha256

MIB = 1 << 20
EXTENSIONS = {"safetensors": "safetensors", "torch": "pt", "raw": "raw"}
# Without this bit no exponent is all ones, so no value is NaN and a scan for one has to read them all.
_FINITE = bytes(value & 0xBF for value in range(256))


@dataclass
class Payload:
    path: Path
    digest: str
    size: int

    @property
    def name(self):
        return self.path.name


def finite_weights(size):
    noise = os.urandom(min(size, MIB)).translate(_FINITE)
    for offset in range(0, size, MIB):
        yield (os.urandom(16).translate(_FINITE) + noise[16:])[: size - offset]


def _text(value):
    return b"X" + struct.pack("<I", len(value)) + value


def _torch_pickle(count):
    """{"weight": a bfloat16 vector of `count` values in the storage "0"}, in pickle protocol 2."""
    length = b"\x8a\x08" + struct.pack("<q", count)
    storage = b"(" + _text(b"storage") + b"ctorch\nBFloat16Storage\n" + _text(b"0") + _text(b"cpu") + length + b"tQ"
    arguments = b"(" + storage + b"K\x00" + length + b"\x85K\x01\x85\x89ccollections\nOrderedDict\n)Rt"
    return b"\x80\x02}" + _text(b"weight") + b"ctorch._utils\n_rebuild_tensor_v2\n" + arguments + b"Rs."


def write_weights(file, kind, size):
    """Writes a file of that kind with `size` bytes of bfloat16 weights."""
    if kind == "torch":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("model/data.pkl", _torch_pickle(size // 2))
            with archive.open("model/data/0", "w", force_zip64=size >= 1 << 31) as storage:
                storage.writelines(finite_weights(size))
            archive.writestr("model/version", "3\n")
        return
    if kind == "safetensors":
        header = json.dumps({"weight": {"dtype": "BF16", "shape": [size // 2], "data_offsets": [0, size]}}).encode()
        header += b" " * (-len(header) % 8)
        file.write(struct.pack("<Q", len(header)) + header)
    file.writelines(finite_weights(size))


def fresh_payload(folder, kind, size):
    path = folder / f"w{os.urandom(8).hex()}.{EXTENSIONS[kind]}"
    with path.open("wb") as file:
        write_weights(file, kind, size)
    return Payload(path, sha256(path), path.stat().st_size)
