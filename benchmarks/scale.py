"""Time for each epoch and memory, on generated datasets of which one is ten times the other."""

import json
import tempfile
from pathlib import Path

import click

from benchmarks.common import train
from benchmarks.quality import FIXED
from cli.generated import CROPS, SPECIES, write_class_folders
from cropward_robot.bundle import Bundle
from cropward_robot.commands import Duration


@click.command(context_settings={"show_default": True})
@click.option("--images", default=2000, help="In the smaller dataset.")
@click.option("--budget", type=Duration(), default="35s")
def main(images: int, budget: float) -> None:
    """Train one architecture on each."""
    for count in (images, 10 * images):
        with tempfile.TemporaryDirectory() as folder:
            source = write_class_folders(Path(folder, "generated"), count // len(SPECIES))
            used = train(source, CROPS, budget, 0, Path(folder), "--architectures", json.dumps([FIXED]))
            member = Bundle.parse(Path(folder, "generated.bundle").read_bytes()).about["members"][0]
        epoch = member["seconds"] / member["epochs"]
        print(f"{count} images: {epoch:.1f} s an epoch, {used['peak_mb']:.0f} MB, {used['seconds']:.0f} s in all")


if __name__ == "__main__":
    main()
