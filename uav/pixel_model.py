"""The default model: small convolutional networks that tell weed from crop by looks, at every pixel.

A plant on a row may be a weed, so the rows give evidence and no labels. A network learns the chance of a weed that
explains best where plants of that look stand: crops only near rows, and weeds anywhere.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import ops

from core.flight import CROP, SOIL, UNCERTAIN, WEED
from search.families import Conv
from search.layers import convolve
from search.optimizer import Muon
from search.runtime import side_by_side
from uav.field import Field, Tile
from uav.labels import Labels
from uav.model_file import About

_MEMBERS, _WIDTH, _CELL = 2, 16, 4
_WINDOW, _BATCH, _RATE = 16, 32, 0.005
"""A training window's side is in cells."""
_STEPS = (300, 2000)
_SPACINGS = (32, 56)
_LEAN = 1.0
"""Added to the logits. A plant's neighbours give its place away, so the networks take weeds in a row for crop."""
_SURE = 0.65
"""The probability from which a plant is a weed. From a half up to here it is uncertain."""
_BUILDING = threading.Lock()


class Lesson(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray
    """For each cell, its evidence and its weight."""


class PixelModel:
    def __init__(self, about: About, seed: int = 0) -> None:
        self.about, self._seed = about, seed
        with _BUILDING:
            keras.utils.set_random_seed(seed)
            self._members = [_network(len(about.bands)) for _ in range(_MEMBERS)]
            image = keras.Input((None, None, len(about.bands)))
            self.network = keras.Model(image, keras.layers.Average()([member(image) for member in self._members]))

    @classmethod
    def for_field(cls, field: Field, seed: int) -> "PixelModel":
        return cls(About(method="default", bands=field.bands.names, spacing=np.clip(field.spacing, *_SPACINGS)), seed)

    def lesson_from(self, labels: Labels) -> Lesson:
        return self.lesson(labels.tile, labels.evidence, labels.tile.plants & ~labels.thicket)

    def lesson(self, tile: Tile, evidence: np.ndarray, counted: np.ndarray) -> Lesson:
        """`counted` are the pixels to learn from. The tile's margin is left out."""
        inputs, margin = self._inputs(tile), tile.field.margin
        weights = np.pad(counted[margin:-margin, margin:-margin], margin).astype(np.float32)
        evidence, weights = (_as_cells(each, inputs) for each in (evidence * weights, weights))
        return Lesson(inputs.astype(np.float16), np.dstack([evidence / (weights + 1e-6), weights]).astype(np.float32))

    def train(self, lessons: Sequence[Lesson], until: float, progress: Callable[[float], None]) -> None:
        """For as many steps as the lessons are good for, or to the time `until`."""
        places = np.concatenate(
            [np.insert(np.argwhere(each.targets[..., 1] > 0.3), 0, n, axis=1) for n, each in enumerate(lessons)]
        )
        steps, start = np.clip(len(places) / 40, *_STEPS), time.monotonic()

        def train_member(number: int) -> None:
            batches = _batches(lessons, places, np.random.default_rng([self._seed, number]))
            step = _stepper(self._members[number], *next(batches))
            for count, batch in enumerate(batches):
                # However short the budget, a network that has learnt nothing makes no map.
                done = max(
                    count / steps, min((time.monotonic() - start) / max(until - start, 1), 3 * count / _STEPS[0])
                )
                if done >= 1:
                    return
                step(
                    *map(tf.constant, batch),
                    tf.constant(_RATE * max(min(done / 0.1, (1 - done) / 0.9), 0.01), "float32"),
                )
                if number == 0:
                    progress(done)

        side_by_side(train_member, range(_MEMBERS), _MEMBERS)

    def judge(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """A tile's classes, and the probability of a weed at each pixel."""
        tile = labels.tile
        inputs = self._inputs(tile)
        logits = self._logits(tf.constant(inputs[None])).numpy()[0, ..., 0]
        # A plant is all crop or all weed, and the soil beside it has no say.
        weights = _as_cells(tile.plants.astype(np.float32), inputs) + 0.01
        logits = cv2.GaussianBlur(logits * weights, (0, 0), 1.5) / cv2.GaussianBlur(weights, (0, 0), 1.5)
        # The evidence is halved, because rows are wrong now and then in ways that it does not know of.
        logits = cv2.resize(logits + _LEAN, tile.plants.shape[::-1]) + labels.evidence / 2
        probability = 0.5 + 0.5 * np.tanh(logits / 4)
        doubt = labels.thicket | ((probability > 0.5) & (probability < _SURE))
        classes = np.select([~tile.plants, doubt, probability > 0.5], np.array([SOIL, UNCERTAIN, WEED], np.uint8), CROP)
        return classes, probability

    @cached_property
    def _logits(self) -> Any:
        traced = tf.function(lambda inputs: self.network(inputs, training=False), autograph=False)
        return traced.get_concrete_function(tf.TensorSpec(self.network.input_shape))

    def _inputs(self, tile: Tile) -> np.ndarray:
        """Each band's log over the soil's, which takes out the light and the camera."""
        scale = self.about.spacing / tile.field.spacing
        size = [_CELL * max(1, round(side * scale / _CELL)) for side in tile.valid.shape[::-1]]
        how = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
        soil = np.abs(tile.field.levels.soil_bands)
        floor = max(0.1 * soil.mean(), 1)
        planes = (cv2.resize(plane, size, interpolation=how) for plane in tile.planes)
        return np.dstack(
            [
                4 * np.log((np.maximum(each, 0) + floor) / (level + floor))
                for each, level in zip(planes, soil, strict=True)
            ]
        )


def _as_cells(values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (inputs.shape[1] // _CELL, inputs.shape[0] // _CELL), interpolation=cv2.INTER_AREA)


def _network(bands: int) -> keras.Model:
    image = keras.Input((None, None, bands))
    x = convolve(Conv(2 * _WIDTH, 4, 2), convolve(Conv(_WIDTH, 4, 2), image, {}), {})
    for _ in range(3):
        x = x + convolve(Conv(2 * _WIDTH), x, {})
    return keras.Model(image, keras.layers.Conv2D(1, 1)(x))


def _batches(
    lessons: Sequence[Lesson], places: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Windows around plants, mirrored, turned by quarters, and in other light."""
    while True:
        inputs: list[np.ndarray] = []
        targets: list[np.ndarray] = []
        for (number, y, x), turn in zip(rng.choice(places, _BATCH).tolist(), rng.integers(8, size=_BATCH), strict=True):
            lesson, y, x = lessons[number], y - _WINDOW // 2, x - _WINDOW // 2
            for image, scale, batch in ((lesson.inputs, _CELL, inputs), (lesson.targets, 1, targets)):
                part = image[scale * y : scale * (y + _WINDOW), scale * x : scale * (x + _WINDOW)]
                part = part[:: 1 - 2 * (turn & 1), :: 1 - (turn & 2)]
                batch.append(part.swapaxes(0, 1) if turn & 4 else part)
        light = rng.normal(0, 0.3, (_BATCH, 1, 1, 1)).astype(np.float32)
        yield _transplanted(np.array(inputs, np.float32) + light, np.array(targets))


def _transplanted(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window gets another's plants too, with their evidence. Then a plant's looks say more than its neighbours."""
    shift = np.array([3, 2])
    pictures = np.roll(inputs, (1, *_CELL * shift), (0, 1, 2))
    plants = np.roll(targets, (1, *shift), (0, 1, 2))
    cover = np.minimum(3 * plants[..., 1:], 1)
    blend = np.array([cv2.resize(each, inputs.shape[1:3]) for each in cover])[..., None]
    return inputs + blend * (pictures - inputs), np.where(cover > 0.5, plants, targets)


def _stepper(member: keras.Model, *example: np.ndarray) -> Any:
    optimizer, variables = Muon(), member.trainable_variables

    def step(inputs: Any, targets: Any, rate: Any) -> None:
        optimizer.learning_rate = rate
        evidence, weights = targets[..., 0], targets[..., 1]
        with tf.GradientTape() as tape:
            logits = member(inputs, training=True)[..., 0]
            # The negative log likelihood of a plant's place, given its looks.
            loss = ops.sum(weights * (ops.softplus(logits) - ops.softplus(logits + evidence))) / ops.sum(weights)
        optimizer.apply(tape.gradient(loss, variables), variables)

    with _BUILDING:
        optimizer.build(variables)
        return tf.function(step, autograph=False).get_concrete_function(*example, tf.constant(0.0))
