"""lit_fit.py FOLDER STRATEGY DEVICES: the README's lines for Lightning, and then a test of the best checkpoint."""

import functools
import os
import sys

import readme
import torch
from lit import QUIET, Model, pl

import ckpt


class Sharded(Model):
    def configure_model(self):
        from torch.distributed.fsdp import FSDPModule, fully_shard

        if not isinstance(self.layer, FSDPModule):
            fully_shard(self.layer, mesh=self.device_mesh["data_parallel"])

    def test_step(self, batch):
        self.log("test_sum", self.layer.bias.full_tensor().sum(), batch_size=1)


def main(folder, strategy, devices):
    model = Model()
    if strategy == "sharded":
        model, strategy = Sharded(), pl.strategies.ModelParallelStrategy(int(devices), 1)
    else:
        os.environ["CKPT_SPOOL"] += os.environ.get("RANK", "")  # as on nodes that share no disk
    saver = pl.callbacks.ModelCheckpoint(monitor="val_loss", save_top_k=3, save_last=True)
    options = {"strategy": strategy, "devices": int(devices), "default_root_dir": folder, "callbacks": [saver], **QUIET}
    names = {"ckpt": ckpt, "model": model, "Trainer": functools.partial(pl.Trainer, max_epochs=4, **options)}
    for line in readme.lines("Lightning"):
        exec(line, names)
    trainer = names["trainer"]
    assert isinstance(trainer.logger, pl.loggers.Logger)
    trainer.test(model, ckpt_path="best", verbose=False)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
