"""The families as AutoKeras blocks, built from a KerasTuner trial's hyperparameters.

The head is ours because AutoKeras's own replaces a custom loss, and gives two classes a single sigmoid.
"""

from dataclasses import asdict
from functools import partial
from typing import Any

import autokeras as ak
import keras
import keras_tuner as kt
import tensorflow as tf

from search import pretrained
from search.families import DECODER, Conv, layout
from search.layers import apply_stage, convolve
from search.space import CHOICES, PRETRAINED, Candidate

_SCOPE = "trunk"
_PEAK_SHARE = 0.25


class Trunk(ak.Block):
    """From an image to its embedding, or from a frame to each cell's. Its stages are the same on every dataset."""

    def __init__(self, frames: bool) -> None:
        super().__init__(name=_SCOPE)
        self._frames = frames

    def build(self, hp: kt.HyperParameters, inputs: Any = None) -> Any:
        candidate = _declare(hp)
        weights = pretrained.load(PRETRAINED[candidate.family]) if candidate.pretrained else {}
        stages, dense = layout(candidate)
        x, skips = inputs, []
        for stage in stages:
            skips += [x] * stage.shrinks
            x = apply_stage(stage, x, weights)
        if self._frames:
            return _decode(x, skips)
        # A thin seedling is a speck in the mean. With the maximum, unfamiliar species stand further apart.
        mean, peak = (ak.SpatialReduction(kind).build(hp, x) for kind in ("global_avg", "global_max"))
        x = mean + _PEAK_SHARE * peak
        if dense:
            x = ak.DenseBlock(num_layers=1, num_units=dense, use_batchnorm=False, dropout=0.0).build(hp, x)
        return x


def _decode(x: Any, skips: list[Any]) -> Any:
    """Back up to a quarter of the resolution. Shuffling channels into pixels, unlike resizing, exports for any size."""
    for skip, filters in zip(reversed(skips), DECODER, strict=False):
        wide = convolve(Conv(4 * filters, 1), x, {})
        up = keras.layers.Lambda(partial(tf.nn.depth_to_space, block_size=2), (None, None, filters))(wide)
        x = convolve(Conv(filters), up + convolve(Conv(filters, 1), skip, {}), {})
    return x


class Head(ak.Block):
    """Logits for a dataset's classes and `unknown`."""

    def __init__(self, outputs: int) -> None:
        super().__init__(name="head")
        self._units = outputs

    def build(self, hp: kt.HyperParameters, inputs: Any = None) -> Any:
        cells = len(inputs.shape) == 4
        return (keras.layers.Conv2D(self._units, 1) if cells else keras.layers.Dense(self._units))(inputs)


def search_space() -> kt.HyperParameters:
    hp = kt.HyperParameters()
    candidate_of(hp)
    return hp


def values_of(candidate: Candidate) -> dict[str, Any]:
    return {f"{_SCOPE}/{name}": value for name, value in asdict(candidate).items()}


def candidate_of(hp: kt.HyperParameters) -> Candidate:
    with hp.name_scope(_SCOPE):
        return _declare(hp)


def build_member(candidate: Candidate, outputs: int, frames: bool = False) -> keras.Model:
    """A model from normalised images to logits and embeddings, or from frames of any size to each cell's logits."""
    hp = search_space()
    hp.values = values_of(candidate)
    side = None if frames else candidate.side
    image = keras.Input((side, side, 3))
    embedding = Trunk(frames).build(hp, image)
    logits = Head(outputs).build(hp, embedding)
    return keras.Model(image, {"logits": logits, **({} if frames else {"embedding": embedding})})


def _declare(hp: kt.HyperParameters) -> Candidate:
    return Candidate(**{name: hp.Choice(name, choices) for name, choices in CHOICES.items()})
