"""Model versions, and the record of which one robots get."""

from typing import Any

from sqlalchemy import func, select

from core import gate
from core.errors import Conflict, NotFound
from store.database import Page, Session, get
from store.tables import Approval, Run, Version


def next_number(db: Session, model: str) -> int:
    return (db.scalar(select(func.max(Version.number)).where(Version.model == model)) or 0) + 1


def register(
    db: Session,
    model: str,
    run: Run,
    *,
    dataset_id: str,
    manifest: str,
    bundle: str,
    report: str,
    details: dict[str, Any],
) -> Version:
    """A candidate: robots do not get it until it is approved."""
    version = Version(
        model=model,
        number=next_number(db, model),
        run=run,
        dataset_id=dataset_id,
        manifest=manifest,
        bundle=bundle,
        report=report,
        details=details,
    )
    db.add(version)
    db.flush()
    return version


def latest_of_each(db: Session, page: Page) -> list[Version]:
    latest = select(Version.model, func.max(Version.number).label("number")).group_by(Version.model).subquery()
    query = select(Version).join(latest, (Version.model == latest.c.model) & (Version.number == latest.c.number))
    return page.of(db, query.order_by(Version.model))


def versions(db: Session, model: str, page: Page) -> list[Version]:
    _require_model(db, model)
    return page.of(db, select(Version).where(Version.model == model).order_by(Version.number))


def version(db: Session, model: str, number: int) -> Version:
    found = db.scalar(select(Version).where(Version.model == model, Version.number == number))
    if found is None:
        _require_model(db, model)
        raise NotFound(f"The model {model!r} has no version {number}.")
    return found


def history(db: Session, model: str, page: Page) -> list[Approval]:
    """Newest first."""
    return page.of(db, select(Approval).where(Approval.model == model).order_by(Approval.sequence.desc()))


def current(db: Session, model: str) -> Approval | None:
    return next(iter(history(db, model, Page(0, 1))), None)


def approved(db: Session, model: str) -> Version:
    approval = current(db, model)
    if approval is None:
        _require_model(db, model)
        raise NotFound(f"No version of {model!r} is approved yet. Approve one first.")
    return approval.version


def approve(db: Session, model: str, number: int, by: str, accept_ckr_bound: float | None) -> Approval:
    candidate = version(db, model, number)
    if reason := gate.refusal(candidate.details["figures"], accept_ckr_bound):
        raise Conflict(f"Version {number} of {model!r} was not approved. {reason}")
    last = current(db, model)
    if last and last.version_id == candidate.id:
        return last
    return _append(db, "approve", candidate, by, accept_ckr_bound)


def roll_back(db: Session, model: str, by: str) -> Approval:
    """Undo the latest approval that still stands."""
    approved(db, model)
    standing: list[Version] = []
    for step in db.scalars(select(Approval).where(Approval.model == model).order_by(Approval.sequence)):
        standing = [*standing, step.version] if step.action == "approve" else standing[:-1]
    if len(standing) < 2:
        raise Conflict(f"No version of {model!r} was approved before this one. Approve another instead.")
    return _append(db, "rollback", standing[-2], by, None)


def is_pending(db: Session, approval_id: str) -> bool:
    return get(db, Approval, approval_id).pending


def _append(db: Session, action: str, target: Version, by: str, accepted: float | None) -> Approval:
    last = current(db, target.model)
    approval = Approval(model=target.model, action=action, version=target, by=by, accept_ckr_bound=accepted)
    approval.sequence = last.sequence + 1 if last else 1
    db.add(approval)
    db.flush()
    return approval


def _require_model(db: Session, model: str) -> None:
    if db.scalar(select(Version.id).where(Version.model == model).limit(1)) is None:
        raise NotFound(f"There is no model named {model!r}. A search makes one, named after its dataset.")
