"""One model being trained by the clock: its learning rate follows the time, so it ends when it is told to."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from core.spec import Configuration
from cropward_robot.images import model_input
from ingest.dataset import Images
from ingest.sampling import sample_weeds
from losses import DM, NMW, loss_for
from search.batches import batches
from search.blocks import build_member
from search.optimizer import Muon
from search.space import Candidate

_WARM_UP = 0.1
# Building and tracing hold Python's lock anyway, and Keras's seed is global.
_BUILDING = threading.Lock()


@dataclass(frozen=True)
class Task:
    """All that a search may see of a dataset."""

    name: str
    train: Images
    validation: Images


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
        train = sample_weeds(task.train, seed) if configuration.data_usage == "sampled" else task.train
        self.train_images = len(train)
        self._batches = batches(train, recipe.side, recipe.zoom, min(recipe.batch, max(16, len(train) // 4)), seed)
        taxonomy = train.taxonomy
        self._loss, self._nmw = loss_for(configuration.objective, taxonomy), NMW(taxonomy.is_crop.tolist())
        self._inputs = tf.TensorSpec((None, recipe.side, recipe.side, 3))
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
        return cls(lambda: build_member(candidate, task.train.taxonomy.outputs), recipe, task, configuration, seed)

    def train(self, until: Callable[[], float], points: int = 1) -> None:
        """One cycle of the learning rate, up to the time `until()`, with `points` points on each curve.

        It goes on from the weights that it has. `probabilities` then holds its answers on the validation images.
        """
        start = time.monotonic()
        for point in range(1, points + 1):
            totals: dict[str, list[float]] = defaultdict(list)
            while (done := (time.monotonic() - start) / max(until() - start, 1e-3)) < point / points or not totals:
                rate = self.recipe.learning_rate * max(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)), 0.01)
                begun = time.monotonic()
                inputs, labels = next(self._batches)
                for name, value in self._step(tf.constant(inputs), tf.constant(labels), tf.constant(rate)).items():
                    totals[name].append(float(value))
                if self.images_seen:  # The first step also optimises the graph.
                    pace = (time.monotonic() - begun) / len(labels)
                    self.seconds_per_image += (pace - self.seconds_per_image) * (0.05 if self.seconds_per_image else 1)
                self.images_seen += len(labels)
            self._note({name: float(np.mean(values)) for name, values in totals.items()})
        self.seconds += time.monotonic() - start

    def predict(self, images: Images) -> np.ndarray:
        chunks = (range(start, min(start + 32, len(images))) for start in range(0, len(images), 32))
        inputs = (np.stack([model_input(images[i], self.recipe.side) for i in chunk]) for chunk in chunks)
        return np.concatenate([self._predict(tf.constant(batch)).numpy() for batch in inputs])

    @cached_property
    def _predict(self) -> Any:
        def answer(inputs: Any) -> Any:
            return ops.softmax(self.model(inputs, training=False)[0])

        return tf.function(answer, autograph=False).get_concrete_function(self._inputs)

    def _note(self, measured: dict[str, float]) -> None:
        validation = self.task.validation
        self.probabilities = np.nan_to_num(self.predict(validation))
        likeliest = self.probabilities[:, :-1].argmax(axis=1)
        measured["epoch"] = self.images_seen / self.train_images
        measured["val_loss"] = log_loss(self.probabilities, validation.labels)
        measured["val_accuracy"] = float(np.mean(likeliest == validation.labels))
        measured["val_crop_recall"] = float(np.mean(validation.taxonomy.is_crop[likeliest][validation.is_crop]))
        for name, value in measured.items():
            self.curves[name].append(float(np.nan_to_num(value)))

    def _train_step(self, inputs: Any, labels: Any, rate: Any) -> dict[str, Any]:
        self._optimizer.learning_rate = rate
        with tf.GradientTape() as tape:
            logits = self.model(inputs, training=True)[0]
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


def joint_loss(learners: Sequence[Learner]) -> float:
    """Of the learners' mean answer on their task's validation images."""
    return log_loss(np.mean([each.probabilities for each in learners], axis=0), learners[0].task.validation.labels)


def log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """What candidates are ranked by. On a few hundred images it is much steadier than accuracy."""
    return float(-np.log(probabilities[np.arange(len(labels)), labels] + 1e-3).mean())
