"""A weed map to the files that a sprayer loads."""

import io
import json
import zipfile

from core.flight import SpraySpec
from cropward_robot.errors import CropwardError, ImageError
from store import flights
from store.database import get
from store.tables import Map, Prescription
from uav.layers import Layers
from uav.prescription import Prescription as Planned
from uav.prescription import prescribe
from uav.reports import map_report
from uav.sprayer_files import files_of
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    store, request = attempt.store, dict(attempt.job.request)
    with store.reading() as db:
        row = get(db, Prescription, request.pop("prescription"))
        mapped = get(db, Map, row.map_id)
    content, spec = flights.content(mapped), SpraySpec(**request)
    boundaries, no_spray = (
        [json.loads(store.blobs.read(each.uploads[name])) for each in (mapped, row) if name in each.uploads]
        for name in ("boundary", "no_spray")
    )
    layers = [Layers.stored(store.blobs.path, field["layers"], field["step"]) for field in content["fields"]]
    made: list[Planned | None] = []
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for field, own in zip(content["fields"], layers, strict=True):
            attempt.report(0.05 + 0.8 * len(made) / len(layers), "Choosing the cells to spray")
            try:
                made.append(prescription := prescribe(own, spec, boundaries, no_spray))
            except ImageError as error:
                raise CropwardError(f"No prescription for {field['name']}: {error}.") from error
            for name, file in files_of(prescription, field["name"]).items() if prescription else ():
                archive.writestr(f"{field['folder']}prescription/{name}", file)
    figures = [
        {"name": field["name"], **each.figures} for field, each in zip(content["fields"], made, strict=True) if each
    ]
    stored = {
        "archive": store.blobs.put(buffer.getvalue()),
        "report": store.blobs.put(map_report(mapped.name, content, layers, made)),
    }
    with attempt.writing() as (db, job):
        get(db, Prescription, row.id).content = {"fields": figures, **stored}
        job.result = {"prescription": row.id}
