"""Stratified, seeded splits that never move an image towards the test set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from core.taxonomy import Taxonomy
from cropward_robot.errors import CropwardError
from ingest.dataset import CALIBRATION, SPLITS, TEST, TRAIN, VALIDATION, Entry

MIN_IMAGES = 5
# Only crops calibrate the threshold, so weeds give that share to training.
WEED_SHARES = {TEST: 0.12, VALIDATION: 0.08}
CROP_SHARES = {**WEED_SHARES, CALIBRATION: 0.15}


def assign_splits(
    entries: Sequence[Entry], earlier: Sequence[Entry], copies: np.ndarray, taxonomy: Taxonomy, seed: int
) -> list[Entry]:
    """Give each of `entries` its group and split.

    `earlier` are the images of the dataset's earlier versions, and `copies` numbers the copies among
    `entries + earlier`. An image seen before keeps its split; if its copies lay in several, it takes the
    one nearest to training. New images fill each class's shares.
    """
    now, before = copies[: len(entries)].tolist(), copies[len(entries) :].tolist()
    split_of: dict[int, str] = {}
    for number, entry in zip(before, earlier, strict=True):
        split_of[number] = min(entry.split, split_of.get(number, TEST), key=SPLITS.index)
    members: dict[int, list[Entry]] = defaultdict(list)
    for number, entry in zip(now, entries, strict=True):
        members[number].append(entry)
    names = {number: min(entry.digest for entry in group) for number, group in members.items()}

    by_class: dict[str, list[int]] = {name: [] for name in taxonomy.classes}
    for number in sorted(members, key=lambda n: hashlib.sha256(f"{seed}:{names[n]}".encode()).digest()):
        labels = {entry.label for entry in members[number]}
        by_class[min(labels, key=lambda label: (label not in taxonomy.crops, label))].append(number)
    _require_enough(by_class)

    for label, numbers in by_class.items():
        have = Counter(split_of[number] for number in numbers if number in split_of)
        shares = CROP_SHARES if label in taxonomy.crops else WEED_SHARES
        wanted = [
            split for split, share in shares.items() for _ in range(max(1, round(share * len(numbers))) - have[split])
        ]
        for place, number in enumerate([number for number in numbers if number not in split_of]):
            split_of[number] = wanted[place] if place < len(wanted) else TRAIN
    _require_every_split(by_class, split_of, taxonomy)
    return [e._replace(group=names[n][:16], split=split_of[n]) for n, e in zip(now, entries, strict=True)]


def _require_enough(by_class: dict[str, list[int]]) -> None:
    if short := [f"{label} has {len(found)}" for label, found in by_class.items() if len(found) < MIN_IMAGES]:
        raise CropwardError(
            f"Too few images: {', '.join(short)}. Each class needs at least {MIN_IMAGES} readable images that "
            "are not copies of one another. Add more, or leave the class out."
        )


def _require_every_split(by_class: dict[str, list[int]], split_of: dict[int, str], taxonomy: Taxonomy) -> None:
    """A later version that is a small part of an earlier one can inherit an empty split."""
    filled = {(label in taxonomy.crops, split_of[n]) for label, numbers in by_class.items() for n in numbers}
    for crop, shares in ((True, CROP_SHARES), (False, WEED_SHARES)):
        for split in (TRAIN, *shares):
            if (crop, split) not in filled:
                raise CropwardError(
                    f"Too few images: no {'crop' if crop else 'weed'} is left for the {split} split, because "
                    "images keep the split that they had in this dataset's earlier versions. Add new images, "
                    "or upload under another name."
                )
