"""The commands that need no running service."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.homes import DEFAULT_HOME, given_admin_token
from cli.options import mask_classes_option, names, search_options, server_option, service_options
from cropward_robot.commands import EXISTING, FILE, FOLDER, say

if TYPE_CHECKING:
    from cli.service import Service

DEFAULT_PORT = 8642


@click.command()
@service_options
def serve(home: Path | None, host: str, port: int | None) -> None:
    """Start the API, the workers and MLflow. Ctrl-C stops them all.

    CROPWARD_ADMIN_TOKEN sets the admin token; without it one is made and shown.
    """
    from cli.service import running
    from core.settings import Settings

    if Settings.from_environment(home or DEFAULT_HOME).scaled:
        raise click.UsageError("CROPWARD_DATABASE_URL is set. On servers, start each part with `cropward run`.")
    with (
        suppress(KeyboardInterrupt),
        running(home or DEFAULT_HOME, host, DEFAULT_PORT if port is None else port) as service,
    ):
        _show_links(service)
        service.keep_running()
    say("Stopped.")


@click.command()
@click.argument("part", type=click.Choice(["api", "worker", "keeper", "mlflow"]))
@click.option("--home", type=FOLDER, envvar="CROPWARD_HOME", required=True, help="A folder for this process alone.")
@click.option("--host", default="127.0.0.1", help="Where api or mlflow listens. MLflow has no login of its own.")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8642 for api, 8643 for mlflow]")
@click.option(
    "--queue",
    "queues",
    type=click.Choice(["searches", "quick"]),
    multiple=True,
    default=["searches"],
    help="A worker's: searches and maps, or the quick jobs, like uploads. A service needs a worker for each.",
)
def run(part: str, home: Path, host: str, port: int | None, queues: tuple[str, ...]) -> None:
    """Run one part of a service on PostgreSQL, Redis and S3.

    CROPWARD_DATABASE_URL, CROPWARD_REDIS_URL and CROPWARD_BUCKET_URL name them.
    CROPWARD_MLFLOW_URL is where the api and the keeper find the mlflow part.
    """
    from cli.scaled import run_scaled

    with suppress(KeyboardInterrupt):
        run_scaled(part, home, host, port or DEFAULT_PORT + (part == "mlflow"), queues)


@click.command()
@service_options
@click.option("--exit", "then_exit", is_flag=True, help="Stop at the end, instead of serving on.")
def demo(home: Path | None, host: str, port: int | None, then_exit: bool) -> None:
    """Serve, then upload generated images, search, approve, and pull as a robot."""
    from cli.demo import tell_story
    from cli.service import free_port, running

    with running(home or DEFAULT_HOME, host, free_port(DEFAULT_PORT) if port is None else port) as service:
        tell_story(service)
        _show_links(service)
        if not then_exit:
            say("Still serving. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                service.keep_running()


@click.command()
@click.argument("sources", metavar="DATASET...", nargs=-1, required=True, type=EXISTING)
@names("--crops", help="The crop classes of all the datasets. The rest are weeds. WeedCOCO needs none.")
@click.option("--out", required=True, type=FOLDER, help="Gets a bundle for each dataset, and report.html.")
@mask_classes_option
@search_options
@server_option
@click.option("--home", type=FOLDER, help="Keep the embedded service's state here, to serve it later.")
def train(
    sources: tuple[Path, ...],
    crops: list[str] | None,
    mask_classes: str,
    out: Path,
    server: str | None,
    home: Path | None,
    **spec: Any,
) -> None:
    """Upload datasets, search, and write the bundles.

    A DATASET is a folder or an archive: class folders, a table, masks, YOLO, COCO, WeedCOCO or Pascal VOC.
    Without --server it starts the embedded service for the run.
    """
    from cli.training import train_bundles

    train_bundles(sources, crops or [], mask_classes, out, server, home, spec)


@click.command()
@click.argument("bundle", type=FILE)
@click.argument("dataset", type=EXISTING)
@names("--crops", help="Crop classes that the bundle does not have.")
@names("--weeds", help="Weed classes that the bundle does not have.")
@mask_classes_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def evaluate(
    bundle: Path, dataset: Path, crops: list[str] | None, weeds: list[str] | None, mask_classes: str, as_json: bool
) -> None:
    """Score a bundle on a folder or an archive, in any format that train reads."""
    from cli.client import tell_skipped
    from core.gate import headline
    from cropward_robot.ensemble import Ensemble
    from ensemble import evaluation

    scores, skipped = evaluation.evaluate(Ensemble.load(bundle), dataset, crops or (), weeds or (), mask_classes)
    tell_skipped(skipped)
    if as_json:
        click.echo(json.dumps({**scores.model_dump(), "skipped": skipped}, indent=2))
    else:
        frames = scores.unit == "frames"
        counted = f"{scores.images} frames, by area" if frames else f"{scores.crops} crops and {scores.weeds} weeds"
        click.echo(f"{counted}: {headline(scores.model_dump())}.")


@click.command()
@click.argument("bundle", type=FILE)
@click.option("--out", required=True, type=FOLDER, help="Gets onnx.bundle, and each member as member-N.onnx.")
def onnx(bundle: Path, out: Path) -> None:
    """Convert a bundle's members to ONNX, for boards that run ONNX Runtime or TensorRT."""
    from cropward_robot.bundle import Bundle
    from cropward_robot.files import write_whole

    source = Bundle.parse(bundle.read_bytes())
    if source.runtime == "onnx":
        raise click.UsageError(f"{bundle} is ONNX already.")
    from ensemble.onnx_export import as_onnx

    converted = as_onnx(source)
    out.mkdir(parents=True, exist_ok=True)
    write_whole(out / "onnx.bundle", converted.to_bytes())
    for number, model in enumerate(converted.models, 1):
        write_whole(out / f"member-{number}.onnx", model)
    say(f"{out / 'onnx.bundle'} runs wherever a bundle does, with onnxruntime installed.")


def _show_links(service: "Service") -> None:
    signed_in = "" if given_admin_token() else f"#token={service.settings.admin_token}"
    say(f"Console      {service.url}/{signed_in}")
    say(f"API          {service.url}/v1  (described at {service.url}/openapi.json)")
    say(f"MLflow       {service.settings.mlflow_url}")
    say(f"Admin token  {'from CROPWARD_ADMIN_TOKEN' if given_admin_token() else service.settings.admin_token}")
    say(f"Home         {service.settings.home}")
