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
    Candidate("mobilenetv4", 112, 32, 3, frozen=1, learning_rate=0.003),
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
_WORK_FOR_EACH_PARAMETER = 130
"""Without a latency cap, this keeps three members under the default cap to about 0.5 ms a plant."""
_SEARCH_SHARE = 0.3
_SETUP_SECONDS = 2.5


@dataclass(frozen=True)
class Limits:
    max_params: int
    outputs: int
    """Of the dataset with the most classes: what fits there fits on all."""
    max_work: float = inf
    frame_outputs: int = 0
    """The same for the datasets of frames, if there are any."""

    @classmethod
    def of(cls, spec: SearchSpec, datasets: Sequence[tuple[int, bool]]) -> "Limits":
        """From each dataset's number of classes, and whether it is of frames."""
        work = inf if spec.max_latency_ms else _WORK_FOR_EACH_PARAMETER * max(spec.max_params, 300_000)
        outputs = max((classes + 1 for classes, frames in datasets if not frames), default=0)
        frame_outputs = max((classes + 2 for classes, frames in datasets if frames), default=0)
        return cls(spec.max_params, outputs, work, frame_outputs)

    def params(self, candidate: Candidate) -> int:
        """The most that it has on any dataset."""
        in_frames = size(candidate, self.frame_outputs, frames=True).params if self.frame_outputs else 0
        return max(size(candidate, self.outputs).params, in_frames)

    def admit(self, candidate: Candidate) -> bool:
        # A frame is run whole, so there a smaller input saves nothing.
        timed = replace(candidate, side=max(candidate.side, 112)) if self.frame_outputs else candidate
        return self.params(candidate) <= self.max_params and size(timed, self.outputs).work <= self.max_work

    def fit(self, candidate: Candidate) -> Candidate | None:
        """The candidate, cut down as little as it takes."""
        while not self.admit(candidate):
            shallower = candidate.width <= 8 or (candidate.pretrained and not self.frame_outputs)
            cuts = ["depth", "width"] if shallower else ["width", "depth"]
            if self.params(candidate) <= self.max_params and not self.frame_outputs:
                cuts.insert(0 if candidate.side > 48 else 2, "side")
            smaller = (candidate.stepped(name, -1) for name in cuts)
            cut = next((each for each in smaller if each != candidate), None)
            if cut is None or (cut.pretrained and cut.width < 8):
                return None
            candidate = cut
        return candidate


def require_possible(spec: SearchSpec, limits: Limits, images: Sequence[int]) -> None:
    """Refuse a search that no machine could carry out. `images` are each dataset's."""
    if limits.frame_outputs and (spec.study or spec.max_latency_ms or spec.vote == "paper"):
        raise CropwardError(
            "study, max_latency_ms and the paper's vote are for single plants. Leave them out for frames."
        )
    for family in spec.families or PAPER_FAMILIES:
        starter = next(each for each in _STARTERS if each.family == family)
        smallest = replace(starter, depth=0, width=8 if starter.pretrained else CHOICES["width"][0])
        if (least := limits.params(smallest)) > spec.max_params:
            raise CropwardError(
                f"max_params of {spec.max_params:,} is too small: the smallest {family} model for these "
                f"classes has {least:,} parameters. Raise the cap."
            )
    for candidate in map(Candidate.parse, spec.given):
        if (params := limits.params(candidate)) > spec.max_params:
            raise CropwardError(f"{candidate} has {params:,} parameters, over max_params of {spec.max_params:,}.")
    if spec.candidates and len(set(map(Candidate.parse, spec.candidates))) < spec.members:
        raise CropwardError(f"There are fewer different candidates than the {spec.members} members. Give more.")
    each = sum(spec.members * MEMBER_SECONDS + count * _IMAGE_SECONDS for count in images)
    baselines = len(images) * len(BASELINES) * _BASELINE_SECONDS if spec.study else 0
    trials = len(images) * spec.members * _SETUP_SECONDS if spec.candidates else 0
    least = ceil(_START_SECONDS + len(spec.configurations) * each + baselines + trials)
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


def usable_families(spec: SearchSpec, weights: set[str], seconds_each: float, frames: bool) -> list[str]:
    """Those asked for; or else all whose `weights` are at hand and that `seconds_each` member leaves time for."""
    missing = [family for family, repository in PRETRAINED.items() if repository not in weights]
    asked = [*(spec.families or ()), *(each["family"] for each in spec.given)]
    if absent := [PRETRAINED[family] for family in asked if family in missing]:
        raise CropwardError(
            f"The weights {absent[0]} could not be loaded. Put them in the folder CROPWARD_WEIGHTS, or leave that "
            "family out."
        )
    left_out = missing if seconds_each >= _PRETRAINED_SECONDS else list(PRETRAINED)
    if frames:  # Its excitation pools over the whole input, which in a frame is not what it was in a patch.
        left_out = [*left_out, "mobilenetv3"]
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
    second_seconds: float
    trial_epochs: float | None = None


def halving(seconds: float, lanes: int, datasets: int, members: int) -> Halving | None:
    """None when `seconds` is too short to try clearly more candidates than there are members."""
    rung = _SEARCH_SHARE * seconds / 2
    trial = max(0.75 * sqrt(2 * rung * lanes), 5 * datasets)
    trials = int(rung * lanes / (trial + _SETUP_SECONDS * datasets))
    if trials < members + 3:
        return None
    return Halving(rung, trial, _survivors(trials, members), rung)


def halving_of(trials: int, seconds: float, lanes: int, datasets: int, members: int) -> Halving:
    """For a fixed number of trials."""
    rung = max(seconds, 0) / 2
    # Trials run over their time by their handicap, and by the scoring.
    trial = max((rung / ceil(trials / lanes) - _SETUP_SECONDS * datasets) / 1.5, 0.5)
    return Halving(rung, trial, _survivors(trials, members), _SEARCH_SHARE * rung)


def _survivors(trials: int, members: int) -> int:
    return max(members + 1, min(trials // 3, 8))


def shares(train_sizes: Sequence[int]) -> list[float]:
    """How time is divided between datasets. A large one needs more, but fewer epochs."""
    roots = [sqrt(count) for count in train_sizes]
    return [root / sum(roots) for root in roots]
