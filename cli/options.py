"""Options that several commands share."""

import json
from typing import Any

import click

from cropward_robot.commands import FOLDER, Duration, all_of


def _names(ctx: click.Context, param: click.Parameter, value: str | None) -> list[str] | None:
    from core.taxonomy import split_names

    return None if value is None else split_names(value)


def names(*flags: str, **settings: Any) -> Any:
    """An option that is a comma-separated list."""
    return click.option(*flags, callback=_names, metavar="A,B", **settings)


extraction_options = all_of(
    click.option(
        "--extraction", type=click.Choice(["hsv", "exg", "ndvi"]), help="Of plants from frames.  [default: hsv]"
    ),
    names("--bands", help="For ndvi: what the three channels hold, like nir,green,red."),
)

search_options = all_of(
    click.option("--budget", "budget_seconds", type=Duration(), default="10m", help="From start to result."),
    click.option("--max-params", type=int, help="For each member.  [default: 300000]"),
    click.option("--max-latency-ms", type=float, help="For one plant, on one core of the worker."),
    click.option("--max-ckr", type=float, help="The crop killing rate to calibrate for.  [default: 0.01]"),
    click.option("--min-weed-removal", type=float, help="The floor for approval.  [default: 0.5]"),
    names("--objectives", help="Of cce, nmw and dm.  [default: dm]"),
    names("--data-usages", help="Of complete and sampled.  [default: complete]"),
    names(
        "--families",
        help="Of vanilla, conv, dilated, residual, mobilenetv3 and mobilenetv4; each gets a member.",
    ),
    click.option(
        "--architectures", type=json.loads, metavar="JSON", help="Train these as the members, with no search."
    ),
    click.option("--candidates", type=json.loads, metavar="JSON", help="Try just these, and make members of the best."),
    click.option("--trial-epochs", type=float, help="End a first-rung trial after so many, if time allows them."),
    click.option("--members", type=int, help="[default: 3]"),
    click.option("--vote", type=click.Choice(["group", "paper"]), help="[default: group]"),
    extraction_options,
    click.option("--study", is_flag=True, default=None, help="The paper's six configurations and its baselines."),
    click.option("--seed", type=int, help="Of the search. The splits stay the same.  [default: 0]"),
)

service_options = all_of(
    click.option("--home", type=FOLDER, envvar="CROPWARD_HOME", help="Holds all state.  [default: ~/.cropward]"),
    click.option("--host", default="127.0.0.1", help="Where the API listens. MLflow stays on loopback."),
    click.option("--port", type=click.IntRange(0, 65535), help="Of the API; 0 takes any free one.  [default: 8642]"),
)

mask_classes_option = click.option(
    "--mask-classes",
    default="",
    metavar="CLASS=VALUE,...",
    help="For frames in images/ with masks/: 'carrot=#00ff00,weed=#ff0000' or 'weed=1,carrot=2'.",
)

server_option = click.option(
    "--server",
    envvar="CROPWARD_SERVER",
    metavar="URL",
    help="A running service. The token is in CROPWARD_TOKEN.",
)
