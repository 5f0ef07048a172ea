"""A tiny model for Lightning. PACKAGE names the package. With HOLD_AT, training stops for good at that step."""

import importlib
import os
import signal

import torch

pl = importlib.import_module(os.environ.get("PACKAGE", "lightning.pytorch"))

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0, "log_every_n_steps": 1}
SCORES = [0.5, 0.25, 0.75, 0.625]  # by epoch, so that the best is not the last


class Model(pl.LightningModule):
    """An epoch is four steps."""

    def __init__(self, lr=0.1, api_key="hush", fail_at=None):
        super().__init__()
        self.save_hyperparameters()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(32, 16)

    def rows(self, count):
        rows = torch.randn(count * self.trainer.world_size, 32, generator=torch.Generator().manual_seed(1))
        return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(rows))

    def train_dataloader(self):
        return self.rows(4)

    def val_dataloader(self):
        return self.rows(1)

    def test_dataloader(self):
        return self.rows(1)

    def loss(self, batch):
        loss = (self.layer(batch[0]) - 1).square().mean()
        self.log("loss", loss)
        return loss

    def training_step(self, batch):
        if str(self.global_step) == os.environ.get("HOLD_AT"):
            print("held")
            signal.pause()
        if self.global_step == self.hparams.fail_at:
            raise ZeroDivisionError
        return self.loss(batch)

    def validation_step(self, batch):
        score = SCORES[self.current_epoch]
        self.log_dict({"val_loss": score, "val_acc": score}, batch_size=1)

    def test_step(self, batch):
        self.log("test_sum", self.layer.bias.sum(), batch_size=1)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=self.hparams.lr)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]
