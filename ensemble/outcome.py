"""What a job has to tell of its work: the report and MLflow are both made from these."""

from dataclasses import dataclass, field
from typing import Any

from ensemble.assessment import Assessment
from ensemble.compare import Comparison

Curves = dict[str, list[float]]


@dataclass
class EnsembleOutcome:
    model: str
    assessment: Assessment
    curves: list[Curves] = field(default_factory=list)
    """Each member's. A recalibration trains nothing and has none."""
    comparison: Comparison | None = None
    version: int = 0

    @property
    def about(self) -> dict[str, Any]:
        return self.assessment.bundle.about

    @property
    def configuration(self) -> str:
        return f"{self.about['objective'].upper()}, {self.about['data_usage']}"


@dataclass
class BaselineOutcome:
    model: str
    name: str
    weights: str
    params: int
    seconds: float
    scores: dict[str, Any]
    curves: Curves
