"""The commands that call a running service. Those that answer with data print JSON."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import extraction_options, search_options
from cropward_robot.commands import EXISTING, FOLDER, say

if TYPE_CHECKING:
    from cli.client import Client

VERSION = click.IntRange(1)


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
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@search_options
def search(client: "Client", datasets: tuple[str, ...], **spec: Any) -> Any:
    """Search on uploaded datasets, each given by its id or, for its latest version, by its name."""
    return client.wait(client.post("/searches", datasets=[client.dataset_id(each) for each in datasets], **spec)["job"])


@remote
@click.argument("what", type=click.Choice(["datasets", "searches", "jobs", "models", "robots", "queues", "tokens"]))
def show(client: "Client", what: str) -> Any:
    """List what the service holds."""
    return list(client.every(f"/{what}"))


@remote
@click.argument("job")
def cancel(client: "Client", job: str) -> Any:
    """Cancel a job."""
    return client.post(client.path("jobs", job, "cancel"))


@remote
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def versions(client: "Client", model: str, as_json: bool) -> Any:
    """List a model's versions with their figures."""
    from core.gate import headline

    found = list(client.every(client.path("models", model, "versions")))
    for each in () if as_json else found:
        state = "approved" if each["approved"] else "on trial" if each["approved_for"] else "candidate"
        click.echo(f"{each['version']:3} {state:9} {each['objective']:3} {each['data_usage']:8}  {headline(each)}")
    return found if as_json else None


@remote
@click.argument("model")
@click.argument("version", type=VERSION)
def compare(client: "Client", model: str, version: int) -> Any:
    """Show a version beside the approved one, on the same test images."""
    return client.get(client.path("models", model, "versions", version, "comparison"))


@remote
@click.argument("model")
@click.argument("version", type=VERSION)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="report.html")
def report(client: "Client", model: str, version: int, out: Path) -> None:
    """Save a version's report."""
    out.write_bytes(client.call("GET", client.path("models", model, "versions", version, "report")).content)
    say(f"The report is {out}.")


@remote
@click.argument("model")
@click.argument("version", type=VERSION)
@click.argument("dataset")
def recalibrate(client: "Client", model: str, version: int, dataset: str) -> Any:
    """Make a new version from VERSION's members and an uploaded DATASET's new images, with no training."""
    path = client.path("models", model, "versions", version, "recalibrate")
    return client.wait(client.post(path, dataset=client.dataset_id(dataset))["job"])


@remote
@click.argument("model")
@click.argument("version", type=VERSION)
@click.option("--accept-ckr-bound", type=float, help="The highest CKR bound that you accept, as a share.")
@click.option("--robot", "robots", multiple=True, help="Only this one gets it, by its token's name. May be repeated.")
def approve(client: "Client", model: str, version: int, accept_ckr_bound: float | None, robots: tuple[str, ...]) -> Any:
    """Give a version to the robots, or to some of them first."""
    path = client.path("models", model, "versions", version, "approve")
    return client.post(path, accept_ckr_bound=accept_ckr_bound, robots=robots or None)


@remote
@click.argument("model")
def rollback(client: "Client", model: str) -> Any:
    """Go back to the version that was approved before."""
    return client.post(client.path("models", model, "rollback"))


@remote
@click.argument("name")
@click.option("--role", type=click.Choice(["robot", "viewer", "engineer", "admin"]), default="robot")
def token(client: "Client", name: str, role: str) -> None:
    """Make a token and print it. It cannot be shown again."""
    click.echo(client.post("/tokens", name=name, role=role)["token"])


@remote
@click.argument("token_id")
def revoke(client: "Client", token_id: str) -> Any:
    """Revoke a token by its id, which `show tokens` gives."""
    return client.call("DELETE", client.path("tokens", token_id)).json()
