"""An image of any size, read in windows, and the rasters that are written on its grid."""

import os
import tarfile
import threading
import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import ImageOps
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.features import geometry_mask
from rasterio.windows import Window

from core.errors import TooLarge
from cropward_robot.errors import ImageError
from cropward_robot.images import as_rgb, opened
from uav.georeference import Georeference

MAX_PIXELS = 4_000_000_000
MAX_BANDS = 12
MAX_BLOCK_BYTES = 2**30
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

os.environ.setdefault("GDAL_CACHEMAX", "512")  # Megabytes. GDAL's own is a share of the machine's memory.
os.environ["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)

    def scaled(self, factor: int) -> "Box":
        return Box(*(factor * each for each in self))

    def within(self, width: int, height: int) -> "Box":
        left, top = max(self.left, 0), max(self.top, 0)
        return Box(left, top, min(self.left + self.width, width) - left, min(self.top + self.height, height) - top)

    def inside(self, outer: "Box") -> tuple[slice, slice]:
        """Its place in an array that covers `outer`."""
        left, top = self.left - outer.left, self.top - outer.top
        return slice(top, top + self.height), slice(left, left + self.width)


def boxes(width: int, height: int, side: int) -> list[Box]:
    """Line by line, which is the order that a file of strips is quickest in."""
    corners = ((left, top) for top in range(0, height, side) for left in range(0, width, side))
    return [Box(*corner, side, side).within(width, height) for corner in corners]


def in_turn(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order, from all cores, with few in memory at a time."""
    threads = min(cv2.getNumberOfCPUs(), 8)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


class Raster:
    """A GeoTIFF. Its methods may be called from several threads."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = file = rasterio.open(path, driver="GTiff")
        except RasterioError:
            raise ImageError("it is not a readable TIFF; it may be cut short") from None
        self.width, self.height, self.count = file.width, file.height, file.count
        block_bytes = int(np.prod(file.block_shapes[0])) * file.count * 4
        if file.width * file.height > MAX_PIXELS or file.count > MAX_BANDS or block_bytes > MAX_BLOCK_BYTES:
            raise TooLarge(
                f"it is past the limits of {MAX_PIXELS:,} pixels, {MAX_BANDS} bands, and "
                f"{MAX_BLOCK_BYTES // 4:,} values in one tile or strip"
            )
        if "complex" in file.dtypes[0]:
            raise ImageError("its pixels are complex numbers")
        self.dtype = np.dtype(file.dtypes[0])
        self.descriptions: tuple[str | None, ...] = file.descriptions
        self.colours = [each.name for each in file.colorinterp]
        self.georeference = Georeference.of(file.crs, file.transform, file.width, file.height)
        self.boundary: shapely.Geometry | None = None
        """In pixels. What lies outside it has no data."""
        self._lock = threading.Lock()

    @classmethod
    def of(cls, path: Path, scratch: Path) -> "Raster":
        """Any image. A photo is first turned upright and saved as `scratch`."""
        if _is_tiff(path) and ColorInterp.palette.name not in (raster := cls(path)).colours:
            return raster
        with opened(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            pixels = as_rgb(image)[..., : 1 if image.mode[0] in "1LI" else 3]
            alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
        height, width, count = pixels.shape
        with create(scratch, width, height, None, count=count, compress="none") as copy:
            copy.write(pixels.transpose(2, 0, 1))
            if alpha is not None:
                copy.write_mask(alpha > 0)
        return cls(scratch)

    def read(self, box: Box, bands: list[int], step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Bands (counted from 0) as planes, and where they have data. `box` is on a grid of `step` pixels."""
        pixels = np.zeros((len(bands), box.height, box.width), self.dtype)
        valid = np.zeros((box.height, box.width), bool)
        part = box.within(-(-self.width // step), -(-self.height // step))
        if min(part.width, part.height) > 0:
            window, shape = Window(*part.scaled(step).within(self.width, self.height)), (part.height, part.width)
            try:
                with self._lock:
                    valid[part.inside(box)] = self._mask(window, shape, bands)
                    if self.boundary:
                        place = Affine(step, 0, step * box.left, 0, step, step * box.top)
                        valid &= geometry_mask([self.boundary], valid.shape, place, invert=True)
                    if valid.any():
                        options = {"window": window, "out_shape": shape, "resampling": Resampling.average}
                        pixels[:, *part.inside(box)] = self._file.read([each + 1 for each in bands], **options)
            except RasterioError:
                raise ImageError("a part of it cannot be read; it may be damaged or cut short") from None
        if self.dtype.kind == "f":
            valid &= np.isfinite(pixels).all(axis=0)
        if len(bands) > 1 and valid.any():
            valid &= ~_blank(pixels, valid)
        return pixels, valid

    def _mask(self, window: Window, shape: tuple[int, int], bands: list[int]) -> Any:
        flags = self._file.mask_flag_enums[bands[0]]
        # Many writers mark any fourth band as alpha, also one that holds the near infrared.
        if MaskFlags.all_valid in flags or any(self.colours[each] == "alpha" for each in bands):
            return True
        wanted = bands[:1] if MaskFlags.per_dataset in flags else bands
        masks = self._file.read_masks([each + 1 for each in wanted], window=window, out_shape=shape)
        # A dark pixel may be 0 in one band and still be data, but not -10000.
        return masks.any(axis=0) if self.dtype.kind == "u" else masks.all(axis=0)


def _blank(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Black or white ground that the file does not declare as empty."""
    lossy = pixels.dtype == np.uint8
    blank = pixels.max(axis=0) <= 2 * lossy
    if pixels.dtype.kind == "u":
        blank |= pixels.min(axis=0) >= np.iinfo(pixels.dtype).max - 2 * lossy
    if not (blank := blank & valid).any():
        return blank
    solid = cv2.morphologyEx((blank | ~valid).view(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15), np.uint8)) & blank
    return cv2.dilate(solid, np.ones((5, 5) if lossy else (1, 1), np.uint8)).view(bool)  # JPEG smears its edge.


def create(path: Path, width: int, height: int, where: Georeference | None, **more: Any) -> Any:
    """A tiled 8-bit GeoTIFF to write to. It is a BigTIFF if it might need to be."""
    options = {"count": 1, "dtype": "uint8", "tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "IF_SAFER"}
    placed = {"crs": where.crs, "transform": where.transform} if where else {}
    return rasterio.open(path, "w", "GTiff", width, height, **(options | placed | more))


def is_single_image(path: Path) -> bool:
    """As against an archive of them."""
    if _is_tiff(path):
        return True
    try:
        with opened(path):
            return True
    except ImageError:
        return not (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _TIFF_MARKS
