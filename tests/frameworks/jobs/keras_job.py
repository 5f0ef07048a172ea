"""Saves of Keras and TensorFlow. Environment: frameworks-keras."""

from pathlib import Path

from job_support import ACCURACIES, LOSSES, csv_curves, expect, run, tensorboard_curves

# isort: split
import keras
import numpy as np
import tensorflow as tf


class Scores(keras.callbacks.Callback):
    """Replaces the scores before the other callbacks read them."""

    def on_epoch_end(self, epoch, logs):
        logs.update(val_loss=LOSSES[epoch], val_accuracy=ACCURACIES[epoch])


def tiny_model():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(16), keras.layers.Dense(2, activation="softmax")])
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def examples():
    return np.random.rand(8, 8).astype("float32"), np.arange(8) % 2


def fit(name, monitor="val_loss", mode="min", **options):
    """Saves have the epoch in their names, which counts from 1. Both logs count from 0."""
    callbacks = [
        Scores(),
        keras.callbacks.ModelCheckpoint(name, monitor=monitor, mode=mode, **options),
        keras.callbacks.CSVLogger("training.csv"),
        keras.callbacks.TensorBoard(),
    ]
    history = tiny_model().fit(*examples(), batch_size=2, epochs=3, validation_data=examples(), callbacks=callbacks)
    scores = dict(enumerate(history.history[monitor], start=1))
    paths = {name.format(epoch=epoch, **{monitor: score}): epoch for epoch, score in scores.items()}
    return expect(
        {path: epoch for path, epoch in paths.items() if Path(path).exists()},
        best={"min": min, "max": max}[mode](scores, key=scores.get),
        metric=monitor,
        mode=mode,
        curves=csv_curves("training.csv") | tensorboard_curves(),
    )


def archive():
    return fit("model.{epoch:02d}-{val_loss:.2f}.keras")


def weights():
    return fit("{epoch:02d}-{val_loss:.2f}.weights.h5", save_weights_only=True)


def legacy_h5():
    return fit("model-{epoch:02d}-{val_accuracy:.2f}.h5", "val_accuracy", "max")


def sharded_weights():
    tiny_model().save_weights("model.weights.json", max_shard_size=600 / 2**30)
    return expect({".": None})


def checkpoint_manager():
    """A save is the files that start with its path. The number in it counts saves, not steps."""
    model = tiny_model()
    checkpoint = tf.train.Checkpoint(step=tf.Variable(0), model=model, optimizer=model.optimizer)
    manager = tf.train.CheckpointManager(checkpoint, ".", max_to_keep=3)
    saves = {}
    for score in LOSSES:
        model.fit(*examples(), batch_size=2)
        checkpoint.step.assign_add(4)
        with tf.summary.create_file_writer("logs").as_default():
            tf.summary.scalar("val_loss", score, step=int(checkpoint.step))
        path = manager.save()
        saves[path] = int(checkpoint.save_counter)
    return expect(saves, curves=tensorboard_curves())


def saved_model():
    """Numbered versions, as TensorFlow Serving reads them."""
    model = tiny_model()
    saves = {str(version): version for version in (1, 2, 3)}
    for folder in saves:
        model.fit(*examples(), batch_size=2)
        model.export(folder)
    return expect(saves)


if __name__ == "__main__":
    run(archive, weights, legacy_h5, sharded_weights, checkpoint_manager, saved_model)
