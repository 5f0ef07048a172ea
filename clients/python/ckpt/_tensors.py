"""Prepares a torch state for saving."""

from __future__ import annotations

import copy
from typing import Any, Callable


def unwrap(model: Any) -> Any:
    """The module inside any DistributedDataParallel, DataParallel and torch.compile. Load a state into this."""
    import torch

    while True:
        if isinstance(model, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
            model = model.module
        elif isinstance(model, torch.nn.Module) and "_orig_mod" in dict(model.named_children()):
            model = model._orig_mod
        else:
            return model


def is_plain(tensor: Any) -> bool:
    """Whether it is no more than a shape and strides over a storage that has bytes."""
    import torch

    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested or tensor.is_meta)
    return is_dense and type(tensor) in (torch.Tensor, torch.nn.Parameter)


def view_key(tensor: Any) -> object:
    """The same for tensors that show the same memory in the same way, for as long as they live."""
    place = (tensor.device, tensor.data_ptr() or id(tensor), tensor.shape, tensor.stride())
    return (*place, tensor.dtype, tensor.is_conj(), tensor.is_neg())


def to_cpu(state: Any, fetch: Callable[[Any], Any] = lambda tensor: tensor.detach().cpu()) -> Any:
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
        view = view_key(tensor)
        if view not in copies:  # tied weights stay tied
            copies[view] = (tensor, fetch(tensor))
        return copies[view][1]

    return _walk(state, torch.Tensor, move)


def _walk(value: Any, tensor_type: type, move: Callable[[Any], Any]) -> Any:
    """Not a closure, which would refer to itself and so keep every tensor until cycles are next collected."""
    if isinstance(value, tensor_type):
        return move(value)
    if isinstance(value, dict):
        twin = copy.copy(value)  # keeps the type, and the `_metadata` of a state_dict
        for key, item in value.items():
            twin[key] = _walk(item, tensor_type, move)
        return twin
    if type(value) in (list, tuple):
        return type(value)(_walk(item, tensor_type, move) for item in value)
    if not isinstance(value, type) and callable(getattr(value, "state_dict", None)):
        return _walk(unwrap(value).state_dict(), tensor_type, move)
    return value
