"""load_slim.py CASES: compares slim checkpoints with the saves that they were made of. Environment: torch.

CASES is JSON: for each variant, its `run`, the `save` on disk, and the `refs` that must give its weights.
The registry is CKPT_URL, and also HF_ENDPOINT.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from peft import PeftModel, get_peft_model_state_dict
from safetensors.torch import load_file
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

import ckpt


def read_save(save):
    """All that it holds, as its own framework reads it."""
    if save.is_file():
        return torch.load(save, weights_only=False)
    if (save / ".metadata").exists():
        with tempfile.NamedTemporaryFile() as merged:
            dcp_to_torch_save(save, merged.name)
            return torch.load(merged.name, weights_only=False)
    [file] = [*save.glob("*.safetensors"), *save.glob("pytorch_model.bin")]
    return {"model": load_file(file) if file.suffix == ".safetensors" else torch.load(file)}


def from_pretrained(save, run, ref):
    """The weights through the Hub's routes, or None if the save is not of such a model."""
    if (save / "adapter_config.json").exists():
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        model = PeftModel.from_pretrained(LlamaForCausalLM(LlamaConfig(vocab_size=32, **sizes)), run, revision=ref)
        return get_peft_model_state_dict(model, save_embedding_layers=False)
    if (save / "config.json").exists():
        assert AutoTokenizer.from_pretrained(run, revision=ref).pad_token == "w0"
        return AutoModelForCausalLM.from_pretrained(run, revision=ref).state_dict()
    return None


def check(run, save, refs):
    saved = read_save(save)
    weights = saved.get("state_dict") or saved["model"]
    for ref in refs:
        torch.testing.assert_close(ckpt.Run(run).checkpoint(ref).load(), dict(weights), rtol=0, atol=0)
        if (loaded := from_pretrained(save, run, ref)) is not None:
            torch.testing.assert_close(dict(loaded), weights, rtol=0, atol=0)
            print(f"from_pretrained {run}@{ref}")
    if "hyper_parameters" in saved:
        values = ckpt.Run(run).checkpoint(refs[0]).load("values.json")
        assert (values["hyper_parameters"], values["global_step"]) == ({"width": 8}, saved["global_step"])


for case in json.loads(sys.argv[1]):
    print(f"checking {case['run']}")
    check(case["run"], Path(case["save"]), case["refs"])
