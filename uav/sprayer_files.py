"""A prescription as the files that terminals load: GeoJSON, a shapefile, and an ISOXML task."""

import io
import json
from importlib.metadata import version
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapefile
import shapely
from rasterio import features
from rasterio.crs import CRS
from rasterio.enums import WktVersion

from uav.prescription import Prescription

_VOLUME_PER_AREA = "0001"
"""The DDI of a setpoint rate, in hundredths of a cubic millimetre for each square metre."""
_UNITS_PER_LITRE_PER_HECTARE = 10_000
_NO_DOSE, _GRID = "0", "1"


def files_of(prescription: Prescription, name: str) -> dict[str, bytes]:
    sprayed = prescription.sprayed
    # Cells that meet at a corner only are two polygons, which keeps each one valid.
    outlines = features.shapes(sprayed.view(np.uint8), sprayed, 4, prescription.grid.transform)
    zones = list(
        shapely.transform([shapely.geometry.shape(outline) for outline, _ in outlines], lambda xy: xy.round(10))
    )
    grid = (sprayed * np.int32(round(prescription.spec.rate * _UNITS_PER_LITRE_PER_HECTARE))).astype("<i4").tobytes()
    return {
        "zones.geojson": _geojson(zones, prescription),
        **_shapefile(zones, prescription),
        "TASKDATA/TASKDATA.XML": _task(prescription, name, len(grid)),
        "TASKDATA/GRD00001.BIN": grid,
    }


def _geojson(zones: list[shapely.Polygon], prescription: Prescription) -> bytes:
    properties = {"rate": prescription.spec.rate, "unit": "L/ha", "herbicide": prescription.herbicide}
    listed = [
        {"type": "Feature", "properties": properties, "geometry": shapely.orient_polygons(zone).__geo_interface__}
        for zone in zones
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed}, separators=(",", ":")).encode()


def _shapefile(zones: list[shapely.Polygon], prescription: Prescription) -> dict[str, bytes]:
    parts = {suffix: io.BytesIO() for suffix in ("shp", "shx", "dbf")}
    with shapefile.Writer(shapeType=shapefile.POLYGON, shp=parts["shp"], shx=parts["shx"], dbf=parts["dbf"]) as writer:
        writer.field("RATE", "N", 10, 2)
        writer.field("HERBICIDE", "C", 13)
        for zone in zones:
            clockwise = shapely.orient_polygons(zone, exterior_cw=True)
            writer.poly([list(ring.coords) for ring in (clockwise.exterior, *clockwise.interiors)])
            writer.record(prescription.spec.rate, prescription.herbicide)
    projection = CRS.from_epsg(4326).to_wkt(version=WktVersion.WKT1_ESRI).encode()
    return {**{f"zones.{suffix}": part.getvalue() for suffix, part in parts.items()}, "zones.prj": projection}


def _task(prescription: Prescription, name: str, grid_bytes: int) -> bytes:
    """ISO 11783-10 with a grid of type 2. Outside the grid, and with no position, the rate is 0."""
    grid, name = prescription.grid, "".join(filter(str.isprintable, name))
    root = Element(
        "ISO11783_TaskData",
        VersionMajor=str(prescription.spec.isoxml_version),
        VersionMinor="3",
        ManagementSoftwareManufacturer="Cropward",
        ManagementSoftwareVersion=version("cropward"),
        DataTransferOrigin="1",
    )
    field = SubElement(root, "PFD", A="PFD1", C=name[:32], D=str(round(prescription.figures["field_square_metres"])))
    ring = SubElement(SubElement(field, "PLN", A="1"), "LSG", A="1")
    largest = max(shapely.get_parts(prescription.outline), key=lambda part: part.area)
    for east, north in shapely.get_coordinates(shapely.get_exterior_ring(largest)):
        SubElement(ring, "PNT", A="2", C=f"{north:.9f}", D=f"{east:.9f}")
    SubElement(root, "PDT", A="PDT1", B=f"{prescription.herbicide.capitalize()} herbicide")
    SubElement(root, "VPN", A="VPN1", B="0", C=str(1 / _UNITS_PER_LITRE_PER_HECTARE), D="1", E="L/ha")
    designator = f"{prescription.herbicide.capitalize()}: {name}"[:32]
    task = SubElement(root, "TSK", A="TSK1", B=designator, E="PFD1", G="1", H=_NO_DOSE, I=_NO_DOSE, J=_NO_DOSE)
    for code, zone in ((_NO_DOSE, "No dose"), (_GRID, "Weed map")):
        SubElement(SubElement(task, "TZN", A=code, B=zone), "PDV", A=_VOLUME_PER_AREA, B="0", C="PDT1", E="VPN1")
    place = {
        "A": f"{grid.origin[1]:.9f}",
        "B": f"{grid.origin[0]:.9f}",
        "C": f"{grid.size[1]:.14f}",
        "D": f"{grid.size[0]:.14f}",
    }
    SubElement(
        task, "GRD", place, E=str(grid.shape[1]), F=str(grid.shape[0]), G="GRD00001", H=str(grid_bytes), I="2", J=_GRID
    )
    indent(root)
    return tostring(root, "UTF-8", xml_declaration=True)
