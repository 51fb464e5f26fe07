"""Routes for robots: what they pull and send, and what the service knows of them."""

import base64
import io
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import Annotated, Any, Self

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, TypeAdapter, model_validator
from starlette.concurrency import run_in_threadpool

from api.access import Caller, needs
from api.context import Paged, TheRoster, TheStore
from api.downloads import BUNDLE_OR_UNCHANGED, bundle_headers, bundle_response, held_digests
from core.drift import Recent
from core.errors import NotFound
from core.spec import Name
from cropward_robot.errors import CropwardError
from cropward_robot.images import WORKING_SIDE, opened
from store import fleet, releases, review, tables
from store.blobs import DIGEST
from store.review import Unlabelled

router = APIRouter(tags=["robots"])
AnyCaller = Annotated[Caller, needs("robot")]


class _Message(BaseModel):
    model: Name
    version: int = Field(ge=1, lt=2**31)


class Tally(_Message):
    id: str = Field(pattern="^[0-9a-f]{32}$")
    plants: int = Field(ge=1, le=10**9)
    unknown: int = Field(ge=0)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.unknown > self.plants:
            raise ValueError("more are unknown than there are plants")
        return self


class Unsure(_Message):
    guess: str
    confidence: float = Field(ge=0, le=1)
    jpeg: str = Field(max_length=200_000)

    def picture(self) -> bytes:
        content = base64.b64decode(self.jpeg, validate=True)
        with opened(io.BytesIO(content)) as image:
            if image.format != "JPEG" or max(image.size) > WORKING_SIDE:
                raise ValueError("it is not a robot's picture of a plant")
            image.load()
        return content


_MESSAGE: TypeAdapter[Tally | Unsure] = TypeAdapter(Tally | Unsure)


class Received(BaseModel):
    dropped: int = Field(description="Messages that were damaged, of no version here, or past a full queue.")


class Robot(BaseModel):
    name: str
    model: str | None = Field(default=None, description="Null until it has been heard from.")
    version: int | None = Field(default=None, description="Null if it holds no bundle, or none of this service's.")
    approved_version: int | None = Field(default=None, description="The one that it should run.")
    heard_at: datetime | None = None
    plants: int = Field(default=0, description="How many of its latest plants `unknown_rate` is of.")
    unknown_rate: float | None = None
    usual_unknown_rate: float | None = Field(default=None, description="Its version's, on the test images.")
    drift: bool = False


@router.get("/models/{name}/approved", response_class=FileResponse, responses=BUNDLE_OR_UNCHANGED)
async def pull_approved(
    roster: TheRoster, caller: AnyCaller, name: str, if_none_match: Annotated[str, Header()] = ""
) -> Response:
    """The latest bundle that is approved for the caller, with its `ETag`. 304 on a match, and 404 when none is."""
    robot, held = caller.name if caller.role == "robot" else None, held_digests(if_none_match)
    standing = await roster.standing(name)
    if robot:
        roster.note(fleet.Poll(robot, name, held[0] if DIGEST.fullmatch(held[0]) else "", time.time()))
    version = releases.offered(standing, name, robot)
    if {version.bundle, "*"} & set(held):
        return Response(status_code=304, headers=bundle_headers(version))
    return await run_in_threadpool(bundle_response, roster.store, version)


@router.post("/feedback", openapi_extra={"x-audited": False})
def send_feedback(store: TheStore, caller: AnyCaller, messages: list[Any]) -> Received:
    """Messages from a robot's spool. One that cannot be used is dropped, so that it never holds up the others."""
    if caller.role == "viewer":
        raise HTTPException(403, "A viewer's token cannot send feedback. Give the robot a token of its own.")
    unsure: dict[str, list[Unlabelled]] = defaultdict(list)
    tallies = []
    with store.reading() as db:
        for content in messages:
            with suppress(ValueError, CropwardError):
                message = _MESSAGE.validate_python(content)
                releases.version(db, message.model, message.version)
                if isinstance(message, Tally):
                    tallies.append(message)
                else:
                    guess = message.guess.encode()[:200].decode(errors="ignore")
                    plant = Unlabelled(message.picture(), caller.name, None, guess, message.confidence)
                    unsure[message.model].append(plant)
    with store.writing() as db:
        kept = sum(len(plants) - review.add(db, model, plants) for model, plants in unsure.items())
        for tally in tallies if caller.role == "robot" else ():
            fleet.note_tally(db, caller.name, tally.model, tally.model_dump(exclude={"model"}))
    return Received(dropped=len(messages) - kept - len(tallies))


@router.get("/robots", dependencies=[needs("viewer")])
def list_robots(roster: TheRoster, paged: Paged) -> list[Robot]:
    """Each robot with a token that is not revoked, once for each model that it pulls."""
    roster.write_notes()
    with roster.store.reading() as db:
        listed: dict[str, list[Robot]] = {name: [] for name in paged(lambda page: fleet.names(db, page))}
        standing = cache(lambda model: list(releases.standing(db, model)))
        version = cache(partial(releases.version, db))
        for row in fleet.contacts(db, list(listed)):
            listed[row.name].append(_described(row, standing(row.model), version))
    return [robot for name in listed for robot in listed[name] or [Robot(name=name)]]


def _described(
    row: tables.Robot, standing: list[tables.Approval], version: Callable[[str, int], tables.Version]
) -> Robot:
    known = {key: getattr(row, key) for key in ("name", "model", "version", "heard_at")}
    with suppress(NotFound):
        known["approved_version"] = releases.offered(standing, row.model, row.name).number
    # Until the version that it has just pulled has been used, the one before speaks for the field.
    if row.tallies:
        number = row.tallies[-1]["version"]
        recent = Recent.of(row.tallies, number)
        known |= {"plants": recent.plants, "unknown_rate": recent.unknown / recent.plants}
        with suppress(NotFound):  # It may have been deleted.
            usual = version(row.model, number).details["usual_unknown_rate"]
            known |= {"usual_unknown_rate": usual, "drift": recent.drifts_from(usual)}
    return Robot(**known)
