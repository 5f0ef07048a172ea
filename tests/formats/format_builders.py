"""Builds and takes apart checkpoint files without torch."""

import hashlib
import io
import json
import math
import struct
import zipfile

STORAGES = {"F32": b"FloatStorage", "BF16": b"BFloat16Storage"}
WIDTHS = {"F32": 4, "BF16": 2}


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


def safetensors_head(header):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


def safetensors_header(sizes, dtype="F32"):
    """One-dimensional tensors from {name: size in bytes}."""
    header, at = {}, 0
    for name, size in sizes.items():
        header[name] = {"dtype": dtype, "shape": [size // WIDTHS[dtype]], "data_offsets": [at, at + size]}
        at += size
    return header


def safetensors(tensors):
    """One-dimensional F32 tensors from {name: bytes}."""
    header = safetensors_header({name: len(data) for name, data in tensors.items()})
    return safetensors_head(header) + b"".join(tensors.values())


def typed_safetensors(tensors):
    """From {name: (dtype, shape, bytes)}."""
    header, at = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [at, at + len(data)]}
        at += len(data)
    return safetensors_head(header) + b"".join(data for _, _, data in tensors.values())


def unpack_safetensors(data):
    """The reverse of typed_safetensors."""
    (length,) = struct.unpack_from("<Q", data)
    header, body = json.loads(data[8 : 8 + length]), data[8 + length :]
    header.pop("__metadata__", None)
    return {name: (item["dtype"], item["shape"], body[slice(*item["data_offsets"])]) for name, item in header.items()}


def read_safetensors(data):
    """{name: {dtype, shape, sha256}}, after checking that the tensors tile the file and are aligned."""
    (length,) = struct.unpack_from("<Q", data)
    header, body = json.loads(data[8 : 8 + length]), memoryview(data)[8 + length :]
    assert header.pop("__metadata__") == {"format": "pt"}
    assert length % 8 == 0
    tensors, at = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        begin, end = entry["data_offsets"]
        assert begin == at
        assert begin == end or begin % ((end - begin) // math.prod(entry["shape"])) == 0
        digest = hashlib.sha256(body[begin:end]).hexdigest()
        tensors[name], at = {"dtype": entry["dtype"], "shape": entry["shape"], "sha256": digest}, end
    assert at == len(body)
    return tensors


def _gguf_text(text):
    return struct.pack("<Q", len(text)) + text.encode()


def gguf(tensors):
    """From {name: (type id, dimensions with the fastest first, bytes)}."""
    pairs = [
        _gguf_text("general.architecture") + struct.pack("<I", 8) + _gguf_text("llama"),
        _gguf_text("general.alignment") + struct.pack("<II", 4, 64),
        _gguf_text("llama.shift") + struct.pack("<Ih", 3, -2),
        _gguf_text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + _gguf_text("a") + _gguf_text("bc"),
        _gguf_text("tokenizer.ggml.scores") + struct.pack("<IIQ", 9, 6, 2) + floats(0, 1),
    ]
    head, body = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs)) + b"".join(pairs), b""
    for name, (kind, dimensions, data) in tensors.items():
        body += bytes(-len(body) % 64)
        head += _gguf_text(name) + struct.pack(f"<I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, len(body))
        body += data
    return head + bytes(-len(head) % 64) + body


def small_gguf(last=1.0):
    return gguf({"quantized": (8, [32, 2], b"\1" * 68), "norm": (0, [3, 20], floats(*[1] * 59, last))})


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def tf_index(sizes):
    """The index of a TensorFlow checkpoint that has one variable, of that many bytes, in each data file."""

    def block(entries):
        body = b"".join(b"\0" + _varint(len(key)) + _varint(len(value)) + key + value for key, value in entries)
        return body + struct.pack("<II", 0, 1)

    variables = [(b"v%d" % n, b"\x18" + _varint(n) + b"\x28" + _varint(size)) for n, size in enumerate(sizes)]
    data = block([(b"", b"\x08" + _varint(len(sizes))), *variables])
    index = block([(b"w", _varint(0) + _varint(len(data)))])
    footer = (b"\0\0" + _varint(len(data) + 5) + _varint(len(index))).ljust(40, b"\0")
    return data + bytes(5) + index + bytes(5) + footer + struct.pack("<Q", 0xDB4775248B80FB57)


def pickled_text(text):
    return b"X" + struct.pack("<I", len(text.encode())) + text.encode()


def _pickled_counts(counts):
    return b"".join(b"\x8a\x08" + struct.pack("<q", count) for count in counts)


def pickled_tensor(key, count, dtype="F32", shape=None, strides=(1,)):
    """The opcodes of a tensor on the storage data/`key`, which has `count` elements."""
    kind = b"ctorch\n" + STORAGES[dtype] + b"\n"
    storage = pickled_text("storage") + kind + pickled_text(key) + pickled_text("cpu") + _pickled_counts([count])
    layout = b"K\0(" + _pickled_counts(shape or [count]) + b"t(" + _pickled_counts(strides) + b"t"
    return b"ctorch._utils\n_rebuild_tensor_v2\n((" + storage + b"tQ" + layout + b"\x89}tR"


def pickled_dict(items):
    """From {key: opcodes}."""
    return b"}(" + b"".join(pickled_text(key) + value for key, value in items.items()) + b"u"


def zipped(entries, compression=zipfile.ZIP_STORED, comment=b""):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        archive.comment = comment
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return out.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def torch_zip(opcodes, storages=None):
    """A torch file around a pickle's opcodes, as a plain zip tool would pack it."""
    entries = {f"archive/data/{key}": data for key, data in (storages or {}).items()}
    return zipped({"archive/data.pkl": b"\x80\x02" + opcodes + b".", **entries, "archive/version": b"3\n"})


def torch_state_dict(tensors, dtype="F32"):
    """One-dimensional tensors from {name: bytes}."""
    items = {name: pickled_tensor(name, len(data) // WIDTHS[dtype], dtype) for name, data in tensors.items()}
    return torch_zip(pickled_dict(items), tensors)


def without_crcs(data):
    """Torch archives as if set_crc32_options(False) had been called."""
    out, at = bytearray(data), -1
    while (at := out.find(b"PK\1\2", at + 1)) >= 0:
        out[at + 16 : at + 20] = bytes(4)
    return bytes(out)


def entry_range(data, suffix):
    """Where the bytes of the zip entry whose name ends so are."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        (entry,) = (entry for entry in archive.infolist() if entry.filename.endswith(suffix))
    start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
    return start, start + entry.file_size
