"""Delete versions of datasets and models. Only rows go: a blob stays until nothing names it."""

from typing import Literal

from sqlalchemy import String, cast, func, select

from core.errors import Conflict
from store.database import Session, get
from store.tables import Approval, Dataset, Deletion, Job, Table, Version

_UNFINISHED = Job.state.in_(["queued", "running"])


def highest(db: Session, kind: Literal["dataset", "model"], name: str) -> int:
    """The highest number that a version of this name has ever had."""
    named, number = (Dataset.name, Dataset.version) if kind == "dataset" else (Version.model, Version.number)
    deleted = select(func.max(Deletion.number)).where(Deletion.kind == kind, Deletion.name == name)
    return max(db.scalar(select(func.max(number)).where(named == name)) or 0, db.scalar(deleted) or 0)


def delete_version(db: Session, version: Version) -> None:
    """One that was ever approved stays: a rollback may return to it, and a robot out of reach may still run it."""
    what = f"Version {version.number} of {version.model!r}"
    if db.scalar(select(Approval.id).where(Approval.version_id == version.id).limit(1)):
        raise Conflict(f"{what} has been approved, so it is kept: robots may run it, or be rolled back to it.")
    _require_unused(db, version, what)
    if version.run.job_id in db.scalars(select(Job.id).where(_UNFINISHED)):
        raise Conflict(f"{what} is still being finished by the job {version.run.job_id}. Wait for it.")
    db.add(Deletion(kind="model", name=version.model, number=version.number, run=version.run_id))
    db.delete(version)
    db.delete(version.run)


def delete_dataset(db: Session, dataset_id: str) -> None:
    dataset = get(db, Dataset, dataset_id)
    what = f"The dataset {dataset.name!r}"
    made = db.scalars(select(Version).where(Version.dataset_id == dataset.id).order_by(Version.created_at)).all()
    if made:
        names = ", ".join(f"{each.model!r} version {each.number}" for each in made[:10])
        raise Conflict(f"{what} is needed by {names}. Delete such versions first; one that was approved is kept.")
    # A job that makes the next version reads this one's images.
    sibling = select(Job.id).join(Dataset, Dataset.job_id == Job.id).where(Dataset.name == dataset.name, _UNFINISHED)
    if job := db.scalar(sibling.limit(1)):
        raise Conflict(f"{what} is in use by the job {job}. Wait for it, or cancel it.")
    _require_unused(db, dataset, what)
    if dataset.version:
        db.add(Deletion(kind="dataset", name=dataset.name, number=dataset.version))
    db.delete(dataset)


def _require_unused(db: Session, row: Table, what: str) -> None:
    if job := db.scalar(select(Job.id).where(_UNFINISHED, cast(Job.request, String).contains(row.id)).limit(1)):
        raise Conflict(f"{what} is in use by the job {job}. Wait for it, or cancel it.")
    for table in Table.metadata.sorted_tables:
        for key in table.foreign_keys:
            holds = key.column.table is row.__table__ and not key.ondelete
            if holds and (user := db.scalar(select(table.c.id).where(key.parent == row.id).limit(1))):
                raise Conflict(f"{what} is needed by {user}, one of the {table.name}. Delete that first.")
