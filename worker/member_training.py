"""Train members side by side, and export them, by a deadline."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from ensemble.export import Exported, export_member
from search.learner import Learner
from search.lessons import Lesson, Order
from search.runtime import side_by_side

# Measured on two cores: converting a member takes about this many times as long as setting it up did,
# and scoring an image in LiteRT this share of the time of training on it.
_EXPORT_PER_SETUP, _SCORING_PER_TRAINING = 1.2, 0.25

OnTheWay = Callable[[int, Learner, int], None]
"""Hears of a lesson's place in its order, its learner, and how many points of its curves are still to come."""


def train_members(
    order: Order, make: Callable[[Lesson], Learner], deadline: float, lanes: int, on_the_way: OnTheWay
) -> Sequence[tuple[Learner, list[Exported]]]:
    """Stop training early enough to export, and then to score the order's images, before `deadline`."""
    learners: list[Learner] = []
    count = len(order.lessons)

    def scoring_seconds() -> float:
        paces = [each.seconds_per_image for each in learners if each.seconds_per_image]
        crowding = max(1, count / lanes)
        return order.scored_images * _SCORING_PER_TRAINING * min(paces, default=0) / crowding

    def training_end() -> float:
        setup = sum(each.setup_seconds for each in learners) * count / len(learners)
        return deadline - scoring_seconds() - _EXPORT_PER_SETUP * setup

    def train(place: int) -> tuple[Learner, list[Exported]]:
        learner = make(order.lessons[place])
        learners.append(learner)
        learner.train(training_end, order.lessons[place].points, on_the_way=partial(on_the_way, place, learner))
        task = learner.task
        # Scoring in int8 saves about the time that the conversion takes.
        return learner, export_member(learner.model, task.train, task.validation, lambda: time.monotonic() < deadline)

    return side_by_side(train, range(count), count)
