"""The `cropward-robot` command. Each command imports what it needs, to keep `--help` quick."""

import json
import math
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cropward_robot.commands import EXISTING, FILE, FOLDER, Commands, Duration, all_of, interrupt, say
from cropward_robot.errors import CropwardError, ImageError

if TYPE_CHECKING:
    from cropward_robot.ensemble import Ensemble


@click.group(cls=Commands, context_settings={"show_default": True})
def main() -> None:
    """Pull and run Cropward's approved ensembles on a robot."""
    signal.signal(signal.SIGTERM, interrupt)  # So that a video is finished and the last tally is kept.


@main.command()
@click.argument("url")
@click.argument("model")
@click.option("--dir", "folder", required=True, type=FOLDER)
@click.option("--watch", is_flag=True, help="Keep following approvals and rollbacks.")
@click.option("--interval", type=Duration(), default="5s", help="Between checks.")
def pull(url: str, model: str, folder: Path, watch: bool, interval: float) -> None:
    """Keep DIR/current.bundle at MODEL's latest approved version, and upload any feedback.

    The token is in CROPWARD_TOKEN.
    """
    from cropward_robot import pull as pulling

    token = os.environ.get("CROPWARD_TOKEN", "")

    def once() -> None:
        if version := pulling.pull(url, model, folder, token):
            say(f"{folder / pulling.CURRENT} is now {model} version {version}.")
        elif not watch:
            say(f"{folder / pulling.CURRENT} is up to date.")
        # A full spool on a slow link must not hold up a rollback.
        if (sent := pulling.report(url, folder, token, interval if watch else math.inf)) and not watch:
            say(f"Uploaded {sent} pieces of feedback.")

    if watch:
        with suppress(KeyboardInterrupt):
            pulling.watch(once, interval, say)
    else:
        once()


def _crop_counts(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    pairs = [value.rpartition("=") for value in values]
    if not all(name and count.isdecimal() for name, _, count in pairs):
        raise click.BadParameter("write it like Maize=120.")
    return {name: int(count) for name, _, count in pairs}


_running = all_of(
    click.argument("bundle", type=FILE),
    click.option("--threads", type=click.IntRange(1, 64), default=1),
    click.option(
        "--crop-count",
        "crop_counts",
        multiple=True,
        callback=_crop_counts,
        metavar="CLASS=N",
        help="How many plants of a crop the field holds. Once they are found, a split vote for it is unknown.",
    ),
    click.option("--feedback", is_flag=True, help="Keep unknown plants beside the bundle, for `pull` to upload."),
    click.option("--spool-mb", type=click.FloatRange(0), default=100, help="The most that feedback takes on disk."),
)


@main.command()
@_running
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
def classify(paths: tuple[Path, ...], **running: Any) -> None:
    """Print one JSON line for each image of a plant: path, label, group, action.

    PATHS are files, or folders to walk. An image that cannot be read is named on standard error and gets no
    line; the others are still classified, and the exit status is 1.
    """
    from cropward_robot.files import find_images
    from cropward_robot.images import decode

    ensemble = _load(**running)

    def one(path: Path) -> None:
        (decision,) = ensemble.classify([decode(path)])
        click.echo(json.dumps({"path": str(path), **decision._asdict()}))

    _each(find_images(list(paths)), one)


@main.command()
@_running
@click.argument("paths", nargs=-1, type=EXISTING)
@click.option("--camera", help="In place of PATHS: a camera's number or device, or a stream's address.")
@click.option("--mask-dir", type=FOLDER, help="Gets <stem>.png for each frame: 255 where to treat.")
@click.option("--draw-dir", type=FOLDER, help="Gets each image or video with the decisions drawn on it.")
@click.option("--light", type=click.FloatRange(0), help="A light sensor's value.")
@click.option("--margin", type=click.IntRange(0), default=0, help="Widen the safety margin to so many pixels.")
def detect(
    paths: tuple[Path, ...],
    camera: str | None,
    mask_dir: Path | None,
    draw_dir: Path | None,
    light: float | None,
    margin: int,
    **running: Any,
) -> None:
    """Print one JSON line for each frame: path, version, plants, and in a video its number as frame.

    PATHS are images and videos, or folders to walk. When BUNDLE is replaced, the new one takes over between frames.
    """
    from cropward_robot import footage, outputs
    from cropward_robot.files import find_images

    if bool(paths) == (camera is not None):
        raise click.UsageError("Give either PATHS or --camera.")
    ensemble, files = _load(**running), find_images(list(paths), videos=True) if paths else []
    outputs.prepare(files, mask_dir, draw_dir)

    def run(path: object, stem: str, frames: Iterable[footage.Frame]) -> None:
        with closing(outputs.Outputs(stem, mask_dir, draw_dir)) as written:
            for frame in frames:
                ensemble.refresh()
                plants = ensemble.detect(frame.pixels, light, margin)
                written.write(frame, plants)
                line = {"path": str(path), **({} if frame.number is None else {"frame": frame.number})}
                found = {"version": ensemble.bundle.about.get("version"), "plants": [p._asdict() for p in plants]}
                click.echo(json.dumps(line | found))

    if camera is None:
        _each(files, lambda path: run(path, path.stem, footage.frames_of_file(path)))
        return
    try:
        with suppress(KeyboardInterrupt), closing(footage.frames_of_camera(camera)) as frames:
            run("camera", "camera", frames)
    except ImageError as error:
        raise CropwardError(f"The camera failed: {error}.") from error


def _load(bundle: Path, threads: int, **options: Any) -> "Ensemble":
    import cv2

    from cropward_robot.ensemble import Ensemble

    cv2.setNumThreads(threads)
    return Ensemble.load(bundle, threads, **options)


def _each(files: list[Path], work: Callable[[Path], None]) -> None:
    unreadable = 0
    for path in files:
        try:
            work(path)
        except ImageError as error:
            say(f"Skipped {path}: {error}.")
            unreadable += 1
    if unreadable:
        raise CropwardError(f"{unreadable} of {len(files)} files could not be read.")
