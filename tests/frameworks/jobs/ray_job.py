"""Saves of Ray Tune and Ray Train. Environment: frameworks-torch."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from job_support import LOSSES, csv_curves, expect, run, tensorboard_curves

# isort: split
import ray
import ray.train
import ray.tune
import torch
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer


def epochs(report, checkpoint_class):
    model = torch.nn.Linear(8, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch, score in enumerate(LOSSES):
        model(torch.randn(2, 8)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        with tempfile.TemporaryDirectory() as folder:
            torch.save(model.state_dict(), f"{folder}/model.pt")
            torch.save(optimizer.state_dict(), f"{folder}/optimizer.pt")
            report({"loss": score, "epoch": epoch}, checkpoint=checkpoint_class.from_directory(folder))


def answers(result, curves=()):
    """Saves have the epoch that was reported with them, which counts from 0."""
    saves = {checkpoint.path: metrics["epoch"] for checkpoint, metrics in result.best_checkpoints}
    best = saves[result.get_best_checkpoint("loss", "min").path]
    return expect(saves, best=best, metric="loss", mode="min", curves=curves)


def tune():
    def trainable(_config):
        epochs(ray.tune.report, ray.tune.Checkpoint)

    tuner = ray.tune.Tuner(
        trainable,
        param_space={"width": ray.tune.grid_search([8])},
        tune_config=ray.tune.TuneConfig(metric="loss", mode="min"),
        run_config=ray.tune.RunConfig(storage_path=os.getcwd()),
    )
    result = tuner.fit().get_best_result()
    return answers(result, csv_curves(Path(result.path) / "progress.csv") | tensorboard_curves())


def train():
    """TorchTrainer adds only a process group to this class, whose store listens everywhere and asks the DNS."""
    keep = ray.train.CheckpointConfig(num_to_keep=3, checkpoint_score_attribute="loss", checkpoint_score_order="min")
    trainer = DataParallelTrainer(
        lambda: epochs(ray.train.report, ray.train.Checkpoint),
        scaling_config=ray.train.ScalingConfig(num_workers=1),
        run_config=ray.train.RunConfig(storage_path=os.getcwd(), checkpoint_config=keep),
    )
    return answers(trainer.fit())


def main():
    # Ray's sockets go in this folder, so its path must be short, whatever TMPDIR says.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        # Even with the dashboard and usage reports off, this server sends requests to the clouds' metadata addresses.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=folder)
        try:
            run(tune, train)
        finally:
            ray.shutdown()


if __name__ == "__main__":
    main()
