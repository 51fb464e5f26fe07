"""Routes for labelling a review queue, and for saving its labels as a dataset version."""

from collections import Counter
from typing import Annotated, Self

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from api import schemas
from api.access import needs
from api.context import TheBroker, TheStore
from api.models import Engineer
from core.errors import Conflict
from core.spec import Name
from core.taxonomy import plain
from store import jobs, releases, review
from store.broker import publish
from store.database import Session

router = APIRouter(prefix="/queues/{name}", tags=["review"], dependencies=[needs("viewer")])


def _label(text: str) -> str:
    label = plain(text)
    if not 0 < len(label) <= 255 or not label.isprintable():
        raise ValueError("a label has 1 to 255 printable characters")
    return label


Label = Annotated[str, AfterValidator(_label)]
PlantId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Summary(BaseModel):
    open: int
    confirmed: int
    discarded: int
    unarranged: int = Field(description="Plants that came since it was last arranged.")
    labels: dict[str, int] = Field(description="The confirmed plants by their label.")
    guesses: dict[str, int] = Field(description="The open plants by a model's guess.")
    job: str | None = Field(description="One that is arranging or saving it now.")

    @classmethod
    def of(cls, db: Session, queue: str) -> Self:
        states, labels, guesses = Counter[str](), Counter[str](), Counter[str]()
        for state, label, guess, count in review.tally(db, queue):
            states[state] += count
            if label:
                labels[label] += count
            elif guess and state == review.OPEN:
                guesses[guess] += count
        return cls(
            open=states[review.OPEN],
            confirmed=states[review.CONFIRMED],
            discarded=states[review.DISCARDED],
            unarranged=review.unarranged(db, queue),
            labels=labels,
            guesses=guesses,
            job=review.live_job(db, queue),
        )


class Arranging(_Request):
    model: Name | None = Field(
        default=None, description="The one that guesses. Without it, the guesses stay as they are."
    )
    version: int | None = Field(
        default=None, ge=1, lt=2**31, description="Default: the approved one, or else the latest."
    )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.version and not self.model:
            raise ValueError("version needs model")
        return self


class Decisions(_Request):
    labels: dict[PlantId, Label | None] = Field(
        {}, max_length=1000, description="A person's label by the plant's id. Null takes a decision back."
    )
    discard: list[PlantId] = Field(default=[], max_length=1000, description="Those that are no plant, or of no use.")

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if both := self.labels.keys() & self.discard:
            raise ValueError(f"{min(both)} is in both labels and discard")
        return self


class Saving(_Request):
    dataset: Name | None = Field(
        default=None, description="The name of the dataset to add to or begin. Default: the queue's."
    )
    crops: list[Label] = Field(default=[], description="The labels, of those new to the dataset, that are crops.")
    weeds: list[Label] = Field(
        default=[], description="And those that are weeds. Each new label must be in one of the two."
    )


@router.get("/summary")
def summarise_queue(store: TheStore, name: str) -> Summary:
    with store.reading() as db:
        return Summary.of(db, name)


@router.post("/arrange", status_code=202, dependencies=[needs("engineer")])
def arrange_queue(store: TheStore, broker: TheBroker, name: str, body: Arranging | None = None) -> schemas.Accepted:
    """Put similar plants together, and have a model guess their labels. People's labels stay as they are."""
    body = body or Arranging()
    with store.writing() as db:
        review.require_queue(db, name)
        version = None
        if body.model:
            now = releases.current(db, body.model)
            number = body.version or (now.version.number if now else releases.next_number(db, body.model) - 1)
            version = releases.version(db, body.model, number).id
        job = jobs.create(db, "arranging", {"queue": name, "version": version})
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)


@router.post("/labels")
def label_plants(store: TheStore, caller: Engineer, name: str, body: Decisions) -> Summary:
    """Note a person's decisions, all or none. The plants stay in the queue until it is saved."""
    with store.writing() as db:
        review.decide(db, name, body.labels, body.discard, caller.name)
        return Summary.of(db, name)


@router.post("/save", status_code=202, dependencies=[needs("engineer")])
def save_queue(store: TheStore, broker: TheBroker, name: str, body: Saving | None = None) -> schemas.Accepted:
    """Make a dataset's next version: its latest, and the confirmed plants.

    They and the discarded ones leave the queue as the version is made. If it is not made, all stay.
    """
    body = body or Saving()
    dataset = body.dataset or name
    with store.writing() as db:
        review.require_queue(db, name)
        summary = Summary.of(db, name)
        if not summary.confirmed + summary.discarded:
            raise Conflict(f"No plant in {name!r} is confirmed yet. A model's guess is never saved as a label.")
        review.destination(db, dataset, summary.labels, body.crops, body.weeds)
        job = jobs.create(db, "labelling", {"queue": name, **body.model_dump(), "dataset": dataset})
    publish(broker, job)
    return schemas.Accepted(id=job.id, job=job.id)
