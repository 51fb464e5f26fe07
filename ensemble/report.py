"""`report.html`: one page that needs nothing else, and runs no script."""

from collections.abc import Sequence
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from core import gate
from ensemble import charts
from ensemble.outcome import BaselineOutcome, EnsembleOutcome


def render(
    outcomes: Sequence[EnsembleOutcome],
    baselines: Sequence[BaselineOutcome] = (),
    trials: Sequence[dict[str, Any]] = (),
) -> bytes:
    return page("ensemble", "report.html", outcomes=outcomes, baselines=baselines, trials=trials, gate=gate)


def page(package: str, template: str, **values: Any) -> bytes:
    """One of a package's templates, which extends `page.html`."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("ensemble")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["percent"] = lambda value: "–" if value is None else f"{value:.1%}"
    environment.filters["number"] = "{:,}".format
    environment.filters["area"] = lambda value: f"{value:,.0f} m²" if value < 10_000 else f"{value / 10_000:,.2f} ha"
    return environment.get_template(template).render(charts=charts, **values).encode()
