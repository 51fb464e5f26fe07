"""What a user asks of a drone flight."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from core.mask_classes import MaskClasses
from core.taxonomy import split_names
from cropward_robot.errors import CropwardError

BANDS = ("red", "green", "blue", "nir", "rededge", "index")
"""`index` is a ready vegetation index, or any band in which plants are bright."""
SKIPPED_BAND = "skip"
_SPELLINGS = {
    **{name: name for name in (*BANDS, SKIPPED_BAND)},
    **{"r": "red", "g": "green", "b": "blue", "re": "rededge", "ndvi": "index", "alpha": SKIPPED_BAND},
    **dict.fromkeys(("nearinfrared", "infrared", "nearir"), "nir"),
}

SOIL, CROP, WEED, UNCERTAIN, NO_DATA = 0, 1, 2, 3, 255
"""The values of a map's classes."""

MODEL_FILE = "weed-model.safetensors"
MAX_GEOJSON_BYTES = 16 * 2**20
NO_GEOREFERENCE = (
    "There is no prescription: the image has no georeference, so nothing says where on the ground its weeds are. "
    "For one, stitch the photos into a GeoTIFF orthomosaic."
)


def truth_classes(text: str) -> MaskClasses:
    classes = MaskClasses.parse(text)
    if classes.classes != ["crop", "weed"]:
        raise CropwardError(
            "The mask classes must be crop and weed, as in 'crop=#00ff00,weed=#ff0000' or 'crop=1,weed=2'."
        )
    return classes


def band_named(text: str) -> str | None:
    return _SPELLINGS.get(re.sub(r"[\s_-]", "", text.casefold()))


def _bands(text: str) -> str:
    names = [band_named(part) for part in text.split(",")] if split_names(text) else []
    used = [name for name in names if name != SKIPPED_BAND]
    if None in names or len(set(used)) < len(used):
        raise ValueError(f"give each of {', '.join(BANDS)} at most once, and {SKIPPED_BAND} for any other band")
    return ",".join(filter(None, names))


class FlightSpec(BaseModel):
    """How to read a flight's images and find their rows."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    bands: Annotated[str, AfterValidator(_bands)] = Field("", description="In the file's order, like `nir,green,red`.")
    method: Literal["default", "paper"] = Field("default", description="`paper` is that of Bah et al., step by step.")
    row_spacing: float | None = Field(None, ge=0.05, le=5, description="In metres. Without it, it is measured.")
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def band_names(self) -> list[str]:
        return self.bands.split(",") if self.bands else []


class MapSpec(FlightSpec):
    budget_seconds: float = Field(150, ge=10, le=86_400, description="From the job's start to its result.")


class ComparisonSpec(FlightSpec):
    budget_seconds: float = Field(600, ge=20, le=86_400, description="From the job's start to its result.")
    mask_classes: str = Field("crop=#00ff00,weed=#ff0000", description="The values of `crop` and `weed` in the truth.")


class SpraySpec(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rate: float = Field(ge=0.01, le=10_000, description="In litres for each hectare.")
    cell: float = Field(0.25, ge=0.05, le=50, description="The side of a cell, in metres.")
    buffer: float = Field(0.1, ge=0, le=5, description="Metres around each weed, and around each plant that is spared.")
    smallest_patch: float = Field(0, ge=0, le=10_000, description="Square metres. Smaller patches get no dose.")
    selective: bool = Field(
        True, description="A selective herbicide is sprayed on the uncertain too. Any other spares it, and the crop."
    )
    isoxml_version: Literal[3, 4] = Field(4, description="Older terminals read version 3 only.")
