"""What the service has heard from its robots. A robot is the name of a token with the role `robot`."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import undefer

from cropward_robot.errors import CropwardError
from store.database import Page, Session
from store.tables import Robot, Token, Version

_TALLIES, _BATCH = 200, 500


class Poll(NamedTuple):
    name: str
    model: str
    bundle: str
    """The digest of the one that it holds, if it holds one."""
    at: float


def names(db: Session, page: Page) -> list[str]:
    return list(db.scalars(_names().offset(page.offset).limit(page.limit)))


def require_robots(db: Session, wanted: Sequence[str]) -> None:
    known = list(db.scalars(_names()))
    if stray := sorted(set(wanted) - set(known)):
        raise CropwardError(
            f"No robot's token is named {stray[0]!r}. The robots are: {', '.join(known[:50]) or 'none'}."
        )


def contacts(db: Session, names: Sequence[str]) -> list[Robot]:
    """One for each model that each has asked for."""
    query = select(Robot).where(Robot.name.in_(names)).options(undefer(Robot.tallies))
    return list(db.scalars(query.order_by(Robot.model)))


def note_polls(db: Session, polls: Sequence[Poll]) -> None:
    for batch in (polls[start : start + _BATCH] for start in range(0, len(polls), _BATCH)):
        held = select(Version.model, Version.bundle, Version.number).where(
            Version.bundle.in_({p.bundle for p in batch})
        )
        numbers = {(model, bundle): number for model, bundle, number in db.execute(held)}
        rows = db.scalars(select(Robot).where(Robot.name.in_([poll.name for poll in batch])))
        known = {(row.name, row.model): row for row in rows}
        for name, model, bundle, at in batch:
            robot = known.get((name, model)) or Robot(name=name, model=model, tallies=[])
            robot.bundle, robot.version, robot.heard_at = bundle, numbers.get((model, bundle)), at
            db.add(robot)


def note_tally(db: Session, name: str, model: str, tally: dict[str, Any]) -> None:
    """One that is sent twice counts once."""
    found = db.scalar(select(Robot).where(Robot.name == name, Robot.model == model))
    robot = found or Robot(name=name, model=model, bundle="", tallies=[])
    robot.heard_at = time.time()
    db.add(robot)
    if all(each["id"] != tally["id"] for each in robot.tallies):
        robot.tallies = [*robot.tallies, tally][-_TALLIES:]


def _names() -> Select[str]:
    return select(Token.name).where(Token.role == "robot", Token.revoked_at.is_(None)).distinct().order_by(Token.name)
