"""Saves of timm's CheckpointSaver, driven as its training script drives it. Environment: frameworks-torch."""

from argparse import Namespace
from pathlib import Path

from job_support import ACCURACIES, LOSSES, csv_curves, expect, run

# isort: split
import timm
import torch
import yaml
from timm.models import save_for_hf
from timm.utils import CheckpointSaver, ModelEmaV3, update_summary


def tiny_model():
    torch.manual_seed(0)
    return timm.create_model("test_vit", img_size=16, embed_dim=8, depth=1, num_classes=2)


def train(metric, mode, *, ema):
    args = Namespace(model="test_vit", epochs=3, eval_metric=metric, model_ema=ema)
    Path("args.yaml").write_text(yaml.safe_dump(vars(args)))
    model = tiny_model()
    average = ModelEmaV3(model) if ema else None
    optimizer = torch.optim.AdamW(model.parameters())
    saver = CheckpointSaver(model, optimizer, args, average, checkpoint_dir=".", decreasing=mode == "min")
    for epoch in range(args.epochs):
        loss = model(torch.randn(2, 3, 16, 16)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if average:
            average.update(model)
        scores = {"loss": LOSSES[epoch], "top1": 100 * ACCURACIES[epoch], "top5": 100.0}
        update_summary(epoch, {"loss": loss.item()}, scores, "summary.csv", lr=0.001, write_header=epoch == 0)
        _, best = saver.save_checkpoint(epoch, metric=scores[metric])
    saves = {path: torch.load(path, weights_only=False)["epoch"] for path in sorted(Path().glob("*.pth.tar"))}
    return expect(saves, best=best, metric=f"eval_{metric}", mode=mode, curves=csv_curves("summary.csv"))


def top1():
    return train("top1", "max", ema=False)


def loss_with_ema():
    return train("loss", "min", ema=True)


def for_hub():
    save_for_hf(tiny_model(), ".", safe_serialization="both")
    return expect({".": None})


if __name__ == "__main__":
    run(top1, loss_with_ema, for_hub)
