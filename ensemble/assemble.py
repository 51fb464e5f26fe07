"""Exported members into a bundle that knows what it was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.bounds import removals_allowed
from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import run_members
from cropward_robot.familiarity import Familiarity
from cropward_robot.member import Member
from ingest.dataset import Images

KNOWN_WEEDS, KNOWN_CROPS = 1000, 200
_DIMENSIONS = 64
_WEEDS_GIVEN_UP = 0.11
"""The share of familiar weeds that may be kept as unknown, so that unfamiliar plants are."""
_NEVER = 2.0


def assemble(models: Sequence[bytes], train: Images, validation: Images, vote: str) -> Bundle:
    """A bundle that removes nothing until it is calibrated."""
    members = [Member(model) for model in models]
    weeds = train.where(~train.is_crop).at_most(KNOWN_WEEDS)
    _, known = run_members(members, [*weeds, *train.where(train.is_crop).at_most(KNOWN_CROPS)])
    known = np.nan_to_num(known)
    projection = np.ascontiguousarray(np.linalg.eigh(known.T @ known)[1][:, -_DIMENSIONS:])
    familiarity = Familiarity(projection, known @ projection, len(weeds), floor=0.0, weed_floor=0.0)

    taxonomy = train.taxonomy
    probabilities, unseen = map(np.nan_to_num, run_members(members, validation.where(~validation.is_crop)))
    given_up = removals_allowed(_WEEDS_GIVEN_UP, len(unseen)) or 0
    familiarity = replace(
        familiarity,
        floor=float(np.sort(familiarity.likeness(unseen)[:, 0])[given_up]),
        # These are nearly all among the least familiar too, so this floor costs few weeds more.
        weed_floor=float(np.sort(probabilities.mean(axis=0)[:, :-1] @ ~taxonomy.is_crop)[given_up // 2]),
    )
    return Bundle(taxonomy.classes, taxonomy.crops, tuple(models), familiarity, vote, _NEVER)
