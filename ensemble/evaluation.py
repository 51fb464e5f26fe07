"""Score a bundle on labelled images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core.metrics import Scores, score
from core.taxonomy import match_class
from cropward_robot.ensemble import Decision, Ensemble
from cropward_robot.errors import CropwardError
from ingest.copies import find_copies, thumbnail
from ingest.dataset import Images
from ingest.folders import ClassFolders
from ingest.sources import open_source


def score_decisions(decisions: Sequence[Decision], images: Images) -> Scores:
    return _score(decisions, [entry.label for entry in images.entries], images.is_crop, images.groups)


def evaluate(
    ensemble: Ensemble, source: Path, crops: Sequence[str] = (), weeds: Sequence[str] = ()
) -> tuple[Scores, list[dict[str, str]]]:
    """The scores on a folder or archive of class folders, and the files that were skipped.

    `crops` and `weeds` give the roles of classes that the bundle does not have.
    """
    decisions, labels, digests, thumbnails = [], [], [], []
    bundle = ensemble.bundle
    with open_source(source) as files:
        folders = ClassFolders(files)
        names = {name: match_class(name, [*bundle.classes, *crops, *weeds]) for name in folders.classes}
        if stray := [name for name, match in names.items() if match is None]:
            raise CropwardError(
                f"The bundle has no class {', '.join(map(repr, stray))}. Rename the folder, or give its role "
                f"with --crops or --weeds. The bundle's classes are: {', '.join(bundle.classes)}."
            )
        for image in folders:
            decisions += ensemble.classify([image.pixels])
            labels.append(str(names[image.label]))
            digests.append(image.digest)
            thumbnails.append(thumbnail(image.pixels))
    if not decisions:
        raise folders.nothing_readable()
    is_crop = np.array([match_class(label, [*bundle.crops, *crops]) is not None for label in labels])
    return _score(decisions, labels, is_crop, find_copies(np.array(thumbnails), digests)), folders.skipped


def _score(decisions: Sequence[Decision], labels: Sequence[str], is_crop: np.ndarray, plants: np.ndarray) -> Scores:
    right = np.array([decision.label == label for decision, label in zip(decisions, labels, strict=True)])
    return score(right, is_crop, np.array([decision.group for decision in decisions]), plants)
