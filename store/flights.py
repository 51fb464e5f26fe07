"""Weed maps and their prescriptions."""

from typing import Any

from sqlalchemy import select

from core.errors import Conflict
from core.flight import NO_GEOREFERENCE, MapSpec, SpraySpec
from store import jobs
from store.database import Page, Session, get, newest_first
from store.tables import Job, Map, Prescription, Run, new_id


def submit_map(db: Session, name: str, spec: MapSpec, uploads: dict[str, str]) -> Map:
    map_id = new_id()
    job = jobs.create(db, "map", {"map": map_id, **spec.model_dump()})
    return _add(db, Map(id=map_id, name=name, uploads=uploads, job=job))


def submit_prescription(db: Session, map_id: str, spec: SpraySpec, uploads: dict[str, str]) -> Prescription:
    if all(field["pixel_metres"] is None for field in content(get(db, Map, map_id))["fields"]):
        raise Conflict(NO_GEOREFERENCE)
    own_id = new_id()
    job = jobs.create(db, "prescription", {"prescription": own_id, **spec.model_dump()})
    return _add(db, Prescription(id=own_id, map_id=map_id, uploads=uploads, job=job))


def content(row: Map | Prescription) -> dict[str, Any]:
    if row.content is None:
        raise Conflict(f"The {row.job.kind} is not made: its job is {row.job.state}.")
    return row.content


def prescriptions(db: Session, map_id: str, page: Page) -> list[Prescription]:
    return page.of(db, newest_first(Prescription).where(Prescription.map_id == get(db, Map, map_id).id))


def delete(db: Session, map_id: str) -> None:
    """With its prescriptions. Its dataset of patches stays."""
    row = get(db, Map, map_id)
    own = db.scalars(select(Prescription).where(Prescription.map_id == map_id)).all()
    if busy := [job.id for job in (row.job, *(each.job for each in own)) if job.state in ("queued", "running")]:
        raise Conflict(f"The job {busy[0]} still works on this map. Wait for it, or cancel it.")
    for each in own:
        db.delete(each)
    db.flush()
    db.delete(row)


def run_of(db: Session, job: Job) -> Run:
    """A comparison's parent run."""
    return db.scalars(select(Run).where(Run.job_id == job.id, Run.parent_id.is_(None))).one()


def _add(db: Session, row: Any) -> Any:
    db.add(row)
    db.flush()
    return row
