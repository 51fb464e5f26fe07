"""The latency cap. Latency cannot be computed as a parameter count can, so each candidate is timed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from search.families import size
from search.plan import Limits
from search.space import Candidate

_MARGIN = 0.8
"""For the timing's noise, and for what a mixed team and a full set of known plants add."""


class LatencyCap:
    def __init__(self, max_ms: float, limits: Limits, probe: Callable[[Candidate], float]) -> None:
        """`probe` gives the milliseconds of a whole ensemble of one candidate."""
        self._allowed, self._limits, self._probe = _MARGIN * max_ms, limits, cache(probe)

    def fit(self, candidate: Candidate) -> Candidate | None:
        """The candidate, cut down until it is quick enough."""
        while (taken := self._probe(candidate)) > self._allowed:
            # Part of the time does not shrink with the work, so the work must shrink by more.
            work = size(candidate, self._limits.outputs).work * 0.95 * (self._allowed / taken) ** 1.3
            smaller = replace(self._limits, max_work=work).fit(candidate)
            if smaller is None:
                return None
            candidate = smaller
        return candidate
