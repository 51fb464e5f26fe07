"""Score a bundle on a folder or an archive."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core.metrics import Scores
from core.taxonomy import Taxonomy, match_class, role_named
from cropward_robot.bundle import Bundle, Framing
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import CropwardError
from ensemble.scoring import Areas, score_labelled
from ingest.copies import find_copies, joined, thumbnail
from ingest.formats.recognition import Recognised, meant, recognise
from ingest.light import sensor_values
from ingest.sources import open_source


def evaluate(
    ensemble: Ensemble, source: Path, crops: Sequence[str] = (), weeds: Sequence[str] = (), mask_classes: str = ""
) -> tuple[Scores, list[dict[str, str]]]:
    """The scores on every image of a dataset in any format, and the files that were skipped.

    `crops` and `weeds` give the roles of classes that the bundle does not have. Masks are read as those that the
    bundle was trained on, unless `mask_classes` is given.
    """
    decisions, entries, thumbnails = [], [], []
    bundle = ensemble.bundle
    with open_source(source) as files:
        trained_on = bundle.sees.mask_classes if isinstance(bundle.sees, Framing) else ""
        recognised = recognise(files, mask_classes or trained_on, [*bundle.classes, *crops, *weeds])
        reader, (names, taxonomy) = recognised.reader, _classes(recognised, bundle, crops, weeds)
        areas, light = Areas(bundle.classes, taxonomy), sensor_values(files)
        for image in reader:
            if image.mask is None:
                decisions += ensemble.classify([image.pixels])
            else:
                areas.add(ensemble.detect(image.pixels, light.get(image.name)), image.mask)
            entries.append(image.entry(0))
            thumbnails.append(thumbnail(image.pixels))
    if not entries:
        raise reader.nothing_readable()
    entries = recognised.notes.applied(reader.regrouped(entries))
    copies = find_copies(np.array(thumbnails), [entry.digest for entry in entries])
    plants, labels = joined(copies, [entry.plant for entry in entries]), [entry.label for entry in entries]
    if decisions:
        is_crop = np.isin(labels, taxonomy.crops)
        return score_labelled(decisions, [names[each] for each in labels], is_crop, plants), reader.skipped
    if not areas:
        raise CropwardError("The masks show no plant. Check that the mask classes have the masks' values.")
    return areas.scores(plants), reader.skipped


def _classes(
    recognised: Recognised, bundle: Bundle, crops: Sequence[str], weeds: Sequence[str]
) -> tuple[dict[str, str], Taxonomy]:
    """The bundle's name for each class of the dataset, and the classes' roles."""
    names, found, stray = {}, [], []
    for name in recognised.reader.classes:
        role, species = role_named(name) or ("", "")
        # Of `weed: zea mays` and a bundle's crop `zea mays`, the labels know best.
        alike = bundle.crops if role == "crop" else [each for each in bundle.classes if each not in bundle.crops]
        known = meant(name, [*bundle.classes, *crops, *weeds]) or match_class(f"weed: {name}", bundle.classes)
        names[name] = known or match_class(species, alike) or name
        if match_class(names[name], [*bundle.crops, *crops]) or (not known and role == "crop"):
            found.append(name)
        elif not (known or role):
            stray.append(name)
    if stray:
        raise CropwardError(
            f"The bundle has no class {', '.join(map(repr, stray))}. Rename it, or give its role "
            f"with --crops or --weeds. The bundle's classes are: {', '.join(bundle.classes)}."
        )
    return names, Taxonomy(tuple(names), tuple(found))
