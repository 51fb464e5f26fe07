"""Calibrate a bundle on the calibration crops, and measure it on the test images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.metrics import Figures, Scores, confusion, score_answers
from cropward_robot.bundle import Bundle
from cropward_robot.classifier import Classifier, Reading
from cropward_robot.ensemble import Ensemble
from ensemble.assessment import Assessment, AtRisk, Target, latency_ms, trade_off
from ensemble.calibration import certify, plant_scores, threshold_for
from ensemble.scoring import score_decisions
from ensemble.stress import stress_test
from ingest.pictures import Images

_CROPS_SHOWN, _MOST_SHOWN = 12, 200


def assess_plants(bundle: Bundle, calibration: Images, test: Images, target: Target) -> Assessment:
    calibration = calibration.where(calibration.is_crop)
    calibration_readings = Classifier(bundle).read(calibration)
    calibration_scores = plant_scores(_scores(calibration_readings), calibration.groups)
    bundle = replace(bundle, threshold=threshold_for(calibration_scores, target.max_ckr))

    classifier, ensemble = Classifier(bundle), Ensemble(bundle)
    readings = classifier.read(test)
    test_scores = plant_scores(_scores(readings)[test.is_crop], test.groups[test.is_crop])
    certificate = certify(np.concatenate([calibration_scores, test_scores]), bundle.threshold, target.max_ckr)
    scores = score_decisions([classifier.decide(reading) for reading in readings], test)
    measured = {
        "figures": Figures(**scores.model_dump() | certificate._asdict() | target._asdict()).model_dump(),
        "stress": stress_test(ensemble, test),
        "latency_ms": latency_ms(lambda image: ensemble.classify([image]), test.at_most(50)),
        "usual_unknown_rate": scores.unknown_rate,
    }

    def scored(answers: Sequence[int]) -> Scores:
        return score_answers(np.array(answers), test.labels, test.taxonomy.is_crop, test.groups)

    curves = {
        "weed probability alone": np.array([reading.weed_probability for reading in readings]),
        "with the vote and the familiarity check": _scores(readings),
    }
    return Assessment(
        replace(bundle, about=bundle.about | measured),
        scored([reading.answer for reading in readings]),
        [scored(answers) for answers in zip(*(reading.answers for reading in readings), strict=True)],
        confusion(test.labels, np.array([reading.label for reading in readings]), len(bundle.classes)),
        {name: trade_off(values, test.is_crop, ~test.is_crop) for name, values in curves.items()},
        _at_risk(bundle, test, readings),
        dict(zip([*calibration.entries, *test.entries], [*calibration_readings, *readings], strict=True)),
    )


def _scores(readings: list[Reading]) -> np.ndarray:
    return np.array([reading.score for reading in readings])


def _at_risk(bundle: Bundle, test: Images, readings: list[Reading]) -> list[AtRisk]:
    """The crops that are removed, then those that come closest."""
    crops = sorted(
        np.flatnonzero(test.is_crop).tolist(), key=lambda i: (-readings[i].score, -readings[i].weed_probability)
    )
    removed = sum(readings[index].score >= bundle.threshold for index in crops)
    return [
        AtRisk(
            test[index],
            test.entries[index].name,
            place < removed,
            f"weed {readings[index].weed_probability:.1%}, label {bundle.classes[readings[index].label]}",
        )
        for place, index in enumerate(crops[: min(max(_CROPS_SHOWN, removed), _MOST_SHOWN)])
    ]
