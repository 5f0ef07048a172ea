"""What the jobs check with. Their environment has no pytest."""

import torch

import ckpt


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except ckpt.Error as error:
        return error
    raise AssertionError(f"{call} was not refused")


def same(got, wanted):
    return got.keys() == wanted.keys() and all(
        got[name].dtype == tensor.dtype and torch.equal(got[name], tensor) for name, tensor in wanted.items()
    )
