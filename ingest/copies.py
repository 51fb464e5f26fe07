"""Find the copies of an image: the same file, or one re-encoded, resized, mirrored or turned by quarters."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

SIDE = 16
_NEIGHBOURS = 4
# Copies' thumbnails differ by under this many grey levels, and by under this share of their own contrast.
_MAX_DIFFERENCE, _MAX_SHARE = 4.0, 0.2
_WEIGHTS = np.array([1, 0.1, 0.1])
"""JPEG keeps colour much less exactly than brightness."""


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """As brightness and two colour differences."""
    return cv2.cvtColor(cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)


def find_copies(thumbnails: np.ndarray, keys: Sequence[str]) -> np.ndarray:
    """A number for each of `keys`, shared by its image's copies. Images with equal keys are known to be copies.

    The last keys need have no thumbnail.
    """
    _, first, inverse = np.unique(np.array(keys), return_index=True, return_inverse=True)
    pairs = [np.stack([np.arange(len(keys)), first[inverse]])]
    chunks = [slice(start, start + 2048) for start in range(0, len(thumbnails), 2048)]
    features = np.concatenate([_turn_invariant(thumbnails[chunk]) for chunk in chunks])
    tree = KDTree(features)
    for chunk in chunks:
        distances, neighbours = tree.query(features[chunk], _NEIGHBOURS, distance_upper_bound=_MAX_DIFFERENCE)
        rows, columns = np.nonzero(np.isfinite(distances))
        near = np.stack([rows + chunk.start, neighbours[rows, columns]])
        near = near[:, near[0] != near[1]]
        pairs.append(near[:, _alike(thumbnails[near[0]], thumbnails[near[1]])])
    return _components(np.concatenate(pairs, axis=1), len(keys))


def joined(numbers: np.ndarray, keys: Sequence[str]) -> np.ndarray:
    """New numbers, shared by those that had one number or have one key. An empty key joins nothing."""
    first: dict[str, int] = {}
    links = [(number, first.setdefault(key, number)) for number, key in zip(numbers.tolist(), keys, strict=True) if key]
    return _components(np.array(links).T, int(numbers.max()) + 1)[numbers] if links else numbers


def _components(links: np.ndarray, count: int) -> np.ndarray:
    return connected_components(coo_array((np.ones(links.shape[1]), tuple(links)), (count, count)))[1]


def _turn_invariant(thumbnails: np.ndarray) -> np.ndarray:
    """Low cosine frequencies, folded so that no turn or mirror changes them.

    Their distance is never more than the root mean square difference between the thumbnails.
    """
    basis = cv2.dct(np.eye(SIDE, dtype=np.float32), flags=cv2.DCT_ROWS).T[:5]
    spectrum = np.abs(basis @ thumbnails[..., 0] @ basis.T) / SIDE
    rows, columns = np.triu_indices(len(basis))
    return (spectrum[:, rows, columns] + spectrum[:, columns, rows]) / 2


def _alike(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left = left.astype(np.float32)
    views = [np.rot90(side, turns, (1, 2)) for side in (right, right[:, ::-1]) for turns in range(4)]
    difference = np.sqrt(np.min([np.square(left - view).mean(axis=(1, 2)) @ _WEIGHTS for view in views], axis=0))
    contrast = np.sqrt(left.var(axis=(1, 2)) @ _WEIGHTS)
    return difference <= np.minimum(_MAX_DIFFERENCE, _MAX_SHARE * contrast)
