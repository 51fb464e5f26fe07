"""Stratified, seeded splits that keep copies and groups whole, and never move an image towards the test set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.taxonomy import Taxonomy
from cropward_robot.errors import CropwardError
from ingest.copies import joined
from ingest.dataset import CALIBRATION, SPLITS, TEST, TRAIN, VALIDATION, Entry, Manifest

MIN_IMAGES = 5
# Only crops calibrate the threshold, so weeds give that share to training.
WEED_SHARES = {TEST: 0.12, VALIDATION: 0.08}
CROP_SHARES = {**WEED_SHARES, CALIBRATION: 0.15}
# Frames are few, and what they lose of their crops differs much from one to the next.
CROP_FRAME_SHARES = {TEST: 0.12, VALIDATION: 0.05, CALIBRATION: 0.2}
_NEEDED = [
    (role, split) for role, shares in (("crop", CROP_SHARES), ("weed", WEED_SHARES)) for split in (TRAIN, *shares)
]


@dataclass(slots=True)
class _Unit:
    """Images that lie in one split."""

    labels: dict[str, int]
    """How many it has of each. Copies count once."""
    split: str
    fixed: bool


def frame_label(mask: np.ndarray, taxonomy: Taxonomy) -> str:
    """Frames are stratified by the roles that they show."""
    present = np.bincount(mask.ravel(), minlength=len(taxonomy.classes) + 1)[1:] > 0
    roles = {"crop" if is_crop else "weed" for is_crop in taxonomy.is_crop[present]}
    return " and ".join(sorted(roles)) or "soil"


def assign_splits(
    manifest: Manifest, earlier: Sequence[Entry], copies: np.ndarray, seed: int, rare_classes: bool = False
) -> Manifest:
    """Give each entry its group and split.

    `earlier` are the images of the dataset's earlier versions, and `copies` numbers the copies among
    `entries + earlier`. An image seen before keeps its split, and a new one takes the split that its source gives.
    Where images that belong together disagree, all take the one nearest to training. The rest fill each class's
    shares. With `rare_classes`, a class of too few images is no error.
    """
    entries, both = manifest.entries, [*manifest.entries, *earlier]
    plants = joined(copies, [entry.plant for entry in both])
    together = joined(plants, [entry.origin for entry in both]).tolist()
    units = _units(manifest, earlier, copies.tolist(), together)
    names = _names(entries, together)
    order = sorted(units, key=lambda number: hashlib.sha256(f"{seed}:{names[number]}".encode()).digest())
    shares = _Shares(manifest, [units[number] for number in order])
    if manifest.frames or not rare_classes:
        _require_enough(shares.totals, manifest)
    # Those that are kept from an earlier version name a pack, and their sources have no say about new images.
    # Nor has a source about a split that lost most of its images to their copies.
    stayed: Counter[str] = Counter()
    for entry, unit in zip(entries, together, strict=False):
        stayed[entry.given] += 0 if entry.pack else 1 if units[unit].split == entry.given else -1
    shares.fill({split for split, lead in stayed.items() if lead > 0})
    if lacking := shares.mend():
        raise _too_few(*lacking, bool(earlier), any(entry.origin or entry.plant for entry in entries))
    copy_names, plant_names = _names(entries, copies.tolist()), _names(entries, plants.tolist())
    placed = (
        entry._replace(copy=copy_names[copy][:16], group=plant_names[plant][:16], split=units[unit].split)
        for entry, copy, plant, unit in zip(entries, copies.tolist(), plants.tolist(), together, strict=False)
    )
    return replace(manifest, entries=tuple(placed))


def _names(entries: Sequence[Entry], numbers: list[int]) -> dict[int, str]:
    """Each number's lowest digest, which no order of the files changes."""
    names: dict[int, str] = {}
    for entry, number in zip(entries, numbers, strict=False):
        names[number] = min(entry.digest, names.get(number, entry.digest))
    return names


def _nearest_training(pairs: Iterable[tuple[int, str]]) -> dict[int, str]:
    found: dict[int, str] = {}
    for number, split in pairs:
        if split:
            found[number] = min(split, found.get(number, TEST), key=SPLITS.index)
    return found


def _units(manifest: Manifest, earlier: Sequence[Entry], copies: list[int], together: list[int]) -> dict[int, _Unit]:
    entries = manifest.entries
    inherited = _nearest_training(zip(together[len(entries) :], (entry.split for entry in earlier), strict=True))
    given = _nearest_training(zip(together, (entry.given for entry in entries), strict=False))
    crops_first = {label: ("crop" not in manifest.roles(label), label) for label in manifest.labels}
    label_of: dict[tuple[int, int], str] = {}
    for entry, key in zip(entries, zip(together, copies, strict=True), strict=False):
        label_of[key] = min(entry.label, label_of.get(key, entry.label), key=crops_first.__getitem__)
    units: dict[int, _Unit] = {}
    for (number, _), label in label_of.items():
        if number not in units:
            split = inherited.get(number) or given.get(number, TRAIN)
            units[number] = _Unit({}, split, number in inherited or split in (CALIBRATION, TEST))
        units[number].labels[label] = units[number].labels.get(label, 0) + 1
    return units


class _Shares:
    """Moves units until each split has about its share of each label."""

    def __init__(self, manifest: Manifest, units: list[_Unit]) -> None:
        self._units, self._roles = units, {label: manifest.roles(label) for label in manifest.labels}
        self._crop_shares = CROP_FRAME_SHARES if manifest.frames else CROP_SHARES
        self._have: dict[str, Counter[str]] = defaultdict(Counter)
        for unit in units:
            for label, count in unit.labels.items():
                self._have[unit.split][label] += count
        self.totals = {label: sum(self._have[split][label] for split in SPLITS) for label in self._roles}
        self._stated: set[str] = set()

    def fill(self, stated: set[str]) -> None:
        """Fill the splits that the source does not state."""
        self._stated = stated
        wanted = {split: self._wanted(split) for split in self._crop_shares if split not in stated}
        if VALIDATION in stated and TEST in wanted:
            # What its owner held out is a fairer test than a part of what was meant for training.
            halves = {label: self._have[TEST][label] + count // 2 for label, count in self._have[VALIDATION].items()}
            self._draw(VALIDATION, {TEST: halves})
            del wanted[TEST]
        self._draw(TRAIN, wanted)

    def mend(self) -> tuple[str, str] | None:
        """Large units can leave a split without a role or a class. Returns a role and split that cannot be had."""
        for role, split in _NEEDED:
            if not self._count(role, split):
                donors = [unit for unit in self._units if self._shows(unit, role) and self._spare(unit)]
                if not donors:
                    return role, split
                self._move(min(donors, key=lambda unit: (unit.split != TRAIN, sum(unit.labels.values()))), split)
        for split in (split for split in self._crop_shares if split not in self._stated):
            for label in (label for label in self._wanted(split) if not self._have[split][label]):
                donors = [unit for unit in self._units if label in unit.labels and self._leaves(unit, 0.4)]
                if donors:
                    self._move(min(donors, key=lambda unit: sum(unit.labels.values())), split)
        return None

    def _wanted(self, split: str) -> dict[str, int]:
        shares = {label: self._crop_shares if "crop" in roles else WEED_SHARES for label, roles in self._roles.items()}
        return {
            label: max(1, round(shares[label][split] * total))
            for label, total in self.totals.items()
            if total >= MIN_IMAGES and split in shares[label]
        }

    def _draw(self, source: str, wanted: dict[str, dict[str, int]]) -> None:
        for unit in self._units:
            if unit.split != source or unit.fixed:
                continue
            for split, counts in wanted.items():
                have, gain = self._have[split], 0.0
                for label in unit.labels.keys() & counts.keys():
                    lack = counts[label] - have[label]
                    gain += (abs(lack) - abs(lack - unit.labels[label])) / self.totals[label]
                if gain > 1e-12 and all(self._have[source][label] > count for label, count in unit.labels.items()):
                    self._move(unit, split)
                    break

    def _move(self, unit: _Unit, split: str) -> None:
        self._have[unit.split].subtract(unit.labels)
        self._have[split].update(unit.labels)
        unit.split = split

    def _count(self, role: str, split: str) -> int:
        return self._of_role(self._have[split], role)

    def _of_role(self, counts: dict[str, int], role: str) -> int:
        return sum(count for label, count in counts.items() if role in self._roles[label])

    def _shows(self, unit: _Unit, role: str) -> bool:
        return self._of_role(unit.labels, role) > 0

    def _leaves(self, unit: _Unit, share: float) -> bool:
        """Whether it trains, is free to move, and would leave over this share of each of its labels to train."""
        left = (self._have[TRAIN][label] - count > share * self.totals[label] for label, count in unit.labels.items())
        return unit.split == TRAIN and not unit.fixed and all(left)

    def _spare(self, unit: _Unit) -> bool:
        """Whether it is free to move, and its split would keep what it needs."""
        if unit.split == TRAIN or unit.fixed:
            return self._leaves(unit, 0)
        roles = (role for role, split in _NEEDED if split == unit.split and self._shows(unit, role))
        return all(self._count(role, unit.split) > self._of_role(unit.labels, role) for role in roles)


def _require_enough(totals: dict[str, int], manifest: Manifest) -> None:
    if manifest.frames:
        for role in ("crop", "weed"):
            most = max((count for label, count in totals.items() if role in manifest.roles(label)), default=0)
            if most < MIN_IMAGES:
                raise CropwardError(
                    f"Too few frames: {most} show a {role}, and at least {MIN_IMAGES} must. Add more, or check that "
                    "the mask classes have the masks' values."
                )
    elif short := [f"{label} has {count}" for label, count in totals.items() if count < MIN_IMAGES]:
        raise CropwardError(
            f"Too few images: {', '.join(short)}. Each class needs at least {MIN_IMAGES} readable images that "
            "are not copies of one another. Add more, or leave the class out."
        )


def _too_few(role: str, split: str, inherits: bool, grouped: bool) -> CropwardError:
    if inherits:
        cause = (
            ", because images keep the split that they had in this dataset's earlier versions. Add new images, "
            "or upload under another name."
        )
    elif grouped:
        cause = (
            ", because a group, such as a frame, plant, field or day, lies in one split. At least 4 groups must "
            "have a crop, and 3 a weed. Add more, or give smaller groups."
        )
    else:
        cause = f". Add more {role}s, and if you give the splits, put some in each."
    return CropwardError(f"Too few images: no {role} is left for the {split} split{cause}")
