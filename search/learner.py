"""One model being trained by the clock: its learning rate follows the time, so it ends when it is told to."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import inf
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from core.spec import Configuration
from ingest.pictures import Frames, Images
from losses import DM, NMW, loss_for
from search.blocks import build_member
from search.optimizer import Muon
from search.space import Candidate
from search.task import Task

_WARM_UP = 0.1
_CURVE_IMAGES = 300
"""For each point of a curve but the last. More would take a short budget's time from training."""
# Building and tracing hold Python's lock anyway, and Keras's seed is global.
_BUILDING = threading.Lock()


@dataclass(frozen=True)
class Recipe:
    side: int
    learning_rate: float
    zoom: float = 0.25
    batch: int = 64
    optimizer: Callable[[], keras.optimizers.Optimizer] = Muon


class Learner:
    def __init__(
        self,
        build: Callable[[], keras.Model],
        recipe: Recipe,
        task: Task,
        configuration: Configuration,
        seed: int,
    ) -> None:
        self.task, self.recipe = task, recipe
        self.curves: dict[str, list[float]] = defaultdict(list)
        self.seconds, self.images_seen = 0.0, 0
        self.seconds_per_image = 0.0
        """Of training, at the pace of the latest steps."""
        self._warm = False
        self._batches, self.train_images = task.feed(recipe.side, recipe.zoom, recipe.batch, configuration, seed)
        self._loss, self._nmw = loss_for(configuration.objective, task.is_crop, task.smoothing), NMW(task.is_crop)
        with _BUILDING:
            start = time.monotonic()
            keras.utils.set_random_seed(seed)
            self.model = build()
            self._optimizer = recipe.optimizer()
            self._optimizer.build(self.model.trainable_variables)
            self._step = tf.function(self._train_step, autograph=False).get_concrete_function(
                *next(self._batches), tf.constant(0.0)
            )
            self.setup_seconds = time.monotonic() - start

    @classmethod
    def of(cls, candidate: Candidate, task: Task, configuration: Configuration, seed: int) -> "Learner":
        recipe = Recipe(candidate.side, candidate.learning_rate, candidate.zoom)
        return cls(lambda: build_member(candidate, task.outputs, task.frames), recipe, task, configuration, seed)

    @property
    def variables(self) -> list[Any]:
        """All that training changes."""
        return [*self.model.variables, *self._optimizer.variables]

    def train(
        self,
        until: Callable[[], float],
        points: int = 1,
        epochs: float = inf,
        on_the_way: Callable[[int], None] = lambda points_left: None,
    ) -> None:
        """One cycle of the learning rate, up to the time `until()` or for `epochs`, with `points` points on each curve.

        It goes on from the weights that it has. `probabilities` then holds its answers on the validation images.
        """
        start, seen = time.monotonic(), self.images_seen

        def share_done() -> float:
            of_time = (time.monotonic() - start) / max(until() - start, 1e-3)
            return max(of_time, (self.images_seen - seen) / (epochs * self.train_images))

        for point in range(1, points + 1):
            totals: dict[str, list[float]] = defaultdict(list)
            while (done := share_done()) < point / points or not totals:
                rate = self.recipe.learning_rate * max(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)), 0.01)
                begun = time.monotonic()
                inputs, labels = next(self._batches)
                for name, value in self._step(tf.constant(inputs), tf.constant(labels), tf.constant(rate)).items():
                    totals[name].append(float(value))
                if self._warm:  # The first step also optimises the graph.
                    pace = (time.monotonic() - begun) / len(inputs)
                    self.seconds_per_image += (pace - self.seconds_per_image) * (0.05 if self.seconds_per_image else 1)
                self.images_seen, self._warm = self.images_seen + len(inputs), True
                self.seconds += time.monotonic() - begun
            validation = self.task.validation if point == points else self.task.validation.at_most(_CURVE_IMAGES)
            self._note({name: float(np.mean(values)) for name, values in totals.items()}, validation)
            if point < points:
                on_the_way(points - point)

    def predict(self, images: Images | Frames) -> np.ndarray:
        """Probabilities for each plant, or for each cell of each frame."""
        inputs, answers = images.inputs(self.recipe.side), []
        while chunk := list(islice(inputs, 1 if self.task.frames else 32)):
            answers.append(self._predict(tf.constant(np.stack(chunk))).numpy())
        return np.concatenate(answers)

    def _logits(self, inputs: Any, training: bool) -> Any:
        return ops.reshape(self.model(inputs, training=training)["logits"], (-1, self.task.outputs))

    @cached_property
    def _predict(self) -> Any:
        def answer(inputs: Any) -> Any:
            return ops.softmax(self._logits(inputs, training=False))

        return tf.function(answer, autograph=False).get_concrete_function(tf.TensorSpec(self.model.input_shape))

    def _note(self, measured: dict[str, float], validation: Images | Frames) -> None:
        labels, is_crop = validation.plant_labels, validation.taxonomy.is_crop
        self.probabilities = np.nan_to_num(self.predict(validation))[validation.labels >= 0]
        likeliest = self.probabilities[:, : len(is_crop)].argmax(axis=1)
        measured["epoch"] = self.images_seen / self.train_images
        measured["val_loss"] = log_loss(self.probabilities, labels)
        measured["val_accuracy"] = float(np.mean(likeliest == labels))
        measured["val_crop_recall"] = float(np.mean(is_crop[likeliest][is_crop[labels]]))
        for name, value in measured.items():
            self.curves[name].append(float(np.nan_to_num(value)))

    def _train_step(self, inputs: Any, labels: Any, rate: Any) -> dict[str, Any]:
        self._optimizer.learning_rate = rate
        with tf.GradientTape() as tape:
            logits = self._logits(inputs, training=True)
            loss = self._loss(labels, logits)
        variables = self.model.trainable_variables
        self._optimizer.apply(tape.gradient(loss, variables), variables)
        right = ops.equal(ops.argmax(logits, axis=-1), ops.argmax(labels, axis=-1))
        return {
            "loss": loss,
            "train_accuracy": ops.mean(ops.cast(right, "float32")),
            "nmw_score": self._nmw.score(labels, logits),
            **(self._loss.parts(labels, logits) if isinstance(self._loss, DM) else {}),
        }


def joint_loss(answers: Sequence[np.ndarray], task: Task) -> float:
    """Of the mean of several models' answers on the task's validation images."""
    return log_loss(np.mean(answers, axis=0), task.validation.plant_labels)


def log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """What candidates are ranked by. On a few hundred images it is much steadier than accuracy."""
    return float(-np.log((probabilities[np.arange(len(labels)), labels] + 1e-3) / 1.001).mean())
