"""Searches and their trials."""

from typing import Any

from sqlalchemy import select

from core.spec import SearchSpec
from store import jobs, runs
from store.database import Session, newest_first
from store.tables import Dataset, Job, Run, Search, Trial, Version, new_id


def submit(db: Session, spec: SearchSpec) -> Search:
    """`spec.models` names every dataset's model."""
    job = jobs.create(db, "search", spec.model_dump())
    names = ", ".join(spec.models.values())
    content = runs.RunContent(tags={"kind": "search"}, params=spec.model_dump(exclude={"models"}))
    search = Search(job=job, run=runs.begin(db, job, f"search: {names}", content))
    db.add(search)
    db.flush()
    return search


def of_job(db: Session, job: Job) -> Search:
    return db.scalars(select(Search).where(Search.job_id == job.id)).one()


def keep_trial(db: Session, search: Search, values: dict[str, Any]) -> None:
    """Add a trial, or bring it up to date."""
    earlier = next((each for each in trials(db, search.id) if each.candidate == values["candidate"]), None)
    db.merge(Trial(id=earlier.id if earlier else new_id(), search_id=search.id, **values))


def trials(db: Session, search_id: str) -> list[Trial]:
    """Best first."""
    order = (Trial.chosen.desc(), Trial.rung.desc(), Trial.loss)
    return list(db.scalars(select(Trial).where(Trial.search_id == search_id).order_by(*order)))


def curves(db: Session, search: Search) -> list[dict[str, Any]]:
    """Of each member that is training or trained, in order."""
    if search.curves is not None:
        return search.curves
    recorded = db.scalars(select(Run).where(Run.job_id == search.job_id).order_by(Run.ended_at))
    return [
        {
            "name": content.params["name"],
            "model": content.tags["dataset"],
            **{key: content.tags[key] for key in ("objective", "data_usage")},
            "worker": None,
            "curves": content.curves,
        }
        for content in (runs.RunContent(**run.content) for run in recorded)
        if content.tags.get("kind") == "member"
    ]


def promising(db: Session, search_id: str) -> list[dict[str, Any]]:
    """Candidates to start from: this search's own before it was interrupted, then recent searches' choices."""
    recent = db.scalars(newest_first(Trial).where(Trial.chosen, Trial.rung > 0).limit(6))
    return [trial.candidate for trial in (*trials(db, search_id), *recent)]


def last_on(db: Session, dataset: str) -> tuple[dict[str, Any], str] | None:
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
