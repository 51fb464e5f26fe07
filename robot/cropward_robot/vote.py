"""The members' vote. A class is its number, and the number after the last class is `unknown`."""

from collections.abc import Mapping, Sequence

RULES = ("group", "paper")


def vote(answers: Sequence[int], likeliest: int, is_crop: Sequence[bool], rule: str) -> int:
    """The ensemble's answer, from each member's and from the class that is likeliest over them all.

    Jiang et al.'s rule, `paper`: a class that all name, or else a crop that most name, or else unknown.
    The rule `group` adds that members who all name weeds need not agree on which: the plant goes either way.
    """
    unknown = len(is_crop)
    most = max(answers, key=answers.count)
    votes = answers.count(most)
    if votes == len(answers) or (most != unknown and is_crop[most] and 2 * votes > len(answers)):
        return most
    if rule == "group" and all(each != unknown and not is_crop[each] for each in (*answers, likeliest)):
        return likeliest
    return unknown


class CropCount:
    """The paper's rule for a field whose crops are counted: a mere majority stands only while some are missing."""

    def __init__(self, missing: Mapping[str, int]) -> None:
        self._missing = dict(missing)

    def admits(self, crop: str, unanimous: bool) -> bool:
        """Whether a plant counts as this crop. If so, one fewer is missing."""
        if crop not in self._missing:
            return True
        if self._missing[crop] <= 0 and not unanimous:
            return False
        self._missing[crop] -= 1
        return True
