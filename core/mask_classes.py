"""Which value in a mask means which class."""

import re
from dataclasses import dataclass

from core.taxonomy import plain, split_names
from cropward_robot.errors import CropwardError

_SOIL = ("soil", "background")


@dataclass(frozen=True)
class MaskClasses:
    """From `carrot=#00ff00,weed=#ff0000` or `weed=1,carrot=2`. Black or 0 is soil, unless it is given a class."""

    names: dict[int, str | None]
    """By value, a colour being 0xRRGGBB. None is soil."""
    colours: bool

    @classmethod
    def parse(cls, text: str) -> "MaskClasses":
        pairs = [re.fullmatch(r"(.+?)\s*=\s*(?:#([0-9a-fA-F]{6})|([0-9]{1,5}))", part) for part in split_names(text)]
        matches = [pair for pair in pairs if pair]
        if not 0 < len(matches) == len(pairs) < 250 or len({bool(pair[2]) for pair in matches}) > 1:
            raise CropwardError(
                f"The mask classes {text!r} cannot be read. Write them all as colours, like "
                "'carrot=#00ff00,weed=#ff0000', or all as numbers, like 'weed=1,carrot=2'."
            )
        names: dict[int, str | None] = {}
        spellings: dict[str, str] = {}
        for name, colour, number in (pair.groups() for pair in matches):
            value = int(colour, 16) if colour else int(number)
            if value in names:
                raise CropwardError(f"The mask classes give {f'#{colour}' if colour else number} twice.")
            names[value] = None if name.casefold() in _SOIL else spellings.setdefault(name.casefold(), plain(name))
        return cls({0: None, **names}, bool(matches[0][2]))

    @property
    def classes(self) -> list[str]:
        return sorted({name for name in self.names.values() if name})
