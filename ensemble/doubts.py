"""The images of a dataset whose labels an ensemble doubts."""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from cropward_robot.bundle import Bundle
from cropward_robot.classifier import Classifier, Reading
from cropward_robot.segmenter import Segmenter
from ingest.dataset import Entry, Locate, Manifest
from ingest.health import LISTED, Doubt
from ingest.pictures import Frames, Images

MAX_IMAGES, MAX_FRAMES = 4000, 40
"""Beyond the images that calibration and test have read, which keeps this a small part of a search's budget."""
_SURE, _SURE_OF_CELL = 0.6, 0.8
_DISPUTED, _LEAST_CELLS = 0.5, 20

_Found = tuple[Entry, str, float, bool]


def find_doubts(bundle: Bundle, manifest: Manifest, locate: Locate, known: Mapping[Entry, Reading]) -> dict[str, Any]:
    """As `Doubts`, less its model and version. `known` are the readings that have been made already."""
    if manifest.frames:
        frames = Frames.of(manifest, locate).at_most(MAX_FRAMES)
        checked, found = len(frames), list(_of_frames(Segmenter(bundle), frames))
    else:
        rest = Images(manifest.taxonomy, [each for each in manifest.entries if each not in known], locate)
        rest = rest.at_most(MAX_IMAGES)
        readings = {**known, **dict(zip(rest.entries, Classifier(bundle).read(rest), strict=True))}
        checked, found = len(readings), list(_of_plants(bundle, readings))
    places = {entry: place for place, entry in enumerate(manifest.entries)}
    images = [
        Doubt.of(places[entry], entry, guess=guess, confidence=round(confidence, 4), dangerous=dangerous).model_dump()
        for entry, guess, confidence, dangerous in sorted(found, key=lambda each: (not each[3], -each[2]))[:LISTED]
    ]
    return {"checked": checked, "count": len(found), "images": images}


def _of_plants(bundle: Bundle, readings: Mapping[Entry, Reading]) -> Iterator[_Found]:
    for entry, reading in readings.items():
        guess = bundle.classes[reading.label]
        if guess != entry.label and reading.confidence >= _SURE:
            yield entry, guess, reading.confidence, guess in bundle.crops and entry.label not in bundle.crops


def _of_frames(segmenter: Segmenter, frames: Frames) -> Iterator[_Found]:
    """A frame is doubted if most of its crop area, or of its weed area, is surely taken for the other."""
    is_crop = frames.taxonomy.is_crop
    for entry, (frame, mask) in zip(frames.entries, frames.masked(), strict=True):
        survey = segmenter.survey(frame)
        labels = cv2.resize(mask, survey.crop.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for guess, chance, others in (("crop", survey.crop, ~is_crop), ("weed", survey.weed, is_crop)):
            disputed = chance[np.append(False, others)[labels]] > _SURE_OF_CELL
            if len(disputed) >= _LEAST_CELLS and disputed.mean() > _DISPUTED:
                yield entry, guess, float(disputed.mean()), guess == "crop"
                break
