"""Saves of a 4-bit layer of bitsandbytes. Environment: frameworks-torch.

The CPU build in conda-forge cannot quantize, so `quantize` stands in for its kernel. The names, the shapes of the
side tensors and the packed state come from the library's own state_dict.
"""

from job_support import expect, run

# isort: split
import torch
from bitsandbytes.functional import QuantState, get_4bit_type
from bitsandbytes.nn import Linear4bit
from safetensors.torch import save_file

WIDTH = 256
BLOCK = 64


def quantize(weight, storage):
    """Rounds each block to NF4, and packs two codes in a byte, the first in the high half."""
    code = get_4bit_type("nf4", device="cpu")
    blocks = weight.float().reshape(-1, BLOCK)
    absmax = blocks.abs().amax(dim=1)
    nearest = ((blocks / absmax[:, None]).reshape(-1, 1) - code).abs().argmin(dim=1).to(torch.uint8)
    packed = (nearest[0::2] << 4 | nearest[1::2]).view(storage).reshape(-1, 1)
    return packed, QuantState(absmax, weight.shape, code, BLOCK, "nf4", weight.dtype)


def save(storage):
    torch.manual_seed(0)
    layer = Linear4bit(WIDTH, WIDTH, quant_type="nf4", quant_storage=storage)
    layer.weight.data, layer.weight.quant_state = quantize(torch.randn(WIDTH, WIDTH, dtype=torch.bfloat16), storage)
    state = torch.nn.ModuleDict({"proj": layer, "norm": torch.nn.LayerNorm(WIDTH)}).state_dict()
    # Sound codes that read as NaN are what these saves are for.
    assert not storage.is_floating_point or state["proj.weight"].isnan().any()
    save_file(state, "model.safetensors", metadata={"format": "pt"})
    torch.save(state, "pytorch_model.bin")
    return expect({"model.safetensors": None, "pytorch_model.bin": None})


def bfloat16_storage():
    return save(torch.bfloat16)


def uint8_storage():
    return save(torch.uint8)


if __name__ == "__main__":
    run(bfloat16_storage, uint8_storage)
