"""The stress test: the test images again, in simulated light and trouble."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cropward_robot.ensemble import Ensemble
from ensemble.scoring import score_pictures
from ingest import conditions
from ingest.pictures import Frames, Images

CROPS, WEEDS, FRAMES = 100, 50, 6

CONDITIONS: dict[str, Callable[..., np.ndarray]] = {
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


def stress_test(ensemble: Ensemble, test: Images | Frames, whole: bool = False) -> dict[str, dict[str, Any]]:
    """Scores in each condition, on a sample of the images unless `whole`."""
    sample, rng = test if whole else _sample(test), np.random.default_rng(0)
    shown = {"crops", "weeds", "ckr", "ckr_upper_bound", "weed_removal"}
    return {
        name: score_pictures(ensemble, sample, partial(change, rng=rng)).model_dump(include=shown)
        for name, change in CONDITIONS.items()
    }


def _sample(test: Images | Frames) -> Images | Frames:
    if isinstance(test, Frames):
        return test.at_most(FRAMES)
    parts = test.where(test.is_crop).at_most(CROPS), test.where(~test.is_crop).at_most(WEEDS)
    return test.only([entry for part in parts for entry in part.entries])
