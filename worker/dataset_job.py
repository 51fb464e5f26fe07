"""Make a dataset version: of an uploaded archive, which is this job, or of pictures that another job has in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.taxonomy import match_class
from ingest.build import Built, build_dataset, build_from_pictures
from ingest.dataset import Entry
from ingest.formats.masks import mask_values
from ingest.formats.recognition import UnnamedMasks, recognise
from ingest.reading import Picture
from ingest.sources import open_source
from store import datasets
from store.database import Session, Store, get
from store.tables import Dataset, Job
from worker.attempt import Attempt

_PACK = Path("pack")


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    with store.reading() as db:
        dataset = get(db, Dataset, request["dataset"])
    if request.get("draft"):
        _list_classes(attempt, dataset)
        return
    after, earlier = _earlier(store, dataset.name)
    built = build_dataset(
        store.blobs.path(dataset.archive),
        request["crops"],
        _PACK,
        mask_classes=request["mask_classes"],
        seed=request["seed"],
        earlier=earlier,
        locate=store.blobs.path,
        progress=lambda share: attempt.report(0.9 * share, "Reading the images"),
    )
    attempt.report(0.9, "Storing the dataset")
    stored = _store(store, built)
    with attempt.writing() as (db, job):
        dataset = datasets.complete(db, dataset.id, after, *stored)
        job.result = {"dataset": dataset.id, "version": dataset.version}


def _list_classes(attempt: Attempt, dataset: Dataset) -> None:
    """From the names and label files alone, so a large archive is soon ready to have its crops marked."""
    request = attempt.job.request
    with attempt.store.reading() as db:
        last = datasets.latest(db, dataset.name)
    usual = request["crops"] or (last and last.summary or {}).get("crops", [])
    found: dict[str, Any] = {"format": "masks", "classes": [], "crops": [], "mask_classes": None}
    with open_source(attempt.store.blobs.path(dataset.archive)) as files:
        try:
            recognised = recognise(files, request["mask_classes"], request["crops"])
        except UnnamedMasks:
            found["mask_values"] = mask_values(files)
        else:
            reader = recognised.reader
            found |= {
                "format": reader.format,
                "classes": reader.classes,
                "crops": recognised.crops or [name for name in reader.classes if match_class(name, usual)],
                "mask_classes": reader.mask_classes or None,
                "found": reader.found,
                "skipped": reader.skipped,
            }
    with attempt.writing() as (db, job):
        get(db, Dataset, dataset.id).summary = found
        job.result = {"dataset": dataset.id, "version": None}


def make_dataset(
    attempt: Attempt,
    name: str,
    crops: Sequence[str],
    pictures: Iterable[Picture],
    *,
    keep: str | None = None,
    drop: Collection[str] = (),
    auto_labelled: bool = False,
    seed: int = 0,
    also: Callable[[Session, Job, Dataset], None] = lambda db, job, dataset: None,
) -> Dataset:
    """The next version of `name`, tied to the calling job. A job that is tried again gets the one that it has made.

    `keep` is the id of a version whose images and crops this one has too, less the images whose digests are in
    `drop`. `also` runs in the transaction that adds it.
    """
    store = attempt.store
    with store.reading() as db:
        if made := datasets.made_by(db, attempt.job.id, name):
            return made
        digest = keep and datasets.ready(db, keep)[1]
    kept = store.manifest(digest) if digest else None
    kept = kept and replace(kept, entries=tuple(entry for entry in kept.entries if entry.digest not in drop))
    after, earlier = _earlier(store, name)
    built = build_from_pictures(
        pictures,
        crops,
        _PACK,
        kept=kept,
        auto_labelled=auto_labelled,
        seed=seed,
        earlier=[*earlier, *(kept.entries if kept else ())],
        locate=store.blobs.path,
    )
    stored = _store(store, built)
    with attempt.writing() as (db, job):
        dataset = datasets.complete(db, datasets.add(db, name, job).id, after, *stored)
        also(db, job, dataset)
    return dataset


def _earlier(store: Store, name: str) -> tuple[int, list[Entry]]:
    """How many versions there are, and their entries, each once."""
    with store.reading() as db:
        digests = datasets.manifests(db, name)
    return len(digests), list(dict.fromkeys(entry for digest in digests for entry in store.manifest(digest).entries))


def _store(store: Store, built: Built) -> tuple[str, dict[str, Any]]:
    """The manifest's digest, and its summary."""
    manifest = built.manifest(store.blobs.take(_PACK) if _PACK.stat().st_size else "")
    summary = {
        "format": built.format,
        "classes": manifest.taxonomy.classes,
        "crops": manifest.taxonomy.crops,
        "mask_classes": manifest.mask_classes or None,
        "auto_labelled": manifest.auto_labelled,
        "images": len(manifest.entries),
        "copies": len(manifest.entries) - len({entry.copy for entry in manifest.entries}),
        "counts": manifest.counts(),
        "skipped": built.skipped,
    }
    return store.blobs.put(manifest.to_bytes()), summary
