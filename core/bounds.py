"""Exact (Clopper-Pearson) one-sided bounds on a crop killing rate."""

from bisect import bisect_left, bisect_right

from scipy.special import betaincinv

CONFIDENCE = 0.95


def upper_bound(removed: int, crops: int) -> float:
    """The highest rate under which as few as `removed` of `crops` still has a chance of 5%."""
    return 1.0 if removed >= crops else float(betaincinv(removed + 1, crops - removed, CONFIDENCE))


def crops_to_certify(max_ckr: float, removed: int = 0) -> int:
    """The fewest crops for which `removed` of them bounds the rate by `max_ckr`."""
    return bisect_left(range(10**9), True, key=lambda crops: upper_bound(removed, crops) <= max_ckr)


def removals_allowed(max_ckr: float, crops: int) -> int | None:
    """The most removals among `crops` that still bound the rate by `max_ckr`; None if even none does not."""
    allowed = bisect_right(range(crops), max_ckr, key=lambda removed: upper_bound(removed, crops))
    return allowed - 1 if allowed else None
