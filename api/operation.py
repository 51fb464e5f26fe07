"""Routes for running the service: what it is, what was done on it, deleting, and collecting unused blobs."""

from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from api import mlflow_gateway, schemas
from api.access import Caller, needs
from api.context import Paged, TheStore
from api.models import Number
from cropward_robot.signing import public_key
from store import audit, deletions, references, releases

router = APIRouter()


class Info(BaseModel):
    version: str
    mlflow_url: str | None = Field(description="For an MLflow client. Under `/mlflow` it needs the caller's token.")
    public_key: str = Field(description="Of the service's bundles.")
    name: str = Field(description="The caller's.")
    role: str


class AuditEntry(schemas.Stored):
    by: str
    role: str
    token_id: str | None = Field(description="Null for the service's own admin token.")
    address: str | None
    action: str
    path: str
    request: dict[str, Any]
    result: dict[str, Any]


class CollectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    grace_seconds: float = Field(
        default=references.GRACE_SECONDS, ge=0, le=1e9, description="A younger blob may be of an upload under way."
    )
    dry_run: bool = False


class Collection(BaseModel):
    blobs: int = Field(description="How many were deleted, or in a dry run would be.")
    bytes: int
    waiting: int = Field(description="Unused too, but younger than the grace period or than a running job.")


@router.get("/info", tags=["service"])
def read_info(request: Request, caller: Annotated[Caller, needs("viewer")]) -> Info:
    key, url = public_key(request.app.state.signing_key()), mlflow_gateway.address(request)
    return Info(version=request.app.version, mlflow_url=url, public_key=key, name=caller.name, role=caller.role)


@router.get("/audit", tags=["service"], dependencies=[needs("admin")])
def list_audit(store: TheStore, paged: Paged, by: str | None = None, action: str | None = None) -> list[AuditEntry]:
    """Every change that a caller made, newest first."""
    with store.reading() as db:
        rows = paged(lambda page: audit.listing(db, page, by=by, action=action))
        return [AuditEntry.model_validate(row) for row in rows]


@router.delete("/datasets/{dataset_id}", status_code=204, tags=["datasets"], dependencies=[needs("engineer")])
def delete_dataset(store: TheStore, dataset_id: str) -> None:
    """One version of a dataset. 409 while a model's version or a job needs it."""
    with store.writing() as db:
        deletions.delete_dataset(db, dataset_id)


@router.delete("/models/{name}/versions/{number}", status_code=204, tags=["models"], dependencies=[needs("engineer")])
def delete_version(store: TheStore, name: str, number: Number) -> None:
    """Here and in MLflow. 409 if it was ever approved."""
    with store.writing() as db:
        deletions.delete_version(db, releases.version(db, name, number))


@router.post("/blobs/collect", tags=["service"], dependencies=[needs("admin")])
def collect_blobs(store: TheStore, body: CollectionRequest | None = None) -> Collection:
    """Free the space of the blobs that nothing needs."""
    body = body or CollectionRequest()
    collected = references.collect(store, body.grace_seconds, body.dry_run)
    with store.writing():  # No row changes, but this puts it in the audit trail.
        return Collection(**collected._asdict())
