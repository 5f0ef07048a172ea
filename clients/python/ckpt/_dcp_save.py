"""Writes a torch.distributed.checkpoint. This module imports torch, so it is itself imported only when needed.

A save in the background calls torch's planner and writer itself, since `dcp.save` talks only through a group that
torch.distributed lists. It lists this rank's items and copies them at the call, which needs no other rank.
"""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.filesystem import FileSystem
from torch.distributed.checkpoint.stateful import Stateful

from ckpt._buffer import Buffer
from ckpt._errors import Error, explain
from ckpt._output import Contents, Output
from ckpt._peers import Peers
from ckpt._tensors import is_plain, view_key


class DcpContents(Contents):
    """Written at once, with the job's process group."""

    def __init__(self, state: dict[str, Any], alone: bool) -> None:
        self._state = state
        self._alone = alone

    def write(self, output: Output) -> None:
        dcp.save(self._state, storage_writer=_writer(output), no_dist=self._alone)


class BackgroundDcpContents(Contents):
    """Written after `detach`. Every rank goes on to `write` or `give_up`, or else the others wait for it."""

    def __init__(self, state: dict[str, Any], step: int, peers: Peers) -> None:
        self._state = state
        self._step = step
        self._peers = peers
        self._planner = _CopyingPlanner()
        self._has_spoken = False

    def detach(self, buffer: Buffer) -> None:
        state = {
            key: value.state_dict() if isinstance(value, Stateful) else value for key, value in self._state.items()
        }
        self._state = {}
        self._planner.set_up_planner(state, is_coordinator=self._peers.rank == 0)
        self._planner.copy_items(buffer)

    def write(self, output: Output) -> None:
        planner, writer = self._planner, _writer(output, per_thread_copy_ahead=0)  # which keeps it off the GPU
        metadata = None

        def offer() -> tuple[int, Any]:
            writer.set_up_storage_writer(self._peers.rank == 0)
            return self._step, writer.prepare_local_plan(planner.plan)

        def share_out(offers: list[tuple[int, Any]]) -> list[Any]:
            nonlocal metadata
            if len(steps := {step for step, _ in offers}) > 1:
                message = f"the ranks are saving different steps: {sorted(steps)}"
                raise Error("local_error", message, "call save_dcp on every rank, with the same step")
            plans, metadata = planner.create_global_plan([plan for _, plan in offers])
            return list(writer.prepare_global_plan(plans))

        def finish(results: list[Any]) -> list[None]:
            writer.finish(metadata, results)
            return [None] * len(results)

        self._has_spoken = True
        share = self._peers.ask(offer, share_out)
        self._peers.ask(lambda: writer.write_data(planner.finish_plan(share), planner).wait(), finish)

    def give_up(self, cause: BaseException) -> None:
        def offer() -> None:
            raise explain("its part was not written", cause)

        if not self._has_spoken:
            with contextlib.suppress(Error, RuntimeError):
                self._peers.ask(offer, list)


class _CopyingPlanner(dcp.DefaultSavePlanner):  # type: ignore[misc]
    def copy_items(self, buffer: Buffer) -> None:
        """An item is a local shard, a whole tensor, or any other value, which torch pickles on the spot."""
        self._copies: dict[Any, Any] = {}
        views, tensors = {}, {}
        for item in self.create_local_plan().items:
            data = super().resolve_data(item)
            if not isinstance(data, torch.Tensor):
                self._copies[item.index] = data
            elif is_plain(data):
                views[item.index] = key = view_key(data)  # tied weights are copied once
                tensors[key] = data
            else:
                self._copies[item.index] = data.detach().to("cpu", copy=True)
        copies = dict(zip(tensors, buffer.copy_tensors(list(tensors.values()))))
        self._copies.update({index: copies[key] for index, key in views.items()})
        self.state_dict: dict[str, Any] = {}

    def resolve_data(self, write_item: Any) -> Any:
        return self._copies[write_item.index]


class _HashingFileSystem(FileSystem):  # type: ignore[misc]
    def __init__(self, output: Output) -> None:
        self._output = output

    def create_stream(self, path: Path, mode: str) -> Any:
        return self._output.create(Path(path).name)

    def rename(self, path: Path, new_path: Path) -> None:
        super().rename(path, new_path)
        self._output.digests[Path(new_path).name] = self._output.digests.pop(Path(path).name)


def _writer(output: Output, **options: Any) -> Any:
    writer = dcp.FileSystemWriter(output.folder, sync_files=False, **options)
    write_into(writer, output)
    return writer


def write_into(writer: Any, output: Output) -> None:
    """Points a FileSystemWriter at `output`."""
    writer.path, writer.fs = output.folder, _HashingFileSystem(output)
