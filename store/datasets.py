"""Dataset versions."""

from typing import Any

from sqlalchemy import select

from core.errors import Conflict
from store import jobs
from store.blobs import Blobs
from store.database import Page, Session, get, newest_first
from store.tables import Dataset, Job, new_id

_ALIVE = Dataset.version.is_not(None) | Dataset.job.has(Job.state.not_in(["failed", "cancelled"]))


def submit(db: Session, blobs: Blobs, name: str, archive: str, **request: Any) -> Dataset:
    if not blobs.path(archive).exists():
        raise Conflict("The same archive was being discarded after a failed upload. Send it again.")
    dataset_id = new_id()
    job = jobs.create(db, "dataset", {"dataset": dataset_id, **request})
    dataset = Dataset(id=dataset_id, name=name, archive=archive, job=job)
    db.add(dataset)
    db.flush()
    return dataset


def add(db: Session, name: str, job: Job) -> Dataset:
    """One that a job makes with no archive."""
    dataset = Dataset(name=name, archive="", job=job)
    db.add(dataset)
    db.flush()
    return dataset


def made_by(db: Session, job_id: str, name: str) -> Dataset | None:
    return db.scalar(select(Dataset).where(Dataset.job_id == job_id, Dataset.name == name))


def latest(db: Session, name: str) -> Dataset | None:
    versions = select(Dataset).where(Dataset.name == name, Dataset.version.is_not(None))
    return db.scalar(versions.order_by(Dataset.version.desc()).limit(1))


def listing(db: Session, page: Page) -> list[Dataset]:
    return page.of(db, newest_first(Dataset).where(_ALIVE))


def ready(db: Session, dataset_id: str) -> tuple[Dataset, str]:
    """The dataset and its manifest's digest."""
    dataset = get(db, Dataset, dataset_id)
    if dataset.manifest is None:
        raise Conflict(f"The dataset {dataset.name!r} is still being read. Wait for its job {dataset.job_id}.")
    return dataset, dataset.manifest


def manifests(db: Session, name: str) -> list[str]:
    """Those of every version so far."""
    return [digest for digest in db.scalars(select(Dataset.manifest).where(Dataset.name == name)) if digest]


def complete(db: Session, dataset_id: str, after: int, manifest: str, summary: dict[str, Any]) -> Dataset:
    """Make it the version that follows the `after` versions whose splits it took into account."""
    dataset = get(db, Dataset, dataset_id)
    if len(manifests(db, dataset.name)) != after:
        raise Conflict(f"Another version of {dataset.name!r} was made meanwhile. Upload this one again.")
    dataset.version, dataset.manifest, dataset.summary = after + 1, manifest, summary
    return dataset


def discard_failed(db: Session, blobs: Blobs) -> None:
    """Forget uploads that came to nothing, with their archives. Their jobs keep the reason."""
    for dataset in db.scalars(select(Dataset).where(Dataset.version.is_(None), ~_ALIVE)).all():
        db.delete(dataset)
        extractions = select(Job.id).where(
            Job.kind == "extraction", Job.request["archive"].as_string() == dataset.archive
        )
        if not (
            db.scalar(select(Dataset.id).where(Dataset.archive == dataset.archive).limit(1)) or db.scalar(extractions)
        ):
            blobs.delete(dataset.archive)
