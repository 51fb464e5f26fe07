"""A field's boundary and its no-spray zones, from GeoJSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import warp
from rasterio.crs import CRS

from core.errors import TooLarge
from core.flight import MAX_GEOJSON_BYTES
from cropward_robot.errors import CropwardError, ImageError
from uav.georeference import Georeference

NO_SPRAY = "file of no-spray zones"
_NEAR_METRES = 20_000
_SWAPPED = "In GeoJSON the longitude comes first, and then the latitude."


def load(path: Path, what: str) -> Any:
    if path.stat().st_size > MAX_GEOJSON_BYTES:
        raise TooLarge(f"The {what} is over the limit of {MAX_GEOJSON_BYTES:,} bytes.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CropwardError(f"The {what} is not GeoJSON: {error}.") from None


def shapes(document: Any, what: str) -> list[shapely.Geometry]:
    """In WGS84. A projected file names its system in `crs`, as QGIS writes it."""
    try:
        parts = document["features"] if document["type"] == "FeatureCollection" else [document]
        parts = [part["geometry"] if part["type"] == "Feature" else part for part in parts]
        found = [shapely.force_2d(shapely.geometry.shape(part)) for part in parts if part]
        if document.get("crs"):
            code = document["crs"]["properties"]["name"].rsplit(":")[-1]
            crs = CRS.from_epsg(4326 if code == "CRS84" else int(code))
            found = list(shapely.transform(found, lambda xy: np.column_stack(warp.transform(crs, "EPSG:4326", *xy.T))))
    except Exception as error:  # Shapely and PROJ raise many kinds on a malformed geometry.
        raise CropwardError(f"The {what} is not GeoJSON with geometries ({type(error).__name__}: {error}).") from None
    if not (np.abs(shapely.get_coordinates(found)) <= (180, 90)).all():
        raise CropwardError(f"The {what} is not in degrees and names no `crs`. Export it in WGS84. {_SWAPPED}")
    return [shapely.make_valid(each) for each in found if not each.is_empty]


def boundary(document: Any) -> shapely.Geometry:
    """A closed line stands for what it encloses."""
    found = shapes(document, "boundary")
    lines = [each for each in found if shapely.get_dimensions(each) == 1]
    areas = [each.buffer(0) for each in found] + list(shapely.polygonize(lines).geoms)
    if (area := shapely.union_all(areas)).is_empty:
        raise CropwardError("The boundary has no polygon.")
    return area


def boundary_on(document: Any, where: Georeference | None) -> shapely.Geometry:
    """Its part on an image."""
    if where is None:
        raise ImageError("it has no georeference, so the boundary cannot be placed on it")
    image = shapely.Polygon(where.corners)
    if not (area := boundary(document)).intersection(image).area:
        raise ImageError("the boundary lies outside it. In GeoJSON the longitude comes first, and then the latitude")
    return area.intersection(image.buffer(0.1 * image.length)).buffer(0)


def no_spray_near(document: Any, where: Georeference) -> list[shapely.Geometry]:
    """A file of a whole farm may have no zone on this image, but one with none near it is a mistake."""
    found, image = shapes(document, NO_SPRAY), shapely.Polygon(where.corners)
    if found and shapely.distance(image, found).min() * where.metres_per_degree[1] > _NEAR_METRES:
        raise CropwardError(f"No no-spray zone lies within {_NEAR_METRES // 1000} km of the image. {_SWAPPED}")
    return found
