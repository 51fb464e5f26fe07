"""What the service has heard from its robots. A robot is the name of a token with the role `robot`."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, select

from cropward_robot.errors import CropwardError
from store.database import Page, Session
from store.tables import Robot, Token, Version

HEARD_EVERY = 30
"""Seconds. A poll that tells nothing new is written down no more often, or a large fleet would keep the lock."""
_TALLIES = 200


def names(db: Session, page: Page) -> list[str]:
    return list(db.scalars(_names().offset(page.offset).limit(page.limit)))


def require_robots(db: Session, wanted: Sequence[str]) -> None:
    known = list(db.scalars(_names()))
    if stray := sorted(set(wanted) - set(known)):
        raise CropwardError(
            f"No robot's token is named {stray[0]!r}. The robots are: {', '.join(known[:50]) or 'none'}."
        )


def contacts(db: Session, name: str) -> list[Robot]:
    """One for each model that it has asked for."""
    return list(db.scalars(select(Robot).where(Robot.name == name).order_by(Robot.model)))


def is_news(db: Session, name: str, model: str, bundle: str) -> bool:
    robot = _find(db, name, model)
    return robot is None or robot.bundle != bundle or robot.heard_at < time.time() - HEARD_EVERY


def note_poll(db: Session, name: str, model: str, bundle: str) -> None:
    """`bundle` is the digest of the one that it holds, if it holds one."""
    robot = _heard(db, name, model)
    robot.bundle = bundle
    robot.version = db.scalar(select(Version.number).where(Version.model == model, Version.bundle == bundle))


def note_tally(db: Session, name: str, model: str, tally: dict[str, Any]) -> None:
    """One that is sent twice counts once."""
    robot = _heard(db, name, model)
    if all(each["id"] != tally["id"] for each in robot.tallies):
        robot.tallies = [*robot.tallies, tally][-_TALLIES:]


def _heard(db: Session, name: str, model: str) -> Robot:
    robot = _find(db, name, model) or Robot(name=name, model=model, bundle="", tallies=[])
    robot.heard_at = time.time()
    db.add(robot)
    return robot


def _find(db: Session, name: str, model: str) -> Robot | None:
    return db.scalar(select(Robot).where(Robot.name == name, Robot.model == model))


def _names() -> Select[str]:
    return select(Token.name).where(Token.role == "robot", Token.revoked_at.is_(None)).distinct().order_by(Token.name)
