"""The commands for searches."""

from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import search_options

if TYPE_CHECKING:
    from cli.client import Client


@remote
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@search_options
def search(client: "Client", datasets: tuple[str, ...], **spec: Any) -> Any:
    """Search on uploaded datasets, each given by its id or, for its latest version, by its name."""
    return client.wait(client.post("/searches", datasets=[client.dataset_id(each) for each in datasets], **spec)["job"])


@remote
@click.argument("dataset")
def retrain(client: "Client", dataset: str) -> Any:
    """Search on DATASET's latest version, with the options of its last search that succeeded."""
    return client.wait(client.post(client.path("datasets", client.dataset_id(dataset), "retrain"))["job"])


@remote
@click.argument("search_id")
def progress(client: "Client", search_id: str) -> Any:
    """Show a search by its id, which `show searches` gives: its job, its trials and its members' curves so far."""
    path = client.path("searches", search_id)
    job = client.get(client.path("jobs", client.get(path)["job"]))
    return {"job": job, "trials": client.get(f"{path}/trials"), "curves": client.get(f"{path}/curves")}


@remote
@click.argument("job")
def cancel(client: "Client", job: str) -> Any:
    """Cancel a job."""
    return client.post(client.path("jobs", job, "cancel"))
