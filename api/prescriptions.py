"""Routes for what a sprayer loads."""

import json
from typing import Any, Self

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from api.downloads import report_response
from core.flight import MAX_GEOJSON_BYTES, SpraySpec
from store import flights, tables
from store.broker import publish
from store.database import Store, get

router = APIRouter(tags=["maps"], dependencies=[needs("viewer")])


class PrescriptionRequest(SpraySpec):
    boundary: dict[str, Any] | None = Field(None, description="GeoJSON. Only cells wholly inside it are sprayed.")
    no_spray: dict[str, Any] | None = Field(None, description="GeoJSON. No cell that touches it is sprayed.")


class SprayedField(BaseModel):
    name: str
    field_square_metres: float = Field(description="What may be sprayed: flown, in the boundary, in no no-spray zone.")
    treated_square_metres: float
    unmapped_square_metres: float = Field(description="Holes in the image. They count as uncertain.")
    litres: float
    litres_for_everything: float
    saving: float
    mapped_weeds_covered: float | None


class Prescription(schemas.Stored):
    map_id: str
    job: str
    state: str = Field(description="Its job's.")
    error: str | None
    spec: dict[str, Any]
    fields: list[SprayedField] = Field([], description="One for each image with a georeference.")

    @classmethod
    def of(cls, row: tables.Prescription) -> Self:
        own = {"job": row.job_id, "state": row.job.state, "error": row.job.error, "spec": row.job.request}
        return cls.model_validate({**vars(row), **(row.content or {}), **own})


@router.post(
    "/maps/{map_id}/prescriptions",
    status_code=202,
    dependencies=[needs("engineer")],
    openapi_extra={"x-max-bytes": 2 * MAX_GEOJSON_BYTES},
)
def prescribe(store: TheStore, broker: TheBroker, map_id: str, request: PrescriptionRequest) -> schemas.Accepted:
    """The boundary that the map was made with holds too."""
    from uav import zones

    if request.boundary is not None:
        zones.boundary(request.boundary)
    if request.no_spray is not None:
        zones.shapes(request.no_spray, zones.NO_SPRAY)
    spec = request.model_dump()
    given = {name: spec.pop(name) for name in ("boundary", "no_spray")}
    uploads = {name: store.blobs.put(json.dumps(document).encode()) for name, document in given.items() if document}
    with store.writing() as db:
        row = flights.submit_prescription(db, map_id, SpraySpec(**spec), uploads)
    publish(broker, row.job)
    return schemas.Accepted(id=row.id, job=row.job_id)


@router.get("/maps/{map_id}/prescriptions")
def list_prescriptions(store: TheStore, paged: Paged, map_id: str) -> list[Prescription]:
    with store.reading() as db:
        return [Prescription.of(row) for row in paged(lambda page: flights.prescriptions(db, map_id, page))]


@router.get("/prescriptions/{prescription_id}")
def read_prescription(store: TheStore, prescription_id: str) -> Prescription:
    with store.reading() as db:
        return Prescription.of(get(db, tables.Prescription, prescription_id))


@router.get("/prescriptions/{prescription_id}/files", response_class=FileResponse)
def read_prescription_files(store: TheStore, prescription_id: str) -> FileResponse:
    """A zip of `prescription/`: `zones.geojson`, `zones.shp` with its companions, and `TASKDATA/`."""
    path = store.blobs.path(_content(store, prescription_id)["archive"])
    return FileResponse(path, media_type="application/zip", filename="prescription.zip")


@router.get("/prescriptions/{prescription_id}/report", response_class=FileResponse)
def read_prescription_report(store: TheStore, prescription_id: str) -> FileResponse:
    return report_response(store, _content(store, prescription_id)["report"])


def _content(store: Store, prescription_id: str) -> dict[str, Any]:
    with store.reading() as db:
        return flights.content(get(db, tables.Prescription, prescription_id))
