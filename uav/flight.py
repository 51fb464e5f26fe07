"""A flight's images as fields with rows, and the sample of them that a model learns from."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import shapely

from core.errors import TooLarge
from core.flight import FlightSpec
from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.files import is_image
from ingest.sources import open_source
from uav import zones
from uav.labels import Labels, Planting
from uav.raster import Raster, is_single_image
from uav.survey import survey

MAX_IMAGES = 500
SAMPLE_TILES = 96
_SAMPLE_SIDE = 512


def planting_of(
    path: Path,
    name: str,
    spec: FlightSpec,
    scratch: Path,
    boundary: Any = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Planting:
    """An `ImageError` says why it has no map. A photo's upright copy is left at `scratch`."""
    raster = Raster.of(path, scratch)
    if boundary:
        area = zones.boundary_on(boundary, where := raster.georeference)
        assert where
        raster.boundary = shapely.transform(area, where.pixels)
    return Planting.of(survey(name, raster, spec), progress)


def plantings_of(
    source: Path, name: str, spec: FlightSpec, scratch: Path, boundary: Any, progress: Callable[[float], None]
) -> tuple[list[Planting], list[dict[str, str]]]:
    """Of an image or an archive of images. Also returns the `file` and `reason` of each that gets no map."""
    plantings: list[Planting] = []
    skipped: list[dict[str, str]] = []
    for number, (count, own, fetch) in enumerate(_images(source, name, scratch)):

        def own_progress(share: float, number: int = number, count: int = count) -> None:
            progress((number + share) / count)

        try:
            planting = planting_of(fetch(), own, spec, scratch / f"upright-{number}", boundary, own_progress)
            if plantings and planting.field.bands.names != plantings[0].field.bands.names:
                raise ImageError(f"its bands are not those of {plantings[0].field.name}")
            plantings.append(planting)
        except ImageError as error:
            skipped.append({"file": own, "reason": str(error)})
    if not plantings:
        first = f"{skipped[0]['file']}: {skipped[0]['reason']}."
        raise CropwardError(
            f"No map of {first}" if len(skipped) == 1 else f"None of the images gives a map. For one, {first}"
        )
    return plantings, skipped


def _images(source: Path, name: str, scratch: Path) -> Iterator[tuple[int, str, Callable[[], Path]]]:
    """How many there are, a name that is each one's own, and a way to its file."""
    if is_single_image(source):
        yield 1, name, lambda: source
        return
    with open_source(source) as files:
        images = [file for file in files if is_image(file.name)]
        if not images:
            raise CropwardError("The archive or folder has no images.")
        if len(images) > MAX_IMAGES:
            raise TooLarge(
                f"There are over the limit of {MAX_IMAGES} images. Stitch them into a mosaic, or send fewer."
            )
        stems = [PurePosixPath(file.name).stem[:100] for file in images]
        counts = Counter(stem.casefold() for stem in stems)
        for number, (file, stem) in enumerate(zip(images, stems, strict=True), 1):

            def fetch(file: Any = file, path: Path = scratch / f"image-{number}") -> Path:
                path.write_bytes(file.read())
                return path

            yield len(images), stem if counts[stem.casefold()] == 1 else f"{stem} ({number})", fetch


def sample(plantings: Sequence[Planting], seed: int) -> Iterator[Labels]:
    """Tiles with plants, from each field in turn."""

    def of(planting: Planting) -> Iterator[Labels]:
        small = planting.field.width * planting.field.height < 8 * _SAMPLE_SIDE**2
        return (Labels(planting, tile) for tile in planting.field.sample(_SAMPLE_SIDE // (1 + small), seed))

    turns = zip_longest(*map(of, plantings[:: -(-len(plantings) // 24)]))
    return islice((labels for turn in turns for labels in turn if labels), SAMPLE_TILES)


def rng_for(labels: Labels, seed: int) -> np.random.Generator:
    """The same whichever thread comes to the tile first."""
    return np.random.default_rng([seed, *np.abs(labels.tile.box)])
