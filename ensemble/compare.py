"""A candidate beside the approved version, on the same images."""

from typing import NamedTuple

from pydantic import BaseModel

from core.errors import Conflict
from core.metrics import Scores
from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import Ensemble
from ensemble.scoring import score_pictures
from ingest.build import unseen
from ingest.dataset import TEST, Locate, Manifest
from ingest.pictures import pictures_of

MAX_IMAGES, MAX_FRAMES = 1000, 50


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
    test = pictures_of(candidate.manifest, locate, TEST).at_most(
        MAX_FRAMES if candidate.manifest.frames else MAX_IMAGES
    )
    if approved.manifest != candidate.manifest:
        used = [entry for entry in approved.manifest.entries if entry.split != TEST]
        test = test.only(unseen(test.entries, used, locate))
    if not len(test):
        raise Conflict(f"Version {approved.version} was trained on all of version {candidate.version}'s test images.")

    def side(contender: Contender) -> Side:
        scores = score_pictures(Ensemble(contender.bundle), test)
        return Side(version=contender.version, **scores.model_dump())

    return Comparison(candidate=side(candidate), approved=side(approved))
