"""The stress test: the test images again, in simulated light and trouble."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cropward_robot.ensemble import Ensemble
from ensemble.evaluation import score_decisions
from ingest import conditions
from ingest.dataset import Images

CROPS, WEEDS = 100, 50

CONDITIONS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "half the light": lambda rgb, rng: conditions.light(rgb, 0.5),
    "1.6 times the light": lambda rgb, rng: conditions.light(rgb, 1.6),
    "warm cast": lambda rgb, rng: conditions.light(rgb, (1.15, 1, 0.85)),
    "cool cast": lambda rgb, rng: conditions.light(rgb, (0.85, 1, 1.15)),
    "haze": lambda rgb, rng: conditions.haze(rgb, 0.5),
    "blur": lambda rgb, rng: conditions.blur(rgb, 0.02),
    "motion blur": lambda rgb, rng: conditions.smear(rgb, 0.1),
    "noise": lambda rgb, rng: conditions.noise(rgb, 25, rng),
    "shadow": lambda rgb, rng: conditions.shadow(rgb, 0.6, rng),
    "overexposure": lambda rgb, rng: conditions.light(rgb, 2.5),
    "no colour": lambda rgb, rng: conditions.colourless(rgb),
    "mud on the lens": conditions.dirt,
    "covered lens": lambda rgb, rng: conditions.cover(rgb, 1.0, rng),
}


def stress_test(ensemble: Ensemble, test: Images, crops: int = CROPS, weeds: int = WEEDS) -> dict[str, dict[str, Any]]:
    """Scores in each condition, on at most so many of the crops and weeds."""
    parts = test.where(test.is_crop).at_most(crops), test.where(~test.is_crop).at_most(weeds)
    sample = Images(test.taxonomy, [*parts[0].entries, *parts[1].entries], test.locate)
    rng = np.random.default_rng(0)
    shown = {"crops", "weeds", "ckr", "ckr_upper_bound", "weed_removal"}
    return {
        name: score_decisions(ensemble.classify(change(image, rng) for image in sample), sample).model_dump(
            include=shown
        )
        for name, change in CONDITIONS.items()
    }
