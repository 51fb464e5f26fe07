"""The families as AutoKeras blocks, built from a KerasTuner trial's hyperparameters.

The head is ours because AutoKeras's own replaces a custom loss, and gives two classes a single sigmoid.
"""

from dataclasses import asdict
from typing import Any

import autokeras as ak
import keras
import keras_tuner as kt

from search import pretrained
from search.families import layout
from search.layers import apply_stage
from search.space import CHOICES, PRETRAINED, Candidate

_SCOPE = "trunk"
_PEAK_SHARE = 0.25


class Trunk(ak.Block):
    """From an image to its embedding. It is the same on every dataset."""

    def __init__(self) -> None:
        super().__init__(name=_SCOPE)

    def build(self, hp: kt.HyperParameters, inputs: Any = None) -> Any:
        candidate = _declare(hp)
        weights = pretrained.load(PRETRAINED[candidate.family]) if candidate.pretrained else {}
        stages, dense = layout(candidate)
        x = inputs
        for stage in stages:
            x = apply_stage(stage, x, weights)
        # A thin seedling is a speck in the mean. With the maximum, unfamiliar species stand further apart.
        mean, peak = (ak.SpatialReduction(kind).build(hp, x) for kind in ("global_avg", "global_max"))
        x = mean + _PEAK_SHARE * peak
        if dense:
            x = ak.DenseBlock(num_layers=1, num_units=dense, use_batchnorm=False, dropout=0.0).build(hp, x)
        return x


class Head(ak.Block):
    """Logits for a dataset's classes and `unknown`."""

    def __init__(self, outputs: int) -> None:
        super().__init__(name="head")
        self._units = outputs

    def build(self, hp: kt.HyperParameters, inputs: Any = None) -> Any:
        return keras.layers.Dense(self._units)(inputs)


def search_space() -> kt.HyperParameters:
    hp = kt.HyperParameters()
    candidate_of(hp)
    return hp


def values_of(candidate: Candidate) -> dict[str, Any]:
    return {f"{_SCOPE}/{name}": value for name, value in asdict(candidate).items()}


def candidate_of(hp: kt.HyperParameters) -> Candidate:
    with hp.name_scope(_SCOPE):
        return _declare(hp)


def build_member(candidate: Candidate, outputs: int) -> keras.Model:
    """A model from normalised images to logits and embeddings."""
    hp = search_space()
    hp.values = values_of(candidate)
    image = keras.Input((candidate.side, candidate.side, 3))
    embedding = Trunk().build(hp, image)
    return keras.Model(image, [Head(outputs).build(hp, embedding), embedding])


def _declare(hp: kt.HyperParameters) -> Candidate:
    return Candidate(**{name: hp.Choice(name, choices) for name, choices in CHOICES.items()})
