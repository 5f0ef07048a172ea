"""Saves of Lightning's ModelCheckpoint. Environment: torch."""

from pathlib import Path

from job_support import ACCURACIES, LOSSES, csv_curves, expect, on_two_ranks, run, tensorboard_curves

# isort: split
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import ModelParallelStrategy
from torch.distributed.fsdp import fully_shard

EPOCH_STEPS = 4


class Tiny(lightning.LightningModule):
    def __init__(self, width=8):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(width, 2)

    def training_step(self, batch):
        loss = self.layer(batch).square().mean()
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch):
        scores = {"val_loss": LOSSES[self.current_epoch], "val_acc": ACCURACIES[self.current_epoch]}
        self.log_dict(scores, batch_size=len(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


class ShardedTiny(Tiny):
    def configure_model(self):
        fully_shard(self.layer, mesh=self.device_mesh["data_parallel"])


class StartedRanks(LightningEnvironment):
    """Ranks that are running already, and need no port to meet."""

    main_port = 0


def fit(logger, callback=None, *, model=Tiny, epochs=3, devices=1, **options):
    torch.manual_seed(0)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=devices,
        max_epochs=epochs,
        logger=logger,
        callbacks=callback,
        log_every_n_steps=2,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    loader = torch.utils.data.DataLoader
    trainer.fit(model(), loader(torch.randn(EPOCH_STEPS * devices, 8)), loader(torch.randn(2, 8)))
    return trainer.checkpoint_callback


def step_of(path):
    if Path(path).is_dir():
        path = Path(path) / "meta.pt"
    return torch.load(path, weights_only=False)["global_step"]


def answers(callback):
    """Saves have their global step, whatever their names say."""
    logged = tensorboard_curves().union(*map(csv_curves, Path().rglob("metrics.csv")))
    return expect(
        {path: step_of(path) for path in sorted(Path().rglob("*.ckpt"))},
        best=callback.monitor and step_of(callback.best_model_path),
        metric=callback.monitor,
        mode=callback.monitor and callback.mode,
        curves=logged,
    )


def monitored():
    callback = ModelCheckpoint(monitor="val_loss", save_top_k=-1, save_last=True, filename="{epoch}-{val_loss:.2f}")
    return answers(fit(CSVLogger("."), callback))


def defaults():
    """Each run keeps only its last save."""
    fit(TensorBoardLogger("."), epochs=2)
    return answers(fit(TensorBoardLogger(".")))


def mode_max():
    return answers(fit(TensorBoardLogger("."), ModelCheckpoint(monitor="val_acc", mode="max", save_top_k=-1)))


def weights_only():
    return answers(fit(CSVLogger("."), ModelCheckpoint(monitor="val_loss", save_top_k=-1, save_weights_only=True)))


def sharded():
    """Each save is a folder."""

    def rank():
        strategy = ModelParallelStrategy(data_parallel_size=2, tensor_parallel_size=1)
        callback = ModelCheckpoint(monitor="val_loss", save_top_k=-1)
        fit(CSVLogger("."), callback, model=ShardedTiny, devices=2, strategy=strategy, plugins=StartedRanks())
        torch.distributed.barrier()
        return answers(callback)

    return on_two_ranks(rank)


if __name__ == "__main__":
    # The fork comes first, while this process has no threads.
    run(sharded, monitored, defaults, mode_max, weights_only)
