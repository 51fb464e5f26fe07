"""Train an ensemble's members side by side, and export them, by a deadline."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from ensemble.export import Exported, export_member, quickest_team
from search.learner import Learner
from search.runtime import side_by_side
from search.space import PRETRAINED, Candidate

_CURVE_POINTS = 8
# Measured on two cores: converting a member takes about this many times as long as setting it up did,
# and scoring an image in LiteRT this share of the time of training on it.
_EXPORT_PER_SETUP, _SCORING_PER_TRAINING = 1.2, 0.25


class Trained(NamedTuple):
    learner: Learner
    exported: Exported

    def describe(self, candidate: Candidate) -> dict[str, Any]:
        return {
            "name": str(candidate),
            **asdict(candidate),
            "params": self.learner.model.count_params(),
            "precision": self.exported.precision,
            "weights": PRETRAINED.get(candidate.family, "random"),
            "epochs": round(self.learner.curves["epoch"][-1], 2),
            "seconds": round(self.learner.seconds, 1),
        }


def train_members(
    makers: Sequence[Callable[[], Learner]], deadline: float, scored_images: int, lanes: int
) -> list[Trained]:
    """Stop training early enough to export, and then to score `scored_images` images, before `deadline`."""
    learners: list[Learner] = []

    def scoring_seconds() -> float:
        paces = [each.seconds_per_image for each in learners if each.seconds_per_image]
        crowding = max(1, len(makers) / lanes)
        return scored_images * len(makers) * _SCORING_PER_TRAINING * min(paces, default=0) / crowding

    def training_end() -> float:
        setup = sum(each.setup_seconds for each in learners) * len(makers) / len(learners)
        return deadline - scoring_seconds() - _EXPORT_PER_SETUP * setup

    def train(make: Callable[[], Learner]) -> tuple[Learner, list[Exported]]:
        learner = make()
        learners.append(learner)
        learner.train(training_end, _CURVE_POINTS)
        task = learner.task
        # Scoring in int8 saves about the time that the conversion takes.
        return learner, export_member(learner.model, task.train, task.validation, lambda: time.monotonic() < deadline)

    trained, exports = zip(*side_by_side(train, makers, len(makers)), strict=True)
    return list(map(Trained, trained, quickest_team(exports, trained[0].task.validation)))
