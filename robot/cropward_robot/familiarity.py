"""How much a plant is like those that the ensemble was trained on.

A classifier is confident about a species that it never saw. In its embedding, though, such a plant lies far
from the training plants.
"""

from dataclasses import dataclass

import numpy as np

_NEIGHBOURS = 25


@dataclass(frozen=True)
class Familiarity:
    projection: np.ndarray
    """From the joined embeddings to a few dimensions."""
    known: np.ndarray
    """Training plants in those dimensions: first the weeds, then the crops."""
    weeds: int
    floor: float
    """A plant whose likeness is under this is unknown."""
    weed_floor: float
    """So is a weed whose weed probability is under this, which few familiar weeds' is."""

    def likeness(self, embeddings: np.ndarray) -> np.ndarray:
        """For each plant, its mean cosine to the nearest known weeds, and to the nearest known crop."""
        cosines = embeddings @ self.projection @ self.known.T
        count = min(_NEIGHBOURS, 1 + self.weeds // 40)
        likeness = np.empty((len(embeddings), 2), np.float32)
        likeness[:, 0] = np.partition(cosines[:, : self.weeds], -count, axis=1)[:, -count:].sum(axis=1) / count
        likeness[:, 1] = cosines[:, self.weeds :].max(axis=1)
        return likeness


def join(embeddings: list[np.ndarray]) -> np.ndarray:
    """The members' embeddings side by side, each with an equal say, as rows of length one."""
    lengths = (np.sqrt(np.einsum("ij,ij->i", each, each) * len(embeddings)) + 1e-9 for each in embeddings)
    return np.concatenate([each / length[:, None] for each, length in zip(embeddings, lengths, strict=True)], axis=1)
