"""Patches of 64 pixels by the rules of Bah et al., and their augmentation."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from core.flight import CROP, UNCERTAIN, WEED
from core.taxonomy import Taxonomy
from ingest.pictures import Images
from ingest.reading import Picture
from uav.field import Field, Tile
from uav.labels import WINDOW

SIDE = 64
TAXONOMY = Taxonomy(("crop", "weed"), ("crop",))
_SCARCE = 0.5
"""Weeds are scarce when they have less than this share of the crop's patches."""
_LEAST_PLANT = 0.01
"""Of a patch's area."""
_AREAS, _FROM_A_TILE = 64, 60


class Patch(NamedTuple):
    name: str
    area: str
    kind: int
    """`CROP`, `WEED`, or `UNCERTAIN` for a potential weed."""
    picture: np.ndarray
    plants: np.ndarray

    @property
    def label(self) -> str:
        return "crop" if self.kind == CROP else "weed"


def window(field: Field) -> int:
    return 2 * round(WINDOW * field.spacing / 2)


def cut_out(image: np.ndarray, x: int, y: int, side: int) -> np.ndarray:
    """The square whose top left corner is at `x` and `y`."""
    return cv2.resize(image[y : y + side, x : x + side], (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)


def patches_of(tile: Tile, classes: np.ndarray, rng: np.random.Generator) -> list[Patch]:
    """Some of each kind, from a tile less its margin. None crosses from one area to the next."""
    field, side = tile.field, window(tile.field)
    area_side = 2 ** int(np.clip(np.log2(field.width * field.height / _AREAS) / 2, np.log2(8 * side), 9))
    inner, plants, patches = tile.box.grown(-field.margin), tile.plants.view(np.uint8) * 255, []
    for kind, squares in ((WEED, _weeds(classes, side, rng)), *_windows(classes, side)):
        corners = squares[:, :2] + tile.box[:2]
        ends = corners + squares[:, 2:] - 1
        whole = (
            (corners >= inner[:2]) & (ends < np.add(inner[:2], inner[2:])) & (corners // area_side == ends // area_side)
        )
        for x, y, size in rng.permutation(squares[whole.all(axis=1)])[:_FROM_A_TILE].tolist():
            if tile.valid[y : y + size, x : x + size].all():
                left, top = x + tile.box.left, y + tile.box.top
                name, area = f"{field.name} {left} {top}", f"{field.name} {left // area_side} {top // area_side}"
                patches.append(
                    Patch(name, area, kind, cut_out(tile.picture, x, y, size), cut_out(plants, x, y, size) > 127)
                )
    return patches


def _weeds(classes: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """A square around each weed's bounding box, as x, y and side.

    It is shifted as a sliding window would be. Else a model learns that what stands in the middle is a weed.
    """
    stats = cv2.connectedComponentsWithStats((classes == WEED).view(np.uint8))[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] >= _LEAST_PLANT * side**2]
    sides = np.clip(stats[:, 2:4].max(axis=1, keepdims=True, initial=0), side, 2 * side)
    shifts = rng.integers(-(side // 4), side // 4 + 1, (len(stats), 2))
    return np.hstack([np.maximum(stats[:, :2] + (stats[:, 2:4] - sides) // 2 + shifts, 0), sides])


def _windows(classes: np.ndarray, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """Sliding windows with no weed in them: those with more crop than potential weed, and those with that alone."""

    def shares(kind: int) -> np.ndarray:
        sums = cv2.integral((classes == kind).view(np.uint8))[:: side // 2, :: side // 2]
        return (sums[2:, 2:] - sums[2:, :-2] - sums[:-2, 2:] + sums[:-2, :-2]) / side**2

    crop, weed, potential = map(shares, (CROP, WEED, UNCERTAIN))
    for kind, chosen in (
        (CROP, (crop >= np.maximum(potential, 4 * _LEAST_PLANT)) & (weed == 0)),
        (UNCERTAIN, (potential >= 4 * _LEAST_PLANT) & (crop == 0) & (weed == 0)),
    ):
        corners = np.argwhere(chosen)[:, ::-1] * (side // 2)
        yield kind, np.column_stack([corners, np.full(len(corners), side)])


def chosen(patches: Iterable[Patch], most: int, rng: np.random.Generator) -> list[Patch]:
    """At most `most` crops and as many weeds. Potential weeds count as weeds when those are scarce."""
    found = list(patches)
    crops, weeds, potential = ([each for each in found if each.kind == kind] for kind in (CROP, WEED, UNCERTAIN))
    if len(weeds) < _SCARCE * min(len(crops), most):
        weeds += potential
    return [part[i] for part in (crops, weeds) for i in rng.permutation(len(part))[:most]]


def augmented(patches: Sequence[Patch]) -> Iterator[Patch]:
    """Each with and without its background. A scarce class also in two contrasts, smoothed, and in three rotations."""
    counts = {label: sum(each.label == label for each in patches) for label in TAXONOMY.classes}
    for patch in patches:
        views = {"": (patch.picture, patch.plants)}
        if counts[patch.label] < _SCARCE * max(counts.values()):
            for contrast in (0.75, 1.3):
                shift = (1 - contrast) * patch.picture.mean()
                views[f" contrast {contrast}"] = (
                    cv2.addWeighted(patch.picture, contrast, patch.picture, 0, shift),
                    patch.plants,
                )
            views[" smoothed"] = (cv2.GaussianBlur(patch.picture, (0, 0), 1.5), patch.plants)
            views |= {f" turned {90 * n}": (np.rot90(patch.picture, n), np.rot90(patch.plants, n)) for n in (1, 2, 3)}
        for how, (picture, plants) in views.items():
            yield patch._replace(name=patch.name + how, picture=picture, plants=plants)
            yield patch._replace(name=f"{patch.name}{how} bare", picture=_bare(picture, plants), plants=plants)


def _bare(picture: np.ndarray, plants: np.ndarray) -> np.ndarray:
    """On plain ground of the soil's colour. On black, the division by its means would blow a small plant up."""
    ground = picture[~plants].sum(axis=0) // max((~plants).sum(), 1)
    return np.where(plants[..., None], picture, ground.astype(np.uint8))


def as_pictures(patches: Iterable[Patch]) -> Iterator[Picture]:
    return (Picture.of(f"{each.label}/{each.name}.png", each.label, each.picture, each.area) for each in patches)


def as_images(patches: Iterable[Patch], pack: Path) -> Images:
    """To train on, from the new file `pack`."""
    entries = []
    with pack.open("wb") as file:
        for picture in as_pictures(patches):
            entries.append(picture.entry(file.tell())._replace(pack=str(pack), group=picture.digest))
            file.write(picture.pixels.tobytes())
    return Images(TAXONOMY, entries, Path)
