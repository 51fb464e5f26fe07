"""The commands for datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import mask_classes_option, names
from cropward_robot.commands import EXISTING

if TYPE_CHECKING:
    from cli.client import Client


@remote
@click.argument("source", metavar="DATASET", type=EXISTING)
@names("--crops", required=True, help="The crop classes. The rest are weeds.")
@click.option("--name", help="A name that exists gets a new version.  [default: the folder's or file's]")
@mask_classes_option
def upload(client: "Client", source: Path, crops: list[str], name: str | None, mask_classes: str) -> Any:
    """Upload a folder or an archive, of class folders or of images/ and masks/."""
    from cli.training import dataset_name

    return client.upload(source, name or dataset_name(source), crops, mask_classes)
