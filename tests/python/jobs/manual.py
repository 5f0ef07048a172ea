"""manual.py FOLDER: runs each FOLDER/*.block for two attempts, with the names that the manual takes as given."""

import sys
from pathlib import Path

import torch
import transformers

import ckpt
import ckpt.hf


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, labels):
        return {"loss": -self.weight.sum()}


def live(block, steps):
    """Training adds 1 to the weight at each step. Returns the weight, and how many steps this attempt took."""
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    taken = []
    model.register_forward_hook(lambda *_: taken.append(1))

    def train_step():
        optimizer.zero_grad()
        loss = model(None)["loss"]
        loss.backward()
        optimizer.step()
        return loss

    names = {
        "ckpt": ckpt,
        "transformers": transformers,
        "model": model,
        "optimizer": optimizer,
        "scheduler": torch.optim.lr_scheduler.ConstantLR(optimizer, factor=1),
        "dataset": Model(),
        "rows": [{"labels": 0}] * 64,
        "train_step": train_step,
        "train_epoch": train_step,
        "evaluate": lambda: 1 / model.weight.item(),
        "steps": steps,
        "epochs": steps,
        "save_every": 2,
        "folder": str(block.with_suffix(f".{steps}")),
    }
    exec(compile(block.read_text(), block.name, "exec"), names)
    names["run"].close()
    return round(model.weight.item(), 3), len(taken)  # the Trainer clips gradients to just under 1


for block in sorted(Path(sys.argv[1]).glob("*.block")):
    assert live(block, 4) == (4, 4), block
    assert live(block, 6) == (6, 2), block
