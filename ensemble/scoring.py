"""An ensemble's decisions against the labels."""

from collections.abc import Callable, Sequence

import numpy as np

from core.metrics import Scores, crop_shares, score
from core.taxonomy import Taxonomy, match_class
from cropward_robot.ensemble import Ensemble
from cropward_robot.plants import Decision, Plants
from ingest.pictures import Frames, Images


def score_pictures(
    ensemble: Ensemble, pictures: Images | Frames, change: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Scores:
    """With `change` done to each picture first."""
    if isinstance(pictures, Images):
        return score_decisions(ensemble.classify(map(change, pictures)), pictures)
    areas = Areas(ensemble.bundle.classes, pictures.taxonomy)
    for frame, mask in pictures.masked():
        areas.add(ensemble.detect(change(frame)), mask)
    return areas.scores(pictures.groups)


def score_decisions(decisions: Sequence[Decision], images: Images) -> Scores:
    return score_labelled(decisions, [entry.label for entry in images.entries], images.is_crop, images.groups)


def score_labelled(
    decisions: Sequence[Decision], labels: Sequence[str], is_crop: np.ndarray, plants: np.ndarray
) -> Scores:
    right = np.array([decision.label == label for decision, label in zip(decisions, labels, strict=True)])
    return score(right, is_crop, np.array([decision.group for decision in decisions]), plants)


class Areas:
    """The plant area of some frames, by what was decided of it. A plant that was not found at all is unknown."""

    def __init__(self, classes: Sequence[str], taxonomy: Taxonomy) -> None:
        """`classes` are the ensemble's, and `taxonomy` is the masks'."""
        self._labels, self._is_crop = [match_class(name, classes) for name in taxonomy.classes], taxonomy.is_crop
        self._rows: list[tuple[bool, bool, str, int, int]] = []
        self._frames = 0

    def add(self, plants: Plants, mask: np.ndarray) -> None:
        answers = [("", "unknown"), *((plant.label, plant.group) for plant in plants)]
        for number, (label, is_crop) in enumerate(zip(self._labels, self._is_crop, strict=True), 1):
            areas = np.bincount(plants.instances[mask == number]).tolist()
            for (answer, group), area in zip(answers, areas, strict=False):
                if area:
                    self._rows.append((answer == label, is_crop, group, self._frames, area))
        self._frames += 1

    def __len__(self) -> int:
        return len(self._rows)

    def scores(self, copies: np.ndarray) -> Scores:
        """`copies` has a name for each frame, which its copies share."""
        right, is_crop, groups, frames, areas = map(np.array, zip(*self._rows, strict=True))
        return score(right, is_crop, groups, copies[frames], areas)

    def crop_shares(self, copies: np.ndarray) -> np.ndarray:
        _, is_crop, groups, frames, areas = map(np.array, zip(*self._rows, strict=True))
        return crop_shares((groups == "weed")[is_crop], copies[frames][is_crop], areas[is_crop])
