"""Loads a torch.distributed.checkpoint. This module imports torch, so it is itself imported only when needed.

DCP unpickles `.metadata`, and every value that is not a tensor, without restriction. With `weights_only`, each is
first read by a restricted unpickler and written out again, so that DCP never sees the bytes that were uploaded.
"""

from __future__ import annotations

import io
import pickle
from typing import Any

import torch
import torch.distributed.checkpoint as dcp

from ckpt import _state
from ckpt._checkpoint import Checkpoint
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


class _WeightsOnlyPlanner:
    """Stands before the caller's planner."""

    def __init__(self, planner: Any) -> None:
        self._planner = planner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._planner, name)

    def load_bytes(self, read_item: Any, value: io.BytesIO) -> None:
        clean = io.BytesIO()
        torch.save(_state.read(f"the value of {read_item.dest_index.fqn!r} in a shard", value, True, None), clean)
        clean.seek(0)
        self._planner.load_bytes(read_item, clean)


class Reader(dcp.FileSystemReader):  # type: ignore[misc]
    """Lets `dcp.load` read a checkpoint. Each rank downloads only the shards that it reads.

        if saved := run.start():
            dcp.load(state, storage_reader=ckpt.dcp.Reader(saved))

    `weights_only=False` lets the checkpoint's pickles run any code, as DCP's own reader does.
    """

    def __init__(self, checkpoint: Checkpoint, *, weights_only: bool = True) -> None:
        if not isinstance(checkpoint, Checkpoint):
            raise TypeError("a Reader takes a ckpt.Checkpoint; run.start() gives None if nothing was ever saved")
        checkpoint._check_shards()
        super().__init__(checkpoint._spool.folder)
        self._checkpoint = checkpoint
        self._weights_only = weights_only
        # Read here, since `dcp.load` hides why `read_metadata` failed.
        with checkpoint._spool.staging() as folder, checkpoint._place(".metadata", folder).open("rb") as file:
            self._metadata = (_MetadataUnpickler if weights_only else pickle.Unpickler)(file).load()

    @property
    def checkpoint_id(self) -> str:
        return self._checkpoint.id

    def read_metadata(self, *_: Any, **__: Any) -> Any:
        return self._metadata

    def read_data(self, plan: Any, planner: Any) -> Any:
        self._checkpoint._check_sharded_init(getattr(planner, "original_state_dict", {}))
        with self._checkpoint._spool.staging() as self.path:
            for path in sorted({self.storage_data[item.storage_index].relative_path for item in plan.items}):
                self._checkpoint._place(path, self.path)
            return super().read_data(plan, _WeightsOnlyPlanner(planner) if self._weights_only else planner)


def load(checkpoint: Checkpoint, state: dict[str, Any], weights_only: bool, alone: bool) -> None:
    try:
        dcp.load(state, storage_reader=Reader(checkpoint, weights_only=weights_only), no_dist=alone)
    except dcp.CheckpointException as wrapper:
        for cause, _ in wrapper.failures.values():
            if isinstance(cause, Error):
                raise cause from None
        raise
