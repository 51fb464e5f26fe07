"""A flight's model as a file: weights in safetensors, for a network that is ours. Nothing in it is code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field
from safetensors import safe_open
from safetensors.numpy import save

from core.errors import TooLarge
from core.flight import MODEL_FILE
from cropward_robot.errors import CropwardError

MAX_BYTES = 128 * 2**20


class About(BaseModel):
    format: Literal[1] = 1
    method: Literal["default", "paper"]
    bands: Annotated[tuple[str, ...], Field(min_length=1, max_length=6)]
    spacing: float = Field(ge=8, le=100)
    """Pixels from row to row, as the network sees them."""


@dataclass(frozen=True)
class ModelFile:
    about: About
    weights: list[np.ndarray]

    def to_bytes(self) -> bytes:
        tensors = {f"{number:04}": np.ascontiguousarray(each) for number, each in enumerate(self.weights)}
        return save(tensors, {"cropward": self.about.model_dump_json()})

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        if path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"The model is over the limit of {MAX_BYTES:,} bytes.")
        try:
            with safe_open(path, "np") as file:
                about = About.model_validate(json.loads(file.metadata()["cropward"]))
                weights = [file.get_tensor(name) for name in sorted(file.keys())]
        except Exception:  # Its errors have no base class of their own.
            raise not_a_model() from None
        if not all(np.isfinite(each).all() for each in weights):
            raise not_a_model()
        return cls(about, weights)


def not_a_model() -> CropwardError:
    return CropwardError(f"The model is not a {MODEL_FILE} that this release's `cropward map` can read, or is damaged.")
