"""The commands for datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import mask_classes_option, names
from cropward_robot.commands import EXISTING, say

if TYPE_CHECKING:
    from cli.client import Client


crops_option = names("--crops", help="The crop classes. The rest are weeds. WeedCOCO and exports need none.")


@remote
@click.argument("source", metavar="DATASET", type=EXISTING)
@crops_option
@click.option("--name", help="A name that exists gets a new version.  [default: the folder's or file's]")
@mask_classes_option
@click.option("--draft", is_flag=True, help="Only list its classes. mark-crops then reads it, with no second upload.")
def upload(
    client: "Client", source: Path, crops: list[str] | None, name: str | None, mask_classes: str, draft: bool
) -> Any:
    """Upload a folder or an archive: class folders, a table, masks, YOLO, COCO, WeedCOCO or Pascal VOC."""
    from cli.training import dataset_name

    return client.upload(
        source, name or dataset_name(source), crops or [], mask_classes, draft="true" if draft else None
    )


@remote
@click.argument("draft")
@crops_option
@mask_classes_option
def mark_crops(client: "Client", draft: str, crops: list[str] | None, mask_classes: str) -> Any:
    """Say which classes of a draft, given by its id or name, are crops, and read it."""
    path = client.path("datasets", client.dataset_id(draft, "draft"), "crops")
    return client.introduce(client.wait(client.post(path, crops=crops, mask_classes=mask_classes)["job"]))


@remote
@click.argument("dataset")
@click.option("--max-ckr", type=float, help="The CKR that you hope to certify.  [default: 0.01]")
def health(client: "Client", dataset: str, max_ckr: float | None) -> Any:
    """A dataset's health report, with the labels that its newest ensemble doubts."""
    path = client.path("datasets", client.dataset_id(dataset), "health")
    report = client.call("GET", path, params={} if max_ckr is None else {"max_ckr": max_ckr}).json()
    for finding in report["findings"]:
        say(f"{finding['level'].capitalize()}: {finding['message']}")
    return report


@remote
@click.argument("dataset")
@click.option("--format", "form", type=click.Choice(["folders", "coco"]), default="folders")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The zip file to write.")
def export(client: "Client", dataset: str, form: str, out: Path) -> None:
    """Download a dataset as class folders or as COCO."""
    out.parent.mkdir(parents=True, exist_ok=True)
    client.download(client.path("datasets", client.dataset_id(dataset), "export"), out, format=form)
    say(f"Wrote {out}.")
