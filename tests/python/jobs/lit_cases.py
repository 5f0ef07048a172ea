"""lit_cases.py PROJECT FOLDER CASE...: ways to set up Lightning, each in a run of its own name."""

import os
import pickle
import sys
import types
from pathlib import Path

import torch
from lit import QUIET, Model, pl

import ckpt

Saver = pl.callbacks.ModelCheckpoint


def fit(logger, *savers, model=None, ckpt_path=None, **options):
    options = {"max_epochs": 3, "default_root_dir": sys.argv[2], **QUIET, **options}
    trainer = pl.Trainer(logger=logger, callbacks=list(savers), **options)
    trainer.fit(model or Model(), ckpt_path=ckpt_path)
    return trainer


def raised(kind, work):
    try:
        work()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def plain(logger):
    """No resume, no monitor, and each file is deleted at the next save."""
    fit(pickle.loads(pickle.dumps(logger))).validate(Model(), verbose=False)


def several(logger):
    weights = Saver(monitor="val_acc", mode="max", save_weights_only=True, filename="weights")
    fit(logger, Saver(monitor="step", mode="max", every_n_train_steps=8), weights, ckpt_path=logger.resume())


def own_settings(logger):
    logger.experiment.configure(config={"mine": 1}, best={"metric": "val_acc", "mode": "max"})
    fit(logger, Saver(monitor="val_loss", save_top_k=-1, save_weights_only=True))


def failing(logger):
    saver, model = Saver(save_on_exception=True), Model(fail_at=6)
    raised(ZeroDivisionError, lambda: fit(logger, saver, model=model, ckpt_path=logger.resume()))


def unwritten(logger):
    class Forgetful(pl.plugins.TorchCheckpointIO):
        def save_checkpoint(self, *_, **__):
            pass

    assert "step 4" in raised(ckpt.Error, lambda: fit(logger, plugins=Forgetful())).message


def two_optimizers(logger):
    class Pair(Model):
        def training_step(self, batch):
            self.manual_backward(self.loss(batch))
            for optimizer in self.optimizers():
                optimizer.step()
                optimizer.zero_grad()

        def configure_optimizers(self):
            return [torch.optim.SGD([parameter], lr=0.1) for parameter in self.parameters()]

    model = Pair()
    model.automatic_optimization = False
    fit(logger, model=model)


def remote(logger):
    os.chdir(sys.argv[2])
    fit(logger, Saver("memory://checkpoints"))
    assert not os.path.exists("memory:")


def in_background(logger):
    fit(logger, Saver(filename="same", enable_version_counter=False), plugins=pl.plugins.AsyncCheckpointIO())


def no_autolog(logger):
    fit(logger, Saver(monitor="val_loss", save_top_k=-1), enable_autolog_hparams=False)


def twice(logger):
    trainer = fit(logger, max_epochs=1, ckpt_path=logger.resume())
    trainer.fit_loop.max_epochs = 3
    trainer.fit(trainer.lightning_module)


def forked(logger):
    """The processes that train and test are not this one, which never hears of their steps."""
    trainer = fit(logger, Saver(monitor="val_loss"), ckpt_path=logger.resume(), strategy="ddp_fork", devices=1)
    trainer.test(ckpt_path="best", verbose=False)


def stray(logger):
    """Given no path, Lightning goes on from the file that this callback wrote."""
    saver = pl.callbacks.OnExceptionCheckpoint(sys.argv[2])
    trainer = pl.Trainer(
        logger=logger, callbacks=[saver], devices=2, max_epochs=4, default_root_dir=sys.argv[2], **QUIET
    )
    trainer.fit(Model(), ckpt_path=logger.resume())


def odd_values(logger):
    logger.log_hyperparams({"path": Path("/data"), "limit": float("inf"), "act": torch.nn.ReLU, "dtype": torch.float16})
    logger.log_hyperparams({"db": {"url": "pg://me:hush@db/x", "password": "hush"}, "sizes": torch.tensor([1, 2])})
    logger.log_hyperparams({"client": types.SimpleNamespace(key="hush"), "max_tokens": 5})
    logger.log_hyperparams({"argv": ["--token", "hush", "--lr", "1"], "lora": ["attn.key", "attn.value"]})
    logger.log_hyperparams({"db_password": 123456, "image_token": 7})


for case in sys.argv[3:]:
    globals()[case](ckpt.lightning.Logger(f"{sys.argv[1]}/{case}", os.path.join(sys.argv[2], "own")))
