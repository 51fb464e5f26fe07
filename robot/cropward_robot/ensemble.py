"""A bundle, running."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cropward_robot.bundle import Bundle
from cropward_robot.errors import BundleError, CropwardError
from cropward_robot.familiarity import join
from cropward_robot.images import model_input, require_rgb, working_copy
from cropward_robot.member import Member
from cropward_robot.vote import CropCount, vote

_CHUNK = 64


class Decision(NamedTuple):
    label: str
    """The likeliest class. It is always a class of the dataset, so act on `action` and not on this."""
    group: str
    """`crop`, `weed`, or `unknown` whenever there is doubt."""
    action: str
    """`remove` for the group `weed`, and `keep` for the others."""
    confidence: float
    """The members' mean probability for `label`."""


class Reading(NamedTuple):
    """What the ensemble makes of one plant, before the threshold."""

    label: int
    confidence: float
    answers: list[int]
    """Each member's."""
    answer: int
    """The vote's."""
    familiar: bool
    weed_probability: float
    score: float
    """What the threshold is for: `weed_probability` if the vote finds a familiar weed, and otherwise 0."""


class Ensemble:
    """Threads may share one, and then take turns."""

    def __init__(self, bundle: Bundle, threads: int = 1, crop_counts: Mapping[str, int] | None = None) -> None:
        self.bundle = bundle
        self._members = [Member(model, threads) for model in bundle.models]
        self._is_crop = [name in bundle.crops for name in bundle.classes]
        self._is_weed = np.logical_not(self._is_crop).astype(np.float32)
        self._lock = threading.Lock()
        shapes = (sum(member.width for member in self._members), *bundle.familiarity.known.shape[1:])
        if {m.outputs for m in self._members} != {
            len(bundle.classes) + 1
        } or shapes != bundle.familiarity.projection.shape:
            raise BundleError("The bundle's models do not match its manifest. Pull it again.")
        self.start_field(crop_counts or {})

    @classmethod
    def load(cls, path: str | Path, threads: int = 1, crop_counts: Mapping[str, int] | None = None) -> "Ensemble":
        return cls(Bundle.parse(Path(path).read_bytes()), threads, crop_counts)

    def start_field(self, crop_counts: Mapping[str, int]) -> None:
        """Say how many plants of each crop the field holds, and count from none."""
        if stray := [name for name in crop_counts if name not in self.bundle.crops]:
            raise CropwardError(f"No crop is named {stray[0]!r}. The crops are: {', '.join(self.bundle.crops)}.")
        self._count = CropCount({self.bundle.classes.index(name): n for name, n in crop_counts.items()})

    def classify(self, images: Iterable[np.ndarray]) -> list[Decision]:
        """One decision for each RGB image of a plant, given as uint8 of shape (height, width, 3)."""
        return [self.decide(reading) for reading in self.read(images)]

    def read(self, images: Iterable[np.ndarray]) -> list[Reading]:
        readings: list[Reading] = []
        remaining = iter(images)
        while chunk := [working_copy(require_rgb(image)) for image in islice(remaining, _CHUNK)]:
            with self._lock:
                probabilities, embeddings = run_members(self._members, chunk)
            readings += self._interpret(probabilities, self.bundle.familiarity.likeness(embeddings))
        return readings

    def decide(self, reading: Reading) -> Decision:
        answer, group = reading.answer, "unknown"
        if reading.score >= self.bundle.threshold:
            group = "weed"
        elif (
            reading.familiar and self._is_crop[answer] and self._count.admits(answer, set(reading.answers) == {answer})
        ):
            group = "crop"
        action = "remove" if group == "weed" else "keep"
        return Decision(self.bundle.classes[reading.label], group, action, round(reading.confidence, 4))

    def check(self) -> None:
        """Prove that the models run on this machine."""
        (reading,) = self.read([np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)])
        if not np.isfinite(reading.confidence):
            raise BundleError("The bundle's models give no numbers on this machine.")

    def _interpret(self, probabilities: np.ndarray, likeness: np.ndarray) -> Iterable[Reading]:
        gate = self.bundle.familiarity
        mean = probabilities.sum(axis=0)[:, :-1] / len(probabilities)
        for label, confidence, answers, weed_probability, like in zip(
            mean.argmax(axis=1).tolist(),
            mean.max(axis=1).tolist(),
            probabilities.argmax(axis=2).T.tolist(),
            (mean @ self._is_weed).tolist(),
            likeness.tolist(),
            strict=True,
        ):
            answer = vote(answers, label, self._is_crop, self.bundle.vote)
            familiar = answer < len(self._is_crop) and like[self._is_crop[answer]] >= gate.floor
            sure_weed = familiar and not self._is_crop[answer] and weed_probability >= gate.weed_floor
            score = weed_probability if sure_weed else 0.0
            yield Reading(label, confidence, answers, answer, familiar, weed_probability, score)


def run_members(members: Sequence[Member], working_copies: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities by member, plant and output; and each plant's joined embedding."""
    sides = {member.side for member in members}
    inputs = ({side: model_input(image, side) for side in sides} for image in working_copies)
    outputs = list(zip(*([member.run(each[member.side]) for member in members] for each in inputs), strict=True))
    logits = np.array([[row for row, _ in rows] for rows in outputs])
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return odds / odds.sum(axis=2, keepdims=True), join([np.array([row for _, row in rows]) for rows in outputs])
