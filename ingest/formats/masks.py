"""Labelled frames from `images/` and `masks/`."""

import hashlib
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from core.mask_classes import MaskClasses
from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.files import is_image
from cropward_robot.images import FRAME_SIDE, as_rgb, decode, opened, working_frame
from cropward_robot.vegetation import excess_green
from ingest.formats.names import given_splits, is_label_file, source_of
from ingest.reading import Picture, Reader, size_of
from ingest.sources import SourceFile

_SAME_COLOUR = 40
"""How far JPEG moves a colour, in grey levels."""
_CHANCE_PIXELS = 8
_MASKS_SEEN, _VALUES_SHOWN = 60, 24
_COLOUR = 1 << 24
"""Added to a colour in a mask that should have numbers, to tell it from one."""

Key = tuple[str, ...]


def is_mask(file: SourceFile) -> bool:
    return bool(_key(file, "masks"))


def mask_values(files: list[SourceFile]) -> list[str]:
    """The values that fill some of the masks, as mask classes write them, for a person to name. Soil is left out."""
    masks, areas = list(filter(is_mask, files)), Counter[int]()
    for file in masks[:: len(masks) // _MASKS_SEEN + 1]:
        with suppress(ImageError), opened(io.BytesIO(file.read())) as image:
            values = _values(image.resize((FRAME_SIDE, FRAME_SIDE), Image.Resampling.NEAREST), colours=False)
            areas.update(
                dict(
                    zip(*(each.tolist() for each in np.unique(values[_flat(values)], return_counts=True)), strict=True)
                )
            )
    areas.pop(0, None)
    found = [value for value, area in areas.most_common(_VALUES_SHOWN) if area > _CHANCE_PIXELS]
    return [f"#{value & 0xFFFFFF:06x}" if value >= _COLOUR else str(value) for value in sorted(found)]


def are_frames(files: list[SourceFile]) -> bool:
    """Class folders may be wrapped in an `images/` too, but then it holds no image itself."""
    return any(is_mask(file) or (_key(file, "images") and file.parts[-2].casefold() == "images") for file in files)


class MaskedFrames(Reader):
    """A mask has its frame's name, in any letter case, with any suffix, and with or without `_mask` at its end."""

    format = "masks"

    def __init__(self, files: list[SourceFile], mask_classes: str) -> None:
        super().__init__()
        self.mask_classes, self._mask_classes = mask_classes, MaskClasses.parse(mask_classes)
        frames: dict[Key, list[SourceFile]] = defaultdict(list)
        masks: dict[Key, list[SourceFile]] = defaultdict(list)
        for file in files:
            if key := _key(file, "images"):
                frames[key].append(file)
            elif key := _key(file, "masks"):
                masks[key].append(file)
            elif not is_label_file(file):
                self.skip(file, "it is not an image in images/ or masks/")
        self._pairs = []
        for key, named in frames.items():
            pair = named + masks.pop(key, [])
            if len(named) > 1 or len(pair) > 2:
                raise CropwardError(f"{', '.join(file.name for file in pair)} have one name. Rename or remove one.")
            if len(pair) == 1:
                self.skip(pair[0], "it has no mask")
            else:
                self._pairs.append(pair)
        for named in masks.values():
            self.skip(named[0], "it has no frame")
        if not self._pairs:
            raise CropwardError("No frame has a mask. Put frames in images/, and masks of the same names in masks/.")
        self._given = given_splits([frame for frame, _ in self._pairs], files)

    @property
    def classes(self) -> list[str]:
        return self._mask_classes.classes

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Picture]:
        return self.decoded((partial(self._picture, pair[0], pair[1]), pair) for pair in self._pairs)

    def _picture(self, frame: SourceFile, mask: SourceFile, frame_content: bytes, mask_content: bytes) -> list[Picture]:
        rgb = decode(io.BytesIO(frame_content))
        pixels = working_frame(rgb, min(FRAME_SIDE, max(rgb.shape)))
        with opened(io.BytesIO(frame_content)) as photo:
            orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
        try:
            with opened(io.BytesIO(mask_content)) as image:
                views = _views(ImageOps.exif_transpose(image), orientation, rgb.shape[1] / rgb.shape[0])
                values = [
                    _values(view.resize(pixels.shape[1::-1], Image.Resampling.NEAREST), self._mask_classes.colours)
                    for view in views
                ]
        except ImageError as error:
            raise ImageError(f"its mask {mask.name}: {error}") from error
        numbered = [self._numbered(each, mask.name) for each in values]
        if len(numbered) > 1:  # Either could be meant, so take the one that lies on the plants.
            green = excess_green(pixels)
            numbered.sort(key=lambda each: -cv2.mean(green, each)[0])
        digest = hashlib.sha256(frame_content).hexdigest()
        picture = Picture(frame.name, "", digest, pixels, numbered[0], max(rgb.shape) / max(pixels.shape))
        return [picture._replace(origin=source_of(frame), given=self._given.get(frame, ""), size=size_of(rgb))]

    def _numbered(self, values: np.ndarray, name: str) -> np.ndarray:
        """A value that is not listed is an error, but for a colour on a blended edge, which takes the nearest."""
        names, colours = self._mask_classes.names, self._mask_classes.colours
        found, inverse = np.unique(values, return_inverse=True)
        shifts = np.array([16, 8, 0])
        seen, listed = (
            each[:, None] >> shifts & 255 if colours else each[:, None] for each in (found, np.array([*names]))
        )
        distances = np.abs(seen[:, None] - listed).max(axis=2)
        stray = (distances.min(axis=1) > _SAME_COLOUR * colours)[inverse]
        if colours:  # A blend differs from its neighbours.
            stray &= _flat(values)
        if stray.sum() > _CHANCE_PIXELS * colours:
            value = int(values[stray][0])
            shown = f"#{value & 0xFFFFFF:06x}" if colours or value >= _COLOUR else value
            raise CropwardError(
                f"The mask {name} has the value {shown}, which the mask classes do not list. Give it a class, "
                f"or add soil={shown}."
            )
        numbers = np.array([self.classes.index(each) + 1 if each else 0 for each in names.values()], np.uint8)
        return numbers[distances.argmin(axis=1)][inverse]


def _values(image: Image.Image, colours: bool) -> np.ndarray:
    if not colours and len(image.getbands()) == 1:
        return np.asarray(image).astype(np.int32)
    rgb = as_rgb(image).astype(np.int32)
    packed = rgb[..., 0] << 16 | rgb[..., 1] << 8 | rgb[..., 2]
    if colours:
        return packed
    return rgb[..., 0] if (rgb == rgb[..., :1]).all() else np.where(packed, packed + _COLOUR, 0)


def _flat(values: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(values.astype(np.float64), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0


def _views(mask: Image.Image, orientation: int, aspect: float) -> list[Image.Image]:
    """The mask as it is, and turned as its photo was, where that has the upright photo's shape."""
    views = [mask]
    if orientation != 1:
        mask.getexif()[ExifTags.Base.Orientation] = orientation
        views.append(ImageOps.exif_transpose(mask))
    if fitting := [view for view in views if abs(view.width / view.height / aspect - 1) < 0.01]:
        return fitting
    raise ValueError(f"at {mask.width}×{mask.height} it does not have its frame's shape")


def _key(file: SourceFile, folder: str) -> Key:
    """Its path without `folder` and without its suffix; empty if it is not an image under that folder."""
    *folders, name = (part.casefold() for part in file.parts)
    kinds = [place for place, part in enumerate(folders) if part in ("images", "masks")]
    if not (is_image(name) and kinds and folders[kinds[-1]] == folder):
        return ()
    del folders[kinds[-1]]
    return (*folders, re.sub(r"[_-]mask$", "", PurePosixPath(name).stem))
