"""Make a dataset's next version, with a person's corrections."""

from ingest.dataset import read_pixels
from ingest.reading import Picture
from store import datasets, review
from store.database import Session
from store.tables import Dataset, Job
from worker.attempt import Attempt
from worker.dataset_job import make_dataset


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    with store.reading() as db:
        before, manifest = datasets.ready(db, request["dataset"])
    labels = {change["digest"]: change["label"] for change in request["changes"]}
    relabelled = (
        Picture.of(entry.name, labels[entry.digest], read_pixels(entry, store.blobs.path), digest=entry.digest)
        for entry in store.manifest(manifest).entries
        if labels.get(entry.digest)
    )

    def finish(db: Session, job: Job, dataset: Dataset) -> None:
        review.require_next(db, dataset, before)
        job.result = {"dataset": dataset.id, "version": dataset.version}

    drop = {digest for digest, label in labels.items() if label is None}
    make_dataset(attempt, before.name, [], relabelled, keep=before.id, drop=drop, also=finish)
