"""weights.py LOCATOR FILE: the registry gives the model's tensors of the torch file that was saved there."""

import sys

import torch

import ckpt

saved = torch.load(sys.argv[2])["model_state"]
torch.testing.assert_close(ckpt.Registry().weights(sys.argv[1]), dict(saved), rtol=0, atol=0)
assert {tensor.dtype for tensor in ckpt.Registry().weights(sys.argv[1], dtype="BF16").values()} == {torch.bfloat16}
