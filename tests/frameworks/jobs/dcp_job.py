"""Saves of torch.distributed.checkpoint, from a model sharded over two ranks. Environment: torch."""

from job_support import expect, on_two_ranks, run

# isort: split
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def train(save):
    """Calls `save(folder, weights, optimizer's state, step)` three times."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
    fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.AdamW(model.parameters())
    saves = {}
    for step in range(1, 13):
        model(torch.randn(2, 8)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 4 == 0:
            save(f"step-{step}", *get_state_dict(model, optimizer), step)
            saves[f"step-{step}"] = step
    return expect(saves)


def save_all(**options):
    def save(folder, model, optimizer, step):
        dcp.save({"model": model, "optimizer": optimizer, "step": step}, checkpoint_id=folder, **options)

    return train(save)


def save_safetensors(**options):
    def save(folder, model, _optimizer, _step):
        dcp.save(model, storage_writer=dcp.HuggingFaceStorageWriter(folder, save_distributed=True, **options))

    return train(save)


def plain():
    return save_all()


def rank_metadata():
    return save_all(use_collectives=False)


def huggingface():
    return save_safetensors()


def huggingface_consolidated():
    return save_safetensors(enable_consolidation=True)


if __name__ == "__main__":
    on_two_ranks(lambda: run(plain, rank_metadata, huggingface, huggingface_consolidated))
