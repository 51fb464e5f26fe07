"""Plants that are marked in frames, by boxes or polygons. Each is cut out, and those of one frame lie in one split."""

import hashlib
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from core.errors import TooLarge
from cropward_robot.errors import ImageError
from cropward_robot.images import decode_oriented
from cropward_robot.vegetation import excess_green
from ingest.copies import find_copies, joined, thumbnail
from ingest.dataset import Entry
from ingest.formats.label_files import require_few
from ingest.formats.names import given_splits, is_label_file, source_of
from ingest.reading import Picture, Reader
from ingest.sources import SourceFile

MAX_IN_FRAME = 5000
FRAME = "frame "
"""Starts the origin of a frame's plants."""
SHARES = (1.0, 1.0)
"""The size of a frame whose boxes are given as shares of it."""
_LEAST_SIDE = 2
_SAME_SHAPE = 0.02
_CLEARLY, _STRONGLY, _OVERWHELMINGLY = 1.3, 2, 5
_LOOK_SIDE = 256

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Mark(NamedTuple):
    label: str
    bounds: Bounds | None
    """None for the whole frame."""
    size: tuple[float, float] | None
    """Of the frame as the labelling tool saw it, if its file says."""


@dataclass
class _Frame:
    marks: dict[Mark, None] = field(default_factory=dict)
    given: str = ""
    origin: str = ""


def around(numbers: Sequence[float]) -> Bounds:
    """The bounds of the points x, y, x, y and so on."""
    if len(numbers) < 4 or len(numbers) % 2 or not all(math.isfinite(each) and abs(each) < 1e9 for each in numbers):
        raise ValueError("a box or polygon needs two or more points, of plain numbers")
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def box_digest(file_digest: str, box: str) -> str:
    return hashlib.sha256(f"{file_digest} {box}".encode()).hexdigest() if box else file_digest


class MarkedFrames(Reader):
    rare_classes = True

    def __init__(self, files: list[SourceFile]) -> None:
        super().__init__()
        self._files, self._labels = files, 0
        self._frames: dict[SourceFile, _Frame] = {}
        self._classes: dict[str, str] = {}
        self._looks: dict[str, tuple[str, np.ndarray]] = {}
        """By a frame's name, its digest and thumbnail."""

    def add(self, image: SourceFile, marks: Iterable[Mark], given: str = "", origin: str = "") -> None:
        frame = self._frames.setdefault(image, _Frame())
        frame.given, frame.origin = frame.given or given, frame.origin or origin
        for mark in marks:
            self._labels += 1
            require_few(self._labels)
            if mark not in frame.marks:
                self.count(mark.label)
                frame.marks[mark] = None
            if len(frame.marks) > MAX_IN_FRAME:
                raise TooLarge(f"{image.name} has over the limit of {MAX_IN_FRAME:,} labels. Cut it into tiles.")

    def finish(self, used: Iterable[SourceFile]) -> None:
        """List the files that have no part in it. `used` are its label files."""
        known, listed = {*used, *self._frames}, {each["file"] for each in self.skipped}
        for file in self._files:
            if not (file in known or file.name in listed or is_label_file(file)):
                self.skip(file, "it has no labels" if file.is_image else "it is not an image file")
        for image, split in given_splits(list(self._frames), self._files).items():
            self._frames[image].given = self._frames[image].given or split

    def __iter__(self) -> Iterator[Picture]:
        """Some tools label a photo upright, and some label it as it is stored, before its EXIF rotation.

        Where both fit and the first is not clearly on the plants, the frame waits for what all such frames show.
        """
        marked = [file for file in self._files if file in self._frames and self._frames[file].marks]
        evidence: dict[SourceFile, np.ndarray] = {}
        self._classes = self.spellings()
        yield from self.decoded((partial(self._pictures, file, evidence, None), [file]) for file in marked)
        waiting = [file for file in marked if file in evidence and not _favours(evidence[file][::-1], _STRONGLY)]
        pooled = bool(waiting) and _favours(
            np.sum([evidence[file] for file in marked if file in evidence], axis=0), _CLEARLY
        )
        as_stored = {file: pooled or _favours(evidence[file], _OVERWHELMINGLY) for file in waiting}
        yield from self.decoded((partial(self._pictures, file, evidence, as_stored[file]), [file]) for file in waiting)

    def _pictures(
        self, file: SourceFile, evidence: dict[SourceFile, np.ndarray], as_stored: bool | None, content: bytes
    ) -> Iterator[Picture]:
        frame, (rgb, orientation) = self._frames[file], decode_oriented(io.BytesIO(content))
        digest, whole = hashlib.sha256(content).hexdigest(), [0, 0, *rgb.shape[1::-1]]
        self._looks[file.name] = digest, thumbnail(rgb)
        views = _views(list(frame.marks), rgb, orientation)
        if len(views) > 1 and as_stored is None:
            evidence[file] = _evidence(views, rgb)
            if not _favours(evidence[file][::-1], _STRONGLY):
                return
        boxes = np.round(views[-1 if as_stored else 0].clip(0, 1) * (whole[2:] * 2)).astype(int)
        lost = 0
        for mark, box in zip(frame.marks, boxes.tolist(), strict=True):
            label, (left, top, right, bottom) = self._classes[mark.label], box
            if box == whole:
                picture = Picture.of(file.name, label, rgb, frame.origin, digest)
            elif min(right - left, bottom - top) >= _LEAST_SIDE:
                place = " ".join(map(str, box))
                picture = Picture.of(
                    file.name, label, rgb[top:bottom, left:right], frame.origin, box_digest(digest, place)
                )
                picture = picture._replace(box=place, pixels=picture.pixels.copy())
            else:
                lost += 1
                continue
            yield picture._replace(given=frame.given)
        if lost:
            raise ImageError(f"only {lost} of its {len(boxes)} boxes, as outside it or under {_LEAST_SIDE} pixels wide")

    def regrouped(self, entries: list[Entry]) -> list[Entry]:
        """A frame and its copies are one origin, and a plant that several of them show counts once."""
        frames = {file.name: file for file in self._frames if file.name in self._looks}
        digests, looks = zip(*(self._looks[name] for name in frames), strict=True)
        copies = joined(find_copies(np.array(looks), digests), [source_of(file) for file in frames.values()])
        together = joined(copies, [self._frames[file].origin for file in frames.values()])
        sets: dict[int, list[str]] = defaultdict(list)
        origins: dict[int, str] = {}
        for file, digest, copy, number in zip(
            frames.values(), digests, copies.tolist(), together.tolist(), strict=True
        ):
            sets[copy].append(digest)
            origin = self._frames[file].origin or FRAME + digest[:16]
            origins[number] = min(origin, origins.get(number, origin))
        about = dict(zip(frames, zip(copies.tolist(), together.tolist(), strict=True), strict=True))
        # Which box of a copy is which plant is not known, but the copy shows no more plants than the frame does.
        ranks: dict[tuple[str, str], int] = defaultdict(int)
        regrouped = list(entries)
        for place in sorted(range(len(entries)), key=lambda place: -math.prod(entries[place].source_size)):
            entry = entries[place]
            copy, number = about[entry.name]
            ranks[entry.name, entry.label] += 1
            plant = f"{min(sets[copy])[:16]} {entry.label} {ranks[entry.name, entry.label]}"
            regrouped[place] = entry._replace(origin=origins[number], plant=plant if len(sets[copy]) > 1 else "")
        return regrouped


def _views(marks: list[Mark], rgb: np.ndarray, orientation: int) -> list[np.ndarray]:
    """As shares of the upright frame: if drawn on that, and if drawn on the stored one, as far as they fit."""
    upright = np.array(rgb.shape[1::-1])
    stored = upright[::-1] if orientation > 4 else upright
    views = [_shares(marks, upright)]
    if orientation > 1 and (shares := _shares(marks, stored)) is not None:
        views.append(_turned(shares, orientation))
    fitting = [view for view in views if view is not None]
    if not fitting:
        width, height = next(mark.size for mark in marks if mark.size)
        raise ImageError(f"its labels are for an image of {width:g}×{height:g}, and it is {upright[0]}×{upright[1]}")
    return [view for view in fitting if view.max() < 1 + _SAME_SHAPE] or fitting


def _shares(marks: list[Mark], size: np.ndarray) -> np.ndarray | None:
    """Their bounds as shares of a frame of this size. None if they were drawn on another shape."""
    for seen in {mark.size for mark in marks if mark.bounds and mark.size and mark.size != SHARES}:
        if abs(seen[0] / seen[1] * size[1] / size[0] - 1) > _SAME_SHAPE:
            return None
    own = size.tolist()
    return np.array(
        [np.divide(mark.bounds, [*(mark.size or own)] * 2) if mark.bounds else (0, 0, 1, 1) for mark in marks]
    )


def _turned(shares: np.ndarray, orientation: int) -> np.ndarray:
    """As EXIF has the stored photo turned."""
    corners = shares.reshape(-1, 2, 2)[..., :: -1 if orientation > 4 else 1]
    corners = np.where([orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)], 1 - corners, corners)
    return np.sort(corners, axis=1).reshape(-1, 4)


def _evidence(views: list[np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """For each view, how much greener than the soil its boxes are, and how much they differ from it at all."""
    small = cv2.resize(rgb, (_LOOK_SIDE, _LOOK_SIDE), interpolation=cv2.INTER_AREA)
    green = excess_green(small)
    differences = small - np.median(small, axis=(0, 1))
    layers = np.dstack([np.maximum(green - np.median(green), 0) ** 2, np.square(differences).sum(axis=2)])

    def inside(shares: np.ndarray) -> np.ndarray:
        places = (shares.clip(0, 0.999) * _LOOK_SIDE).astype(int)
        return np.mean([layers[y : b + 1, x : r + 1].mean(axis=(0, 1)) for x, y, r, b in places], axis=0)

    return np.array([inside(view) for view in views])


def _favours(evidence: np.ndarray, ratio: float) -> bool:
    """Whether the second view lies on the plants, by both signs."""
    return bool((evidence[1] > ratio * evidence[0]).all())
