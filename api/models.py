"""Routes for models: their versions, approval, and the bundle that robots pull."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi.responses import FileResponse

from api import schemas
from api.access import Caller, needs
from api.context import Paged, TheBroker, TheStore
from api.downloads import bundle_response, report_response
from ensemble.compare import Comparison, Contender, compare
from store import datasets, fleet, jobs, releases
from store.broker import publish
from store.database import Store
from store.tables import Approval

router = APIRouter(prefix="/models", tags=["models"], dependencies=[needs("viewer")])

Number = Annotated[int, Path(ge=1, lt=2**31)]
Engineer = Annotated[Caller, needs("engineer")]


@router.get("")
def list_models(store: TheStore, paged: Paged) -> list[schemas.Model]:
    with store.reading() as db:
        latest = paged(lambda page: releases.latest_of_each(db, page))
        return [
            schemas.Model(
                name=row.model,
                latest_version=row.number,
                approved_version=now.version.number if now else None,
            )
            for row, now in ((row, releases.current(db, row.model)) for row in latest)
        ]


@router.get("/{name}/versions")
def list_versions(store: TheStore, paged: Paged, name: str) -> list[schemas.Version]:
    """Oldest first."""
    with store.reading() as db:
        standing = list(releases.standing(db, name))
        return [schemas.Version.of(row, standing) for row in paged(lambda page: releases.versions(db, name, page))]


@router.get("/{name}/versions/{number}")
def read_version(store: TheStore, name: str, number: Number) -> schemas.Version:
    with store.reading() as db:
        return schemas.Version.of(releases.version(db, name, number), list(releases.standing(db, name)))


@router.get("/{name}/versions/{number}/bundle", response_class=FileResponse)
def download_bundle(store: TheStore, name: str, number: Number) -> Response:
    """Any version's bundle, to try it. A robot's token cannot fetch it."""
    with store.reading() as db:
        return bundle_response(store, releases.version(db, name, number))


@router.get("/{name}/versions/{number}/report", response_class=FileResponse)
def read_version_report(store: TheStore, name: str, number: Number) -> FileResponse:
    with store.reading() as db:
        return report_response(store, releases.version(db, name, number).report)


@router.get("/{name}/versions/{number}/comparison")
def compare_with_approved(store: TheStore, name: str, number: Number) -> Comparison:
    """This version beside the approved one, on the test images that neither has trained or calibrated on."""
    with store.reading() as db:
        rows = releases.version(db, name, number), releases.approved(db, name)
    candidate, approved = (Contender(row.number, store.bundle(row), store.manifest(row.manifest)) for row in rows)
    return compare(candidate, approved, store.blobs.path)


@router.post("/{name}/versions/{number}/recalibrate", status_code=202, dependencies=[needs("engineer")])
def recalibrate(
    store: TheStore, broker: TheBroker, name: str, number: Number, body: schemas.RecalibrationRequest
) -> schemas.Accepted:
    """Make a new version with the same members, calibrated and tested on more images."""
    with store.writing() as db:
        version = releases.version(db, name, number)
        datasets.ready(db, body.dataset)
        job = jobs.create(db, "recalibration", {"version": version.id, "dataset": body.dataset})
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)


@router.post("/{name}/versions/{number}/approve")
def approve(
    store: TheStore, caller: Engineer, name: str, number: Number, body: schemas.ApprovalRequest | None = None
) -> schemas.Approval:
    """Give this version to all robots, or to some. 409, with the reason, when the gate refuses."""
    body = body or schemas.ApprovalRequest()
    with store.writing() as db:
        if body.robots:
            fleet.require_robots(db, body.robots)
        approval = releases.approve(db, name, number, caller.name, body.accept_ckr_bound, body.robots)
    return _mirrored(store, approval)


@router.post("/{name}/rollback")
def roll_back(store: TheStore, caller: Engineer, name: str) -> schemas.Approval:
    """Go back to the version that was approved before the present one."""
    with store.writing() as db:
        approval = releases.roll_back(db, name, caller.name)
    return _mirrored(store, approval)


@router.get("/{name}/approvals")
def list_approvals(store: TheStore, paged: Paged, name: str) -> list[schemas.Approval]:
    """Every approval and rollback, newest first."""
    with store.reading() as db:
        return [schemas.Approval.of(row) for row in paged(lambda page: releases.history(db, name, page))]


def _mirrored(store: Store, approval: Approval) -> schemas.Approval:
    store.await_mirror(lambda db: releases.is_pending(db, approval.id), seconds=3)
    return schemas.Approval.of(approval)
