"""The removal threshold, and the bound on the crop killing rate that goes with it.

The bound counts calibration and test crops together. That is exact although the calibration crops set the
threshold: if k of all N held-out crops reach it, it sits just above the (k+1)th highest of their scores, and
the share of crops above that score is Beta(k+1, N-k) whichever of the N were the calibration crops. Its 95th
percentile is the Clopper-Pearson bound for k of N.

For frames the bound is from the test frames alone, which have no part in the threshold.
"""

from typing import NamedTuple

import numpy as np

from core.bounds import crops_to_certify, frames_to_certify, mean_bound, removals_allowed, upper_bound
from cropward_robot.segmenter import LEAST_THRESHOLD

_JUST_ABOVE = 1e-4
"""More than a score differs between processors."""

THRESHOLDS = np.linspace(LEAST_THRESHOLD, 1.001, 502)
"""Those that a bundle of frames can have. The last removes nothing."""
_RESERVE, _SURE = 0.2, 0.95


class Certificate(NamedTuple):
    held_out_crops: int
    held_out_removed: int
    ckr_upper_bound: float
    certified: bool
    more_crops_needed: int | None


def plant_scores(scores: np.ndarray, plants: np.ndarray) -> np.ndarray:
    """One score for each plant: its highest, since it is lost if any image of it is removed."""
    names, index = np.unique(plants, return_inverse=True)
    highest = np.zeros(len(names))
    np.maximum.at(highest, index, scores)
    return highest


def threshold_for(crop_scores: np.ndarray, max_ckr: float) -> float:
    """The lowest threshold that keeps the CKR within `max_ckr` with 95% confidence.

    With too few crops for that, it lies just above the highest-scoring one.
    """
    allowed = removals_allowed(max_ckr, len(crop_scores)) or 0
    return float(np.sort(crop_scores)[-1 - allowed]) + _JUST_ABOVE


def certify(held_out_scores: np.ndarray, threshold: float, max_ckr: float) -> Certificate:
    crops, removed = len(held_out_scores), int((held_out_scores >= threshold).sum())
    bound = upper_bound(removed, crops)
    return Certificate(crops, removed, bound, bound <= max_ckr, max(0, crops_to_certify(max_ckr, removed) - crops))


def frame_threshold(crops: np.ndarray, weeds: np.ndarray, max_ckr: float) -> float:
    """The lowest that keeps the share of crop area that is treated within `max_ckr` with 95% confidence.

    `crops` and `weeds` are areas, by frame and by how many of `THRESHOLDS` they reach. With too few frames for that
    confidence, it is the lowest at which these frames are within `max_ckr`, raised further at the cost of
    `_RESERVE` of the weeds: crops are lost in a few hard frames, which a small sample may well lack.
    """
    crops = crops[crops.any(axis=1)]
    lost, removed = (areas[..., ::-1].cumsum(axis=-1)[..., -2::-1] for areas in (crops, weeds.sum(axis=0)))
    pooled = lost.sum(axis=0) / crops.sum()
    if mean_bound(0, len(crops)) <= max_ckr:
        shares = np.maximum(pooled, (lost / crops.sum(axis=1, keepdims=True)).mean(axis=0))
        return float(THRESHOLDS[np.argmax([mean_bound(share, len(crops)) <= max_ckr for share in shares])])
    within = int(np.argmax(pooled <= max_ckr))
    reserved = np.flatnonzero(removed >= (1 - _RESERVE) * removed[within])[-1]
    return float(max(THRESHOLDS[within], min(THRESHOLDS[reserved], _SURE)))


def certify_frames(lost: np.ndarray, ckr: float, max_ckr: float) -> Certificate:
    """`lost` is the share of each test frame's crop area that is treated, and `ckr` the share of all of it."""
    mean = max(ckr, float(lost.mean()))
    bound, needed = mean_bound(mean, len(lost)), frames_to_certify(max_ckr, mean)
    return Certificate(len(lost), int((lost > 0).sum()), bound, bound <= max_ckr, needed and max(0, needed - len(lost)))
