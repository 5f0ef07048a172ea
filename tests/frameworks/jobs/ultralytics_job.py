"""Saves of an Ultralytics detector. Environment: frameworks-torch."""

import shutil
from pathlib import Path

from job_support import ACCURACIES, SCRATCH, csv_curves, expect, run, tensorboard_curves

# isort: split
import matplotlib
import yaml
from PIL import Image
from ultralytics import YOLO, settings
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import USER_CONFIG_DIR

METRIC = "metrics/mAP50-95(B)"
TINY_MODEL = {
    "nc": 1,
    "backbone": [[-1, 1, "Conv", [8, 3, 2]] for _ in range(3)],
    "head": [[[2], 1, "Detect", ["nc"]]],
}


class ScoredTrainer(DetectionTrainer):
    def get_validator(self):
        validator = super().get_validator()
        real_stats = validator.get_stats
        # A detector's fitness is this metric.
        validator.get_stats = lambda: real_stats() | dict.fromkeys((METRIC, "fitness"), ACCURACIES[self.epoch])
        return validator


def write_yaml(name, content):
    (SCRATCH / name).write_text(yaml.safe_dump(content))
    return str(SCRATCH / name)


def squares():
    for folder in ("images", "labels"):
        (SCRATCH / folder).mkdir(exist_ok=True)
    for index in range(4):
        image = Image.new("RGB", (32, 32))
        image.paste("white", (8, 8, 24, 24))
        image.save(SCRATCH / f"images/{index}.png")
        (SCRATCH / f"labels/{index}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    return write_yaml("squares.yaml", {"path": str(SCRATCH), "train": "images", "val": "images", "names": ["square"]})


def train(**options):
    """Saves have the epoch as their names count it, from 0. results.csv counts from 1."""
    # It downloads this font unless it has it, even when told that it is offline.
    shutil.copy(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", USER_CONFIG_DIR / "Arial.ttf")
    settings.update(sync=False, tensorboard=True)
    model, saves = YOLO(write_yaml("tiny.yaml", TINY_MODEL), task="detect"), {}

    def note_saves(trainer):
        saves[trainer.last] = trainer.epoch
        if trainer.fitness == trainer.best_fitness:
            saves[trainer.best] = trainer.epoch
        if (numbered := trainer.wdir / f"epoch{trainer.epoch}.pt").exists():
            saves[numbered] = trainer.epoch

    model.add_callback("on_model_save", note_saves)
    # Left to itself, it puts runs/ at the root of whichever git repository it finds itself in.
    options["project"] = Path.cwd() / "runs/detect"
    model.train(ScoredTrainer, data=squares(), epochs=3, imgsz=32, batch=2, device="cpu", workers=0, **options)
    curves = csv_curves(model.trainer.csv) | tensorboard_curves()
    return expect(saves, best=saves[model.trainer.best], metric=METRIC, mode="max", curves=curves)


def defaults():
    return train()


def every_epoch():
    return train(save_period=1, plots=False)


if __name__ == "__main__":
    run(defaults, every_epoch)
