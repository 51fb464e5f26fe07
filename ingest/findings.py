"""What a health report comes to, in plain words."""

import math
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal

from core.taxonomy import as_typed
from ingest.dataset import CALIBRATION, TEST, Manifest
from ingest.health import TINY, Doubts, Finding, Health, measure

_LEVELS = ("problem", "warning", "note")
_IMBALANCE = 10
_NAMED = 5
_ALIKE = 0.88

_Found = tuple[str, Literal["problem", "warning", "note"], str]


def report(manifest: Manifest, skipped: list[dict[str, str]], doubts: Doubts | None, max_ckr: float) -> Health:
    health = measure(manifest, skipped, doubts, max_ckr)
    found = [*_of_labels(health), _of_safety(health, manifest), *_of_files(health), *_of_classes(health)]
    found.sort(key=lambda each: _LEVELS.index(each[1]))
    health.findings = [Finding(kind=kind, level=level, message=message) for kind, level, message in found]
    return health


def _some(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _of_labels(health: Health) -> Iterator[_Found]:
    if health.conflicts.count:
        one, *rest = health.conflicts.sets[0]
        other = next((image for image in rest if image.label != one.label), one)
        yield (
            "conflicts",
            "problem",
            f"{_some(health.conflicts.count, 'image is', 'images are')} under two labels, such as {one.name} "
            f"({one.label}) and {other.name} ({other.label}). Keep the right one of each.",
        )
    if (doubts := health.doubts) and doubts.count:
        first = doubts.images[0]
        yield (
            "doubts",
            "warning",
            f"Version {doubts.version} of {doubts.model} doubts {_some(doubts.count, 'label', 'labels')} of the "
            f"{doubts.checked:,} that it checked. It takes {first.name} ({first.label}) for {first.guess}.",
        )


def _of_safety(health: Health, manifest: Manifest) -> _Found:
    able = health.certifiable
    if able.ckr is None:
        return "certifiable", "warning", "A program made labels of this dataset, so it certifies no CKR."
    held_out = f"{able.held_out_crops:,} {'test frames with a crop' if manifest.frames else 'held-out crops'}"
    message = f"Its {held_out} can certify a CKR of {math.ceil(able.ckr * 10_000) / 10_000:.2%}, if none is removed."
    if not able.more_crops_needed:
        return "certifiable", "note", message
    message += f" To certify {able.max_ckr * 100:g}%, {able.more_crops_needed:,} more must be held out."
    if any(entry.plant for entry in manifest.entries):
        message += " Images that may show one plant count once."
    return "certifiable", "warning", message


def _of_files(health: Health) -> Iterator[_Found]:
    if health.skipped.count:
        first = health.skipped.files[0]
        count = _some(health.skipped.count, "file was", "files were")
        yield "skipped", "warning", f"{count} left out, whole or in part. For one, {first['file']}: {first['reason']}."
    if repeats := health.duplicates.exact + health.duplicates.near:
        count = _some(repeats, "image repeats", "images repeat")
        yield "duplicates", "note", f"{count} another. Copies lie in one split, and count as one plant."
    if health.moved.count:
        count = _some(health.moved.count, "image is", "images are")
        yield (
            "moved",
            "warning",
            f"{count} not in the split given, because a copy, group or earlier version is in another.",
        )
    if health.sizes.tiny:
        count = _some(health.sizes.tiny, "image has", "images have")
        yield "sizes", "note", f"{count} a side under {TINY} pixels, which shows a model little."
    if not health.groups:
        yield (
            "groups",
            "note",
            "No groups were given. If several photos show one plant, the figures will be optimistic.",
        )


def _of_classes(health: Health) -> Iterator[_Found]:
    if health.unit == "frames":
        return
    crops = {as_typed(each.name): each.name for each in health.classes if each.role == "crop"}
    for weed in (each.name for each in health.classes if each.role == "weed"):
        if alike := get_close_matches(as_typed(weed), crops, 1, _ALIKE):
            yield "misspelt", "problem", f"{weed} is a weed class. If it means the crop {crops[alike[0]]}, rename it."
    if health.imbalance >= _IMBALANCE:
        smallest, *_, largest = sorted(health.classes, key=lambda each: each.images)
        counted = f"{largest.name} has {largest.images:,} images, and {smallest.name} has {smallest.images:,}"
        yield "balance", "warning", f"The classes are unbalanced: {counted}."
    if bare := [each.name for each in health.classes if each.role == "crop" and not each.splits[CALIBRATION]]:
        yield (
            "uncalibrated",
            "problem",
            f"No image of {_listed(bare)} calibrates, so the threshold does not protect it. Add more.",
        )
    if untested := [each.name for each in health.classes if not each.splits[TEST]]:
        yield "untested", "warning", f"No image of {_listed(untested)} is tested, so the figures say nothing of it."


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more classes" if len(names) > _NAMED else "")
