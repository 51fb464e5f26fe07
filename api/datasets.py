"""Routes for datasets."""

from typing import Annotated

from fastapi import APIRouter, Form, UploadFile

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from core.mask_classes import MaskClasses
from core.spec import Name
from core.taxonomy import split_names
from ingest.sources import require_archive
from store import datasets
from store.broker import publish
from store.database import get
from store.tables import Dataset

router = APIRouter(prefix="/datasets", tags=["datasets"], dependencies=[needs("viewer")])


@router.post("", status_code=202, dependencies=[needs("engineer")])
def upload_dataset(
    store: TheStore,
    broker: TheBroker,
    file: UploadFile,
    name: Annotated[Name, Form()],
    crops: Annotated[str, Form(description="The crop classes, comma-separated. The rest are weeds.")] = "",
    mask_classes: Annotated[str, Form(description="For frames with masks, like `weed=1,carrot=2`.")] = "",
    seed: Annotated[int, Form(ge=0, description="For the splits.")] = 0,
) -> schemas.Accepted:
    """Upload a zip or tar of class folders, or of `images/` and `masks/`. A name that exists gets a new version."""
    if mask_classes:
        MaskClasses.parse(mask_classes)
    archive = store.blobs.put_stream(file.file, check=require_archive)
    with store.writing() as db:
        dataset = datasets.submit(
            db, store.blobs, name, archive, crops=split_names(crops), mask_classes=mask_classes, seed=seed
        )
    publish(broker, dataset.job)
    return schemas.Accepted(id=dataset.id, job=dataset.job_id)


@router.get("")
def list_datasets(store: TheStore, paged: Paged) -> list[schemas.Dataset]:
    with store.reading() as db:
        return [schemas.Dataset.of(row) for row in paged(lambda page: datasets.listing(db, page))]


@router.get("/{dataset_id}")
def read_dataset(store: TheStore, dataset_id: str) -> schemas.Dataset:
    with store.reading() as db:
        return schemas.Dataset.of(get(db, Dataset, dataset_id))


@router.get("/{dataset_id}/images")
def list_images(store: TheStore, paged: Paged, dataset_id: str) -> list[schemas.DatasetImage]:
    """Each image with its label, its split, and the group that it shares with its copies."""
    with store.reading() as db:
        _, manifest = datasets.ready(db, dataset_id)
    entries = store.manifest(manifest).entries
    shown = paged(lambda page: list(entries[page.offset : page.offset + page.limit]))
    return [schemas.DatasetImage.model_validate(entry._asdict()) for entry in shown]
