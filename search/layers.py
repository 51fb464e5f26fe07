"""Keras layers from a family's layout, with pretrained weights where it names them."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from search.families import Conv, Excite, Pool, Stage

Weights = Mapping[str, np.ndarray]
_EPSILON = 1e-5


class FusedNormalization(layers.BatchNormalization):
    """Batch normalisation that trains through TensorFlow's fused kernel, which Keras's own does not use."""

    def __init__(self) -> None:
        super().__init__(momentum=0.9, epsilon=_EPSILON)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if not training:
            return super().call(inputs, training=False)
        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        for moving, now in zip((self.moving_mean, self.moving_variance), moments, strict=True):
            moving.assign_add((now - moving) * (1 - self.momentum))
        return outputs


def apply_stage(stage: Stage, inputs: Any, weights: Weights) -> Any:
    x = inputs
    for layer in stage.layers:
        if isinstance(layer, Pool):
            x = layers.MaxPooling2D(layer.size, padding="same")(x)
        elif isinstance(layer, Excite):
            x = _excite(layer, x, weights, stage.frozen)
        else:
            x = convolve(layer, x, weights, stage.frozen)
    return layers.Add()([inputs, x]) if stage.residual else x


def convolve(conv: Conv, x: Any, weights: Weights, frozen: bool = False, padding: str = "same") -> Any:
    options = {"strides": conv.stride, "padding": padding, "dilation_rate": conv.dilation, "use_bias": frozen}
    if conv.depthwise:
        # Their gradients take a fifth of a step on a CPU, and training them gains no accuracy.
        layer = layers.DepthwiseConv2D(conv.kernel, trainable=False, **options)
    else:
        layer = layers.Conv2D(conv.filters, conv.kernel, trainable=not frozen, **options)
    normalization = FusedNormalization()
    x = layer(x) if frozen else normalization(layer(x))
    if conv.source and weights:
        kernel = weights[f"{conv.source[0]}.weight"]
        moments = [weights[f"{conv.source[1]}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
        order = (2, 3, 0, 1) if conv.depthwise else (2, 3, 1, 0)
        if frozen:
            gamma, beta, mean, variance = moments
            scale = gamma / np.sqrt(variance + _EPSILON)
            layer.set_weights([(kernel * scale[:, None, None, None]).transpose(order), beta - mean * scale])
        else:
            layer.set_weights([kernel.transpose(order)])
            normalization.set_weights(moments)
    return layers.Activation(conv.activation)(x) if conv.activation else x


def _excite(excite: Excite, x: Any, weights: Weights, frozen: bool) -> Any:
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    for part, units, activation in (
        ("reduce", excite.units, "relu"),
        ("expand", x.shape[-1], "hard_sigmoid"),
    ):
        layer = layers.Conv2D(units, 1, activation=activation, trainable=not frozen)
        gate = layer(gate)
        if weights:
            name = f"{excite.source}.conv_{part}"
            layer.set_weights([weights[f"{name}.weight"].transpose(2, 3, 1, 0), weights[f"{name}.bias"]])
    return keras.ops.multiply(x, gate)
