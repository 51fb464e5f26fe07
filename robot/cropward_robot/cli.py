"""The `cropward-robot` command. Each command imports what it needs, to keep `--help` quick."""

import json
import os
from pathlib import Path

import click

from cropward_robot.commands import Commands, Duration, say
from cropward_robot.errors import CropwardError, ImageError


@click.group(cls=Commands)
def main() -> None:
    """Pull and run Cropward's approved ensembles on a robot."""


@main.command()
@click.argument("url")
@click.argument("model")
@click.option("--dir", "folder", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--watch", is_flag=True, help="Keep following approvals and rollbacks.")
@click.option("--interval", type=Duration(), default="5s", show_default=True, help="Between checks.")
def pull(url: str, model: str, folder: Path, watch: bool, interval: float) -> None:
    """Keep DIR/current.bundle at MODEL's latest approved version. The token is in CROPWARD_TOKEN."""
    from cropward_robot import pull as pulling

    def once() -> None:
        version = pulling.pull(url, model, folder, os.environ.get("CROPWARD_TOKEN", ""))
        if version:
            say(f"{folder / pulling.CURRENT} is now {model} version {version}.")
        elif not watch:
            say(f"{folder / pulling.CURRENT} is up to date.")

    if watch:
        pulling.watch(once, interval, say)
    else:
        once()


def _crop_counts(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    pairs = [value.rpartition("=") for value in values]
    if not all(name and count.isdecimal() for name, _, count in pairs):
        raise click.BadParameter("write it like Maize=120.")
    return {name: int(count) for name, _, count in pairs}


@main.command()
@click.argument("bundle", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--threads", type=click.IntRange(1, 64), default=1, show_default=True)
@click.option(
    "--crop-count",
    multiple=True,
    callback=_crop_counts,
    metavar="CLASS=N",
    help="How many plants of a crop the field holds. Once they are found, a split vote for it is unknown.",
)
def classify(bundle: Path, paths: tuple[Path, ...], threads: int, crop_count: dict[str, int]) -> None:
    """Print one JSON line for each image: path, label, group, action.

    PATHS are files, or folders to walk. An image that cannot be read is named on standard error and gets no
    line; the others are still classified, and the exit status is 1.
    """
    from cropward_robot.ensemble import Ensemble
    from cropward_robot.files import find_images
    from cropward_robot.images import decode

    ensemble = Ensemble.load(bundle, threads=threads, crop_counts=crop_count)
    files = find_images(list(paths))
    unreadable = 0
    for path in files:
        try:
            (decision,) = ensemble.classify([decode(path)])
        except ImageError as error:
            say(f"Skipped {path}: {error}.")
            unreadable += 1
            continue
        click.echo(json.dumps({"path": str(path), **decision._asdict()}))
    if unreadable:
        raise CropwardError(f"{unreadable} of {len(files)} images could not be read.")
