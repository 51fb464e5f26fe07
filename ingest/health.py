"""A dataset's health report. All of it follows from the manifest and the files that were skipped."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field

from core.bounds import crops_to_certify, mean_bound, upper_bound
from ingest.dataset import CALIBRATION, SPLITS, TEST, TRAIN, VALIDATION, Entry, Manifest

LISTED = 100
TINY = 16
"""Pixels on the shorter side."""


class Image(BaseModel):
    index: int = Field(description="Its place in the dataset, by which its picture is fetched.")
    name: str
    label: str
    digest: str
    group: str = Field(description="Shared with its copies and with its plant's other images. It counts as one plant.")
    origin: str = Field(description="The frame, field, day or area that it is from, if known. It lies in one split.")
    split: str
    box: list[int] | None = Field(description="If it was cut out: left, top, right and bottom in its upright frame.")

    @classmethod
    def of(cls, index: int, entry: Entry, **more: object) -> Self:
        return cls.model_validate({**entry._asdict(), "index": index, "box": entry.box.split() or None, **more})


class Doubt(Image):
    guess: str = Field(description="The ensemble's label.")
    confidence: float = Field(description="For a frame, the share of the crop or weed area that it disputes.")
    dangerous: bool = Field(description="It is labelled a weed and looks like a crop, so it teaches to remove crops.")


class Doubts(BaseModel):
    model: str
    version: int
    checked: int = Field(description="How many images the ensemble was asked about.")
    count: int
    images: list[Doubt] = Field(description="The gravest first.")


class Finding(BaseModel):
    kind: str
    level: Literal["problem", "warning", "note"]
    message: str


class ClassShare(BaseModel):
    name: str
    role: str
    images: int
    share: float
    splits: dict[str, int]


class Sizes(BaseModel):
    """Width and height, of the files or of the boxes."""

    smallest: tuple[int, int]
    median: tuple[int, int]
    largest: tuple[int, int]
    tiny: int = Field(description=f"Images with a side under {TINY} pixels.")


class Skipped(BaseModel):
    count: int
    files: list[dict[str, str]]


class Sets(BaseModel):
    count: int
    sets: list[list[Image]]


class Duplicates(Sets):
    exact: int = Field(description="Images that repeat another's file.")
    near: int = Field(description="Images that repeat another re-encoded, resized, mirrored or turned.")


class Moved(BaseModel):
    count: int
    images: list[Image]


class Certifiable(BaseModel):
    held_out_crops: int = Field(description="The plants that calibrate or test, or the test frames, with a crop.")
    ckr: float | None = Field(description="The bound if none of them is removed. Null for automatic labels.")
    max_ckr: float
    more_crops_needed: int | None = Field(description="Held-out ones, to certify `max_ckr`.")


class Health(BaseModel):
    """A list holds at most 100 items, and its count is whole."""

    images: int
    unit: Literal["plants", "frames"]
    auto_labelled: bool
    findings: list[Finding] = Field(description="In plain words, the gravest first.")
    classes: list[ClassShare]
    imbalance: float = Field(description="The largest class over the smallest.")
    sizes: Sizes
    groups: int = Field(description="The plants, frames, fields or days that the splits follow.")
    skipped: Skipped
    duplicates: Duplicates
    conflicts: Sets = Field(description="Copies of one image under two labels.")
    moved: Moved = Field(description="Images that left the split that they were given, to lie with a copy or group.")
    certifiable: Certifiable
    doubts: Doubts | None = Field(description="Null until a search has used the dataset.")


def measure(manifest: Manifest, skipped: list[dict[str, str]], doubts: Doubts | None, max_ckr: float) -> Health:
    """With no findings yet."""
    entries, counts = manifest.entries, manifest.counts()
    totals = {label: sum(splits.values()) for label, splits in counts.items()}
    by_copy: dict[str, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        by_copy[entry.copy or entry.group].append(index)
    repeated = [indices for indices in by_copy.values() if len(indices) > 1]
    torn = [indices for indices in repeated if len({entries[index].label for index in indices}) > 1]
    files = len({entry.digest for entry in entries})
    moved = _moved(entries)
    return Health(
        images=len(entries),
        unit="frames" if manifest.frames else "plants",
        auto_labelled=manifest.auto_labelled,
        findings=[],
        classes=[
            ClassShare(
                name=label,
                role=" and ".join(manifest.roles(label)),
                images=total,
                share=total / len(entries),
                splits=counts[label],
            )
            for label, total in totals.items()
        ],
        imbalance=max(totals.values()) / min(filter(None, totals.values())),
        sizes=_sizes(entries),
        groups=len({entry.origin or entry.plant for entry in entries} - {""}),
        skipped=Skipped(count=len(skipped), files=skipped[:LISTED]),
        duplicates=Duplicates(
            count=len(repeated), sets=_sets(repeated, entries), exact=len(entries) - files, near=files - len(by_copy)
        ),
        conflicts=Sets(count=len(torn), sets=_sets(torn, entries)),
        moved=Moved(count=len(moved), images=[Image.of(index, entries[index]) for index in moved[:LISTED]]),
        certifiable=_certifiable(manifest, max_ckr),
        doubts=doubts,
    )


def _sets(sets: list[list[int]], entries: Sequence[Entry]) -> list[list[Image]]:
    return [[Image.of(index, entries[index]) for index in indices[:LISTED]] for indices in sets[:LISTED]]


def _moved(entries: Sequence[Entry]) -> list[int]:
    """Those that only fill a split that the source lacks do not count."""
    lacking = set(SPLITS) - {entry.given for entry in entries}
    fills = {(TRAIN, split) for split in lacking} | {(VALIDATION, split) for split in lacking & {TEST}}
    changed = ((index, entry) for index, entry in enumerate(entries) if entry.given not in ("", entry.split))
    return [index for index, entry in changed if (entry.given, entry.split) not in fills]


def _sizes(entries: Sequence[Entry]) -> Sizes:
    sizes = sorted((entry.source_size for entry in entries), key=lambda size: size[0] * size[1])
    tiny = sum(min(size) < TINY for size in sizes)
    return Sizes(smallest=sizes[0], median=sizes[len(sizes) // 2], largest=sizes[-1], tiny=tiny)


def _certifiable(manifest: Manifest, max_ckr: float) -> Certifiable:
    splits = (TEST,) if manifest.frames else (CALIBRATION, TEST)
    crops = {label for label in manifest.labels if "crop" in manifest.roles(label)}
    held_out = len({entry.group for entry in manifest.entries if entry.split in splits and entry.label in crops})
    if manifest.auto_labelled:
        return Certifiable(held_out_crops=held_out, ckr=None, max_ckr=max_ckr, more_crops_needed=None)
    return Certifiable(
        held_out_crops=held_out,
        ckr=mean_bound(0, held_out) if manifest.frames else upper_bound(0, held_out),
        max_ckr=max_ckr,
        more_crops_needed=max(0, crops_to_certify(max_ckr) - held_out),
    )
