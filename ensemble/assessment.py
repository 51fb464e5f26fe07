"""Calibrate a bundle on the calibration crops, and measure it on the test images."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.metrics import Figures, Scores, confusion, score_answers
from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import Ensemble, Reading
from ensemble.calibration import certify, plant_scores, threshold_for
from ensemble.evaluation import score_decisions
from ensemble.stress import stress_test
from ingest.dataset import CALIBRATION, TEST, Images, Locate, Manifest


@dataclass(frozen=True)
class Assessment:
    bundle: Bundle
    """Calibrated, with its figures, stress test and latency in `about`."""
    test: Images
    readings: list[Reading]

    @property
    def figures(self) -> dict[str, Any]:
        return self.bundle.about["figures"]

    @property
    def vote_scores(self) -> Scores:
        """Of the vote alone, with no threshold and no check for the unfamiliar."""
        return self._scores([reading.answer for reading in self.readings])

    @property
    def member_scores(self) -> list[Scores]:
        return [self._scores(list(answers)) for answers in zip(*(r.answers for r in self.readings), strict=True)]

    @property
    def confusion(self) -> list[list[int]]:
        return confusion(self.test.labels, np.array([r.label for r in self.readings]), len(self.bundle.classes))

    def _scores(self, answers: list[int]) -> Scores:
        return score_answers(np.array(answers), self.test.labels, self.test.taxonomy.is_crop, self.test.groups)


def assess(bundle: Bundle, manifest: Manifest, locate: Locate, max_ckr: float, min_weed_removal: float) -> Assessment:
    calibration, test = manifest.images(locate, CALIBRATION), manifest.images(locate, TEST)
    calibration = calibration.where(calibration.is_crop)
    calibration_scores = plant_scores(_scores(Ensemble(bundle).read(calibration)), calibration.groups)
    bundle = replace(bundle, threshold=threshold_for(calibration_scores, max_ckr))

    ensemble = Ensemble(bundle)
    readings = ensemble.read(test)
    test_scores = plant_scores(_scores(readings)[test.is_crop], test.groups[test.is_crop])
    certificate = certify(np.concatenate([calibration_scores, test_scores]), bundle.threshold, max_ckr)
    scores = score_decisions([ensemble.decide(reading) for reading in readings], test)
    figures = Figures(**scores.model_dump() | certificate._asdict(), max_ckr=max_ckr, min_weed_removal=min_weed_removal)
    measured = {
        "figures": figures.model_dump(),
        "stress": stress_test(ensemble, test),
        "latency_ms": latency_ms(ensemble, test.at_most(50)),
    }
    return Assessment(replace(bundle, about=bundle.about | measured), test, readings)


def latency_ms(ensemble: Ensemble, images: Images) -> float:
    """The median processor time of a call with one plant, which other work on the machine hardly changes."""
    timings = []
    for image in images:
        start = time.thread_time()
        ensemble.classify([image])
        timings.append(time.thread_time() - start)
    return round(1000 * float(np.median(timings)), 3)


def _scores(readings: list[Reading]) -> np.ndarray:
    return np.array([reading.score for reading in readings])
