"""A Keras member as a LiteRT model."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cropward_robot.member import LiteMember, softmax
from ingest.pictures import Frames, Images

MAX_INT8_LOSS = 0.003
MAX_INT8_LOSS_IN_FRAMES = 0.02
"""Frames need int8 to keep up with a camera. The threshold is set afterwards, so the loss is in weeds."""
_RANGE_IMAGES, _RANGE_FRAMES = 100, 6


class Exported(NamedTuple):
    model: bytes
    precision: str


class _Tried(NamedTuple):
    accuracy: float
    expected_accuracy: float
    """The mean probability of the true class."""
    seconds: float


def export_member(
    model: keras.Model, train: Images | Frames, validation: Images | Frames, in_time: Callable[[], bool]
) -> Exported:
    """In int8 if there is time to try it and it loses no more than `MAX_INT8_LOSS` of validation accuracy.

    Among a few hundred images one flipped answer is over that limit, and flips go both ways, so the expected
    accuracy may meet it instead. A model that int8 makes slower, for want of a quick kernel, stays in float32.
    """
    converter, side = _converter(model), model.input_shape[1]
    full = converter().convert()
    frames = isinstance(train, Frames)
    if in_time():
        some = train.at_most(_RANGE_FRAMES if frames else _RANGE_IMAGES)
        small = _quantised(converter(), some.inputs(side))
        before, after = _tried(full, validation, side), _tried(small, validation, side)
        loss = min(before.accuracy - after.accuracy, before.expected_accuracy - after.expected_accuracy)
        if loss <= (MAX_INT8_LOSS_IN_FRAMES if frames else MAX_INT8_LOSS) and after.seconds <= before.seconds:
            return Exported(small, "int8")
    return Exported(full, "float32")


def as_float32(model: keras.Model) -> bytes:
    return _converter(model)().convert()


def as_int8(model: keras.Model, examples: Iterable[np.ndarray]) -> bytes:
    return _quantised(_converter(model)(), examples)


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


def _tried(model: bytes, pictures: Images | Frames, side: int) -> _Tried:
    member = LiteMember(model)
    member.run(next(pictures.inputs(side)))  # The first run also lays the tensors out.
    start = time.thread_time()
    logits = np.concatenate([member.run(image)[0].reshape(-1, member.widths[0]) for image in pictures.inputs(side)])
    seconds = time.thread_time() - start
    probabilities, labels = softmax(logits[pictures.labels >= 0], axis=1), pictures.labels[pictures.labels >= 0]
    right = probabilities[:, : len(pictures.taxonomy.classes)].argmax(axis=1) == labels
    return _Tried(float(right.mean()), float(probabilities[np.arange(len(labels)), labels].mean()), seconds)
