"""Loads a torch.distributed.checkpoint. This module imports torch, so it is itself imported only when needed.

DCP unpickles `.metadata`, and every value that is not a tensor, without restriction. With `weights_only`, each is
first read by a restricted unpickler and written out again, so that DCP never sees the bytes that were uploaded.
"""

from __future__ import annotations

import io
import pickle
from pathlib import Path
from typing import Any, Callable

import torch
import torch.distributed.checkpoint as dcp

from ckpt import _state
from ckpt._errors import Error

METADATA_GLOBALS = {
    "collections": {"OrderedDict"},
    "pathlib": {"PosixPath"},
    "pathlib._local": {"PosixPath"},
    "torch": {"Size"} | {name for name, value in vars(torch).items() if isinstance(value, torch.dtype)},
    "torch.distributed.checkpoint.filesystem": {"_StorageInfo"},
    "torch.distributed.checkpoint.metadata": {
        "BytesStorageMetadata",
        "ChunkStorageMetadata",
        "Metadata",
        "MetadataIndex",
        "StorageMeta",
        "TensorProperties",
        "TensorStorageMetadata",
        "_MEM_FORMAT_ENCODING",
    },
    "torch.serialization": {"_get_layout"},
}


class _MetadataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in METADATA_GLOBALS.get(module, ()):
            raise _state.needs_trust(f".metadata, which names {module}.{name},")
        return super().find_class(module, name)


class _WeightsOnlyPlanner(dcp.DefaultLoadPlanner):  # type: ignore[misc]
    def load_bytes(self, read_item: Any, value: io.BytesIO) -> None:
        clean = io.BytesIO()
        torch.save(_state.read(f"the value of {read_item.dest_index.fqn!r} in a shard", value, True, None), clean)
        clean.seek(0)
        super().load_bytes(read_item, clean)


class _FetchingReader(dcp.FileSystemReader):  # type: ignore[misc]
    """Downloads only the shards that this rank's plan reads."""

    def __init__(self, folder: Path, fetch: Callable[[str], object]) -> None:
        super().__init__(folder)
        self._fetch = fetch

    def read_data(self, plan: Any, planner: Any) -> Any:
        for path in sorted({self.storage_data[item.storage_index].relative_path for item in plan.items}):
            self._fetch(path)
        return super().read_data(plan, planner)


def load(state: dict[str, Any], folder: Path, fetch: Callable[[str], Path], weights_only: bool, alone: bool) -> None:
    """`fetch` puts one file of the checkpoint into `folder`."""
    metadata = fetch(".metadata")
    if weights_only:
        metadata.write_bytes(pickle.dumps(_MetadataUnpickler(io.BytesIO(metadata.read_bytes())).load()))
    planner = _WeightsOnlyPlanner() if weights_only else None
    try:
        dcp.load(state, storage_reader=_FetchingReader(folder, fetch), planner=planner, no_dist=alone)
    except dcp.CheckpointException as wrapper:
        for cause, _ in wrapper.failures.values():
            if isinstance(cause, Error):
                raise cause from None
        raise
