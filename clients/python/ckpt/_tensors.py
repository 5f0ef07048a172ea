"""Prepares a torch state for saving."""

from __future__ import annotations

import copy
from typing import Any


def unwrap(model: Any) -> Any:
    """The module inside any DistributedDataParallel, DataParallel and torch.compile, whose keys have no prefix."""
    import torch

    while True:
        if isinstance(model, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
            model = model.module
        elif isinstance(model, torch.nn.Module) and "_orig_mod" in dict(model.named_children()):
            model = model._orig_mod
        else:
            return model


def to_cpu(state: Any) -> Any:
    """`state` with its tensors on the CPU, and each model, optimizer or the like replaced by its state_dict()."""
    import torch

    copies: dict[object, tuple[Any, Any]] = {}  # holds each source too, so that its address is not used again

    def move(tensor: Any) -> Any:
        if hasattr(tensor, "device_mesh"):
            raise TypeError("the state holds a DTensor, which is one rank's shard; use run.save_dcp")
        if tensor.device.type == "cpu":
            return tensor
        if tensor.layout != torch.strided:
            return tensor.detach().cpu()
        view = (tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
        if view not in copies:  # tied weights stay tied
            copies[view] = (tensor, tensor.detach().cpu())
        return copies[view][1]

    def walk(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return move(value)
        if isinstance(value, dict):
            twin = copy.copy(value)  # keeps the type, and the `_metadata` of a state_dict
            for key, item in value.items():
                twin[key] = walk(item)
            return twin
        if type(value) in (list, tuple):
            return type(value)(map(walk, value))
        if not isinstance(value, type) and callable(getattr(value, "state_dict", None)):
            return walk(unwrap(value).state_dict())
        return value

    return walk(state)
