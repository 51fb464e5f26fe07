"""The figures of a set of decisions."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from core.bounds import mean_bound, upper_bound


class Scores(BaseModel):
    """A figure is null when there is no image to take it from."""

    unit: Literal["plants", "frames"] = Field(
        description="For `frames`, the shares are of area, and the counts are of the frames that show a crop or a weed."
    )
    images: int
    crops: int
    weeds: int
    accuracy: float | None = Field(description="The share of plants whose label is right.")
    ckr: float | None = Field(description="The share of crops that are removed.")
    ckr_upper_bound: float | None = Field(
        description="One-sided, 95%, exact for plants; copies of an image count once."
    )
    weed_removal: float | None
    crop_recall: float | None
    unknown_rate: float
    strict_accuracy: float = Field(description="As Jiang et al. score it: `unknown` is an error.")
    error_moderate: float = Field(description="A plant called unknown.")
    error_minor: float = Field(description="The wrong class, in the right group.")
    error_considerable: float = Field(description="A weed called a crop.")
    error_dangerous: float = Field(description="A crop called a weed.")


class Figures(Scores):
    """A version's scores on its test images. For plants, its bound counts the calibration crops too."""

    held_out_crops: int
    held_out_removed: int
    max_ckr: float
    min_weed_removal: float
    certified: bool = Field(description="Whether the bound is within `max_ckr`, and people made the labels.")
    auto_labelled: bool = Field(
        default=False, description="Whether a program made labels, so that the figures show only agreement with it."
    )
    more_crops_needed: int | None = Field(
        description="To certify `max_ckr`: crops of which none is removed, or test frames that lose what these do."
    )


def crop_shares(removed: np.ndarray, frames: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """For each frame, the share of its crop area that is removed."""
    _, index = np.unique(frames, return_inverse=True)
    return np.bincount(index, areas * removed) / np.bincount(index, areas)


def score(
    right: np.ndarray, is_crop: np.ndarray, groups: np.ndarray, plants: np.ndarray, areas: np.ndarray | None = None
) -> Scores:
    """For each image: whether its label is right, whether it is a crop, the group decided, and which plant it is.

    With `areas`, each is instead so many pixels of the frame that `plants` names.
    """
    removed, unknown = groups == "weed", groups == "unknown"
    right_group, everything = np.where(is_crop, groups == "crop", removed), np.ones(len(right), bool)

    def share(flags: np.ndarray, of: np.ndarray = everything) -> float:
        return float(np.average(flags[of], weights=None if areas is None else areas[of]))

    def count(chosen: np.ndarray) -> int:
        return int(chosen.sum()) if areas is None else len(set(plants[chosen]))

    ckr, bound = share(removed, is_crop) if is_crop.any() else None, None
    if ckr is not None and areas is None:
        # A plant is lost if any image of it is removed.
        bound = upper_bound(len(set(plants[is_crop & removed])), len(set(plants[is_crop])))
    elif ckr is not None and areas is not None:
        lost = crop_shares(removed[is_crop], plants[is_crop], areas[is_crop])
        bound = mean_bound(max(ckr, lost.mean()), len(lost))
    return Scores(
        unit="plants" if areas is None else "frames",
        images=count(everything),
        crops=count(is_crop),
        weeds=count(~is_crop),
        accuracy=share(right),
        ckr=ckr,
        ckr_upper_bound=bound,
        weed_removal=None if is_crop.all() else share(removed, ~is_crop),
        crop_recall=None if ckr is None else 1 - ckr,
        unknown_rate=share(unknown),
        strict_accuracy=share(right_group & right),
        error_moderate=share(unknown),
        error_minor=share(right_group & ~right),
        error_considerable=share(~is_crop & (groups == "crop")),
        error_dangerous=share(is_crop & removed),
    )


def score_answers(
    answers: np.ndarray,
    labels: np.ndarray,
    crop_classes: np.ndarray,
    plants: np.ndarray,
    areas: np.ndarray | None = None,
) -> Scores:
    """Score class numbers as they stand, with no threshold. The number after the last class is `unknown`."""
    groups = np.append(np.where(crop_classes, "crop", "weed"), "unknown")[answers]
    return score(answers == labels, crop_classes[labels], groups, plants, areas)


def confusion(
    labels: np.ndarray, answers: np.ndarray, classes: int, areas: np.ndarray | None = None
) -> list[list[int]]:
    """A row for each true class, and a column for each answer."""
    return np.bincount(labels * classes + answers, areas, classes**2).astype(int).reshape(classes, classes).tolist()
