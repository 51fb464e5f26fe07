"""Labelled frames from `images/` and `masks/`."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterator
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
from ingest.light import is_light_table
from ingest.reading import Picture, Reader
from ingest.sources import SourceFile

_SAME_COLOUR = 40
"""How far JPEG moves a colour, in grey levels."""
_CHANCE_PIXELS = 8

Key = tuple[str, ...]


def is_mask(file: SourceFile) -> bool:
    return bool(_key(file, "masks"))


def are_frames(files: list[SourceFile]) -> bool:
    """Class folders may be wrapped in an `images/` too, but then it holds no image itself."""
    return any(is_mask(file) or (_key(file, "images") and file.parts[-2].casefold() == "images") for file in files)


class MaskedFrames(Reader):
    """A mask has its frame's name, in any letter case, with any suffix, and with or without `_mask` at its end."""

    def __init__(self, files: list[SourceFile], mask_classes: MaskClasses) -> None:
        super().__init__()
        self.classes, self._mask_classes = mask_classes.classes, mask_classes
        frames: dict[Key, list[SourceFile]] = defaultdict(list)
        masks: dict[Key, list[SourceFile]] = defaultdict(list)
        for file in files:
            if key := _key(file, "images"):
                frames[key].append(file)
            elif key := _key(file, "masks"):
                masks[key].append(file)
            elif not is_light_table(file):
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

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Picture]:
        return self.decoded((partial(self._picture, pair[0], pair[1]), pair) for pair in self._pairs)

    def _picture(self, frame: SourceFile, mask: SourceFile, frame_content: bytes, mask_content: bytes) -> Picture:
        rgb = decode(io.BytesIO(frame_content))
        pixels = working_frame(rgb, min(FRAME_SIDE, max(rgb.shape)))
        with opened(io.BytesIO(frame_content)) as photo:
            orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
        try:
            with opened(io.BytesIO(mask_content)) as image:
                views = _views(ImageOps.exif_transpose(image), orientation, rgb.shape[1] / rgb.shape[0])
                values = [self._values(view.resize(pixels.shape[1::-1], Image.Resampling.NEAREST)) for view in views]
        except ImageError as error:
            raise ImageError(f"its mask {mask.name}: {error}") from error
        numbered = [self._numbered(each, mask.name) for each in values]
        if len(numbered) > 1:  # Either could be meant, so take the one that lies on the plants.
            green = excess_green(pixels)
            numbered.sort(key=lambda each: -cv2.mean(green, each)[0])
        digest = hashlib.sha256(frame_content).hexdigest()
        return Picture(frame.name, "", digest, pixels, numbered[0], max(rgb.shape) / max(pixels.shape))

    def _values(self, image: Image.Image) -> np.ndarray:
        if not self._mask_classes.colours and len(image.getbands()) == 1:
            return np.asarray(image).astype(np.int32)
        rgb = as_rgb(image).astype(np.int32)
        grey = not self._mask_classes.colours and (rgb == rgb[..., :1]).all()
        return rgb[..., 0] if grey else rgb[..., 0] << 16 | rgb[..., 1] << 8 | rgb[..., 2]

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
            stray &= cv2.morphologyEx(values.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
        if stray.sum() > _CHANCE_PIXELS * colours:
            value = int(values[stray][0])
            shown = f"#{value:06x}" if colours or value > 0xFFFF else value
            raise CropwardError(
                f"The mask {name} has the value {shown}, which the mask classes do not list. Give it a class, "
                f"or add soil={shown}."
            )
        numbers = np.array([self.classes.index(each) + 1 if each else 0 for each in names.values()], np.uint8)
        return numbers[distances.argmin(axis=1)][inverse]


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
