"""Tiny saves for the tests of verdicts, and ways to ask for one."""

import json
import struct

from formats import format_builders as build
from registry.registry_tools import make_tar

NAN, INF = float("nan"), float("inf")


class Tensor(tuple):
    """The values of a float32 vector."""

    __slots__ = ()


def tensor(*values):
    return Tensor(values)


def pt(top):
    """A torch file of nested dicts and lists, with tensors, text, numbers and None. Bytes are opcodes."""
    storages = {}

    def opcodes(value):
        if isinstance(value, Tensor):
            storages[str(len(storages))] = build.floats(*value)
            return build.pickled_tensor(str(len(storages) - 1), len(value))
        if isinstance(value, dict):
            return build.pickled_dict({key: opcodes(item) for key, item in value.items()})
        if isinstance(value, list):
            return b"(" + b"".join(map(opcodes, value)) + b"l"
        if isinstance(value, bytes):
            return value
        if isinstance(value, str):
            return build.pickled_text(value)
        if isinstance(value, bool):
            return b"\x88" if value else b"\x89"
        if isinstance(value, float):
            return b"G" + struct.pack(">d", value)
        return b"N" if value is None else b"J" + struct.pack("<i", value)

    return build.torch_zip(opcodes(top), storages)


def st(tensors):
    return build.safetensors({name: build.floats(*values) for name, values in tensors.items()})


def js(**members):
    return json.dumps(members).encode()


def layers(value=1.0, count=4):
    return {"layer.weight": tensor(value, *[2.0] * (count - 1))}


def moments(value=1.0):
    return {"state": {"0": {"exp_avg": tensor(value, 2.0)}}}


def hdf5(size=2048, version=0, flags=0, user_block=0):
    """A superblock that states `size`, and filler."""
    addresses = struct.pack("<4Q", user_block, 2**64 - 1, size, 2**64 - 1)
    if version < 2:
        fields = bytes([version, 0, 0, 0, 0, 8, 8, 0]) + struct.pack("<HHI", 4, 16, flags) + bytes(4 * version)
    else:
        fields = bytes([version, 8, 8, flags])
    return (b"u" * user_block + b"\x89HDF\r\n\x1a\n" + fields + addresses).ljust(size, b"\1")


def without(files, *parts):
    """The files whose paths hold none of the parts. Each part must remove some."""
    assert all(any(part in path for path in files) for part in parts), parts
    return {path: data for path, data in files.items() if not any(part in path for part in parts)}


def send(run, step, files, **query):
    return run.put(f"checkpoints/{step}/tar", make_tar(files), **query)


def codes(checkpoint):
    return sorted({doubt["code"] for doubt in checkpoint["doubts"]})


def verdict(run, step, files, **query):
    """The code of the refusal, "nan", the codes of the doubts, or "sound"."""
    reply = send(run, step, files, **query)
    if reply.status == 422:
        assert reply.json["error"]["hint"]
        return reply.json["error"]["code"]
    saved = reply.ok(201)
    return saved["health"] if saved["health"] != "ok" else " ".join(codes(saved)) or "sound"


def reasons(run):
    return {item["step"]: item["reasons"] for item in run.get("retention").ok()["items"]}
