"""One-sided bounds on a crop killing rate: Clopper and Pearson's on counts, and Hoeffding's on shares of area."""

from bisect import bisect_left, bisect_right
from math import log

from scipy.special import betaincinv, rel_entr

CONFIDENCE = 0.95


def upper_bound(removed: int, crops: int) -> float:
    """The highest rate under which as few as `removed` of `crops` still has a chance of 5%."""
    return 1.0 if removed >= crops else float(betaincinv(removed + 1, crops - removed, CONFIDENCE))


def crops_to_certify(max_ckr: float, removed: int = 0) -> int:
    """The fewest crops for which `removed` of them bounds the rate by `max_ckr`."""
    return bisect_left(range(10**9), True, key=lambda crops: upper_bound(removed, crops) <= max_ckr)


def mean_bound(mean: float, frames: int) -> float:
    """On the expectation of shares between 0 and 1, however they are distributed. At 0 it is `upper_bound`."""
    steps = 10**7

    def excluded(step: int) -> bool:
        rate = step / steps
        return rate > mean and frames * (rel_entr(mean, rate) + rel_entr(1 - mean, 1 - rate)) >= -log(1 - CONFIDENCE)

    return bisect_left(range(steps), True, key=excluded) / steps


def frames_to_certify(max_ckr: float, mean: float) -> int | None:
    """The fewest frames with this mean share that bound it by `max_ckr`; None if no likely number does."""
    most = 10**6
    needed = bisect_left(range(most), True, key=lambda frames: mean_bound(mean, frames) <= max_ckr)
    return needed if needed < most else None


def removals_allowed(max_ckr: float, crops: int) -> int | None:
    """The most removals among `crops` that still bound the rate by `max_ckr`; None if even none does not."""
    allowed = bisect_right(range(crops), max_ckr, key=lambda removed: upper_bound(removed, crops))
    return allowed - 1 if allowed else None
