"""The paper's model: ResNet18 on overlapping windows, a vote in each superpixel, and rows to settle the uncertain."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf

from core.flight import CROP, SOIL, UNCERTAIN, WEED
from core.spec import Configuration
from cropward_robot.images import model_input
from search.baselines import resnet18
from search.learner import Learner, Recipe
from search.space import PRETRAINED, Candidate
from search.task import Task
from uav.labels import Labels
from uav.model_file import About
from uav.patches import SIDE, TAXONOMY, Patch, as_images, augmented, cut_out, window

_UNCERTAIN = 0.1
"""A probability within this of a half."""
_PLAIN = Configuration("cce", "complete")
_CURVE_PATCHES = 32


class PatchNetwork:
    """ResNet18, or a candidate of the search, on single patches."""

    def __init__(self, candidate: Candidate | None = None) -> None:
        self._candidate, self.origin = candidate, PRETRAINED.get(candidate.family if candidate else "", "random")
        self.network: keras.Model

    def build(self) -> keras.Model:
        image = keras.Input((SIDE, SIDE, 3))
        embedding, self.origin = resnet18(image)
        self.network = keras.Model(image, {"logits": keras.layers.Dense(TAXONOMY.outputs)(embedding)})
        return self.network

    def fit(self, patches: Sequence[Patch], pack: Path, until: float, seed: int, least_images: int = 0) -> None:
        """To the time `until`, or for as long as `least_images` take."""
        train = as_images(augmented(patches), pack)
        task = Task("patches", train, train.at_most(_CURVE_PATCHES))  # Nothing is chosen by its curves.
        if self._candidate:
            learner = Learner.of(self._candidate, task, _PLAIN, seed)
        else:
            learner = Learner(
                self.build, Recipe(SIDE, 2e-3, batch=32, optimizer=keras.optimizers.AdamW), task, _PLAIN, seed
            )
        start = time.monotonic()
        learner.train(lambda: max(until, start + least_images * (learner.seconds_per_image or 1)))
        self.network = learner.model

    def weed_probabilities(self, pictures: Iterable[np.ndarray]) -> np.ndarray:
        inputs, answers = (model_input(each, self.network.input_shape[1]) for each in pictures), [np.empty(0)]
        while chunk := list(islice(inputs, 128)):
            answers.append(self._probabilities(tf.constant(np.stack(chunk))).numpy())
        return np.concatenate(answers)

    @cached_property
    def _probabilities(self) -> Any:
        def answer(inputs: Any) -> Any:
            return keras.ops.softmax(self.network(inputs, training=False)["logits"][:, :2])[:, 1]

        return tf.function(answer, autograph=False).get_concrete_function(tf.TensorSpec(self.network.input_shape))


class WindowModel(PatchNetwork):
    def __init__(self, about: About) -> None:
        super().__init__()
        self.about = about

    def judge(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """A tile's classes, and the probability of a weed at each pixel."""
        tile, side = labels.tile, window(labels.tile.field)
        stride, (height, width) = side // 2, tile.plants.shape
        shape = (-(-height // stride), -(-width // stride))
        plants = np.pad(tile.plants, [(0, shape[0] * stride - height), (0, shape[1] * stride - width)])
        asked = np.asarray(plants.reshape(shape[0], stride, shape[1], stride).any(axis=(1, 3)))
        beyond = max(1, tile.field.margin // stride - 2)  # Windows further out have no say inside the margin.
        asked[:beyond] = asked[-beyond - 1 :] = asked[:, :beyond] = asked[:, -beyond - 1 :] = False
        corners = np.argwhere(asked) * stride - stride // 2
        dots = np.zeros(shape, np.float32)
        dots[asked] = self.weed_probabilities(cut_out(tile.picture, x, y, side) for y, x in corners.tolist()) - 0.5
        around = cv2.blur(dots, (3, 3)) / (cv2.blur(asked.astype(np.float32), (3, 3)) + 1e-3)
        probability = 0.5 + np.where(asked, dots, around).repeat(stride, 0).repeat(stride, 1)[:height, :width]
        return vote(probability, labels), probability


def vote(probability: np.ndarray, labels: Labels) -> np.ndarray:
    """Each superpixel takes the commonest answer on its plants. If that is uncertain, the rows settle it."""
    plants, superpixels = labels.tile.plants, labels.superpixels
    lean = probability[plants] - 0.5
    answers = np.select([lean > _UNCERTAIN, lean < -_UNCERTAIN], [WEED, CROP], UNCERTAIN)
    votes = np.bincount(4 * superpixels[plants] + answers, minlength=4 * superpixels.max() + 4).reshape(-1, 4)
    classes = votes.argmax(axis=1)[superpixels]
    classes = np.where(classes == UNCERTAIN, np.where(labels.on_rows, CROP, WEED), classes)
    return np.where(plants, classes, SOIL).astype(np.uint8)
