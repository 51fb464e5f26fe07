"""The commands for a model's versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cropward_robot.commands import FILE, say

if TYPE_CHECKING:
    from cli.client import Client

VERSION = click.IntRange(1)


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
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: MODEL-VERSION.bundle]")
def bundle(client: "Client", model: str, version: int, out: Path | None) -> None:
    """Save a version's bundle, whether it is approved or not."""
    from cropward_robot.files import write_whole

    out = out or Path(f"{model}-{version}.bundle")
    write_whole(out, client.call("GET", client.path("models", model, "versions", version, "bundle")).content)
    say(f"The bundle is {out}.")


@remote
@click.argument("model")
@click.argument("version", type=VERSION)
@click.argument("photo", type=FILE)
@click.option("--shows", type=click.Choice(["plant", "frame"]), help="[default: what the version was trained on]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A JPEG with a frame's decisions drawn.")
def try_photo(client: "Client", model: str, version: int, photo: Path, shows: str | None, out: Path | None) -> Any:
    """Show what a robot with this version would do with a photo."""
    import base64

    path = client.path("models", model, "versions", version, "try")
    with photo.open("rb") as file:
        tried = client.call("POST", path, data={"shows": shows} if shows else {}, files={"file": ("photo", file)})
    if out:
        out.write_bytes(base64.b64decode(tried.json()["picture"]))
    return tried.json()["plants"]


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
@click.argument("model")
def approvals(client: "Client", model: str) -> Any:
    """List a model's approvals and rollbacks, newest first."""
    return list(client.every(client.path("models", model, "approvals")))
