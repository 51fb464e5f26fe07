"""What an ensemble answers."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

Box = tuple[int, int, int, int]


class Decision(NamedTuple):
    label: str
    """The likeliest class. It is always a class of the dataset, so act on `action` and not on this."""
    group: str
    """`crop`, `weed`, or `unknown` whenever there is doubt."""
    action: str
    """`remove` for the group `weed`, and `keep` for the others."""
    confidence: float
    """The members' mean probability for `label`."""

    @classmethod
    def of(cls, label: str, group: str, confidence: float) -> "Decision":
        return cls(label, group, "remove" if group == "weed" else "keep", round(float(confidence), 4))


class Plant(NamedTuple):
    """A decision with its place in the frame, in pixels."""

    box: Box
    """Left, top, right, bottom. A weed's box may reach over a crop: treat its `centre`, or by the mask."""
    centre: tuple[int, int]
    """The x and y that lie deepest inside it. A weed's is always in the treatment mask."""
    label: str
    group: str
    action: str
    confidence: float


class Plants(list[Plant]):
    """The plants of a frame."""

    def __init__(self, plants: Iterable[Plant], numbers: np.ndarray, frame: np.ndarray) -> None:
        """`numbers` is `instances` at any resolution."""
        super().__init__(plants)
        self._numbers, self._size = numbers, frame.shape[1::-1]
        self._treatments = np.array([0, *(255 * (plant.action == "remove") for plant in self)], np.uint8)

    @cached_property
    def mask(self) -> np.ndarray:
        """Of the frame's size: 255 where to treat, and 0 elsewhere."""
        return cv2.resize(self._treatments[self._numbers], self._size, interpolation=cv2.INTER_NEAREST_EXACT)

    @cached_property
    def instances(self) -> np.ndarray:
        """Of the frame's size: at each pixel its plant's place in the list, counted from 1, or 0."""
        return cv2.resize(self._numbers, self._size, interpolation=cv2.INTER_NEAREST_EXACT)
