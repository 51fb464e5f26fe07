"""What is searched: an architecture, its input size and its training recipe."""

from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from core.spec import Family
from cropward_robot.errors import CropwardError

PRETRAINED = {
    "mobilenetv4": "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3": "timm/mobilenetv3_small_100.lamb_in1k",
}

CHOICES: dict[str, list[Any]] = {
    "family": list(get_args(Family)),
    "side": [32, 48, 64, 80, 96, 112, 128],
    "width": [2, 4, 8, 12, 16, 20, 24, 32, 48],
    "depth": [0, 1, 2, 3, 4],
    "frozen": [0, 1, 2, 3],
    "learning_rate": [0.001, 0.002, 0.003, 0.005, 0.008],
    "zoom": [0.1, 0.25, 0.4],
}


@dataclass(frozen=True)
class Candidate:
    family: str
    side: int
    """Of the input, in pixels."""
    width: int
    """Channels of the first layer. A pretrained trunk's are fixed, and this sets its last layer's."""
    depth: int
    """Layers or blocks beyond the family's fewest."""
    frozen: int = 0
    """How many of a pretrained trunk's first stages are not trained."""
    learning_rate: float = 0.005
    zoom: float = 0.25
    """How far augmentation zooms."""

    @classmethod
    def parse(cls, values: dict[str, Any]) -> "Candidate":
        """From a user's description, which may be a member's with all its other keys."""
        given = {each.name: values.get(each.name, each.default) for each in fields(cls)}
        for name, value in given.items():
            if value not in CHOICES[name]:
                raise CropwardError(f"An architecture's {name} must be one of {CHOICES[name]}.")
        if given["frozen"] and given["family"] not in PRETRAINED:
            raise CropwardError("Only a pretrained family can have frozen stages.")
        return cls(**{name: CHOICES[name][CHOICES[name].index(value)] for name, value in given.items()})

    @property
    def pretrained(self) -> bool:
        return self.family in PRETRAINED

    def stepped(self, name: str, steps: int) -> "Candidate":
        """With one setting moved along its choices, as far as they go."""
        if name == "frozen" and not self.pretrained:
            return self
        choices = CHOICES[name]
        place = min(max(choices.index(getattr(self, name)) + steps, 0), len(choices) - 1)
        return replace(self, **{name: choices[place]})

    def __str__(self) -> str:
        return f"{self.family} w{self.width} d{self.depth} {self.side}px"
