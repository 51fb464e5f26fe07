"""Which band is which, and the vegetation index that follows: NDVI with a near-infrared band, and else ExG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.flight import BANDS, SKIPPED_BAND, band_named
from cropward_robot.errors import ImageError
from uav.raster import Raster

_EXAMPLE = "as in --bands nir,green,red or --bands blue,green,red,rededge,nir"


@dataclass(frozen=True)
class Bands:
    names: tuple[str, ...]
    """Those that are used, in the order of `BANDS` whatever the file's."""
    places: list[int]

    @classmethod
    def of(cls, raster: Raster, given: Sequence[str]) -> "Bands":
        data = [place for place, colour in enumerate(raster.colours) if colour != "alpha"]
        if given and len(given) not in (len(data), raster.count):
            raise ImageError(f"it has {len(data)} bands, but --bands names {len(given)}")
        names = list(given) or _from_file(raster, data)
        place_of = dict(zip(names, data if len(names) == len(data) else range(raster.count), strict=True))
        used = tuple(name for name in BANDS if name in place_of)
        bands = cls(used, [place_of[name] for name in used])
        if not bands.index_name:
            raise ImageError(f"it needs red, green and blue, or nir and red. Name its bands, {_EXAMPLE}")
        return bands

    @property
    def index_name(self) -> str:
        needs = {"index": {"index"}, "NDVI": {"nir", "red"}, "ExG": {"red", "green", "blue"}}
        return next((name for name, bands in needs.items() if bands <= set(self.names)), "")

    @property
    def shown(self) -> list[int]:
        """The planes to show as red, green and blue."""
        for names in (("red", "green", "blue"), ("nir", "green", "red"), ("red", "nir", "red"), ("index",) * 3):
            if set(names) <= set(self.names):
                return [self.names.index(name) for name in names]
        raise AssertionError(self.names)

    def index(self, planes: np.ndarray, dark: float = 0) -> np.ndarray:
        """`dark` is added to each band in the denominator, so that noise in a shadow does not look like a plant."""
        band = dict(zip(self.names, planes, strict=True))
        if self.index_name == "index":
            return band["index"]
        if self.index_name == "NDVI":
            return (band["nir"] - band["red"]) / (band["nir"] + band["red"] + (2 * dark + 1e-3))
        others = band["red"] + band["blue"]
        return (2 * band["green"] - others) / (band["green"] + others + (3 * dark + 1e-3))

    def require_fitting(self, soil: np.ndarray, plants: np.ndarray, cover: float) -> None:
        """`soil` and `plants` are each band's mean over what the index calls so."""
        low, high = (dict(zip(self.names, each, strict=True)) for each in (soil, plants))
        gain = {name: high[name] / max(low[name], 1e-6) for name in self.names if name != "rededge"}
        brightest = max(gain, key=gain.__getitem__)
        # With the bands mixed up, an index can take the soil for plants and the plants for soil.
        if self.index_name == "ExG":
            wrong = brightest != "green" or (cover > 0.5 and high["red"] > high["green"])
        elif self.index_name == "NDVI":
            inverted = low.get("green", 0) > 1.15 * max(low["nir"], low["red"]) or low["red"] > 1.5 * low["nir"]
            wrong = brightest != "nir" or (cover > 0.5 and inverted)
        else:
            wrong = False
        if wrong:
            raise self.misfit("its plants do not look as they should")

    def misfit(self, sign: str) -> ImageError:
        return ImageError(
            f"{sign} in {self.index_name}, with the bands read as {self.in_file_order}. "
            f"If that is not their order, give it, {_EXAMPLE}"
        )

    @property
    def in_file_order(self) -> str:
        return ",".join(name for _, name in sorted(zip(self.places, self.names, strict=True)))


def _from_file(raster: Raster, data: list[int]) -> list[str]:
    for labels in (raster.descriptions, raster.colours):
        names = [band_named(labels[place] or "") or SKIPPED_BAND for place in data]
        if len(set(names) - {SKIPPED_BAND}) == len(names) or "nir" in names:
            return names
    if len(data) not in (1, 3):
        raise ImageError(f"it has {len(data)} bands and does not say which is which. Name them, {_EXAMPLE}")
    return ["index"] if len(data) == 1 else ["red", "green", "blue"]
