"""Carry out a search's orders in this process. Every lesson ends in a checkpoint."""

import gc
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from math import inf, sqrt

import numpy as np

from ensemble.export import Exported
from search.learner import Learner
from search.lessons import Learnt, Lesson, Order
from search.runtime import side_by_side
from search.task import Task
from store import checkpoints
from store.database import Store
from worker.attempt import Attempt
from worker.member_training import OnTheWay, train_members


class Trainer:
    def __init__(self, attempt: Attempt, tasks: Sequence[Task], seed: int, lanes: int) -> None:
        self._attempt, self._seed, self.lanes = attempt, seed, lanes
        self._tasks = {task.name: task for task in tasks}
        self._live: dict[str, Learner] = {}
        """By their checkpoints. One that goes on in this process need not be set up again."""

    def run(self, order: Order, on_the_way: OnTheWay) -> list[Learnt]:
        deadline = time.monotonic() + order.seconds
        self.forget_dropped()
        if order.kind != "members":
            return side_by_side(partial(self._train, order, deadline), order.lessons, len(order.lessons))
        members = train_members(order, self._learner, deadline, self.lanes, on_the_way)
        return [self.save(learner, exports) for learner, exports in members]

    def forget_dropped(self) -> None:
        known = set(self._live)
        dropped = known - self._attempt.read(lambda db: checkpoints.needed(db, self._attempt.job.id))
        for digest in dropped:
            self._live.pop(digest, None)
        if dropped:
            gc.collect()  # A traced graph refers to itself.

    def save(self, learner: Learner, exports: Sequence[Exported] = ()) -> Learnt:
        """One that is exported trains no more, so its variables are left out."""
        learnt = Learnt(
            self._attempt.worker,
            {name: list(values) for name, values in learner.curves.items()},
            learner.model.count_params(),
            learner.seconds,
            learner.images_seen,
            learner.seconds_per_image,
            learner.probabilities,
            exports,
        )
        variables = [] if exports else [variable.numpy() for variable in learner.variables]
        learnt.digest = self._attempt.store.blobs.put(learnt.to_bytes(variables, self._attempt.job.id))
        self._attempt.write(lambda db, job: checkpoints.add(db, job.id, learnt.digest))
        return learnt

    def _train(self, order: Order, deadline: float, lesson: Lesson) -> Learnt:
        learner = self._learner(lesson)
        if order.kind == "trial":
            start = time.monotonic()
            learner.train(lambda: start + order.seconds * _handicap(learner, order.pace), epochs=order.epochs or inf)
        else:
            learner.train(lambda: deadline)
        learnt = self.save(learner)
        self._live[learnt.digest] = learner
        return learnt

    def _learner(self, lesson: Lesson) -> Learner:
        if learner := self._live.pop(lesson.digest or "", None):
            return learner
        seed = (self._seed * 1009 + lesson.number) % 2**31
        learner = Learner.of(lesson.candidate, self._tasks[lesson.task], lesson.configuration, seed)
        if lesson.digest:
            learnt, values = load_checkpoint(self._attempt.store, lesson.digest)
            for variable, value in zip(learner.variables, values, strict=True):
                variable.assign(value)
            learner.curves.update(learnt.curves)
            learner.seconds, learner.images_seen = learnt.seconds, learnt.images_seen
        return learner


def load_checkpoint(store: Store, digest: str) -> tuple[Learnt, list[np.ndarray]]:
    def read() -> bytes:
        with closing(store.blobs.open(digest)) as stream:
            return stream.read()

    learnt, variables = Learnt.parse(store.patience(read))
    learnt.digest = digest
    return learnt, variables


def _handicap(learner: Learner, first_pace: float) -> float:
    """A slower model gets longer, or short trials would always favour what a long run leaves behind."""
    pace = learner.seconds_per_image
    return min(max(sqrt(pace / first_pace), 0.6), 1.4) if first_pace and pace else 1
