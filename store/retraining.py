"""How a dataset was last trained on."""

from typing import Any

from sqlalchemy import select

from store.database import Session
from store.tables import Dataset, Job, Run, Version


def last_search(db: Session, dataset: str) -> tuple[dict[str, Any], str] | None:
    """The spec of the latest search that made a version from any version of this dataset, and the model's name."""
    query = (
        select(Job.request, Version.model)
        .select_from(Version)
        .join(Dataset, Version.dataset_id == Dataset.id)
        .join(Run, Version.run_id == Run.id)
        .join(Job, Run.job_id == Job.id)
        .where(Dataset.name == dataset, Job.kind == "search")
        .order_by(Version.created_at.desc())
    )
    found = db.execute(query.limit(1)).first()
    return (found.request, found.model) if found else None
