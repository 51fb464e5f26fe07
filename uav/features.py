"""The features of Bah et al., and the SVM and the random forest that choose among them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from scipy import fft
from skimage.feature import graycomatrix, hog
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from uav.patches import SIDE, Patch

_GREYS = 16
_EDGE = 40
"""Of Sobel's gradient, in which a step of one grey level is 4."""

Features = dict[str, np.ndarray]
"""For each group, a line for each patch."""


def colour(patch: Patch) -> list[float]:
    """Means and standard deviations of the bands' shares, and of ExG."""
    shares = patch.picture.reshape(-1, 3) / np.maximum(patch.picture.reshape(-1, 3).sum(axis=1, keepdims=True), 1)
    values = np.column_stack([shares, shares @ (-1, 2, -1)])
    return [*values.mean(axis=0), *values.std(axis=0)]


def shape(patch: Patch) -> list[float]:
    """Form factor, elongatedness and solidity."""
    mask = np.pad(patch.plants, 1).view(np.uint8)
    if not (area := int(mask.sum())):
        return [0, 0, 0]
    perimeter = area - int(cv2.erode(mask, np.ones((3, 3), np.uint8)).sum())
    thickness = 2 * float(cv2.distanceTransform(mask, cv2.DIST_C, 3).max())
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(cv2.findNonZero(mask)), 1)
    return [4 * np.pi * area / perimeter**2, area / thickness**2, area / int(hull.sum())]


def edge_density(patch: Patch) -> list[float]:
    edges = np.hypot(*(cv2.Sobel(_grey(patch), cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))) > _EDGE
    return [edges.sum() / max(patch.plants.sum(), 1)]


def gradients(patch: Patch) -> list[float]:
    return list(hog(_grey(patch), orientations=9, pixels_per_cell=(SIDE // 3,) * 2, cells_per_block=(3, 3)))


def haralick(patch: Patch) -> list[float]:
    """Autocorrelation, contrast, correlation, dissimilarity, energy and entropy, over four directions."""
    pairs = graycomatrix(_grey(patch) // (256 // _GREYS), [1], np.arange(4) * np.pi / 4, _GREYS, True, True)
    p, (i, j) = pairs.mean(axis=(2, 3)), np.indices((_GREYS, _GREYS))
    mean = (p * i).sum()
    correlation = (p * (i - mean) * (j - mean)).sum() / max((p * (i - mean) ** 2).sum(), 1e-9)
    weights = (i * j, (i - j) ** 2, np.abs(i - j), p, -np.log(p + 1e-12))
    autocorrelation, contrast, *others = ((p * each).sum() for each in weights)
    return [autocorrelation, contrast, correlation, *others]


def gabor(patch: Patch) -> list[float]:
    """The energy at 4 to 7 cycles a patch, at 0, 45 and 90 degrees."""
    return list(np.log1p(_gabor_bank() @ (np.abs(fft.fft2(_grey(patch) / 255)) ** 2).ravel()))


@cache
def _gabor_bank() -> np.ndarray:
    down, across = np.meshgrid(*[fft.fftfreq(SIDE, 1 / SIDE)] * 2, indexing="ij")
    centres = [(f * np.sin(angle), f * np.cos(angle), f) for f in range(4, 8) for angle in np.radians([0, 45, 90])]
    return np.array([np.exp(-((down - y) ** 2 + (across - x) ** 2) / (0.2 * f) ** 2).ravel() for y, x, f in centres])


def _grey(patch: Patch) -> np.ndarray:
    return cv2.cvtColor(np.ascontiguousarray(patch.picture), cv2.COLOR_RGB2GRAY)


GROUPS = {
    "colour": colour,
    "shape": shape,
    "edge density": edge_density,
    "HOG": gradients,
    "Haralick": haralick,
    "Gabor": gabor,
}
CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "SVM": lambda seed: make_pipeline(StandardScaler(), SVC(class_weight="balanced")),
    "random forest": lambda seed: RandomForestClassifier(200, class_weight="balanced", random_state=seed),
}


def features_of(patches: Sequence[Patch]) -> Features:
    return {name: np.array([measure(patch) for patch in patches], np.float32) for name, measure in GROUPS.items()}


class Selection:
    """One kind of classifier on several choices of features. `held_out` patches choose among them, and train none."""

    def __init__(self, kind: str, features: Features, is_weed: np.ndarray, held_out: np.ndarray, seed: int) -> None:
        self._fitted: dict[tuple[str, ...], Any] = {}

        @cache
        def merit(groups: tuple[str, ...]) -> float:
            self._fitted[groups] = CLASSIFIERS[kind](seed).fit(_joined(features, groups)[~held_out], is_weed[~held_out])
            return roc_auc_score(is_weed[held_out], self.scores(features, groups)[held_out])

        # Each group alone; then, from the best down, each joins if it helps.
        first, *others = sorted(GROUPS, key=lambda name: -merit((name,)))
        best: tuple[str, ...] = (first,)
        for name in others:
            best = max(best, (*best, name), key=merit)
        self.selected = max(best, tuple(GROUPS), key=merit)

    def scores(self, features: Features, groups: tuple[str, ...]) -> np.ndarray:
        """Higher for weeds."""
        model, values = self._fitted[groups], _joined(features, groups)
        return (
            model.decision_function(values)
            if hasattr(model, "decision_function")
            else model.predict_proba(values)[:, 1]
        )


def _joined(features: Features, groups: tuple[str, ...]) -> np.ndarray:
    return np.hstack([features[name] for name in groups])
