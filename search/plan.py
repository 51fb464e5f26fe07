"""What a cap and a budget allow, and where a search starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf, sqrt
from typing import NamedTuple

from core.spec import PAPER_FAMILIES, SearchSpec
from cropward_robot.errors import CropwardError
from search.families import size
from search.space import CHOICES, PRETRAINED, Candidate

BASELINES = ("ResNet18", "DenseNet201", "InceptionV3", "VGG19", "Xception", "ResNet152V2")

# The least that two cores need: to load TensorFlow, to train and export a member, to score an image,
# and to build a baseline and take a few steps.
_START_SECONDS, MEMBER_SECONDS, _IMAGE_SECONDS, _BASELINE_SECONDS = 15, 3.3, 0.0003, 60

# The first three are the team of a short search.
_STARTERS = (
    Candidate("mobilenetv4", 96, 32, 3, frozen=2, learning_rate=0.003),
    Candidate("mobilenetv4", 96, 32, 4, frozen=2, learning_rate=0.003),
    Candidate("mobilenetv4", 112, 48, 2, frozen=2, learning_rate=0.003),
    Candidate("mobilenetv3", 96, 32, 4, frozen=2, learning_rate=0.003),
    Candidate("conv", 80, 16, 2),
    Candidate("dilated", 80, 16, 1),
    Candidate("vanilla", 80, 16, 1),
    Candidate("residual", 80, 16, 1),
)
_STEP_COST = 5
"""A training step's work on one image, over its forward pass at the measured speed."""
_LEAST_EPOCHS = 8
_PRETRAINED_SECONDS = 9
"""With less for each member, setting a pretrained trunk up and exporting it leave no time to train it."""
_SEARCH_SHARE = 0.3
_SETUP_SECONDS = 2.5


@dataclass(frozen=True)
class Limits:
    max_params: int
    outputs: int
    """Of the dataset with the most classes: what fits there fits on all."""
    max_work: float = inf

    def admit(self, candidate: Candidate) -> bool:
        params, work = size(candidate, self.outputs)
        return params <= self.max_params and work <= self.max_work

    def fit(self, candidate: Candidate) -> Candidate | None:
        """The candidate, cut down as little as it takes."""
        while not self.admit(candidate):
            cuts = ["depth", "width"] if candidate.pretrained or candidate.width <= 8 else ["width", "depth"]
            if size(candidate, self.outputs).params <= self.max_params:
                cuts.insert(0 if candidate.side > 48 else 2, "side")
            smaller = (candidate.stepped(name, -1) for name in cuts)
            cut = next((each for each in smaller if each != candidate), None)
            if cut is None or (cut.pretrained and cut.width < 8):
                return None
            candidate = cut
        return candidate


def require_possible(spec: SearchSpec, classes: int, images: Sequence[int]) -> None:
    """Refuse a search that no machine could carry out. `classes` is the most that a dataset has."""
    for family in spec.families or PAPER_FAMILIES:
        starter = next(each for each in _STARTERS if each.family == family)
        smallest = replace(starter, depth=0, width=8 if starter.pretrained else CHOICES["width"][0])
        if (least := size(smallest, classes + 1).params) > spec.max_params:
            raise CropwardError(
                f"max_params of {spec.max_params:,} is too small: the smallest {family} model for {classes} "
                f"classes has {least:,} parameters. Raise the cap."
            )
    for candidate in map(Candidate.parse, spec.architectures or ()):
        if (params := size(candidate, classes + 1).params) > spec.max_params:
            raise CropwardError(f"{candidate} has {params:,} parameters, over max_params of {spec.max_params:,}.")
    each = sum(spec.members * MEMBER_SECONDS + count * _IMAGE_SECONDS for count in images)
    baselines = len(images) * len(BASELINES) * _BASELINE_SECONDS if spec.study else 0
    least = ceil(_START_SECONDS + len(spec.configurations) * each + baselines)
    if spec.budget_seconds < least:
        raise CropwardError(
            f"A budget of {spec.budget_seconds:g} s is too short: this search needs at least {least} s to "
            "train, export and test its ensembles. Raise the budget."
        )


def starters(families: Sequence[str], limits: Limits, work_for_each_image: float) -> list[Candidate]:
    """Known good candidates within the limits, at an input size that leaves time for enough epochs.

    `work_for_each_image` is what a member can spend on each training image, over all its epochs.
    """
    found = []
    for candidate in (each for each in _STARTERS if each.family in families):
        affordable = work_for_each_image / (_STEP_COST * _LEAST_EPOCHS)
        while size(candidate, limits.outputs).work > affordable and candidate.side > 48:
            candidate = candidate.stepped("side", -1)
        found.append(limits.fit(candidate))
    return [candidate for candidate in dict.fromkeys(found) if candidate]


def usable_families(spec: SearchSpec, weights: set[str], seconds_each: float) -> list[str]:
    """Those asked for; or else all whose `weights` are at hand and that `seconds_each` member leaves time for."""
    missing = [family for family, repository in PRETRAINED.items() if repository not in weights]
    asked = [*(spec.families or ()), *(each["family"] for each in spec.architectures or ())]
    if absent := [PRETRAINED[family] for family in asked if family in missing]:
        raise CropwardError(
            f"The weights {absent[0]} could not be loaded. Put them in the folder CROPWARD_WEIGHTS, or leave that "
            "family out."
        )
    left_out = missing if seconds_each >= _PRETRAINED_SECONDS else list(PRETRAINED)
    return asked or [family for family in CHOICES["family"] if family not in left_out]


def first_tries(spec: SearchSpec, known: list[Candidate], earlier: list[Candidate]) -> list[Candidate]:
    """A team of the `known` starters, then what did well in `earlier` searches, then the other starters."""
    if spec.families:
        families = [each.family for each in known]
        known = sorted(known, key=lambda each: families.index(each.family) != known.index(each))
    return [*known[: spec.members], *earlier, *known[spec.members :]]


class Halving(NamedTuple):
    """A first rung of many short trials, and a second that goes on with the best of them."""

    rung_seconds: float
    trial_seconds: float
    """Of training in the first rung, over all the datasets."""
    survivors: int


def halving(seconds: float, lanes: int, datasets: int, members: int) -> Halving | None:
    """None when `seconds` is too short to try clearly more candidates than there are members."""
    rung = _SEARCH_SHARE * seconds / 2
    trial = max(0.75 * sqrt(2 * rung * lanes), 5 * datasets)
    trials = int(rung * lanes / (trial + _SETUP_SECONDS * datasets))
    if trials < members + 3:
        return None
    return Halving(rung, trial, max(members + 1, min(trials // 3, 8)))


def shares(train_sizes: Sequence[int]) -> list[float]:
    """How time is divided between datasets. A large one needs more, but fewer epochs."""
    roots = [sqrt(count) for count in train_sizes]
    return [root / sum(roots) for root in roots]
