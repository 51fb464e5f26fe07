"""Exported members into a bundle that knows what it was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.bounds import removals_allowed
from cropward_robot.bundle import Bundle, Framing
from cropward_robot.classifier import run_members
from cropward_robot.extraction import find_blobs
from cropward_robot.familiarity import Familiarity
from cropward_robot.member import LiteMember
from cropward_robot.vegetation import Vegetation
from ingest.colours import Sample, fit_vegetation
from ingest.pictures import Frames, Images

KNOWN_WEEDS, KNOWN_CROPS = 1000, 200
_DIMENSIONS = 64
_WEEDS_GIVEN_UP = 0.11
"""The share of familiar weeds that may be kept as unknown, so that unfamiliar plants are."""
_NEVER = 2.0
_MOST_ROOM = 2.0


def assemble(models: Sequence[bytes], train: Images | Frames, validation: Images | Frames, vote: str) -> Bundle:
    """A bundle that removes nothing until it is calibrated."""
    if isinstance(train, Images) and isinstance(validation, Images):
        sees: Familiarity | Framing = _familiarity(models, train, validation)
    else:
        assert isinstance(train, Frames)
        sees = Framing(train.side, float(np.median([entry.shrink for entry in train.entries])), train.mask_classes)
    return Bundle(train.taxonomy.classes, train.taxonomy.crops, tuple(models), sees, vote, _NEVER)


def vegetation_of(train: Images | Frames, method: str, bands: Sequence[str]) -> Vegetation:
    if 2 * sum(bool(entry.box) for entry in train.entries) > len(train):
        # A box is tight around its plant, and shows too little soil to fit a range or a floor against.
        return Vegetation("exg" if method == "hsv" else method, bands=tuple(bands), room=1.0)
    some = train.at_most(24 if isinstance(train, Frames) else 200)
    samples = (
        Sample(some[index], some.mask(index) if isinstance(some, Frames) else None, entry.light)
        for index, entry in enumerate(some.entries)
    )
    vegetation = fit_vegetation(method, bands, samples)
    if isinstance(some, Frames):
        return vegetation
    found = (find_blobs(image, vegetation, entry.light) for image, entry in zip(some, some.entries, strict=True))
    rooms = [min(max(blob.extent) / max(blob.inside.shape) for blob in blobs) for blobs in found if blobs]
    return replace(vegetation, room=min(float(np.median(rooms)), _MOST_ROOM)) if rooms else vegetation


def _familiarity(models: Sequence[bytes], train: Images, validation: Images) -> Familiarity:
    members = [LiteMember(model) for model in models]
    weeds = train.where(~train.is_crop).at_most(KNOWN_WEEDS)
    _, known = run_members(members, [*weeds, *train.where(train.is_crop).at_most(KNOWN_CROPS)])
    known = np.nan_to_num(known)
    projection = np.ascontiguousarray(np.linalg.eigh(known.T @ known)[1][:, -_DIMENSIONS:])
    familiarity = Familiarity(projection, known @ projection, len(weeds), floor=0.0, weed_floor=0.0)

    probabilities, unseen = map(np.nan_to_num, run_members(members, validation.where(~validation.is_crop)))
    given_up = removals_allowed(_WEEDS_GIVEN_UP, len(unseen)) or 0
    return replace(
        familiarity,
        floor=float(np.sort(familiarity.likeness(unseen)[:, 0])[given_up]),
        # These are nearly all among the least familiar too, so this floor costs few weeds more.
        weed_floor=float(np.sort(probabilities.mean(axis=0)[:, :-1] @ ~train.taxonomy.is_crop)[given_up // 2]),
    )
