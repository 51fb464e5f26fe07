"""The removal threshold, and the bound on the crop killing rate that goes with it.

The bound counts calibration and test crops together. That is exact although the calibration crops set the
threshold: if k of all N held-out crops reach it, it sits just above the (k+1)th highest of their scores, and
the share of crops above that score is Beta(k+1, N-k) whichever of the N were the calibration crops. Its 95th
percentile is the Clopper-Pearson bound for k of N.
"""

from typing import NamedTuple

import numpy as np

from core.bounds import crops_to_certify, removals_allowed, upper_bound

_JUST_ABOVE = 1e-4
"""More than a score differs between processors."""


class Certificate(NamedTuple):
    held_out_crops: int
    held_out_removed: int
    ckr_upper_bound: float
    certified: bool
    more_crops_needed: int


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
