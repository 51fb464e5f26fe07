"""Routes for jobs."""

from fastapi import APIRouter

from api import schemas
from api.access import needs
from api.context import Paged, TheStore
from store import jobs
from store.database import get, newest_first
from store.tables import Job

router = APIRouter(prefix="/jobs", tags=["jobs"], dependencies=[needs("viewer")])


@router.get("")
def list_jobs(store: TheStore, paged: Paged) -> list[schemas.Job]:
    with store.reading() as db:
        return [schemas.Job.model_validate(row) for row in paged(lambda page: page.of(db, newest_first(Job)))]


@router.get("/{job_id}")
def read_job(store: TheStore, job_id: str) -> schemas.Job:
    with store.reading() as db:
        return schemas.Job.model_validate(get(db, Job, job_id))


@router.post("/{job_id}/cancel", dependencies=[needs("engineer")])
def cancel_job(store: TheStore, job_id: str) -> schemas.Job:
    """A queued job ends at once, and a running one within about a second. It registers nothing."""
    with store.writing() as db:
        return schemas.Job.model_validate(jobs.cancel(db, job_id))
