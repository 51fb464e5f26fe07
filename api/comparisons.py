"""Routes for comparing a flight's automatic labels with true ones."""

from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from fastapi.responses import FileResponse
from pydantic import Field

from api import schemas
from api.access import needs
from api.context import TheBroker, TheStore
from api.downloads import report_response
from core.errors import Conflict, NotFound
from core.flight import ComparisonSpec, truth_classes
from core.settings import MAX_UPLOAD_BYTES
from core.taxonomy import plain
from cropward_robot.errors import CropwardError
from store import jobs, runs
from store.broker import publish
from store.database import get
from store.tables import Job

router = APIRouter(prefix="/comparisons", tags=["maps"], dependencies=[needs("viewer")])


class ComparisonUpload(ComparisonSpec):
    images: list[UploadFile] = Field(min_length=1, max_length=2, description="Two fields also swap their weeds.")
    truths: list[UploadFile] = Field(min_length=1, max_length=2, description="A mask for each image, in their order.")


@router.post("", status_code=202, dependencies=[needs("engineer")], openapi_extra={"x-max-bytes": MAX_UPLOAD_BYTES})
def start_comparison(
    store: TheStore, broker: TheBroker, form: Annotated[ComparisonUpload, Form(media_type="multipart/form-data")]
) -> schemas.Accepted:
    """Train each model on automatic labels and on true ones. The job's `result` has their `scores`."""
    truth_classes(form.mask_classes)
    if len(form.images) != len(form.truths):
        raise CropwardError("Give one truth mask for each image.")
    names = ["".join(filter(str.isprintable, plain(PurePath(each.filename or "").stem)))[:100] for each in form.images]
    if len(set(names) - {""}) < len(names):
        names = [f"{name or 'field'} {number}" for number, name in enumerate(names, 1)]
    fields = [
        {"name": name, "image": store.blobs.put_stream(image.file), "truth": store.blobs.put_stream(truth.file)}
        for name, image, truth in zip(names, form.images, form.truths, strict=True)
    ]
    spec = {name: getattr(form, name) for name in ComparisonSpec.model_fields}
    with store.writing() as db:
        job = jobs.create(db, "comparison", {**spec, "fields": fields})
        runs.begin(db, job, f"labels: {', '.join(names)}", runs.RunContent({"kind": "comparison"}, spec))
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)


@router.get("/{comparison_id}/report", response_class=FileResponse)
def read_comparison_report(store: TheStore, comparison_id: str) -> FileResponse:
    with store.reading() as db:
        job = get(db, Job, comparison_id)
    if job.kind != "comparison":
        raise NotFound(f"There is no comparison with the id {comparison_id!r}.")
    if job.result is None:
        raise Conflict(f"The comparison has no report: its job is {job.state}.")
    return report_response(store, job.result["report"])
