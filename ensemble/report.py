"""`report.html`: one page that needs nothing else, and runs no script."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from core import gate
from ensemble import charts
from ensemble.assessment import Assessment
from ensemble.outcome import BaselineOutcome, EnsembleOutcome

_CROPS_SHOWN = 12


def render(
    outcomes: Sequence[EnsembleOutcome],
    baselines: Sequence[BaselineOutcome] = (),
    trials: Sequence[dict[str, Any]] = (),
) -> bytes:
    environment = Environment(loader=PackageLoader("ensemble"), autoescape=True, undefined=StrictUndefined)
    environment.filters["percent"] = lambda value: "–" if value is None else f"{value:.1%}"
    environment.filters["number"] = "{:,}".format
    page = environment.get_template("report.html").render(
        outcomes=outcomes,
        baselines=baselines,
        trials=trials,
        charts=charts,
        gate=gate,
        at_risk=_crops_at_risk,
    )
    return page.encode()


def _crops_at_risk(assessment: Assessment) -> list[dict[str, Any]]:
    """The test crops that are removed, then those that come closest."""
    test, readings, bundle = assessment.test, assessment.readings, assessment.bundle
    crops = sorted(
        (index for index in range(len(test)) if test.is_crop[index]),
        key=lambda index: (-readings[index].score, -readings[index].weed_probability),
    )
    removed = sum(readings[index].score >= bundle.threshold for index in crops)
    return [
        {
            "picture": charts.picture(test[index]),
            "entry": test.entries[index],
            "label": bundle.classes[readings[index].label],
            "weed_probability": readings[index].weed_probability,
            "removed": place < removed,
        }
        for place, index in enumerate(crops[: min(max(_CROPS_SHOWN, removed), 200)])
    ]
