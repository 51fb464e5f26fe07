"""A bundle's time for one plant on one core, and how much of it the safety checks take."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click
import numpy as np

from cropward_robot import Ensemble
from cropward_robot.files import find_images
from cropward_robot.images import decode, resize, working_copy
from cropward_robot.member import Member


@click.command()
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(bundle: Path, folder: Path) -> None:
    """Time BUNDLE on the images in FOLDER, through the Python call and through the command."""
    files = find_images([folder])
    ensemble = Ensemble.load(bundle)
    members = [Member(model) for model in ensemble.bundle.models]

    def bare(image: np.ndarray) -> None:
        for member in members:
            member.run(resize(working_copy(image), member.side).astype(np.float32))

    calls: dict[str, Callable[[np.ndarray], object]] = {
        "the members alone": bare,
        "classify": lambda image: ensemble.classify([image]),
    }
    timings: dict[str, list[float]] = {name: [] for name in calls}
    for image in map(decode, files[:500]):
        for name, call in calls.items():
            start = time.perf_counter()
            call(image)
            timings[name].append(time.perf_counter() - start)
    for name, seconds in timings.items():
        print(f"{name:20} {1000 * median(seconds):.2f} ms a plant")

    for name, path in (("1 file", files[0]), (f"{len(files)} files", folder)):
        start = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("cropward-robot"), "classify", bundle, path],
            check=True,
            capture_output=True,
        )
        print(f"the command, {name}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
