"""The commands for review queues and labelling."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import extraction_options, names
from cropward_robot.commands import EXISTING, FOLDER, say

if TYPE_CHECKING:
    from cli.client import Client


@remote
@click.argument("source", metavar="FRAMES", type=EXISTING)
@click.option("--name", help="Of the review queue.  [default: the folder's or file's]")
@extraction_options
def extract(client: "Client", source: Path, name: str | None, extraction: str | None, bands: list[str] | None) -> Any:
    """Upload a folder or an archive of raw frames, and cut their plants out into a review queue."""
    from cli.training import dataset_name

    return client.send(
        "/frames", source, name or dataset_name(source), extraction=extraction, bands=",".join(bands or ())
    )


@remote
@click.argument("queue")
@click.option("--out", required=True, type=FOLDER)
@click.option("--take", is_flag=True, help="Take each plant out of the queue once it is saved.")
def review(client: "Client", queue: str, out: Path, take: bool) -> None:
    """Save a review queue's plants, to be sorted into class folders. A model's guess is in the file's name."""
    from cropward_robot.files import write_whole

    plants = list(client.every(client.path("queues", queue)))
    if not plants:
        raise click.ClickException(f"No plants wait in {queue!r}. `cropward show queues` lists the queues.")
    out.mkdir(parents=True, exist_ok=True)
    for plant in plants:
        guess = "model-guess-{}-".format(re.sub(r"\W", "_", plant["guess"])[:40]) if plant["guess"] else ""
        write_whole(out / f"{guess}{plant['id']}.jpg", client.call("GET", f"/plants/{plant['id']}/image").content)
        if take:
            client.call("DELETE", f"/plants/{plant['id']}")
    say(f"{len(plants)} plants are in {out}.")


@remote
@click.argument("queue")
@click.option("--state", type=click.Choice(["open", "confirmed", "discarded"]), help="Only those.")
def plants(client: "Client", queue: str, state: str | None) -> Any:
    """List a review queue's plants, each with a model's guess and a person's label."""
    return [each for each in client.every(client.path("queues", queue)) if state in (None, each["state"])]


@remote
@click.argument("queue")
@click.option("--model", help="The one that guesses. Without it, the guesses stay as they are.")
@click.option("--version", type=click.IntRange(1), help="Of the model.  [default: the approved, or else the latest]")
def arrange(client: "Client", queue: str, model: str | None, version: int | None) -> Any:
    """Put a review queue's similar plants together, and have a model guess their labels."""
    return client.wait(client.post(client.path("queues", queue, "arrange"), model=model, version=version)["job"])


@remote
@click.argument("queue")
@click.argument("ids", metavar="PLANT...", nargs=-1, required=True)
@click.option("--as", "name", metavar="CLASS", help="Confirm this label.")
@click.option("--discard", is_flag=True, help="They are no plants, or of no use.")
@click.option("--undo", is_flag=True, help="Take back the label or the discarding.")
def label(client: "Client", queue: str, ids: tuple[str, ...], name: str | None, discard: bool, undo: bool) -> Any:
    """Label plants of a review queue by their ids, which `plants` lists."""
    if (name is not None) + discard + undo != 1:
        raise click.UsageError("Give one of --as, --discard and --undo.")
    decisions = {"discard": ids} if discard else {"labels": dict.fromkeys(ids, name)}
    return client.post(client.path("queues", queue, "labels"), **decisions)


@remote
@click.argument("queue")
@click.option("--dataset", help="The name of the one to add to or begin.  [default: the queue's]")
@names("--crops", help="The labels, of those new to the dataset, that are crops.")
@names("--weeds", help="And those that are weeds.")
def save_labels(client: "Client", queue: str, **saving: Any) -> Any:
    """Make a dataset's next version from its latest and a review queue's confirmed plants."""
    return client.wait(client.post(client.path("queues", queue, "save"), **saving)["job"])


@remote
@click.argument("dataset")
@click.option("--label", "labels", type=(str, str), multiple=True, metavar="DIGEST CLASS", help="May be repeated.")
@click.option("--drop", multiple=True, metavar="DIGEST", help="Leave this image out. May be repeated.")
def correct(client: "Client", dataset: str, labels: tuple[tuple[str, str], ...], drop: tuple[str, ...]) -> Any:
    """Make DATASET's next version with other labels or fewer images. `health` gives the digests of those in doubt."""
    path = client.path("datasets", client.dataset_id(dataset), "corrections")
    return client.wait(client.post(path, labels=dict(labels), drop=drop)["job"])
