"""The bodies of requests and answers."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from api.access import Role
from core import gate
from core.metrics import Figures
from core.spec import Name
from store import datasets, tables


class Stored(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    created_at: datetime


class Accepted(BaseModel):
    id: str
    job: str


class Job(Stored):
    kind: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float = Field(description="From 0 to 1.")
    message: str
    seconds_left: float | None
    error: str | None
    result: dict[str, Any] | None
    attempt: int
    started_at: datetime | None
    finished_at: datetime | None


class Dataset(Stored):
    name: str
    job: str
    state: str = Field(description="`ready`, `draft`, or else its job's state.")
    version: int | None
    digest: str | None
    classes: list[str] = []
    crops: list[str] = []
    mask_classes: str | None = Field(None, description="Null unless it is of frames with masks.")
    format: str | None = Field(None, description="What its upload was recognised as.")
    auto_labelled: bool = Field(False, description="Whether a program made labels of it. Then it certifies no CKR.")
    found: dict[str, int] = Field({}, description="Of a draft: how many labels each class has.")
    mask_values: list[str] = Field([], description="Of a draft with masks: the values that need a class.")
    images: int = 0
    copies: int = Field(0, description="Images that repeat another.")
    counts: dict[str, dict[str, int]] = Field({}, description="Images of each class in each split.")
    skipped: list[dict[str, str]] = Field([], description="Each `file` that was left out, with the `reason`.")

    @classmethod
    def of(cls, row: tables.Dataset) -> Self:
        state = "ready" if row.manifest else "draft" if datasets.is_draft(row) else row.job.state
        own = {"job": row.job_id, "state": state, "digest": row.manifest}
        return cls.model_validate({**vars(row), **own, **(row.summary or {})})


class CropsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    crops: list[str] = Field([], description="The rest are weeds. By default, those that the draft suggests.")
    mask_classes: str = Field("", description="For frames with masks, like `weed=1,carrot=2`.")


class Trial(Stored):
    candidate: dict[str, Any]
    params: int
    rung: int = Field(description="How many rounds of halving it came through.")
    loss: float = Field(description="On the validation images, as the mean over the datasets.")
    accuracy: float
    chosen: bool


class Search(Stored):
    job: str
    state: str
    spec: dict[str, Any]
    result: dict[str, Any] | None
    mlflow_run_id: str | None

    @classmethod
    def of(cls, row: tables.Search) -> Self:
        own = {"job": row.job_id, "state": row.job.state, "spec": row.job.request, "result": row.job.result}
        return cls.model_validate({**vars(row), **own, "mlflow_run_id": row.run.mlflow_run_id})


class Version(Figures):
    model: str
    version: int
    created_at: datetime
    approved: bool = Field(description="Whether robots get this version now, but for any that are trying another.")
    approved_for: list[str] = Field(description="The robots that get it ahead of the others.")
    dataset: str
    objective: str
    data_usage: str
    vote: str
    extraction: str
    member_params: list[int]
    members: list[dict[str, Any]]
    validation_loss: float = Field(description="The figure to choose between configurations by.")
    threshold: float
    bundle_bytes: int
    latency_ms: float = Field(description="For one plant or frame, on one core of the worker.")
    stress: dict[str, dict[str, Any]]
    recalibrated_from: int | None = None
    next_step: str
    mlflow_run_id: str | None = Field(description="Null until MLflow has the run.")
    mlflow_version: str | None

    @classmethod
    def of(cls, row: tables.Version, standing: list[tables.Approval]) -> Self:
        given = {name: each.version_id for each in reversed(standing) for name in each.robots or ()}
        own = {
            "version": row.number,
            "dataset": row.dataset_id,
            "approved": any(each.robots is None and each.version_id == row.id for each in standing),
            "approved_for": sorted(name for name in given if given[name] == row.id),
            "next_step": gate.next_step(row.details["figures"]),
            "mlflow_run_id": row.run.mlflow_run_id,
        }
        return cls.model_validate({**vars(row), **row.details, **row.details["figures"], **own})


class Model(BaseModel):
    name: str
    latest_version: int
    approved_version: int | None


class ApprovalRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    accept_ckr_bound: float | None = Field(
        default=None, ge=0, le=1, description="The highest CKR bound that you accept, where it is above `max_ckr`."
    )
    robots: list[Name] | None = Field(
        default=None, min_length=1, description="Only these get it, by their tokens' names."
    )


class Approval(Stored):
    model: str
    version: int
    action: Literal["approve", "rollback"]
    robots: list[str] | None
    by: str
    accept_ckr_bound: float | None
    ckr_upper_bound: float

    @classmethod
    def of(cls, row: tables.Approval) -> Self:
        bound = row.version.details["figures"]["ckr_upper_bound"]
        return cls.model_validate({**vars(row), "version": row.version.number, "ckr_upper_bound": bound})


class RecalibrationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str = Field(description="The id of a dataset with labelled images that the version has not seen.")


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    role: Role


class Token(Stored):
    name: str
    role: Role
    revoked_at: datetime | None


class NewToken(Token):
    token: str = Field(description="Shown this once.")
