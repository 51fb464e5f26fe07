"""Dataset versions."""

import time
from typing import Any

from sqlalchemy import select

from core.errors import Conflict
from store import deletions, jobs, references
from store.blobs import Blobs
from store.database import Page, Session, get, newest_first
from store.tables import Dataset, Job, Version, new_id

DRAFT_SECONDS = 7 * 24 * 3600
_BUSY = ("queued", "running")
_ALIVE = Dataset.summary.is_not(None) | Dataset.job.has(Job.state.not_in(["failed", "cancelled"]))


def submit(db: Session, blobs: Blobs, name: str, archive: str, **request: Any) -> Dataset:
    if not blobs.exists(archive):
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


def listing(db: Session, page: Page, name: str | None = None) -> list[Dataset]:
    alive = newest_first(Dataset).where(_ALIVE)
    return page.of(db, alive if name is None else alive.where(Dataset.name == name))


def ready(db: Session, dataset_id: str) -> tuple[Dataset, str]:
    """The dataset and its manifest's digest."""
    dataset = get(db, Dataset, dataset_id)
    if is_draft(dataset):
        raise Conflict(f"The dataset {dataset.name!r} is a draft. Mark its crops first.")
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
    number = deletions.highest(db, "dataset", dataset.name) + 1
    dataset.version, dataset.manifest, dataset.summary = number, manifest, summary
    return dataset


def is_draft(dataset: Dataset) -> bool:
    """Whether its classes are listed, and it waits for its crops to be marked."""
    return dataset.version is None and dataset.summary is not None and dataset.job.state not in _BUSY


def draft(db: Session, dataset_id: str) -> tuple[Dataset, dict[str, Any]]:
    """The draft and what was found in it."""
    dataset = get(db, Dataset, dataset_id)
    if dataset.version is not None:
        raise Conflict(f"The dataset {dataset.name!r} is ready, and a version never changes. Upload a new one.")
    if not is_draft(dataset):
        raise Conflict(f"The dataset {dataset.name!r} is not a draft now. See its job {dataset.job_id}.")
    return dataset, dataset.summary or {}


def read_again(db: Session, dataset: Dataset, **changes: Any) -> None:
    dataset.job = jobs.create(db, "dataset", {**dataset.job.request, **changes})
    db.flush()


def archives(db: Session, dataset: Dataset) -> list[str]:
    """Those that its images may have come from, the likeliest first."""
    versions = select(Dataset.archive).where(Dataset.name == dataset.name, Dataset.version <= dataset.version)
    return list(dict.fromkeys(filter(None, db.scalars(versions.order_by(Dataset.version.desc())))))


def best_judge(db: Session, dataset_id: str) -> Version | None:
    """The best of the versions that have checked the dataset's labels. A weak one doubts many that are right."""
    trained = db.scalars(newest_first(Version).where(Version.dataset_id == dataset_id))
    judges = [version for version in trained if "doubts" in version.details]
    return min(judges, key=lambda version: version.details["validation_loss"], default=None)


def discard_failed(db: Session, blobs: Blobs) -> None:
    """Forget uploads that came to nothing, and drafts that nobody came back to. Their jobs keep the reason."""
    abandoned = Dataset.job.has(Job.finished_at < time.time() - DRAFT_SECONDS)
    for dataset in db.scalars(select(Dataset).where(Dataset.version.is_(None), ~_ALIVE | abandoned)).all():
        _discard(db, blobs, dataset)


def _discard(db: Session, blobs: Blobs, dataset: Dataset) -> None:
    """With its archive, unless something else has the same one."""
    db.delete(dataset)
    if not references.is_named(db, dataset.archive):
        blobs.delete(dataset.archive)
