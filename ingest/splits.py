"""Stratified, seeded splits that never move an image towards the test set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.taxonomy import Taxonomy
from cropward_robot.errors import CropwardError
from ingest.dataset import CALIBRATION, SPLITS, TEST, TRAIN, VALIDATION, Entry, Manifest

MIN_IMAGES = 5
# Only crops calibrate the threshold, so weeds give that share to training.
WEED_SHARES = {TEST: 0.12, VALIDATION: 0.08}
CROP_SHARES = {**WEED_SHARES, CALIBRATION: 0.15}
# Frames are few, and what they lose of their crops differs much from one to the next.
CROP_FRAME_SHARES = {TEST: 0.12, VALIDATION: 0.05, CALIBRATION: 0.2}


def frame_label(mask: np.ndarray, taxonomy: Taxonomy) -> str:
    """Frames are stratified by the roles that they show."""
    present = np.bincount(mask.ravel(), minlength=len(taxonomy.classes) + 1)[1:] > 0
    roles = {"crop" if is_crop else "weed" for is_crop in taxonomy.is_crop[present]}
    return " and ".join(sorted(roles)) or "soil"


def assign_splits(manifest: Manifest, earlier: Sequence[Entry], copies: np.ndarray, seed: int) -> Manifest:
    """Give each entry its group and split.

    `earlier` are the images of the dataset's earlier versions, and `copies` numbers the copies among
    `entries + earlier`. An image seen before keeps its split; if its copies lay in several, it takes the
    one nearest to training. New images fill each class's shares.
    """
    entries = manifest.entries
    now, before = copies[: len(entries)].tolist(), copies[len(entries) :].tolist()
    split_of: dict[int, str] = {}
    for number, entry in zip(before, earlier, strict=True):
        split_of[number] = min(entry.split, split_of.get(number, TEST), key=SPLITS.index)
    members: dict[int, list[Entry]] = defaultdict(list)
    for number, entry in zip(now, entries, strict=True):
        members[number].append(entry)
    names = {number: min(entry.digest for entry in group) for number, group in members.items()}

    by_label: dict[str, list[int]] = {label: [] for label in manifest.labels}
    for number in sorted(members, key=lambda n: hashlib.sha256(f"{seed}:{names[n]}".encode()).digest()):
        labels = {entry.label for entry in members[number]}
        by_label[min(labels, key=lambda label: ("crop" not in manifest.roles(label), label))].append(number)
    _require_enough(by_label, manifest)

    for label, numbers in by_label.items():
        have = Counter(split_of[number] for number in numbers if number in split_of)
        crop_shares = CROP_FRAME_SHARES if manifest.frames else CROP_SHARES
        shares = {} if len(numbers) < MIN_IMAGES else crop_shares if "crop" in manifest.roles(label) else WEED_SHARES
        wanted = [
            split for split, share in shares.items() for _ in range(max(1, round(share * len(numbers))) - have[split])
        ]
        for place, number in enumerate([number for number in numbers if number not in split_of]):
            split_of[number] = wanted[place] if place < len(wanted) else TRAIN
    _require_every_split(by_label, split_of, manifest)
    placed = (e._replace(group=names[n][:16], split=split_of[n]) for n, e in zip(now, entries, strict=True))
    return replace(manifest, entries=tuple(placed))


def _require_enough(by_label: dict[str, list[int]], manifest: Manifest) -> None:
    if manifest.frames:
        for role in ("crop", "weed"):
            most = max((len(found) for label, found in by_label.items() if role in manifest.roles(label)), default=0)
            if most < MIN_IMAGES:
                raise CropwardError(
                    f"Too few frames: {most} show a {role}, and at least {MIN_IMAGES} must. Add more, or check that "
                    "the mask classes have the masks' values."
                )
    elif short := [f"{label} has {len(found)}" for label, found in by_label.items() if len(found) < MIN_IMAGES]:
        raise CropwardError(
            f"Too few images: {', '.join(short)}. Each class needs at least {MIN_IMAGES} readable images that "
            "are not copies of one another. Add more, or leave the class out."
        )


def _require_every_split(by_label: dict[str, list[int]], split_of: dict[int, str], manifest: Manifest) -> None:
    """A later version that is a small part of an earlier one can inherit an empty split."""
    filled = {(role, split_of[n]) for label in by_label for role in manifest.roles(label) for n in by_label[label]}
    for role, shares in (("crop", CROP_SHARES), ("weed", WEED_SHARES)):
        for split in (TRAIN, *shares):
            if (role, split) not in filled:
                raise CropwardError(
                    f"Too few images: no {role} is left for the {split} split, because "
                    "images keep the split that they had in this dataset's earlier versions. Add new images, "
                    "or upload under another name."
                )
