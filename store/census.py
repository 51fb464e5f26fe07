"""Counts of what the service holds and what waits."""

import time
from typing import Any, NamedTuple

from sqlalchemy import String, cast, func, select

from store import releases
from store.database import Session
from store.tables import Approval, Dataset, Job, Robot, Run, Specimen, Version

HEARD_WITHIN = 300


class Gauge(NamedTuple):
    name: str
    meaning: str
    labels: list[str]
    rows: list[Any]
    """The labels' values, and then the gauge's."""


def gauges(db: Session) -> list[Gauge]:
    now = time.time()

    def gauge(name: str, meaning: str, value: Any, *conditions: Any, **labels: Any) -> Gauge:
        query = select(*labels.values(), value).where(*conditions).group_by(*labels.values())
        rows = [[*(each or "" for each in row[:-1]), row[-1]] for row in db.execute(query)]
        return Gauge(name, meaning, list(labels), rows)

    standing = [releases.current(db, model) for model in db.scalars(select(Approval.model).distinct()).all()]
    approved = [(each.model, each.version.number) for each in standing if each]
    heard, held = Robot.heard_at > now - HEARD_WITHIN, {"model": Robot.model, "version": cast(Robot.version, String)}
    return [
        gauge("jobs", "Jobs.", func.count(Job.id), kind=Job.kind, state=Job.state),
        gauge(
            "queued_seconds", "The age of the oldest queued job.", now - func.min(Job.created_at), Job.state == "queued"
        ),
        gauge("mlflow_pending_runs", "Runs that MLflow does not have yet.", func.count(Run.id), Run.pending),
        gauge("datasets", "Dataset versions.", func.count(Dataset.version)),
        gauge("versions", "Versions of a model.", func.count(Version.id), model=Version.model),
        Gauge("approved_version", "The version that robots get.", ["model"], approved),
        gauge("robots", "Robots heard from in 5 minutes, by what they hold.", func.count(Robot.id), heard, **held),
        gauge("queued_plants", "Plants in a review queue.", func.count(Specimen.id), queue=Specimen.queue),
    ]
