"""Turn a job's ensembles into versions, with their MLflow runs and the report, all in one transaction."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from core.errors import Conflict, NotFound
from ensemble.compare import Comparison, Contender, compare
from ensemble.outcome import EnsembleOutcome
from ingest.dataset import Manifest
from store import releases, runs
from store.database import Session, Store, get
from store.keys import signing_key
from store.runs import RunContent
from store.tables import Job, Run
from worker.attempt import Attempt

_CONFUSION = "confusion_matrix.json"


class Pending(NamedTuple):
    outcome: EnsembleOutcome
    dataset_id: str
    manifest: str


class _Blobs(NamedTuple):
    bundle: str
    bundle_bytes: int
    confusion: str
    doubts: str | None


def beside_approved(store: Store, outcome: EnsembleOutcome, manifest: Manifest) -> Comparison | None:
    with suppress(NotFound, Conflict):
        with store.reading() as db:
            row = releases.approved(db, outcome.model)
        approved = Contender(row.number, store.bundle(row), store.manifest(row.manifest))
        return compare(Contender(0, outcome.assessment.bundle, manifest), approved, store.blobs.path)
    return None


def register(
    attempt: Attempt,
    candidates: Sequence[Pending],
    render: Callable[[], bytes],
    parent_id: str | None = None,
    result: dict[str, Any] | None = None,
) -> None:
    """`render` makes the report once the outcomes have their version numbers. `result` adds to the job's."""
    store = attempt.store
    # Rendering is too slow for a transaction. If another job takes a number meanwhile, it is done again.
    while True:
        with store.reading() as db:
            numbers = _numbers(db, candidates)
        for candidate, number in zip(candidates, numbers, strict=True):
            candidate.outcome.version = number
        stored = [_stored(store, each.outcome) for each in candidates]
        report = store.blobs.put(render())
        with attempt.writing() as (db, job):
            if _numbers(db, candidates) != numbers:
                continue
            for candidate, blobs in zip(candidates, stored, strict=True):
                _register(db, job, parent_id, candidate, blobs, report)
            if parent_id:
                runs.attach(get(db, Run, parent_id), {"report.html": report})
            versions = [{"model": each.outcome.model, "version": each.outcome.version} for each in candidates]
            job.result = {"versions": versions, "report": report, **(result or {})}
            return


def _stored(store: Store, outcome: EnsembleOutcome) -> _Blobs:
    """Before the transaction, which must not wait for a bucket."""
    assessment, bundle = outcome.assessment, _signed(outcome, signing_key(store.settings))
    classes = assessment.bundle.classes
    table = {
        "columns": ["true class", *classes],
        "data": [[name, *row] for name, row in zip(classes, assessment.confusion, strict=True)],
    }
    doubts = store.blobs.put(json.dumps(assessment.doubts).encode()) if assessment.doubts else None
    return _Blobs(store.blobs.put(bundle), len(bundle), store.blobs.put(json.dumps(table).encode()), doubts)


def _signed(outcome: EnsembleOutcome, key: bytes) -> bytes:
    """With its model and version under the signature, so that a robot cannot be handed another model's."""
    about = {**outcome.about, "model": outcome.model, "version": outcome.version}
    return replace(outcome.assessment.bundle, about=about).to_bytes(key)


def _numbers(db: Session, candidates: Sequence[Pending]) -> list[int]:
    models = [each.outcome.model for each in candidates]
    return [releases.next_number(db, model) + models[:place].count(model) for place, model in enumerate(models)]


def _register(db: Session, job: Job, parent_id: str | None, candidate: Pending, blobs: _Blobs, report: str) -> None:
    outcome, assessment = candidate.outcome, candidate.outcome.assessment
    details = {
        **{key: value for key, value in outcome.about.items() if key not in ("model", "version")},
        "extraction": assessment.bundle.vegetation.method,
        "vote": assessment.bundle.vote,
        "threshold": assessment.bundle.threshold,
        "bundle_bytes": blobs.bundle_bytes,
        **({"doubts": blobs.doubts} if blobs.doubts else {}),
    }
    content = RunContent(
        tags={
            "kind": "ensemble",
            # This has MLflow's UI show the file as a table.
            "mlflow.loggedArtifacts": json.dumps([{"path": _CONFUSION, "type": "table"}]),
            "dataset": outcome.model,
            **{key: details[key] for key in ("objective", "data_usage")},
        },
        params={key: details[key] for key in ("objective", "data_usage", "vote", "member_params")},
        metrics={
            **numbers_in(assessment.figures),
            **numbers_in(details),
            **{
                f"vote_{key}": getattr(assessment.vote_scores, key)
                for key in ("strict_accuracy", "ckr", "weed_removal")
            },
        },
        curves=_mean_curves(outcome),
        artifacts={
            "report.html": report,
            _CONFUSION: blobs.confusion,
        },
    )
    run = runs.record(db, job, parent_id, f"{outcome.model} v{outcome.version}: {outcome.configuration}", content)
    releases.register(
        db,
        outcome.model,
        run,
        dataset_id=candidate.dataset_id,
        manifest=candidate.manifest,
        bundle=blobs.bundle,
        report=report,
        details=details,
    )


def numbers_in(values: dict[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in values.items() if isinstance(value, int | float)}


def _mean_curves(outcome: EnsembleOutcome) -> dict[str, list[float]]:
    """The members' curves as one, so that ensembles can be compared by them."""
    return {
        name: [sum(point) / len(point) for point in zip(*(each[name] for each in outcome.curves), strict=True)]
        for name in next(iter(outcome.curves), {})
    }
