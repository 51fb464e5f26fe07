"""A flight to its weed map: rows, labels, a model, the map, and a dataset of patches."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from core.flight import MODEL_FILE, MapSpec
from cropward_robot.errors import CropwardError
from search import runtime
from store.database import get
from store.tables import Map
from uav import flight, layers, patches
from uav.labels import Planting
from uav.model_file import ModelFile
from uav.patches import Patch
from uav.reports import map_report
from uav.weed_map import write_map
from worker.attempt import Attempt
from worker.dataset_job import make_dataset

if TYPE_CHECKING:
    from uav.teaching import Model

_ROWS, _TRAINING, _MAPPING = 0.15, 0.6, 0.92
"""The progress at the end of each."""
_MAPPING_COST = {"default": 5, "paper": 30}
"""Its time, over that of finding the rows."""
_PATCHES = 1500


def run(attempt: Attempt) -> None:
    store, request = attempt.store, dict(attempt.job.request)
    with store.reading() as db:
        row = get(db, Map, request.pop("map"))
    spec, uploads = MapSpec(**request), {name: store.blobs.path(digest) for name, digest in row.uploads.items()}
    borrowed = ModelFile.read(uploads["model"]) if "model" in uploads else None
    if borrowed:
        spec.method = borrowed.about.method
    boundary = json.loads(uploads["boundary"].read_bytes()) if "boundary" in uploads else None

    start = time.monotonic()
    plantings, skipped = flight.plantings_of(
        uploads["file"],
        row.name,
        spec,
        Path(),
        boundary,
        lambda share: attempt.report(_ROWS * share, "Finding the rows"),
    )
    reserve = _MAPPING_COST[spec.method] * (time.monotonic() - start) + 0.1 * spec.budget_seconds
    attempt.report(_ROWS, "Labelling the plants")
    runtime.start()
    from uav import teaching

    model = teaching.load(borrowed, plantings[0].field) if borrowed else teaching.new(plantings[0].field, spec)
    lessons, found = teaching.gather(plantings, model, spec.seed)
    found = patches.chosen(found, _PATCHES, np.random.default_rng(spec.seed))
    if not borrowed:
        left = attempt.started_at + spec.budget_seconds - reserve - time.time()
        until = time.monotonic() + max(left, 0.15 * spec.budget_seconds)
        teaching.teach(
            model,
            lessons,
            found,
            until,
            spec.seed,
            lambda share: attempt.report(_ROWS + (_TRAINING - _ROWS) * share, "Learning crop and weed"),
        )
    del lessons

    content: dict[str, Any] = _write_maps(attempt, plantings, model, len(plantings) + len(skipped) > 1) | {
        "skipped": skipped,
        "borrowed": bool(borrowed),
        "notes": [],
    }
    attempt.report(_MAPPING, "Writing the report")
    shown = [layers.Layers.stored(store.blobs.path, each["layers"], each["step"]) for each in content["fields"]]
    content["files"]["report.html"] = store.blobs.put(map_report(row.name, content, shown))
    content["files"][MODEL_FILE] = store.blobs.put(ModelFile(model.about, model.network.get_weights()).to_bytes())
    content |= _dataset(attempt, row.name, found, spec.seed)
    with attempt.writing() as (db, job):
        row = get(db, Map, row.id)
        row.content, row.uploads = content, {name: row.uploads[name] for name in {"boundary"} & row.uploads.keys()}
        job.result = {"map": row.id, "dataset": content["dataset"]}


def _write_maps(attempt: Attempt, plantings: list[Planting], model: "Model", several: bool) -> dict[str, Any]:
    """`several` images get a folder each."""
    fields: list[dict[str, Any]] = []
    files: dict[str, str] = {}
    for number, planting in enumerate(plantings):

        def progress(share: float, number: int = number) -> None:
            attempt.report(_TRAINING + (_MAPPING - _TRAINING) * (number + share) / len(plantings), "Mapping")

        field = write_map(planting, model.judge, Path(), progress)
        stored = {
            name: attempt.store.blobs.take(Path(name)) for name in (*layers.DELIVERED, layers.PHOTO, layers.LINES)
        }
        folder = f"{field['name']}/" if several else ""
        files |= {folder + name: stored[name] for name in layers.DELIVERED}
        fields.append({**field, "folder": folder, "layers": stored})
    return {"fields": fields, "files": files}


def _dataset(attempt: Attempt, name: str, found: list[Patch], seed: int) -> dict[str, Any]:
    """A field with few weeds has a map all the same."""
    attempt.report(0.95, "Storing the patches as a dataset")
    pictures = patches.as_pictures(patches.augmented(found))
    try:
        return {
            "dataset": make_dataset(
                attempt, f"{name[:85]} auto-labelled", ["crop"], pictures, auto_labelled=True, seed=seed
            ).id
        }
    except CropwardError as error:
        return {"dataset": None, "notes": [f"The patches make no dataset. {error}"]}
