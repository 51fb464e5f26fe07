"""Save a review queue's confirmed plants as a dataset version."""

import io
from collections.abc import Iterator

from cropward_robot.images import decode
from ingest.reading import Picture
from store import review
from store.database import Session
from store.tables import Dataset, Job
from worker.attempt import Attempt
from worker.dataset_job import make_dataset


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    queue, name = request["queue"], request["dataset"]
    with store.reading() as db:
        labels = review.confirmed(db, queue)
        latest, crops = review.destination(db, name, set(labels.values()), request["crops"], request["weeds"])

    def pictures() -> Iterator[Picture]:
        for count, plant in enumerate(review.with_pictures(store, list(labels)), 1):
            # A frame's plants share their light and soil, so they lie in one split. A robot names no frame.
            frame = plant.source if plant.box else ""
            pixels = decode(io.BytesIO(plant.jpeg))
            yield Picture.of(f"{plant.source}/{plant.id}.jpg", labels[plant.id], pixels, frame, plant.digest)
            attempt.report(0.9 * count / len(labels), "Adding the plants")

    def finish(db: Session, job: Job, dataset: Dataset | None) -> None:
        if dataset:
            review.require_next(db, dataset, latest)
        made = {"dataset": dataset and dataset.id, "version": dataset and dataset.version}
        job.result = {**made, "saved": len(labels), "discarded": review.take_saved(db, queue, labels)}

    if labels:
        make_dataset(attempt, name, crops, pictures(), keep=latest.id if latest else None, also=finish)
    else:
        with attempt.writing() as (db, job):
            finish(db, job, None)
