"""`report.html`: one page that needs nothing else, and runs no script."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from core import gate
from ensemble import charts
from ensemble.outcome import BaselineOutcome, EnsembleOutcome


def render(
    outcomes: Sequence[EnsembleOutcome],
    baselines: Sequence[BaselineOutcome] = (),
    trials: Sequence[dict[str, Any]] = (),
) -> bytes:
    environment = Environment(loader=PackageLoader("ensemble"), autoescape=True, undefined=StrictUndefined)
    environment.filters["percent"] = lambda value: "–" if value is None else f"{value:.1%}"
    environment.filters["number"] = "{:,}".format
    template = environment.get_template("report.html")
    return template.render(outcomes=outcomes, baselines=baselines, trials=trials, charts=charts, gate=gate).encode()
