"""Automatic labels against true ones, as in Tables 3 and 4 of Bah et al.

A third of each field's tiles is the test part. Models learn from the rest, once with each kind of labels, and are
scored on the test part's truth. With two fields they learn again with each other's weeds.
"""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from core.flight import CROP, SOIL, WEED
from cropward_robot.errors import CropwardError
from search.runtime import side_by_side
from search.space import Candidate
from uav import features, flight
from uav.labels import Labels, Planting
from uav.patches import SIDE, Patch, augmented, chosen, patches_of
from uav.pixel_model import Lesson, PixelModel
from uav.raster import Box
from uav.truth import Truth
from uav.window_model import PatchNetwork

LABELS = ("automatic", "true")
MAP_MODEL = "map model, on pixels"
_LEAST_PATCHES = 10
_CERTAIN = 9.0
"""A true label, as evidence."""
_ROC_POINTS = 101


class Score(NamedTuple):
    field: str
    weeds_from: str
    model: str
    labels: str
    auc: float
    roc: list[float]
    """The true positive rate at each percent of false positives."""
    detail: str = ""
    """The features that were selected, or the weights that a network started from."""
    headline: bool = True


@dataclass
class Plot:
    """One field's material."""

    planting: Planting
    truth: Truth
    patches: dict[str, list[Patch]] = field(default_factory=lambda: {kind: [] for kind in (*LABELS, "test")})
    lessons: dict[str, list[Lesson]] = field(default_factory=lambda: {kind: [] for kind in LABELS})
    test_boxes: list[Box] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.planting.field.name

    def gather(self, most: int, seed: int) -> None:
        model, rng = PixelModel.for_field(self.planting.field, seed), np.random.default_rng(seed)
        for number, labels in enumerate(flight.sample([self.planting], seed)):
            tile, true = labels.tile, self.truth.of(labels.tile)
            self.patches["true" if number % 3 else "test"] += patches_of(tile, true, rng)
            if number % 3 == 0:
                self.test_boxes.append(tile.box)
                continue
            self.patches["automatic"] += patches_of(tile, labels.classes, rng)
            self.lessons["automatic"].append(model.lesson_from(labels))
            self.lessons["true"].append(model.lesson(tile, np.where(true == WEED, _CERTAIN, -_CERTAIN), true != SOIL))
        for kind, found in self.patches.items():
            self.patches[kind] = chosen(found, most, rng)
            weeds = int(_is_weed(self.patches[kind]).sum())
            if min(weeds, crops := len(self.patches[kind]) - weeds) < _LEAST_PATCHES:
                raise CropwardError(
                    f"{self.name} has too few {kind} patches: {crops} of crop and {weeds} of weeds, where at least "
                    f"{_LEAST_PATCHES} of each are needed. Check the mask classes, or use a larger field."
                )


class Trial(NamedTuple):
    """What one model learns from."""

    plot: Plot
    donor: Plot
    labels: str

    @property
    def patches(self) -> list[Patch]:
        crops = [each for each in self.plot.patches[self.labels] if each.kind == CROP]
        return crops + [each for each in self.donor.patches[self.labels] if each.kind != CROP]

    def score(
        self, model: str, is_weed: np.ndarray, answers: np.ndarray, detail: str = "", headline: bool = True
    ) -> Score:
        false, true, _ = roc_curve(is_weed, answers)
        roc = np.interp(np.linspace(0, 1, _ROC_POINTS), false, true).round(4).tolist()
        auc = float(roc_auc_score(is_weed, answers))
        return Score(self.plot.name, self.donor.name, model, self.labels, auc, roc, detail, headline)


def compare(
    plots: Sequence[Plot],
    small: Sequence[Candidate],
    end: float,
    lanes: int,
    seed: int,
    progress: Callable[[str], None],
) -> list[Score]:
    """`small` are the search's models to try beside ResNet18. `end` is by `time.monotonic`."""
    progress("Cutting out the patches")
    most = int(np.clip(2.5 * (end - time.monotonic()) / len(plots) ** 2, 50, 1500))
    for plot in plots:
        plot.gather(most, seed)
    trials = [Trial(*each) for each in product(plots, plots, LABELS)]
    progress("Fitting the SVM and the random forest")
    scores = [score for found in side_by_side(partial(_classical, seed), trials, lanes) for score in found]
    progress("Training the map model")
    own = [trial for trial in trials if trial.plot is trial.donor]
    seconds = 0.3 * (end - time.monotonic()) / len(own)
    scores += [_on_pixels(trial, time.monotonic() + seconds, seed) for trial in own]
    # Both kinds of labels train side by side, and so for equally long.
    rounds = list(product((None, *small), zip(trials[::2], trials[1::2], strict=True)))
    for number, (candidate, pair) in enumerate(rounds):
        progress(f"Training {candidate or 'ResNet18'}")
        shares = [1 if each else 2 for each, _ in rounds[number:]]
        deadline = time.monotonic() + 0.85 * (end - time.monotonic()) * shares[0] / sum(shares)
        scores += side_by_side(partial(_network, candidate, deadline, seed), pair, len(pair))
    return scores


def small_models(pretrained: bool) -> list[Candidate]:
    return [Candidate("conv", SIDE, 16, 2), *[Candidate("mobilenetv4", SIDE, 32, 3, 2, 0.003)] * pretrained]


def _is_weed(patches: Sequence[Patch]) -> np.ndarray:
    return np.array([each.kind != CROP for each in patches], bool)


def _classical(seed: int, trial: Trial) -> list[Score]:
    given, test = trial.patches, trial.plot.patches["test"]
    # Whole areas choose the features, if that leaves both classes on both sides.
    areas = {each.name: zlib.crc32(each.area.encode()) % 4 == 0 for each in given}
    if len(set(zip(_is_weed(given), (areas[each.name] for each in given), strict=True))) < 4:
        areas = {each.name: number % 4 == 0 for number, each in enumerate(given)}
    held_out, rest = ([each for each in given if areas[each.name] == side] for side in (True, False))
    views = list(augmented(rest))
    patches = held_out + [views[i] for i in np.random.default_rng(seed).permutation(len(views))[: len(given)]]
    measured, tested, scores = features.features_of(patches), features.features_of(test), []
    for kind in features.CLASSIFIERS:
        selection = features.Selection(kind, measured, _is_weed(patches), np.arange(len(patches)) < len(held_out), seed)
        choices = {"selected": selection.selected, "all": tuple(features.GROUPS)} | {
            name: (name,) for name in features.GROUPS
        }
        for name, groups in choices.items():
            answers, selected = selection.scores(tested, groups), name == "selected"
            scores.append(
                trial.score(f"{kind}, {name}", _is_weed(test), answers, ", ".join(groups) * selected, selected)
            )
    return scores


def _network(candidate: Candidate | None, deadline: float, seed: int, trial: Trial) -> Score:
    network, test, pack = PatchNetwork(candidate), trial.plot.patches["test"], Path(f"patches-{trial.labels}")
    network.fit(trial.patches, pack, deadline, seed)
    answers = network.weed_probabilities(each.picture for each in test)
    return trial.score(
        f"small {candidate.family}" if candidate else "ResNet18", _is_weed(test), answers, network.origin
    )


def _on_pixels(trial: Trial, deadline: float, seed: int) -> Score:
    plot, field = trial.plot, trial.plot.planting.field
    model = PixelModel.for_field(field, seed)
    model.train(plot.lessons[trial.labels], deadline, lambda share: None)

    def pixels() -> Iterator[np.ndarray]:
        for box in plot.test_boxes:
            tile, inner = field.tile(box), box.grown(-field.margin).inside(box)
            true, probability = plot.truth.of(tile)[inner], model.judge(Labels(plot.planting, tile))[1][inner]
            yield np.array([true[true != SOIL] == WEED, probability[true != SOIL]])

    is_weed, answers = np.hstack(list(pixels()))
    return trial.score(MAP_MODEL, is_weed > 0, answers)
