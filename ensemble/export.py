"""A Keras member as a LiteRT model."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cropward_robot.errors import BundleError
from cropward_robot.member import LiteMember, softmax
from ingest.pictures import Frames, Images

MAX_INT8_LOSS = 0.003
MAX_INT8_LOSS_IN_FRAMES = 0.02
"""Frames need int8 to keep up with a camera. The threshold is set afterwards, so the loss is in weeds."""
_RANGE_IMAGES, _RANGE_FRAMES = 100, 6


class Exported(NamedTuple):
    model: bytes
    precision: str
    probabilities: np.ndarray
    """On the validation plants, or on the cells of plants in the validation frames."""
    seconds: float
    """Of processor time, for those."""


def export_member(
    model: keras.Model, train: Images | Frames, validation: Images | Frames, in_time: Callable[[], bool]
) -> list[Exported]:
    """In float32; and in int8 too, if there is time for it and it runs and is not slower."""
    converter, side = _converter(model), model.input_shape[1]
    full = _tried(converter().convert(), "float32", validation, side)
    if not in_time():
        return [full]
    try:
        small = _tried(_quantised(converter(), _typical(train, side)), "int8", validation, side)
    except (BundleError, RuntimeError):  # LiteRT refuses some of the scales that its own converter chooses.
        return [full]
    return [full, small] if small.seconds <= full.seconds else [full]


def quickest_team(choices: Sequence[Sequence[Exported]], validation: Images | Frames) -> Sequence[Exported]:
    """One export of each member, so that together they lose no more than `MAX_INT8_LOSS` of validation accuracy.

    Among a few hundred images one flipped answer is over that limit, and flips go both ways, so the mean
    probability of the true class may meet it instead.
    """
    labels = validation.plant_labels
    limit = MAX_INT8_LOSS_IN_FRAMES if isinstance(validation, Frames) else MAX_INT8_LOSS

    def accuracies(team: Sequence[Exported]) -> np.ndarray:
        mean = np.mean([each.probabilities for each in team], axis=0)
        right = mean[:, : len(validation.taxonomy.classes)].argmax(axis=1) == labels
        return np.array([right.mean(), mean[np.arange(len(labels)), labels].mean()])

    full = [each[0] for each in choices]
    before = accuracies(full)
    teams = sorted(product(*choices), key=lambda team: sum(each.seconds for each in team))
    return next((team for team in teams if min(before - accuracies(team)) <= limit), full)


def as_float32(model: keras.Model) -> bytes:
    return _converter(model)().convert()


def as_int8(model: keras.Model, examples: Iterable[np.ndarray]) -> bytes:
    return _quantised(_converter(model)(), examples)


def _typical(train: Images | Frames, side: int) -> list[np.ndarray]:
    """Inputs to set int8's ranges by. A few plants with bright spots would coarsen the steps for all the others."""
    if isinstance(train, Frames):
        return list(train.at_most(_RANGE_FRAMES).inputs(side))
    inputs = sorted(train.at_most(_RANGE_IMAGES).inputs(side), key=np.max)
    return inputs[: (len(inputs) + 1) // 2]


def _quantised(converter: Any, examples: Iterable[np.ndarray]) -> bytes:
    batches = [[image[None]] for image in examples]
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: batches
    return converter.convert()


def _converter(model: keras.Model) -> Callable[[], Any]:
    def outputs(image: Any) -> list[Any]:
        named = model(image, training=False)
        return [named[name] for name in ("logits", "embedding") if name in named]

    traced = tf.function(outputs, autograph=False).get_concrete_function(tf.TensorSpec((1, *model.input_shape[1:])))
    frozen = convert_variables_to_constants_v2(traced)
    return lambda: tf.lite.TFLiteConverter.from_concrete_functions([frozen])


def _tried(model: bytes, precision: str, pictures: Images | Frames, side: int) -> Exported:
    member = LiteMember(model)
    member.run(next(pictures.inputs(side)))  # The first run also lays the tensors out.
    start = time.thread_time()
    logits = np.concatenate([member.run(image)[0].reshape(-1, member.widths[0]) for image in pictures.inputs(side)])
    seconds = time.thread_time() - start
    return Exported(model, precision, softmax(logits[pictures.labels >= 0], axis=1), seconds)
