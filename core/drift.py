"""Whether a robot is unsure of clearly more plants than its version was on its test images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from core.bounds import upper_bound

_WINDOW = 300
_FACTOR, _POINTS = 1.5, 0.03


class Recent(NamedTuple):
    plants: int
    unknown: int

    @classmethod
    def of(cls, tallies: Sequence[dict[str, Any]], version: int | None) -> "Recent":
        """Over that version's last tallies that together have `_WINDOW` plants."""
        plants = unknown = 0
        for tally in reversed(tallies):
            if tally["version"] == version and plants < _WINDOW:
                plants, unknown = plants + tally["plants"], unknown + tally["unknown"]
        return cls(plants, unknown)

    def drifts_from(self, usual: float) -> bool:
        """With 95% confidence, so that a handful of plants raises no flag by chance."""
        least = 1 - upper_bound(self.plants - self.unknown, self.plants)
        return least > min(_FACTOR * usual + _POINTS, (1 + usual) / 2)
