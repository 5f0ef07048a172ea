"""Writes logs with the real writers. It runs in the torch environment.

usage: log_writers.py OUT
"""

import sys
from pathlib import Path

import lightning
import tensorboardX
import torch
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from torch.utils import tensorboard

OUT = Path(sys.argv[1])


def write_events(writer_class, folder):
    with writer_class(str(folder), filename_suffix=".first") as writer:
        for step, loss in enumerate([2.5, 0.0, float("nan"), float("-inf"), 9, 9]):
            writer.add_scalar("train/loss", loss, step)
        writer.add_scalar("early", 1, -1)
        writer.add_histogram("weights", torch.arange(1000.0).numpy(), 1)
        writer.add_text("note", "hello", 1)
        if writer_class is tensorboard.SummaryWriter:
            writer.add_scalar("new", 0.5, 1, new_style=True)
            writer.add_scalar("double", 0.1, 2, new_style=True, double_precision=True)
    with writer_class(str(folder), purge_step=4, filename_suffix=".second") as writer:
        writer.add_scalar("train/loss", 1.5, 4)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.save_hyperparameters({"width": 1})
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        self.log("loss", float(self.global_step))
        return self.layer(batch).sum()

    def validation_step(self, _batch):
        self.log("val_loss", [3.0, 1.0, 2.0][self.current_epoch])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit():
    data = torch.utils.data.DataLoader(torch.ones(4, 1))
    lightning.Trainer(
        accelerator="cpu",
        max_epochs=3,
        log_every_n_steps=1,
        num_sanity_val_steps=0,
        enable_checkpointing=False,
        logger=[CSVLogger(OUT, "lightning", ""), TensorBoardLogger(OUT, "lightning", "")],
    ).fit(Model(), data, data)


write_events(tensorboard.SummaryWriter, OUT / "torch")
write_events(tensorboardX.SummaryWriter, OUT / "tensorboardX")
fit()
