"""Model versions, and the record of which one robots get."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import func, select

from core import gate
from core.errors import Conflict, NotFound
from store import deletions
from store.database import Page, Session, get
from store.tables import Approval, Run, Version


def next_number(db: Session, model: str) -> int:
    return deletions.highest(db, "model", model) + 1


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
    require_model(db, model)
    return page.of(db, select(Version).where(Version.model == model).order_by(Version.number))


def version(db: Session, model: str, number: int) -> Version:
    found = db.scalar(select(Version).where(Version.model == model, Version.number == number))
    if found is None:
        require_model(db, model)
        raise NotFound(f"The model {model!r} has no version {number}.")
    return found


def history(db: Session, model: str, page: Page) -> list[Approval]:
    """Newest first."""
    return page.of(db, select(Approval).where(Approval.model == model).order_by(Approval.sequence.desc()))


def standing(db: Session, model: str) -> Iterator[Approval]:
    """Those in force, newest first: any for some robots only, and then the one for all the others."""
    approval = _last(db, model)
    while approval:
        yield approval
        approval = get(db, Approval, approval.beneath_id) if approval.robots and approval.beneath_id else None


def current(db: Session, model: str) -> Approval | None:
    """The one for all robots but those that are trying another."""
    return next((each for each in standing(db, model) if each.robots is None), None)


def approved(db: Session, model: str, robot: str | None = None) -> Version:
    require_model(db, model)
    return offered(standing(db, model), model, robot)


def offered(approvals: Iterable[Approval], model: str, robot: str | None) -> Version:
    """The version that a robot gets, by the approvals in force."""
    for each in approvals:
        if each.robots is None or robot in each.robots:
            return each.version
    raise NotFound(f"No version of {model!r} is approved yet. Approve one first.")


def approve(
    db: Session, model: str, number: int, by: str, accept_ckr_bound: float | None, robots: list[str] | None = None
) -> Approval:
    candidate = version(db, model, number)
    if reason := gate.refusal(candidate.details["figures"], accept_ckr_bound):
        raise Conflict(f"Version {number} of {model!r} was not approved. {reason}")
    last, robots = _last(db, model), robots and sorted(set(robots))
    if last and (last.version_id, last.robots) == (candidate.id, robots):
        return last
    # When a trial on some robots is extended to all, a rollback undoes the trial too.
    beneath = next((each for each in standing(db, model) if robots or not _is_trial(each, candidate)), None)
    made = Approval(action="approve", version=candidate, robots=robots, beneath_id=beneath and beneath.id)
    return _append(db, made, by, accept_ckr_bound)


def roll_back(db: Session, model: str, by: str) -> Approval:
    """Undo the latest approval that still stands."""
    require_model(db, model)
    last = _last(db, model)
    if last is None or last.beneath_id is None:
        raise Conflict(f"No version of {model!r} was approved before this one. Approve another instead.")
    before = get(db, Approval, last.beneath_id)
    restored = Approval(action="rollback", version=before.version, robots=before.robots, beneath_id=before.beneath_id)
    return _append(db, restored, by, None)


def is_pending(db: Session, approval_id: str) -> bool:
    return get(db, Approval, approval_id).pending


def _is_trial(approval: Approval, of: Version) -> bool:
    return approval.robots is not None and approval.version_id == of.id


def _last(db: Session, model: str) -> Approval | None:
    return next(iter(history(db, model, Page(0, 1))), None)


def _append(db: Session, approval: Approval, by: str, accept_ckr_bound: float | None) -> Approval:
    model = approval.version.model
    last = _last(db, model)
    approval.model, approval.sequence = model, last.sequence + 1 if last else 1
    approval.by, approval.accept_ckr_bound = by, accept_ckr_bound
    db.add(approval)
    db.flush()
    return approval


def require_model(db: Session, model: str) -> None:
    if db.scalar(select(Version.id).where(Version.model == model).limit(1)) is None:
        raise NotFound(f"There is no model named {model!r}. A search makes one, named after its dataset.")
