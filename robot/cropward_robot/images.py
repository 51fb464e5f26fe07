"""From a file to a model's input. The service trains and measures through these same functions."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cropward_robot.errors import ImageError

MAX_PIXELS = 120_000_000
WORKING_SIDE = 160
FRAME_SIDE = 640
CELL, STRIDE = 4, 16
"""A model of frames answers for squares of `CELL` pixels, and takes sides that are multiples of `STRIDE`."""
PREPROCESSING = {"working_side": WORKING_SIDE, "resize": "bilinear", "normalise": "channel means"}
_FORMATS: tuple[str, ...] = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_NAMED = "JPEG, PNG, TIFF, WebP or BMP image (HEIC needs the package pi-heif)"

with suppress(ImportError):  # The service has it. A robot's camera makes no HEIC.
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False)
    _FORMATS, _NAMED = (*_FORMATS, "HEIF"), "JPEG, PNG, TIFF, WebP, BMP or HEIC image"

# MAX_PIXELS is the limit in force; Pillow warns from a lower one.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode(source: Path | IO[bytes]) -> np.ndarray:
    """An image file as upright 8-bit RGB. What is transparent becomes black."""
    return decode_oriented(source)[0]


def decode_oriented(source: Path | IO[bytes]) -> tuple[np.ndarray, int]:
    """As `decode`, with the EXIF orientation from 1 to 8 that was applied."""
    with opened(source) as image:
        # HEIC's decoder turns the image itself, and notes how.
        orientation = image.info.get("original_orientation") or image.getexif().get(ExifTags.Base.Orientation)
        ImageOps.exif_transpose(image, in_place=True)
        return as_rgb(image), int(orientation) if orientation and orientation in range(2, 9) else 1


@contextmanager
def opened(source: Path | IO[bytes]) -> Iterator[Image.Image]:
    """Whatever goes wrong while it is open is an `ImageError`."""
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise ImageError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ImageError(f"it is not a {_NAMED}") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        raise ImageError(f"it cannot be read: {error}") from error


def as_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def as_jpeg(rgb: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def require_rgb(image: np.ndarray) -> np.ndarray:
    """`image` as a contiguous array, if it is 8-bit RGB."""
    array = np.asarray(image)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise ImageError(
            f"Expected an RGB image as uint8 of shape (height, width, 3), got {array.dtype} of shape "
            f"{array.shape}. `classify` takes a list of such arrays."
        )
    return np.ascontiguousarray(array)


def working_copy(rgb: np.ndarray) -> np.ndarray:
    """The image with no side over `WORKING_SIDE`: all that a model sees of it, and what a dataset stores."""
    height, width = rgb.shape[:2]
    if max(height, width) <= WORKING_SIDE:
        return rgb
    return cv2.resize(rgb, (min(width, WORKING_SIDE), min(height, WORKING_SIDE)), interpolation=cv2.INTER_AREA)


def working_frame(rgb: np.ndarray, side: int) -> np.ndarray:
    """A frame with about `side` as its longer side."""
    width, height = (STRIDE * max(1, round(each * side / max(rgb.shape[:2]) / STRIDE)) for each in rgb.shape[1::-1])
    # Halving first gives what resizing by area would, in a tenth of the time.
    while rgb.shape[1] > 2.2 * width and rgb.shape[0] > 2.2 * height:
        rgb = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_LINEAR)


def resize(working: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(working, (side, side), interpolation=cv2.INTER_LINEAR)


def normalise(rgb: np.ndarray, out: np.ndarray | None = None, means: Sequence[float] = ()) -> np.ndarray:
    """Each channel relative to its own mean, which takes out the light's strength and colour.

    For a part of a frame, `means` are those of the whole.
    """
    red, green, blue = (3 / max(mean, 1) for mean in means or cv2.mean(rgb)[:3])
    matrix = np.array([[red, 0, 0, -3], [0, green, 0, -3], [0, 0, blue, -3]])
    values = rgb.astype(np.float32)
    return cv2.transform(values, matrix, values if out is None else out)


def model_input(working: np.ndarray, side: int) -> np.ndarray:
    return normalise(resize(working, side))
