"""A calibrated bundle with what was measured of it, whether on single plants or on frames."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from core.metrics import Scores
from cropward_robot.bundle import Bundle
from cropward_robot.classifier import Reading
from ingest.dataset import Entry


class Target(NamedTuple):
    max_ckr: float
    min_weed_removal: float


class AtRisk(NamedTuple):
    """A test image whose crops are removed, or nearly."""

    pixels: np.ndarray
    name: str
    removed: bool
    note: str


@dataclass(frozen=True)
class Assessment:
    bundle: Bundle
    """Calibrated, with its figures, stress test and latency in `about`."""
    vote_scores: Scores
    """Of the members together, with no threshold and no other check."""
    member_scores: list[Scores]
    confusion: list[list[int]]
    trade_offs: dict[str, tuple[np.ndarray, np.ndarray]]
    """CKR and weed removal as the threshold falls, for each of some scores. The last is the one in use."""
    at_risk: list[AtRisk]
    readings: dict[Entry, Reading] = field(default_factory=dict)
    """Of the single plants that were calibrated and tested on."""
    doubts: dict[str, Any] | None = None
    """The labels that it doubts, if it was trained on them."""

    @property
    def figures(self) -> dict[str, Any]:
        return self.bundle.about["figures"]


def trade_off(scores: np.ndarray, crops: np.ndarray, weeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`crops` and `weeds` say how much of each has the score."""
    order = np.argsort(-scores)[: np.count_nonzero(scores)]
    shown = np.unique(np.linspace(0, len(order), 1000).astype(int))
    ckr, removal = (np.append(0, np.cumsum(kind[order]) / kind.sum())[shown] for kind in (crops, weeds))
    return ckr, removal


def latency_ms(call: Callable[[np.ndarray], object], images: Iterable[np.ndarray]) -> float:
    """The median processor time of a call, which other work on the machine hardly changes."""
    timings = []
    for image in images:
        start = time.thread_time()
        call(image)
        timings.append(time.thread_time() - start)
    return round(1000 * float(np.median(timings)), 3)
