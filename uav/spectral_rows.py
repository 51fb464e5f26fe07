"""Rows from the local spectrum of the plant cover.

Each small window keeps only its strongest wave near the row spacing. The windows add up to a wave that bends and turns
with the rows, and its crests are the rows, wherever plants stand on them and not between them.
"""

from collections.abc import Callable, Iterator
from math import ceil

import contourpy
import cv2
import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from uav.field import TILE, Field
from uav.raster import Box, boxes, in_turn
from uav.rows import Rows

# In the cells of the cover, of which 5 to 9 lie between two rows.
_WINDOW, _HOP, _BLOCK, _MARGIN = 64, 16, 512, 96
_SPACINGS = (0.65, 1.6)
"""A row's spacing may be this much of the field's."""
_COHERENT = 7.0
"""A wave's power over the mean of all that might have been chosen."""
# In row spacings.
_ALONG, _GAP, _SHORTEST = 4.0, 8.0, 4.0
_STEADY, _WOBBLE_COST = 0.55, 15.0
"""A crest through scattered weeds meets plants only now and then, and swerves to do so. On a row, the mean of the cover
in excess of that beside it is this many of its standard deviations, and more for each radian of swerving."""


def find_rows(field: Field, progress: Callable[[float], None] = lambda share: None) -> Rows:
    cell = ceil(field.spacing / 9)
    cover, period = _cover(field, cell, progress), field.spacing / cell
    blocks = in_turn(lambda box: _crests(cover, box, period), boxes(cover.shape[1], len(cover), _BLOCK))
    pieces = [shapely.linestrings(piece.round(2)) for block in blocks for piece in block]
    crests = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(pieces)))
    long = [crest for crest in crests if crest.length > period]
    lines = [shapely.linestrings(part) for crest in long for part in _planted(crest, cover, period)]
    sure, faint = (
        [(shapely.get_coordinates(line.simplify(0.02 * period)) + 0.5) * cell for line in each]
        for each in (lines, long)
    )
    return Rows(sure, Rows(faint))


def _cover(field: Field, cell: int, progress: Callable[[float], None]) -> np.ndarray:
    """The root of each cell's share of plant, which lets a row of seedlings count beside a patch of large weeds."""
    cover = np.zeros((ceil(field.height / cell), ceil(field.width / cell)), np.uint8)
    whole, roots = Box(0, 0, *cover.shape[::-1]), (255 * np.linspace(0, 1, 256) ** 0.5).astype(np.uint8)

    def measure(box: Box) -> None:
        tile = field.tile(box.scaled(cell))
        if tile.valid.any():
            shares = cv2.resize(tile.plants.view(np.uint8) * 255, box[2:], interpolation=cv2.INTER_AREA)
            cover[box.inside(whole)] = roots[shares]

    places = boxes(whole.width, whole.height, TILE // cell)
    for done, _ in enumerate(in_turn(measure, places), 1):
        progress(done / len(places))
    return cover


def _crests(cover: np.ndarray, box: Box, period: float) -> list[np.ndarray]:
    outer = Box(box.left, box.top, *(_HOP * ceil(side / _HOP) for side in box[2:])).grown(_MARGIN)
    whole, part = Box(0, 0, *cover.shape[::-1]), outer.within(*cover.shape[::-1])
    block = np.zeros(outer[:1:-1], np.float32)
    block[part.inside(outer)] = cover[part.inside(whole)]
    if not block.any():
        return []
    # Blocks share their last line with the next, so that their crests meet.
    wave = _wave(block, period)[Box(box.left, box.top, box.width + 1, box.height + 1).inside(outer)]
    phase = np.ma.array(wave.imag, mask=wave.real < 1e-3 - 0.5 * np.abs(wave))
    crests = contourpy.contour_generator(z=phase, corner_mask=False).lines(0)
    return [np.asarray(crest) + box[:2] for crest in crests if len(crest) > 1]


def _wave(block: np.ndarray, period: float) -> np.ndarray:
    """Complex, with a phase of 0 on the rows."""
    taper = np.sin(np.pi * (np.arange(_WINDOW, dtype=np.float32) + 0.5) / _WINDOW)
    taper = np.outer(taper, taper)
    level = block - cv2.GaussianBlur(block, (0, 0), period)
    spectra = fft.fft2(sliding_window_view(level, taper.shape)[::_HOP, ::_HOP] * taper)
    down, across = np.meshgrid(*[fft.fftfreq(_WINDOW).astype(np.float32)] * 2, indexing="ij")
    radius = np.hypot(down, across)
    band = (radius * period * _SPACINGS[0] < 1) & (radius * period * _SPACINGS[1] > 1)
    power = np.abs(spectra[..., band]) ** 2 * radius[band]
    power = ndimage.gaussian_filter(power / (power.mean(axis=-1, keepdims=True) + 1), (1, 1, 0), truncate=2)
    peaks, coherent = power.argmax(axis=-1), power.max(axis=-1) > _COHERENT
    ky, kx = down[band][peaks[coherent]], across[band][peaks[coherent]]
    side = _one_side(np.arctan2(ky, kx))
    wave = np.zeros(block.shape, np.complex64)
    for (row, column), y, x in zip(np.argwhere(coherent), ky * side, kx * side, strict=True):
        size = np.hypot(y, x)
        along, over = (down * x - across * y) / size, (down * y + across * x) / size - size
        kept = spectra[row, column] * np.exp(-0.5 * ((along * _WINDOW / 1.0) ** 2 + (over / (0.25 * size)) ** 2))
        wave[row * _HOP :, column * _HOP :][:_WINDOW, :_WINDOW] += fft.ifft2(kept) * taper
    return wave


def _one_side(angles: np.ndarray) -> np.ndarray:
    """A wave and its opposite are the same rows. These signs turn all to one side of the rarest direction."""
    tried = np.linspace(0, np.pi, 36, endpoint=False)
    rarest = tried[np.argmin((np.cos(angles - tried[:, None]) ** 16).sum(axis=1))]
    return np.where(np.sin(angles - rarest) < 0, -1, 1).astype(np.float32)


def _planted(crest: shapely.LineString, cover: np.ndarray, period: float) -> Iterator[np.ndarray]:
    """The stretches of a crest that are a row: across gaps, and from its first plant to its last."""
    corners = shapely.get_coordinates(crest)
    passed = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    points = np.column_stack([np.interp(np.arange(0, passed[-1]), passed, each) for each in corners.T])

    def smooth(values: np.ndarray, spacings: float) -> np.ndarray:
        return ndimage.gaussian_filter1d(values, spacings * period, axis=0)

    ahead = smooth(np.gradient(points, axis=0), 0.5)
    heading = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    aside = 0.5 * period * np.column_stack([np.sin(heading), -np.cos(heading)])
    on, left, right = (
        ndimage.map_coordinates(cover, (points + side * aside).T[::-1], np.float32, order=1) / 255
        for side in (0, 1, -1)
    )
    excess = smooth(on - (left + right) / 2, 1 / 8)
    mean = smooth(excess, _ALONG)
    steadiness = mean / np.sqrt(np.maximum(smooth(excess**2, _ALONG) - mean**2, 1e-3))
    wobble = smooth(np.abs(heading - smooth(heading, 2)), _ALONG)
    plants = np.flatnonzero((steadiness > _STEADY + _WOBBLE_COST * wobble) & (on > 0.15))
    for stretch in np.split(plants, np.flatnonzero(np.diff(plants) > _GAP * period) + 1):
        if len(stretch) and stretch[-1] - stretch[0] > _SHORTEST * period:
            yield points[stretch[0] : stretch[-1] + 1]
