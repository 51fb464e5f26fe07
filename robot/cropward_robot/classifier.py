"""Members that were trained on single plants, and their decision."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from cropward_robot.bundle import Bundle
from cropward_robot.errors import BundleError
from cropward_robot.familiarity import Familiarity, join
from cropward_robot.images import model_input, working_copy
from cropward_robot.member import RUNTIMES, Member, softmax
from cropward_robot.plants import Decision
from cropward_robot.vote import CropCount, vote

_CHUNK = 64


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


class Classifier:
    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        assert isinstance(bundle.sees, Familiarity)
        self.bundle, self._gate = bundle, bundle.sees
        self._members = [RUNTIMES[bundle.runtime](model, threads) for model in bundle.models]
        self._is_crop = [name in bundle.crops for name in bundle.classes]
        self._is_weed = np.logical_not(self._is_crop).astype(np.float32)
        outputs = {(len(member.widths), member.widths[0]) for member in self._members}
        joined = (sum(member.widths[-1] for member in self._members), *self._gate.known.shape[1:])
        if outputs != {(2, len(bundle.classes) + 1)} or joined != self._gate.projection.shape:
            raise BundleError("The bundle's models do not match its manifest. Pull it again.")

    def classify(self, images: Iterable[np.ndarray], count: CropCount | None = None) -> list[Decision]:
        return [self.decide(reading, count) for reading in self.read(images)]

    def read(self, images: Iterable[np.ndarray]) -> list[Reading]:
        readings: list[Reading] = []
        remaining = iter(images)
        while chunk := [working_copy(image) for image in islice(remaining, _CHUNK)]:
            probabilities, embeddings = run_members(self._members, chunk)
            readings += self._interpret(probabilities, self._gate.likeness(embeddings))
        return readings

    def decide(self, reading: Reading, count: CropCount | None = None) -> Decision:
        answer, classes, group = reading.answer, self.bundle.classes, "unknown"
        if reading.score >= self.bundle.threshold:
            group = "weed"
        elif self.is_crop(reading) and (not count or count.admits(classes[answer], set(reading.answers) == {answer})):
            group = "crop"
        return Decision.of(classes[reading.label], group, reading.confidence)

    def is_crop(self, reading: Reading) -> bool:
        return reading.familiar and self._is_crop[reading.answer]

    def _interpret(self, probabilities: np.ndarray, likeness: np.ndarray) -> Iterable[Reading]:
        gate = self._gate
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
    return softmax(logits, axis=2), join([np.array([row for _, row in rows]) for rows in outputs])
