"""The figures of a set of decisions."""

import numpy as np
from pydantic import BaseModel, Field

from core.bounds import upper_bound


class Scores(BaseModel):
    """A figure is null when there is no image to take it from."""

    images: int
    crops: int
    weeds: int
    accuracy: float | None = Field(description="The share of plants whose label is right.")
    ckr: float | None = Field(description="The share of crops that are removed.")
    ckr_upper_bound: float | None = Field(description="Exact, one-sided, 95%; copies of an image count once.")
    weed_removal: float | None
    crop_recall: float | None
    unknown_rate: float
    strict_accuracy: float = Field(description="As Jiang et al. score it: `unknown` is an error.")
    error_moderate: float = Field(description="A plant called unknown.")
    error_minor: float = Field(description="The wrong class, in the right group.")
    error_considerable: float = Field(description="A weed called a crop.")
    error_dangerous: float = Field(description="A crop called a weed.")


class Figures(Scores):
    """A version's scores on its test images. Its bound counts the calibration crops too."""

    held_out_crops: int
    held_out_removed: int
    max_ckr: float
    min_weed_removal: float
    certified: bool = Field(description="Whether the bound is within `max_ckr`.")
    more_crops_needed: int = Field(description="To certify `max_ckr`, if none of them is removed.")


def share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def count_plants(removed: np.ndarray, plants: np.ndarray) -> tuple[int, int]:
    """How many plants are removed in any of their images, and how many there are."""
    return len(set(plants[removed])), len(set(plants))


def score(right: np.ndarray, is_crop: np.ndarray, groups: np.ndarray, plants: np.ndarray) -> Scores:
    """For each image: whether its label is right, whether it is a crop, the group decided, and which plant it is."""
    removed, unknown = groups == "weed", groups == "unknown"
    right_group = np.where(is_crop, groups == "crop", removed)
    ckr = share(removed[is_crop])
    return Scores(
        images=len(right),
        crops=int(is_crop.sum()),
        weeds=int((~is_crop).sum()),
        accuracy=share(right),
        ckr=ckr,
        ckr_upper_bound=None if ckr is None else upper_bound(*count_plants(removed[is_crop], plants[is_crop])),
        weed_removal=share(removed[~is_crop]),
        crop_recall=None if ckr is None else 1 - ckr,
        unknown_rate=unknown.mean(),
        strict_accuracy=(right_group & right).mean(),
        error_moderate=unknown.mean(),
        error_minor=(right_group & ~right).mean(),
        error_considerable=(~is_crop & (groups == "crop")).mean(),
        error_dangerous=(is_crop & removed).mean(),
    )


def score_answers(answers: np.ndarray, labels: np.ndarray, crop_classes: np.ndarray, plants: np.ndarray) -> Scores:
    """Score class numbers as they stand, with no threshold. The number after the last class is `unknown`."""
    groups = np.append(np.where(crop_classes, "crop", "weed"), "unknown")[answers]
    return score(answers == labels, crop_classes[labels], groups, plants)


def confusion(labels: np.ndarray, answers: np.ndarray, classes: int) -> list[list[int]]:
    """A row for each true class, and a column for each answer."""
    return np.bincount(labels * classes + answers, minlength=classes**2).reshape(classes, classes).tolist()
