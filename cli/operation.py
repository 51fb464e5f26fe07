"""The commands for looking after a service."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import click

from cli.calling import remote
from cli.homes import DEFAULT_HOME, locate
from cropward_robot.commands import FOLDER, Duration, say
from cropward_robot.errors import CropwardError

if TYPE_CHECKING:
    from cli.client import Client
    from core.settings import Settings
    from store.backups import Copied

_home = click.option(
    "--home",
    type=FOLDER,
    envvar="CROPWARD_HOME",
    help="Of the embedded service. On servers, the environment names the state.  [default: ~/.cropward]",
)


@remote
@click.argument(
    "what", type=click.Choice(["datasets", "searches", "jobs", "models", "robots", "queues", "maps", "tokens"])
)
def show(client: "Client", what: str) -> Any:
    """List what the service holds."""
    return list(client.every(f"/{what}"))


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


@click.command()
@_home
@click.option("--quick", is_flag=True, help="Only see that each blob is there, without reading it through.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def doctor(home: Path | None, quick: bool, as_json: bool) -> None:
    """Check the set-up, and that all that is stored is whole. It changes nothing, and exits 1 on a fault."""
    from alembic.script import ScriptDirectory

    from migrations import configuration
    from store.checkup import Checkup
    from store.database import Store

    settings, url, findings = _existing(home), None, []
    with suppress(CropwardError):
        url, _ = locate(None, settings.home)
    revisions = [each.revision for each in ScriptDirectory.from_config(configuration(settings)).walk_revisions()]
    with closing(Store(settings)) as store:
        for finding in Checkup(store, revisions, url, quick).findings():
            findings.append(finding)
            if not as_json:
                click.echo(f"{finding.state:8}{finding.check:10}{finding.detail}")
    if as_json:
        click.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    if faulty := dict.fromkeys(finding.check for finding in findings if finding.state == "fault"):
        raise CropwardError(f"There are faults in: {', '.join(faulty)}.")


@click.command()
@click.argument("folder", type=FOLDER)
@_home
def backup(folder: Path, home: Path | None) -> None:
    """Copy the database, the blobs and the signing key to FOLDER. The service may be running.

    Run on the same FOLDER again, it copies only what is new. Keep FOLDER secret: it has the key.
    """
    from store.backups import back_up

    settings = _existing(home)
    say(f"Backing up to {folder}.")
    with _explained():
        _tell(back_up(settings, folder.expanduser().resolve(), _migrate), f"{folder} is a backup")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@_home
def restore(folder: Path, home: Path | None) -> None:
    """Fill a new home, or empty servers, from the backup in FOLDER. Start the service afterwards."""
    from store import backups

    settings = _settings(home)
    say(f"Restoring {folder}.")
    with _explained():
        _tell(backups.restore(folder.resolve(), settings, _migrate), "The service is restored")


@remote
@click.argument("dataset")
@click.option("--version", type=click.IntRange(1), help="Needed when the name has several.")
def delete_dataset(client: "Client", dataset: str, version: int | None) -> None:
    """Delete one version of a dataset, given by its id or name, unless a model's version needs it."""
    named = [each for each in client.every("/datasets") if dataset in (each["id"], each["name"])]
    found = [each for each in named if version in (None, each["version"])]
    if not named:
        raise CropwardError(f"There is no dataset {dataset!r}. `cropward show datasets` lists them.")
    if len(found) != 1:
        numbers = ", ".join(str(each["version"]) for each in reversed(named) if each["version"])
        raise CropwardError(f"{dataset!r} has the versions {numbers}. Name one with --version.")
    client.call("DELETE", client.path("datasets", found[0]["id"]))
    say(f"Version {found[0]['version']} of {found[0]['name']} is deleted. `cropward gc` frees its space.")


@remote
@click.argument("model")
@click.argument("version", type=click.IntRange(1))
def delete_version(client: "Client", model: str, version: int) -> None:
    """Delete a model's version, here and in MLflow, unless it was ever approved."""
    client.call("DELETE", client.path("models", model, "versions", version))
    say(f"Version {version} of {model} is deleted. `cropward gc` frees its space.")


@remote
@click.option("--grace", type=Duration(), default="1h", help="A younger blob is kept: an upload may be under way.")
@click.option("--dry-run", is_flag=True, help="Only count.")
def gc(client: "Client", grace: float, dry_run: bool) -> Any:
    """Free the space of the blobs that nothing needs."""
    return client.post("/blobs/collect", grace_seconds=grace, dry_run=dry_run)


@remote
@click.option("--by", default="", help="Only those of the tokens with this name.")
@click.option("--action", default="", help="Only those of one kind, like approve.")
@click.option("--last", type=click.IntRange(1), default=100, help="How many.")
def audit(client: "Client", by: str, action: str, last: int) -> Any:
    """Show who changed what, newest first."""
    return list(islice(client.every(f"/audit?{urlencode({'by': by, 'action': action})}"), last))


def _settings(home: Path | None) -> "Settings":
    from core.settings import Settings

    return Settings.from_environment((home or DEFAULT_HOME).expanduser().resolve())


def _existing(home: Path | None) -> "Settings":
    settings = _settings(home)
    if not (settings.scaled or settings.database_path.exists()):
        raise CropwardError(f"{settings.home} is not the home of a service. Give --home.")
    settings.home.mkdir(parents=True, exist_ok=True)
    return settings


def _migrate(settings: "Settings", revision: str) -> None:
    from alembic import command

    from migrations import configuration, upgrade

    upgrade(settings) if revision == "head" else command.upgrade(configuration(settings), revision)


@contextmanager
def _explained() -> Iterator[None]:
    from store.outages import outage

    try:
        yield
    except Exception as error:
        if reason := outage(error):
            raise CropwardError(f"It was cut off, as {reason}. Mend that, and run it again.") from error
        raise


def _tell(copied: "Copied", done: str) -> None:
    if copied.faults:
        raise CropwardError(
            f"{done}, but without these blobs, which are missing or damaged: {'; '.join(copied.faults)}."
        )
    say(f"{done}, with {copied.blobs} blobs, of which {copied.new} were copied now.")
