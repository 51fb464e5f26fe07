"""A new version from an old one's members and more labelled images, with no training."""

from dataclasses import replace
from itertools import cycle

from core.taxonomy import match_class
from cropward_robot.errors import CropwardError
from ensemble.assess import assess
from ensemble.assessment import Target
from ensemble.outcome import EnsembleOutcome
from ensemble.report import render
from ingest.build import unseen
from ingest.dataset import CALIBRATION, TEST, TRAIN, VALIDATION, Locate, Manifest
from ingest.formats.boxes import FRAME
from store import datasets
from store.database import get
from store.tables import Dataset, Version
from worker.attempt import Attempt
from worker.registration import Pending, beside_approved, register


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    with store.reading() as db:
        version = get(db, Version, request["version"])
        dataset, added = datasets.ready(db, request["dataset"])
        related = dataset.name == get(db, Dataset, version.dataset_id).name
    attempt.report(0.1, "Finding the images that the version has not seen")
    manifest = _extended(store.manifest(version.manifest), store.manifest(added), related, store.blobs.path)

    attempt.report(0.4, "Calibrating and testing")
    bundle, figures = store.bundle(version), version.details["figures"]
    bundle = replace(bundle, about={**bundle.about, "recalibrated_from": version.number})
    target = Target(figures["max_ckr"], figures["min_weed_removal"])
    assessment = assess(bundle, manifest, store.blobs.path, target, doubts=False)
    outcome = EnsembleOutcome(version.model, assessment)
    outcome.comparison = beside_approved(store, outcome, manifest)
    candidate = Pending(outcome, version.dataset_id, store.blobs.put(manifest.to_bytes()))
    register(attempt, [candidate], lambda: render([outcome]))


def _extended(seen: Manifest, added: Manifest, related: bool, locate: Locate) -> Manifest:
    """New test images stay test images, and every other new crop calibrates. New frames go half and half.

    If they are `related`, as versions of one dataset, their plants and groups of one name are the same.
    """
    if (added.frames or seen.frames) and (added.frames, added.taxonomy) != (seen.frames, seen.taxonomy):
        kind = "frames with masks" if seen.frames else "single plants"
        raise CropwardError(f"The version needs {kind}, of its classes: {', '.join(seen.taxonomy.classes)}.")
    labels = {name: match_class(name, seen.taxonomy.classes) for name in added.taxonomy.classes}
    for name, label in labels.items():
        if label is None or (name in added.taxonomy.crops) != (label in seen.taxonomy.crops):
            raise CropwardError(
                f"The version has no {'crop' if name in added.taxonomy.crops else 'weed'} class {name!r}; a new "
                f"class or role needs a new search. Its classes are: {', '.join(seen.taxonomy.classes)}."
            )
    new = unseen(added.entries, seen.entries, locate)
    trained = {entry.origin for entry in seen.entries if entry.split in (TRAIN, VALIDATION)} - {""}
    plants = {entry.plant for entry in seen.entries} - {""}
    new = [
        entry
        for entry in new
        # A frame is named by its digest, so that name holds in any dataset.
        if not ((related or entry.origin.startswith(FRAME)) and (entry.origin in trained or entry.plant in plants))
    ]
    if seen.frames:
        halves = dict(zip(sorted({entry.origin or entry.group for entry in new}), cycle((TEST, CALIBRATION))))
        fresh = [entry._replace(split=halves[entry.origin or entry.group]) for entry in new]
    else:
        fresh = [
            entry._replace(label=str(labels[entry.label]), split=TEST if entry.split == TEST else CALIBRATION)
            for entry in new
            if entry.split == TEST or entry.label in added.taxonomy.crops
        ]
    if not any("crop" in seen.roles(entry.label) for entry in fresh):
        raise CropwardError(
            "The version has already seen every crop in that dataset, or its group. Add new images of crops."
        )
    return replace(seen, entries=(*seen.entries, *fresh), auto_labelled=seen.auto_labelled or added.auto_labelled)
