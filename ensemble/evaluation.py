"""Score a bundle on a folder or an archive."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core.metrics import Scores
from core.taxonomy import Taxonomy, match_class
from cropward_robot.bundle import Framing
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import CropwardError
from ensemble.scoring import Areas, score_labelled
from ingest.build import reader_of
from ingest.copies import find_copies, thumbnail
from ingest.light import sensor_values
from ingest.sources import open_source


def evaluate(
    ensemble: Ensemble, source: Path, crops: Sequence[str] = (), weeds: Sequence[str] = (), mask_classes: str = ""
) -> tuple[Scores, list[dict[str, str]]]:
    """The scores on class folders or on frames with masks, and the files that were skipped.

    `crops` and `weeds` give the roles of classes that the bundle does not have. Masks are read as those that the
    bundle was trained on, unless `mask_classes` is given.
    """
    decisions, labels, digests, thumbnails = [], [], [], []
    bundle = ensemble.bundle
    with open_source(source) as files:
        reader = reader_of(
            files, mask_classes or (bundle.sees.mask_classes if isinstance(bundle.sees, Framing) else "")
        )
        names = {name: match_class(name, [*bundle.classes, *crops, *weeds]) for name in reader.classes}
        if stray := [name for name, match in names.items() if match is None]:
            raise CropwardError(
                f"The bundle has no class {', '.join(map(repr, stray))}. Rename it, or give its role "
                f"with --crops or --weeds. The bundle's classes are: {', '.join(bundle.classes)}."
            )
        taxonomy = Taxonomy(tuple(names), tuple(name for name in names if match_class(name, [*bundle.crops, *crops])))
        areas, light = Areas(bundle.classes, taxonomy), sensor_values(files)
        for image in reader:
            if image.mask is None:
                decisions += ensemble.classify([image.pixels])
                labels.append(image.label)
            else:
                areas.add(ensemble.detect(image.pixels, light.get(image.name)), image.mask)
            digests.append(image.digest)
            thumbnails.append(thumbnail(image.pixels))
    if not digests:
        raise reader.nothing_readable()
    copies = find_copies(np.array(thumbnails), digests)
    if decisions:
        is_crop = np.isin(labels, taxonomy.crops)
        return score_labelled(decisions, [str(names[each]) for each in labels], is_crop, copies), reader.skipped
    if not areas:
        raise CropwardError("The masks show no plant. Check that the mask classes have the masks' values.")
    return areas.scores(copies), reader.skipped
