"""Which classes there are, and which of them are crops."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cropward_robot.errors import CropwardError


def plain(name: str) -> str:
    """One spelling for a name: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).strip()


@lru_cache(maxsize=4096)
def as_typed(name: str) -> str:
    """What is the same however a name is typed: `Sugar_beet`, `sugar beet.` and `SUGAR-BEET`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip(". ") or name


def match_class(name: str, classes: Iterable[str]) -> str | None:
    """The class that `name` means, whatever its letter case."""
    return next((known for known in classes if known.casefold() == plain(name).casefold()), None)


def role_named(name: str) -> tuple[str, str] | None:
    """The role and the species in a name as WeedCOCO writes it, like `crop: daucus carota` or `weed`."""
    found = re.fullmatch(r"(crop|weed)(?:\s*:\s*(.*)| \(.*\))?", name, re.IGNORECASE)
    return (found[1].lower(), found[2] or "") if found else None


@dataclass(frozen=True)
class Taxonomy:
    """A model has one output for each class, in this order, and a last one for `unknown`."""

    classes: tuple[str, ...]
    crops: tuple[str, ...]

    @classmethod
    def of(cls, classes: Iterable[str], crop_names: Iterable[str]) -> "Taxonomy":
        """The named classes are crops and the rest are weeds. There must be some of each."""
        known = tuple(sorted(set(classes)))
        listing = f"The classes are: {', '.join(known)}."
        matches = {name: match_class(name, known) for name in crop_names}
        if not matches:
            raise CropwardError(
                f"No crop class was named. Name at least one, with --crops (the field crops). {listing}"
            )
        if missing := [name for name, match in matches.items() if match is None]:
            raise CropwardError(f"No class matches the crop name {', '.join(map(repr, missing))}. {listing}")
        crops = tuple(name for name in known if name in matches.values())
        if crops == known:
            raise CropwardError(f"There is no weed class: every class is a crop. Add weed images. {listing}")
        return cls(known, crops)

    @property
    def is_crop(self) -> np.ndarray:
        return np.array([name in self.crops for name in self.classes])

    @property
    def outputs(self) -> int:
        return len(self.classes) + 1


def split_names(text: str) -> list[str]:
    """The names in a comma-separated list."""
    return [plain(name) for name in text.split(",") if name.strip()]
