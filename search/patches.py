"""Training batches from frames: augmented patches, with a label for each cell."""

from collections.abc import Iterator

import cv2
import numpy as np

from cropward_robot.images import CELL, normalise
from ingest.pictures import Frames, cells
from search.augmentation import murky, spoilt, troubled

_ANYWHERE, _CROWDED, _SPOILT = 0.1, 0.5, 0.11
"""The shares of patches that need not show a plant, that get another's plants on top, and that teach `unknown`."""
_SHADED = 0.3
_MURKY = 0.04
"""These are among the spoilt. A frame has no vote and no familiarity check to keep its crops in murk."""
_OF_A_PLANT = 0.4
"""A plant's picture is about this share of a patch, and blurs are sized by it."""


def patches(
    train: Frames, side: int, zoom: float, size: int, balanced: bool, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endless inputs, and one-hot labels over the classes, soil and `unknown`. Each batch overwrites the one before.

    With `balanced`, as many are centred on a crop as on a weed.
    """
    rng = np.random.default_rng(seed)
    soil = len(train.taxonomy.classes)
    one_hot = np.eye(soil + 2, dtype=np.float32)[[soil, *range(soil), soil + 1]]
    inputs = np.empty((size, side, side, 3), np.float32)
    labels = np.empty((size, side // CELL, side // CELL), np.uint8)
    while True:
        for place, label in zip(inputs, labels, strict=True):
            picture, mask, means = _patch(train, side, zoom, balanced, rng)
            if rng.random() < _CROWDED:
                _lay_over(picture, mask, means, *_patch(train, side, zoom, balanced, rng))
            label[:] = cells(mask)
            shown = troubled(picture, rng, _OF_A_PLANT, murk=0.4)
            # Trouble changes the whole frame's means as it changes the patch's.
            means *= np.add(cv2.mean(shown)[:3], 1) / np.add(cv2.mean(picture)[:3], 1)
            if (luck := rng.random()) < _SPOILT:
                shown = murky(picture, rng) if luck < _MURKY else spoilt(shown, rng, _OF_A_PLANT)
                label[:] = soil + 1
                means = np.array(cv2.mean(shown)[:3])
            if rng.random() < _SHADED:  # A shadow over part of a frame leaves a patch all darker, or all lighter.
                means *= np.exp(rng.uniform(-0.6, 0.8))
            # Another frame has other means, with more or less of it covered by plants.
            normalise(shown, place, (means * np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.02, 3))).tolist())
        yield inputs, one_hot[labels.ravel()]


def _patch(
    train: Frames, side: int, zoom: float, balanced: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its pixels, its mask, and its frame's channel means."""
    index = int(rng.integers(len(train)))
    frame, mask = train[index], train.mask(index)
    is_crop = train.taxonomy.is_crop
    wanted = np.append(False, is_crop == (rng.random() < 0.5) if balanced else np.ones_like(is_crop))
    places = np.argwhere(wanted[mask[::8, ::8]])
    if len(places) and rng.random() > _ANYWHERE:
        centre = 8 * places[rng.integers(len(places))] + rng.uniform(-0.35, 0.35, 2) * side
    else:
        centre = rng.random(2) * mask.shape
    scale = train.side / max(mask.shape) * np.exp(rng.uniform(-zoom, zoom))
    angle = rng.uniform(0, 2 * np.pi)
    turn = (
        scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [rng.choice((-1, 1)), 1]
    )
    matrix = np.column_stack([turn, side / 2 - turn @ centre[::-1]])
    picture, labels = (
        cv2.warpAffine(source, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
        for source, flags in ((frame, cv2.INTER_LINEAR), (mask, cv2.INTER_NEAREST))
    )
    return picture, labels, frame[::16, ::16].mean(axis=(0, 1)) + 1


def _lay_over(
    picture: np.ndarray,
    mask: np.ndarray,
    means: np.ndarray,
    other: np.ndarray,
    other_mask: np.ndarray,
    other_means: np.ndarray,
) -> None:
    """Put another patch's plants on this one, in this one's light, so that many more crops touch weeds."""
    cv2.copyTo(cv2.transform(other, np.diag(means / other_means)), other_mask, picture)
    cv2.copyTo(other_mask, other_mask, mask)
