"""A Keras member as a LiteRT model."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cropward_robot.ensemble import run_members
from cropward_robot.images import model_input
from cropward_robot.member import Member
from ingest.dataset import Images

MAX_INT8_LOSS = 0.003
_RANGE_IMAGES = 100


class Exported(NamedTuple):
    model: bytes
    precision: str


def export_member(model: keras.Model, train: Images, validation: Images, in_time: Callable[[], bool]) -> Exported:
    """In int8 if there is time to try it and it loses no more than `MAX_INT8_LOSS` of validation accuracy.

    Some layers have no quick int8 kernel, so a model that int8 makes slower stays in float32.
    """
    converter = _converter(model)
    full = converter().convert()
    if in_time():
        side = model.input_shape[1]
        quantising = converter()
        quantising.optimizations = [tf.lite.Optimize.DEFAULT]
        quantising.representative_dataset = lambda: (
            [model_input(image, side)[None]] for image in train.at_most(_RANGE_IMAGES)
        )
        small = quantising.convert()
        (accuracy, seconds), (int8_accuracy, int8_seconds) = _tried(full, validation), _tried(small, validation)
        if accuracy - int8_accuracy <= MAX_INT8_LOSS and int8_seconds <= seconds:
            return Exported(small, "int8")
    return Exported(full, "float32")


def as_float32(model: keras.Model) -> bytes:
    return _converter(model)().convert()


def _converter(model: keras.Model) -> Callable[[], Any]:
    traced = tf.function(lambda image: model(image, training=False), autograph=False)
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function(tf.TensorSpec((1, *model.input_shape[1:]))))
    return lambda: tf.lite.TFLiteConverter.from_concrete_functions([frozen])


def _tried(model: bytes, images: Images) -> tuple[float, float]:
    """Its accuracy, and the processor time that it took."""
    start = time.thread_time()
    probabilities, _ = run_members([Member(model)], images)
    return float(np.mean(probabilities[0, :, :-1].argmax(axis=1) == images.labels)), time.thread_time() - start
