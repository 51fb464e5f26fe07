"""Score models that learnt from a flight's automatic labels beside those that learnt from its truth."""

import time
from collections import Counter
from pathlib import Path

from core.flight import ComparisonSpec, truth_classes
from cropward_robot.errors import CropwardError, ImageError
from search import runtime
from search.pretrained import Fetching
from search.space import PRETRAINED
from store import flights, runs
from store.runs import RunContent
from uav.flight import planting_of
from uav.raster import Raster
from uav.reports import comparison_report
from uav.truth import Truth
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    store, request = attempt.store, dict(attempt.job.request)
    fields, spec, fetching = request.pop("fields"), ComparisonSpec(**request), Fetching([PRETRAINED["mobilenetv4"]])
    end = attempt.started_at + spec.budget_seconds

    def progress(message: str) -> None:
        attempt.report((time.time() - attempt.started_at) / spec.budget_seconds, message, end)

    material = []
    for number, field in enumerate(fields):
        progress("Finding the rows")
        try:
            planting = planting_of(store.blobs.path(field["image"]), field["name"], spec, Path(f"image-{number}"))
            mask = Raster.of(store.blobs.path(field["truth"]), Path(f"truth-{number}"))
            material.append((planting, Truth(mask, planting.field.raster, truth_classes(spec.mask_classes))))
        except ImageError as error:
            raise CropwardError(f"No comparison on {field['name']}: {error}.") from error
    machine = runtime.start()
    from uav.comparison import Plot, compare, small_models

    plots, small = [Plot(*each) for each in material], small_models(bool(fetching.arrived(patience=5)))
    scores = compare(plots, small, time.monotonic() + end - time.time(), machine.lanes, spec.seed, progress)
    counts = {
        plot.name: {kind: Counter(each.label for each in found) for kind, found in plot.patches.items()}
        for plot in plots
    }
    report = store.blobs.put(comparison_report({"scores": [each._asdict() for each in scores], "patches": counts}))
    with attempt.writing() as (db, job):
        parent = flights.run_of(db, job)
        runs.attach(parent, {"report.html": report})
        for score in filter(lambda each: each.headline, scores):
            tags = {
                "kind": "labels",
                "field": score.field,
                "weeds_from": score.weeds_from,
                "model": score.model,
                "labels": score.labels,
            }
            content = RunContent(
                tags, {"detail": score.detail}, {"auc": score.auc}, {"roc_true_positive_rate": score.roc}
            )
            swapped = f", weeds of {score.weeds_from}" * (score.weeds_from != score.field)
            runs.record(db, job, parent.id, f"{score.field}: {score.model}, {score.labels} labels{swapped}", content)
        job.request = {**job.request, "fields": [{"name": each["name"]} for each in fields]}  # Lets the uploads go.
        listed = [each._asdict() for each in scores if each.headline]
        job.result = {"scores": listed, "patches": counts, "report": report}
