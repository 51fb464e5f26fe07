"""Routes for plants that wait for a label."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel, Field

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from core.spec import Extraction, Name, require_bands
from core.taxonomy import split_names
from ingest.sources import require_archive
from store import jobs, review
from store.broker import publish
from store.database import get
from store.tables import Specimen

router = APIRouter(tags=["review"], dependencies=[needs("viewer")])
State = Literal["open", "confirmed", "discarded"]


class Queue(BaseModel):
    name: str
    plants: int


class Plant(schemas.Stored):
    source: str = Field(description="The frame's file, or the robot's name.")
    box: list[int] | None = Field(description="Left, top, right and bottom in its frame.")
    guess: str | None = Field(description="A model's label. No person has confirmed it.")
    confidence: float | None
    guessed_by: str | None = Field(description="The model and version. Null for a robot's guess.")
    state: State
    label: str | None = Field(description="A person's.")
    decided_by: str | None = Field(description="The name of that person's token.")


@router.post("/frames", status_code=202, dependencies=[needs("engineer")])
def upload_frames(
    store: TheStore,
    broker: TheBroker,
    file: UploadFile,
    name: Annotated[Name, Form(description="Of the queue.")],
    extraction: Annotated[Extraction, Form()] = "hsv",
    bands: Annotated[str, Form(description="For `ndvi`, like `nir,green,red`.")] = "",
) -> schemas.Accepted:
    """Upload a zip or tar of raw frames. Their plants are cut out into a review queue."""
    channels = require_bands(extraction, split_names(bands))
    archive = store.blobs.put_stream(file.file, check=require_archive)
    with store.writing() as db:
        job = jobs.create(
            db, "extraction", {"queue": name, "archive": archive, "extraction": extraction, "bands": channels}
        )
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)


@router.get("/queues")
def list_queues(store: TheStore, paged: Paged) -> list[Queue]:
    """Robots' plants go to the queue that has their model's name."""
    with store.reading() as db:
        return [Queue(name=name, plants=count) for name, count in paged(lambda page: review.queues(db, page))]


@router.get("/queues/{name}")
def list_plants(store: TheStore, paged: Paged, name: str, state: State | None = None) -> list[Plant]:
    """Similar plants together once the queue is arranged, and otherwise oldest first."""
    with store.reading() as db:
        return [Plant.model_validate(row) for row in paged(lambda page: review.waiting(db, name, page, state))]


@router.get("/plants/{plant_id}/image", response_class=Response)
def read_plant_image(store: TheStore, plant_id: str) -> Response:
    with store.reading() as db:
        return Response(get(db, Specimen, plant_id).jpeg, 200, {"X-Content-Type-Options": "nosniff"}, "image/jpeg")


@router.delete("/plants/{plant_id}", status_code=204, dependencies=[needs("engineer")])
def remove_plant(store: TheStore, plant_id: str) -> None:
    with store.writing() as db:
        db.delete(get(db, Specimen, plant_id))
