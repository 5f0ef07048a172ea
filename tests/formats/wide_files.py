"""Checkpoints with very many chunks or tensors, but few bytes, written without torch.

Python's own pickler writes stand-ins that have the names of torch's classes, so the memo is used as in real files.
"""

import collections
import io
import math
import pickle
import sys
import types
import zipfile
from unittest import mock

from formats import format_builders as build

from harness import sha256

ROW = 4  # every chunk is one row of this many float32 values
KINDS_OF_SHARD = 7  # rank N has the bytes of rank N % 7, which keeps a thousand ranks quick to write
METADATA, FILESYSTEM = "torch.distributed.checkpoint.metadata", "torch.distributed.checkpoint.filesystem"
_modules = {
    name: types.ModuleType(name)
    for name in ("torch", "torch._utils", "torch.distributed", "torch.distributed.checkpoint", METADATA, FILESYSTEM)
}


def _stand_in(module, name, **members):
    def keep(self, **fields):
        self.__dict__.update(fields)

    kind = type(name, (), {"__module__": module, "__init__": keep, **members})
    setattr(_modules[module], name, kind)
    return kind


Metadata = _stand_in(METADATA, "Metadata")
TensorMetadata = _stand_in(METADATA, "TensorStorageMetadata")
Properties = _stand_in(METADATA, "TensorProperties", __getstate__=lambda self: (FLOAT32, None, False))
Chunk = _stand_in(METADATA, "ChunkStorageMetadata")
Index = _stand_in(METADATA, "MetadataIndex")
Place = _stand_in(FILESYSTEM, "_StorageInfo")
Size = _stand_in("torch", "Size", __reduce__=lambda self: (Size, (self.counts,)))
FLOAT32 = _stand_in("torch", "float32")
FloatStorage = _stand_in("torch", "FloatStorage")
Rebuild = _stand_in("torch._utils", "_rebuild_tensor_v2")


def size(*counts):
    return Size(counts=counts)


class _Pickler(pickle.Pickler):
    def persistent_id(self, value):
        return ("storage", FloatStorage, value.key, "cpu", ROW) if type(value) is FloatStorage else None


class _Row:
    def __init__(self, key):
        self.key = key

    def __reduce__(self):
        shape, strides = (*[1, ROW],), (*[ROW, 1],)  # new tuples each time, as torch makes
        return Rebuild, (FloatStorage(key=self.key), 0, shape, strides, False, collections.OrderedDict())


def dumps(value, protocol=4, pickler=pickle.Pickler):
    out = io.BytesIO()
    with mock.patch.dict(sys.modules, _modules):
        pickler(out, protocol).dump(value)
    return out.getvalue()


def _archive(top, rows):
    """With the headers by which torch's own writer is known."""
    entries = {"data.pkl": dumps(top, 2, _Pickler), **{f"data/{key}": row for key, row in rows.items()}}
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in (entries | {"version": b"3\n"}).items():
            info = zipfile.ZipInfo(f"archive/{name}", (1980, 0, 0, 0, 0, 0))
            info.extra = b"FB\0\0"
            archive.writestr(info, data)
    return out.getvalue()


def expert_names(count):
    return [
        f"layers.{n // 3000}.mlp.experts.{n // 3 % 1000}.{('gate', 'up', 'down')[n % 3]}_proj.weight"
        for n in range(count)
    ]


def expert_row(number):
    return build.floats(number, 1, 2, 3)


def experts(count, nan_at=None):
    """A torch file of a mixture of experts: a state dict, with the version of each module, under "model"."""
    names = expert_names(count)
    state = collections.OrderedDict((name, _Row(str(n))) for n, name in enumerate(names))
    state._metadata = collections.OrderedDict((name.removesuffix(".weight"), {"version": 1}) for name in names)
    rows = {n: expert_row(math.nan if n == nan_at else n) for n in range(count)}
    return _archive({"model": state, "step": 5}, rows)


class WideSave:
    """A distributed checkpoint of a model with Adam, each of whose tensors has one row on each rank.
    An 8B model has 291 weights."""

    def __init__(self, ranks, weights=291):
        self.ranks = ranks
        self.weights = [f"layers.{n // 9}.block.part{n % 9}.weight" for n in range(weights)]
        self.keys = [("model", name) for name in self.weights]
        self.keys += [("optim", "state", name, moment) for name in self.weights for moment in ("exp_avg", "exp_avg_sq")]
        self.names = [".".join(keys) for keys in self.keys]
        self.paths = [f"__{rank}_0.distcp" for rank in range(ranks)]
        self.item_bytes = len(self.item(0, 0))

    def row(self, number, rank):
        return build.floats(number, rank % KINDS_OF_SHARD, 2, 3)

    def item(self, number, rank):
        return _archive(_Row("0"), {0: self.row(number, rank)})

    def shard(self, rank, nan_at=None):
        return b"".join(self.item(math.nan if n == nan_at else n, rank) for n in range(len(self.names)))

    def tensors(self):
        return {
            name: TensorMetadata(
                properties=Properties(),
                size=size(self.ranks, ROW),
                chunks=[Chunk(offsets=size(rank, 0), sizes=size(1, ROW)) for rank in range(self.ranks)],
            )
            for name in self.names
        }

    def places(self, corner=lambda name, rank: size(rank, 0)):
        """Each rank sends its own copy of a name."""
        return {
            Index(fqn=name.encode().decode(), index=rank, offset=corner(name, rank)): Place(
                relative_path=path, offset=n * self.item_bytes, length=self.item_bytes
            )
            for rank, path in enumerate(self.paths)
            for n, name in enumerate(self.names)
        }

    def fields(self):
        plan = dict(zip(self.names, self.keys, strict=True))
        return {"state_dict_metadata": self.tensors(), "planner_data": plan, "storage_data": self.places()}

    def metadata(self):
        return dumps(Metadata(**self.fields()))

    def upload_shards(self, run):
        """{path: digest}"""
        kinds = [upload(run, self.shard(rank)) for rank in range(min(self.ranks, KINDS_OF_SHARD))]
        return {path: kinds[rank % KINDS_OF_SHARD] for rank, path in enumerate(self.paths)}

    def exported(self):
        """What format_builders.read_safetensors gives for its weights."""
        return {
            name: {
                "dtype": "F32",
                "shape": [self.ranks, ROW],
                "sha256": sha256(b"".join(self.row(n, rank) for rank in range(self.ranks))),
            }
            for n, name in enumerate(self.weights)
        }


def spellings(save):
    """{name: metadata}. All mean the same, but their pickles share other objects or come in another order."""

    def changed(change):
        fields = save.fields()
        change(fields, list(fields["state_dict_metadata"].values()))
        return dumps(Metadata(**fields))

    def share_corners(fields, _):
        fields["storage_data"] = save.places(
            lambda name, rank: fields["state_dict_metadata"][name].chunks[rank].offsets
        )

    def share_chunks(_, tensors):
        for tensor in tensors:
            tensor.chunks = list(tensors[0].chunks)

    def share_lists(_, tensors):
        for tensor in tensors:
            tensor.chunks, tensor.size, tensor.properties = tensors[0].chunks, tensors[0].size, tensors[0].properties

    def share_descriptions(fields, tensors):
        fields["state_dict_metadata"] = dict.fromkeys(save.names, tensors[0])

    def add_empty_chunks(_, tensors):
        for tensor in tensors:
            tensor.chunks.append(Chunk(offsets=size(0, 0), sizes=size(0, ROW)))

    def shuffle(fields, tensors):
        fields["planner_data"] = dict(reversed(fields["planner_data"].items()))
        for tensor in tensors:
            tensor.chunks = tensor.chunks[1::2] + tensor.chunks[::2]

    changes = (share_corners, share_chunks, share_lists, share_descriptions, add_empty_chunks, shuffle)
    return {change.__name__: changed(change) for change in changes} | {
        "places_first": dumps(Metadata(**dict(reversed(save.fields().items())))),
        "protocol_2": dumps(Metadata(**save.fields()), 2),
    }


def padded(metadata, size_bytes):
    """The same metadata, made that much longer by instructions that do nothing."""
    return metadata[:-1] + b"K\x000" * (size_bytes // 3) + b"."


def upload(run, data):
    run.put(f"/v1/uploads/{run.project}/{sha256(data)}", data).ok()
    return sha256(data)


def complete(run, step, digests):
    """Makes a checkpoint of uploaded files, from {path: digest}."""
    files = [{"path": path, "sha256": digest} for path, digest in digests.items()]
    return run.put(f"checkpoints/{step}", json={"files": files})
