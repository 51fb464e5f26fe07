"""Training as plain values, so that any worker can be asked for it and any other can go on from it."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from core.spec import Configuration
from search.space import Candidate


@dataclass(frozen=True)
class Lesson:
    """One model on one dataset."""

    candidate: Candidate
    number: int
    """With the search's seed, it sets the first weights and the sample of the data."""
    task: str
    configuration: Configuration
    digest: str | None = None
    """Of the checkpoint to go on from."""
    points: int = 1
    """To add to its curves."""


@dataclass(frozen=True)
class Order:
    """Lessons that run side by side.

    A `trial` trains for `seconds` once it is set up. A `rung` is over after `seconds`. `members` are exported by
    then too, with time left to score `scored_images`.
    """

    kind: Literal["trial", "rung", "members"]
    seconds: float
    lessons: tuple[Lesson, ...]
    pace: float = 0
    """The first trial's seconds for an image."""
    epochs: float | None = None
    scored_images: int = 0


@dataclass
class Learnt:
    """What came of a lesson."""

    worker: str
    curves: dict[str, list[float]]
    params: int
    seconds: float
    images_seen: int
    seconds_per_image: float
    probabilities: np.ndarray
    """On the validation images."""
    exports: Sequence[tuple[bytes, str, np.ndarray, float]] = ()
    """Each a model, its precision, its probabilities and the seconds that they took."""
    digest: str = field(default="", init=False)

    def to_bytes(self, variables: Sequence[np.ndarray], owner: str) -> bytes:
        """`owner` keeps two jobs from sharing a checkpoint, which either might delete."""
        plain = {name: value for name, value in vars(self).items() if name not in ("probabilities", "digest")}
        plain["exports"] = [(precision, seconds) for _, precision, _, seconds in self.exports]
        arrays = {"about": np.array(json.dumps(plain)), "owner": np.array(owner), "probabilities": self.probabilities}
        for place, (model, _, probabilities, _) in enumerate(self.exports):
            arrays |= {f"model_{place}": np.frombuffer(model, np.uint8), f"answers_{place}": probabilities}
        buffer = io.BytesIO()
        np.savez(buffer, *variables, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def parse(cls, content: bytes) -> tuple["Learnt", list[np.ndarray]]:
        """With the variables of the model and its optimiser."""
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            plain = json.loads(arrays["about"].item())
            plain["exports"] = [
                (arrays[f"model_{place}"].tobytes(), precision, arrays[f"answers_{place}"], seconds)
                for place, (precision, seconds) in enumerate(plain["exports"])
            ]
            variables = [arrays[name] for name in arrays.files if name.startswith("arr_")]
            return cls(**plain, probabilities=arrays["probabilities"]), variables


class Crew(Protocol):
    """The workers that train for a search."""

    def now(self) -> float:
        """The seconds of the budget that are used."""

    def lanes(self) -> dict[str, int]:
        """Of each worker that takes orders now, by its name."""

    def run(self, order: Order, worker: str) -> list[Learnt]:
        """On that worker; or, if it is lost, on another."""

    def spread(self, order: Order) -> list[Learnt]:
        """Over all the workers."""
