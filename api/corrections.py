"""The route for mending a dataset's labels."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from api import schemas
from api.access import needs
from api.context import TheBroker, TheStore
from api.labelling import Label
from core.errors import Conflict
from core.taxonomy import match_class
from cropward_robot.errors import CropwardError
from store import datasets, jobs
from store.broker import publish

router = APIRouter(tags=["datasets"])

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Corrections(BaseModel):
    model_config = ConfigDict(extra="forbid")

    labels: dict[Digest, Label] = Field({}, description="One of the dataset's classes, by an image's `digest`.")
    drop: list[Digest] = Field([], description="The images to leave out.")


@router.post("/datasets/{dataset_id}/corrections", status_code=202, dependencies=[needs("engineer")])
def correct_labels(store: TheStore, broker: TheBroker, dataset_id: str, body: Corrections) -> schemas.Accepted:
    """Make the next version of a dataset of single plants from its latest, with other labels or fewer images."""
    with store.reading() as db:
        dataset, digest = datasets.ready(db, dataset_id)
        latest = datasets.latest(db, dataset.name)
    manifest, named = store.manifest(digest), {*body.labels, *body.drop}
    if latest and latest.id != dataset_id:
        raise Conflict(f"{dataset.name!r} has a later version, whose images would be lost. Correct that one.")
    if manifest.frames:
        raise Conflict("A frame's labels are its mask. Mend the mask, and upload the dataset again.")
    if not named or body.labels.keys() & body.drop:
        raise CropwardError("Name at least one image, and each in either labels or drop.")
    if stray := named - {entry.digest for entry in manifest.entries}:
        raise CropwardError(f"The dataset has no image with the digest {min(stray)}.")
    classes = manifest.taxonomy.classes
    if unknown := [label for label in body.labels.values() if not match_class(label, classes)]:
        raise CropwardError(f"No class is named {unknown[0]!r}. The classes are: {', '.join(classes)}.")
    changes = [{"digest": each, "label": body.labels.get(each)} for each in sorted(named)]
    with store.writing() as db:
        job = jobs.create(db, "correction", {"dataset": dataset_id, "changes": changes})
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)
