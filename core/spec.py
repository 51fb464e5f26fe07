"""What a user asks of a search."""

from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from core.taxonomy import plain
from cropward_robot.errors import CropwardError

Objective = Literal["cce", "nmw", "dm"]
DataUsage = Literal["complete", "sampled"]
Family = Literal["vanilla", "conv", "dilated", "residual", "mobilenetv3", "mobilenetv4"]
Extraction = Literal["hsv", "exg", "ndvi"]
PAPER_FAMILIES: list[Family] = ["vanilla", "conv", "dilated"]


def _name(text: str) -> str:
    name = plain(text)
    if not 0 < len(name) <= 100 or name[0] == "." or not name.isprintable() or set(name) & set("/\\:"):
        raise ValueError("a name has 1 to 100 printable characters, no '/', '\\' or ':', and no leading dot")
    return name


Name = Annotated[str, AfterValidator(_name)]
"""Of a dataset, a model or a token. It is safe as a file name and as a name in MLflow's registry."""


def require_bands(extraction: str, bands: list[str]) -> list[str]:
    bands = [band.lower() for band in bands]
    if extraction == "ndvi" and not (len(bands) == 3 and {"nir", "red"} <= set(bands)):
        raise CropwardError("ndvi needs bands: what each of the three channels holds, like nir,green,red.")
    if extraction != "ndvi" and bands:
        raise CropwardError("bands is only for the extraction ndvi. Give that too, or leave bands out.")
    return bands


class Configuration(NamedTuple):
    objective: Objective
    data_usage: DataUsage


class SearchSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    datasets: list[str] = Field(min_length=1, max_length=16, description="Ids of ready datasets.")
    budget_seconds: float = Field(gt=0, le=7 * 86400, description="From the job's start to its result.")
    max_params: int = Field(300_000, gt=0, le=10**9, description="For each member, trainable or not.")
    max_latency_ms: float | None = Field(
        None, gt=0, description="For one plant through the whole ensemble, on one core of the worker."
    )
    max_ckr: float = Field(0.01, ge=0.0001, lt=1, description="The crop killing rate to calibrate for.")
    min_weed_removal: float = Field(0.5, ge=0, le=1, description="No version under this can be approved.")
    objectives: list[Objective] = Field(["dm"], min_length=1)
    data_usages: list[DataUsage] = Field(["complete"], min_length=1)
    families: list[Family] | None = Field(
        None, min_length=1, description="Search only these, and give each a member. Default: the best of all."
    )
    architectures: list[dict[str, Any]] | None = Field(
        None,
        min_length=1,
        max_length=7,
        description="Train these in turn as the members, with no search. A version's `members` will do.",
    )
    candidates: list[dict[str, Any]] | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="Try just these architectures, in at most half the budget, and make members of the best.",
    )
    trial_epochs: float | None = Field(
        None, ge=0.01, le=10_000, description="End a first-rung trial after this many epochs, if time allows them."
    )
    members: int = Field(3, ge=1, le=7)
    vote: Literal["group", "paper"] = Field(
        "group", description="Whether members must agree that a plant is a weed, or on its very species."
    )
    extraction: Extraction = Field("hsv", description="How the bundle finds plants in a frame.")
    bands: list[Name] = Field([], description="For `ndvi`: what the three channels hold, with `nir` and `red`.")
    study: bool = Field(False, description="Run Jiang et al.'s six configurations and their baselines.")
    models: dict[str, Name] = Field({}, description="A model's name by its dataset's id.")
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.bands = require_bands(self.extraction, self.bands)
        if len(set(self.datasets)) < len(self.datasets):
            raise ValueError("a dataset is named twice")
        if stray := set(self.models) - set(self.datasets):
            raise ValueError(f"models names {', '.join(sorted(stray))}, which is not in datasets")
        if self.architectures and (self.families or self.study or self.max_latency_ms):
            raise ValueError("architectures leaves nothing to search; leave out families, study and max_latency_ms")
        if self.candidates and (self.architectures or self.families or self.study or self.max_latency_ms):
            raise ValueError("candidates fixes the trials; leave out architectures, families, study and max_latency_ms")
        if len(self.architectures or set(self.families or ())) > self.members:
            raise ValueError("there are more families or architectures than members, and each gets one; raise members")
        if self.study:
            fixed = {
                "objectives": list(get_args(Objective)),
                "data_usages": list(get_args(DataUsage)),
                "families": PAPER_FAMILIES,
                "members": len(PAPER_FAMILIES),
                "vote": "paper",
            }
            for field, value in fixed.items():
                if field in self.model_fields_set and getattr(self, field) != value:
                    raise ValueError(f"the study sets {field} itself; leave it out")
                setattr(self, field, value)
        return self

    @property
    def given(self) -> list[dict[str, Any]]:
        """The architectures that the user spelt out, as members or as trials."""
        return self.architectures or self.candidates or []

    @property
    def configurations(self) -> list[Configuration]:
        pairs = product(dict.fromkeys(self.objectives), dict.fromkeys(self.data_usages))
        return [Configuration(*pair) for pair in pairs]
