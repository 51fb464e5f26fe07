"""Read an uploaded archive into a dataset version."""

from pathlib import Path

from ingest.build import build_dataset
from store import datasets
from store.database import get
from store.tables import Dataset
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    with store.reading() as db:
        dataset = get(db, Dataset, request["dataset"])
        earlier = datasets.manifests(db, dataset.name)
    pack = Path("pack")
    built = build_dataset(
        store.blobs.path(dataset.archive),
        request["crops"],
        pack,
        mask_classes=request["mask_classes"],
        seed=request["seed"],
        earlier=[entry for digest in earlier for entry in store.manifest(digest).entries],
        locate=store.blobs.path,
        progress=lambda share: attempt.report(0.9 * share, "Reading the images"),
    )
    attempt.report(0.9, "Storing the dataset")
    manifest = built.manifest(store.blobs.take(pack))
    summary = {
        "classes": manifest.taxonomy.classes,
        "crops": manifest.taxonomy.crops,
        "mask_classes": manifest.mask_classes or None,
        "images": len(manifest.entries),
        "copies": len(manifest.entries) - len({entry.group for entry in manifest.entries}),
        "counts": manifest.counts(),
        "skipped": built.skipped,
    }
    digest = store.blobs.put(manifest.to_bytes())
    with attempt.writing() as (db, job):
        dataset = datasets.complete(db, dataset.id, len(earlier), digest, summary)
        job.result = {"dataset": dataset.id, "version": dataset.version}
