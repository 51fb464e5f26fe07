"""Routes for weed maps. Those that read rasters import `uav` when they are first called: it takes a second to load."""

from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from fastapi import APIRouter, Form, Path, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from api.downloads import report_response
from core.errors import NotFound
from core.flight import MODEL_FILE, MapSpec
from core.settings import MAX_UPLOAD_BYTES
from core.spec import Name
from cropward_robot.errors import CropwardError
from store import flights, tables
from store.broker import publish
from store.database import Store, get, newest_first

if TYPE_CHECKING:
    from uav.layers import Layers

router = APIRouter(prefix="/maps", tags=["maps"], dependencies=[needs("viewer")])

TILE = 256


class MapUpload(MapSpec):
    file: UploadFile = Field(description="A GeoTIFF or a photo, or a zip or tar of several.")
    name: Name
    boundary: UploadFile | None = Field(None, description="GeoJSON. What lies outside it is not mapped.")
    model: UploadFile | None = Field(None, description=f"Another flight's `{MODEL_FILE}`, in place of training.")
    model_from: str = Field("", description="Or the id of that flight's map.")


class MappedField(BaseModel):
    name: str
    width: int
    height: int
    step: int = Field(description="Each pixel of a tile at level 0 is this many of the image's.")
    bands: str
    index: str
    pixel_metres: float | None = Field(description="Null without a georeference.")
    flown_square_metres: float | None
    row_spacing_pixels: float
    row_spacing_metres: float | None
    rows: int
    cover: dict[str, float] = Field(description="The shares of the flown area: soil, crop, weed and uncertain.")


class Map(schemas.Stored):
    name: str
    job: str
    state: str = Field(description="Its job's.")
    error: str | None
    spec: dict[str, Any]
    fields: list[MappedField] = Field([], description="One for each image.")
    skipped: list[dict[str, str]] = Field([], description="Each `file` that got no map, with the `reason`.")
    files: list[str] = []
    dataset: str | None = Field(None, description="The id of the auto-labelled dataset of its patches.")
    notes: list[str] = []

    @classmethod
    def of(cls, row: tables.Map) -> Self:
        content = row.content or {}
        own = {"job": row.job_id, "state": row.job.state, "error": row.job.error, "spec": row.job.request}
        return cls.model_validate({**vars(row), **content, **own, "files": list(content.get("files", ()))})


@router.post("", status_code=202, dependencies=[needs("engineer")], openapi_extra={"x-max-bytes": MAX_UPLOAD_BYTES})
def upload_flight(
    store: TheStore, broker: TheBroker, form: Annotated[MapUpload, Form(media_type="multipart/form-data")]
) -> schemas.Accepted:
    """Find a flight's rows, learn crop and weed from them, and map it."""
    from uav import zones
    from uav.model_file import ModelFile

    uploads = {}
    if form.boundary:
        uploads["boundary"] = store.blobs.put_stream(
            form.boundary.file, lambda path: zones.boundary(zones.load(path, "boundary"))
        )
    if form.model and form.model_from:
        raise CropwardError("Give `model` or `model_from`, not both.")
    if form.model:
        uploads["model"] = store.blobs.put_stream(form.model.file, ModelFile.read)
    elif form.model_from:
        uploads["model"] = _content(store, form.model_from)["files"][MODEL_FILE]
    uploads["file"] = store.blobs.put_stream(form.file.file)
    spec = MapSpec(**{name: getattr(form, name) for name in MapSpec.model_fields})
    with store.writing() as db:
        row = flights.submit_map(db, form.name, spec, uploads)
    publish(broker, row.job)
    return schemas.Accepted(id=row.id, job=row.job_id)


@router.get("")
def list_maps(store: TheStore, paged: Paged) -> list[Map]:
    with store.reading() as db:
        return [Map.of(row) for row in paged(lambda page: page.of(db, newest_first(tables.Map)))]


@router.get("/{map_id}")
def read_map(store: TheStore, map_id: str) -> Map:
    with store.reading() as db:
        return Map.of(get(db, tables.Map, map_id))


@router.delete("/{map_id}", status_code=204, dependencies=[needs("engineer")])
def delete_map(store: TheStore, map_id: str) -> None:
    """With its prescriptions. Its dataset of patches stays."""
    with store.writing() as db:
        flights.delete(db, map_id)


@router.get("/{map_id}/files/{name:path}", response_class=FileResponse)
def read_map_file(store: TheStore, map_id: str, name: str) -> FileResponse:
    """One of the map's `files`."""
    if (digest := _content(store, map_id)["files"].get(name)) is None:
        raise NotFound(f"The map has no file {name!r}.")
    if name == "report.html":
        return report_response(store, digest)
    return FileResponse(store.blobs.path(digest), media_type="application/octet-stream", filename=name.split("/")[-1])


@router.get("/{map_id}/fields/{number}/{layer}/{level}/{x}/{y}", response_class=Response)
def read_tile(
    store: TheStore,
    map_id: str,
    number: Annotated[int, Path(ge=0, description="The field's place in `fields`, from 0.")],
    layer: Literal["photo", "weeds", "rows"],
    level: Annotated[int, Path(ge=0, le=16, description="Each has half the resolution of the one before.")],
    x: Annotated[int, Path(ge=0)],
    y: Annotated[int, Path(ge=0)],
) -> Response:
    """256 pixels square, or less at the right and the bottom. `photo` is a JPEG, and the rest are PNGs."""
    from uav.raster import Box

    fields = _content(store, map_id)["fields"]
    if number >= len(fields):
        raise NotFound(f"The map has {len(fields)} fields.")
    layers = _layers(store, tuple(fields[number]["layers"].items()), fields[number]["step"])
    box = Box(x, y, 1, 1).scaled(TILE << level).within(*layers.whole[2:])
    if min(box.width, box.height) <= 0:
        raise NotFound("The tile lies outside the map.")
    content, media_type = layers.encoded(layer, box, 2**level)
    return Response(content, 200, {"Cache-Control": "private, max-age=86400, immutable"}, media_type)


def _content(store: Store, map_id: str) -> dict[str, Any]:
    with store.reading() as db:
        return flights.content(get(db, tables.Map, map_id))


@lru_cache(4)
def _layers(store: Store, digests: tuple[tuple[str, str], ...], step: int) -> "Layers":
    from uav.layers import Layers

    return Layers.stored(store.blobs.path, dict(digests), step)
