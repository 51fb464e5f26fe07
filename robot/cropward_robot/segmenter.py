"""Members that were trained on frames. They answer for every cell, so a weed that touches a crop is told from it.

Their outputs are the classes, then soil, then `unknown`.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cropward_robot.bundle import Bundle, Framing
from cropward_robot.errors import BundleError
from cropward_robot.images import CELL, normalise, working_frame
from cropward_robot.member import RUNTIMES, softmax
from cropward_robot.plants import Decision, Plants
from cropward_robot.regions import MARGIN, Region, as_plants, disc, regions, widened

LEAST_THRESHOLD = 0.5
_WEED_PROBABILITY = 0.25
"""A cell at the edge of a leaf is mostly soil."""
_NEIGHBOURHOOD = 4
"""In cells. Doubt spreads this far over the plants around it."""
_LEAST_CELLS = 3


class Survey(NamedTuple):
    """What the ensemble makes of each cell of a frame, before the threshold."""

    members: np.ndarray
    """Probabilities by member, output, row and column."""
    mean: np.ndarray
    crop: np.ndarray
    weed: np.ndarray
    score: np.ndarray
    """On weeds, 1 less the highest chance of a crop or `unknown` within the margin. Elsewhere 0."""


class Segmenter:
    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        assert isinstance(bundle.sees, Framing)
        self.bundle, self._framing = bundle, bundle.sees
        self._members = [RUNTIMES[bundle.runtime](model, threads) for model in bundle.models]
        self._is_crop = np.array([name in bundle.crops for name in bundle.classes])
        if {tuple(member.widths) for member in self._members} != {(len(bundle.classes) + 2,)}:
            raise BundleError("The bundle's models do not match its manifest. Pull it again.")

    def detect(self, frame: np.ndarray, margin: float = MARGIN) -> Plants:
        return self.decide(self.survey(frame, margin), frame)

    def survey(self, frame: np.ndarray, margin: float = MARGIN, side: int = 0) -> Survey:
        image = normalise(working_frame(frame, side or self._framing.side))
        members = softmax(np.array([cv2.split(member.run(image)[0]) for member in self._members]), axis=1)
        mean = members.mean(axis=0)
        crop, weed = (mean[:-2][chosen].sum(axis=0) for chosen in (self._is_crop, ~self._is_crop))
        doubt = crop + mean[-1]
        near, plant = (cv2.GaussianBlur(each, (0, 0), _NEIGHBOURHOOD) for each in (doubt, doubt + weed))
        score = 1 - widened(np.maximum(doubt, near / (plant + 1e-3)), margin)
        return Survey(members, mean, crop, weed, np.where(weed > _WEED_PROBABILITY, score, 0))

    def decide(self, survey: Survey, frame: np.ndarray) -> Plants:
        weeds = regions(survey.score >= self.bundle.threshold, _LEAST_CELLS)
        treated = np.zeros(survey.score.shape, np.uint8)
        for region in weeds:
            region.paint(treated)
        kept = (survey.mean[-2] < 0.5) & (treated == 0)
        is_crop = kept & (survey.crop > 1 - LEAST_THRESHOLD)
        # The opening leaves out the rim that every crop and weed has.
        unsure = cv2.morphologyEx((kept & ~is_crop).view(np.uint8), cv2.MORPH_OPEN, disc(1))
        groups = {"weed": weeds, "crop": regions(is_crop, _LEAST_CELLS), "unknown": regions(unsure, _LEAST_CELLS)}
        decided = [(each, self._named(survey, each, group)) for group in groups for each in groups[group]]
        return as_plants(decided, frame)

    def classify(self, image: np.ndarray) -> Decision:
        """A part of one of the camera's frames, as one plant. It is a weed only if it shows no crop at all."""
        side = min(max(round(max(image.shape) / self._framing.shrink), 8 * CELL), self._framing.side)
        survey = self.survey(image, side=side)
        plant = survey.mean[-2] < 0.5
        crop, treated = survey.crop > 0.5, survey.score >= self.bundle.threshold
        most = 0.5 * max(plant.sum(), _LEAST_CELLS)
        group = "crop" if crop.sum() > most else "weed" if treated.sum() > most and not crop.any() else "unknown"
        whole = Region((slice(None), slice(None)), plant if plant.any() else ~plant, plant.shape)
        return self._named(survey, whole, group)

    def _named(self, survey: Survey, region: Region, group: str) -> Decision:
        probabilities = survey.mean[:-2, *region.window][:, region.inside].mean(axis=1)
        label = int(probabilities.argmax())
        return Decision.of(self.bundle.classes[label], group, probabilities[label])
