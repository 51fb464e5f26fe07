"""A candidate beside the approved version, on the same images."""

from typing import NamedTuple

from pydantic import BaseModel

from core.errors import Conflict
from core.metrics import Scores
from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import Ensemble
from ensemble.evaluation import score_decisions
from ingest.build import unseen
from ingest.dataset import TEST, Images, Locate, Manifest

MAX_IMAGES = 1000


class Contender(NamedTuple):
    version: int
    bundle: Bundle
    manifest: Manifest


class Side(Scores):
    version: int


class Comparison(BaseModel):
    candidate: Side
    approved: Side


def compare(candidate: Contender, approved: Contender, locate: Locate) -> Comparison:
    """On the candidate's test images, less those that the approved version used for anything but testing."""
    test = candidate.manifest.images(locate, TEST).at_most(MAX_IMAGES)
    if approved.manifest != candidate.manifest:
        used = [entry for entry in approved.manifest.entries if entry.split != TEST]
        test = Images(test.taxonomy, unseen(test.entries, used, locate), locate)
    if not len(test):
        raise Conflict(f"Version {approved.version} was trained on all of version {candidate.version}'s test images.")

    def side(contender: Contender) -> Side:
        scores = score_decisions(Ensemble(contender.bundle).classify(test), test)
        return Side(version=contender.version, **scores.model_dump())

    return Comparison(candidate=side(candidate), approved=side(approved))
