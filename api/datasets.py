"""Routes for datasets."""

import json
import pathlib
import threading
from functools import lru_cache
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Form, Path, Query, Response, UploadFile
from fastapi.responses import StreamingResponse

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from core.errors import NotFound
from core.mask_classes import MaskClasses
from core.spec import Name, SearchSpec
from core.taxonomy import split_names
from cropward_robot.images import as_jpeg
from ingest import export, findings, health
from ingest.dataset import Manifest, read_pixels
from ingest.formats.recognition import UnnamedMasks, taxonomy_of
from ingest.sources import require_archive
from store import datasets
from store.broker import publish
from store.database import Store, get
from store.tables import Dataset

router = APIRouter(prefix="/datasets", tags=["datasets"], dependencies=[needs("viewer")])

_MAX_CKR = SearchSpec.model_fields["max_ckr"].default
_parsing = threading.Lock()


@router.post("", status_code=202, dependencies=[needs("engineer")])
def upload_dataset(
    store: TheStore,
    broker: TheBroker,
    file: UploadFile,
    name: Annotated[Name, Form()],
    crops: Annotated[str, Form(description="The crop classes, comma-separated. The rest are weeds.")] = "",
    mask_classes: Annotated[str, Form(description="For frames with masks, like `weed=1,carrot=2`.")] = "",
    seed: Annotated[int, Form(ge=0, description="For the splits.")] = 0,
    draft: Annotated[bool, Form(description="Only list its classes, and wait for the crops to be marked.")] = False,
) -> schemas.Accepted:
    """Upload a zip or tar of class folders, a table, masks, YOLO, COCO, WeedCOCO or Pascal VOC.

    The format is recognised. A name that exists gets a new version.
    """
    if mask_classes:
        MaskClasses.parse(mask_classes)
    archive = store.blobs.put_stream(file.file, check=require_archive)
    request = {"crops": split_names(crops), "mask_classes": mask_classes, "seed": seed, "draft": draft}
    with store.writing() as db:
        dataset = datasets.submit(db, store.blobs, name, archive, **request)
    publish(broker, dataset.job)
    return schemas.Accepted(id=dataset.id, job=dataset.job_id)


@router.post("/{dataset_id}/crops", status_code=202, dependencies=[needs("engineer")])
def mark_crops(store: TheStore, broker: TheBroker, dataset_id: str, body: schemas.CropsRequest) -> schemas.Accepted:
    """Say which of a draft's classes are crops, and read it. If that fails it is a draft again."""
    with store.writing() as db:
        dataset, found = datasets.draft(db, dataset_id)
        mask_classes, classes = body.mask_classes or found["mask_classes"] or "", found["classes"]
        if found["format"] == "masks":
            if not mask_classes:
                raise UnnamedMasks
            classes = MaskClasses.parse(mask_classes).classes
        crops = taxonomy_of(classes, body.crops, found["crops"]).crops
        datasets.read_again(db, dataset, crops=crops, mask_classes=mask_classes, draft=False)
    publish(broker, dataset.job)
    return schemas.Accepted(id=dataset.id, job=dataset.job_id)


@router.get("")
def list_datasets(store: TheStore, paged: Paged, name: Name | None = None) -> list[schemas.Dataset]:
    """Newest first."""
    with store.reading() as db:
        return [schemas.Dataset.of(row) for row in paged(lambda page: datasets.listing(db, page, name))]


@router.get("/{dataset_id}")
def read_dataset(store: TheStore, dataset_id: str) -> schemas.Dataset:
    with store.reading() as db:
        return schemas.Dataset.of(get(db, Dataset, dataset_id))


@router.get("/{dataset_id}/images")
def list_images(
    store: TheStore,
    paged: Paged,
    dataset_id: str,
    label: str | None = None,
    split: Literal["train", "validation", "calibration", "test"] | None = None,
) -> list[health.Image]:
    """Each image with its label, its split, and the group that it shares with its copies."""
    entries = _ready(store, dataset_id)[1].entries
    chosen = [n for n, entry in enumerate(entries) if label in (None, entry.label) and split in (None, entry.split)]
    shown = paged(lambda page: chosen[page.offset : page.offset + page.limit])
    return [health.Image.of(index, entries[index]) for index in shown]


@router.get("/{dataset_id}/images/{index}/picture", response_class=Response)
def read_picture(store: TheStore, dataset_id: str, index: Annotated[int, Path(ge=0)]) -> Response:
    """As a JPEG of what a model sees."""
    entries = _ready(store, dataset_id)[1].entries
    if index >= len(entries):
        raise NotFound(f"The dataset has {len(entries)} images, numbered from 0.")
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=86400, immutable"}
    return Response(as_jpeg(read_pixels(entries[index], store.blobs.path)), 200, headers, "image/jpeg")


@router.get("/{dataset_id}/health")
def read_health(
    store: TheStore,
    dataset_id: str,
    max_ckr: Annotated[float, Query(ge=0.0001, lt=1, description="The CKR that you hope to certify.")] = _MAX_CKR,
) -> health.Health:
    """Balance, sizes, skipped files, copies, conflicting and doubted labels, and the CKR that it can certify."""
    dataset, manifest = _ready(store, dataset_id)
    return findings.report(manifest, (dataset.summary or {})["skipped"], _doubts(store, dataset_id), max_ckr)


@router.get("/{dataset_id}/doubts")
def read_doubts(store: TheStore, dataset_id: str) -> health.Doubts:
    """The images whose labels the best ensemble that was trained on it doubts."""
    if (doubts := _doubts(store, dataset_id)) is None:
        raise NotFound("No ensemble has checked this dataset's labels yet. Search on it first.")
    return doubts


@router.get("/{dataset_id}/export", response_class=StreamingResponse)
def export_dataset(store: TheStore, dataset_id: str, format: export.Format = "folders") -> StreamingResponse:
    """A zip of class folders or of COCO, which uploads again as the same dataset."""
    dataset, manifest = _ready(store, dataset_id)
    with store.reading() as db:
        archives = datasets.archives(db, dataset)
    content = export.export(manifest, map(store.blobs.path, archives), store.blobs.path, format)
    name = quote(f"{dataset.name}-{dataset.version}-{format}.zip", safe="")
    return StreamingResponse(
        content, 200, {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}, "application/zip"
    )


def _ready(store: Store, dataset_id: str) -> tuple[Dataset, Manifest]:
    with store.reading() as db:
        dataset, digest = datasets.ready(db, dataset_id)
    file = store.blobs.path(digest)
    with _parsing:  # A page asks for many pictures at once, and one parse serves them all.
        return dataset, _manifest(file)


@lru_cache(maxsize=2)
def _manifest(file: pathlib.Path) -> Manifest:
    return Manifest.parse(file.read_bytes())


def _doubts(store: Store, dataset_id: str) -> health.Doubts | None:
    with store.reading() as db:
        datasets.ready(db, dataset_id)
        version = datasets.best_judge(db, dataset_id)
    if version is None:
        return None
    return health.Doubts(
        model=version.model, version=version.number, **json.loads(store.blobs.read(version.details["doubts"]))
    )
