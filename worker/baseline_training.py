"""Train and test the study's baselines by a deadline."""

import gc
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from core.metrics import score_answers
from ensemble.outcome import BaselineOutcome
from ingest.dataset import TEST
from ingest.pictures import Images
from search.baselines import baseline
from search.plan import BASELINES
from search.runtime import side_by_side
from worker.subject import Subject

_AT_ONCE = 2
_CURVE_IMAGES = 48
_SCORING_PER_TRAINING = 0.25


def train_baselines(subjects: Sequence[Subject], end: float, seed: int) -> Iterator[BaselineOutcome]:
    waiting = list(product(subjects, BASELINES))
    while waiting:
        deadline = time.monotonic() + (end - time.monotonic()) * _AT_ONCE / len(waiting)
        yield from side_by_side(partial(_train, deadline, seed), waiting[:_AT_ONCE], _AT_ONCE)
        del waiting[:_AT_ONCE]
        gc.collect()


def _train(deadline: float, seed: int, job: tuple[Subject, str]) -> BaselineOutcome:
    subject, name = job
    task = replace(subject.task, validation=subject.task.validation.at_most(_CURVE_IMAGES))
    test = Images.of(subject.manifest, task.train.locate, TEST)
    learner, weights = baseline(name, task, seed)
    scored = len(test) + len(task.validation)
    learner.train(lambda: deadline - _SCORING_PER_TRAINING * learner.seconds_per_image * scored, points=3)
    answers = learner.predict(test)[:, :-1].argmax(axis=1)
    scores = score_answers(answers, test.labels, test.taxonomy.is_crop, test.groups).model_dump()
    params = learner.model.count_params()
    return BaselineOutcome(task.name, name, weights, params, learner.seconds, scores, dict(learner.curves))
