"""The commands for drone maps."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.calling import remote
from cli.options import server_option
from cropward_robot.commands import EXISTING, FILE, FOLDER, Duration, all_of, say

if TYPE_CHECKING:
    from cli.client import Client

flight_options = all_of(
    click.option(
        "--bands", metavar="A,B,C", help="In the file's order, of red, green, blue, nir, rededge, index and skip."
    ),
    click.option(
        "--method", type=click.Choice(["default", "paper"]), help="`paper` is that of Bah et al., step by step."
    ),
    click.option("--row-spacing", type=float, metavar="METRES", help="[default: measured]"),
    click.option("--seed", type=int, help="[default: 0]"),
    server_option,
    click.option("--home", type=FOLDER, help="Keep the embedded service's state here, to serve it later."),
)

spray_options = all_of(
    click.option(
        "--selective/--non-selective",
        default=None,
        help="A selective herbicide is sprayed on the uncertain too. Any other spares it, and the crop."
        "  [default: selective]",
    ),
    click.option("--cell", type=float, metavar="METRES", help="The side of a cell.  [default: 0.25]"),
    click.option(
        "--buffer", type=float, metavar="METRES", help="Around weeds, and around what is spared.  [default: 0.1]"
    ),
    click.option("--smallest-patch", type=float, metavar="M2", help="Smaller patches get no dose.  [default: 0]"),
    click.option("--isoxml-version", type=click.Choice([3, 4]), help="Older terminals read 3 only.  [default: 4]"),
    click.option("--boundary", type=FILE, help="The field, as GeoJSON."),
    click.option("--no-spray", type=FILE, help="Zones that get no dose, as GeoJSON."),
)


@click.command("map")
@click.argument("image", type=EXISTING)
@click.option("--out", required=True, type=FOLDER, help="Gets the map, the rows, report.html and the prescription.")
@click.option("--budget", "budget_seconds", type=Duration(), default="150s", help="The most that the map may take.")
@click.option("--model", type=FILE, help="Another flight's weed-model.safetensors, in place of training.")
@click.option("--name", help="Of the map in the service.  [default: the folder's or file's]")
@flight_options
@click.option("--rate", type=float, metavar="L/HA", help="Also write a prescription, with the options that follow.")
@spray_options
def map_flight(**options: Any) -> None:
    """Make a weed map of a drone image, with no labels.

    IMAGE is a GeoTIFF orthomosaic, a photo, or a folder or archive of them.
    Without --server it starts the embedded service for the run.
    """
    from cli.mapping import map_flight

    map_flight(**options)


@remote
@click.argument("map_id", metavar="MAP")
@click.option("--out", required=True, type=FOLDER, help="Gets prescription/ and report.html.")
@click.option("--rate", required=True, type=float, metavar="L/HA")
@spray_options
def prescribe(client: "Client", map_id: str, out: Path, **options: Any) -> None:
    """Write another prescription for a map that the service holds. `show maps` gives its id."""
    from cli.mapping import spray_request, write_prescription
    from cli.training import writable

    request = spray_request(**options)
    with writable(out):
        write_prescription(client, client.get(client.path("maps", map_id)), request, out)


@click.command("compare-labels")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--truth", "truths", required=True, multiple=True, type=FILE, help="A mask for each image, in their order."
)
@click.option("--out", required=True, type=FOLDER, help="Gets report.html and scores.json.")
@click.option("--mask-classes", default="crop=#00ff00,weed=#ff0000", help="The values in the truth.")
@click.option("--budget", "budget_seconds", type=Duration(), default="10m", help="From start to result.")
@flight_options
def compare_labels(**options: Any) -> None:
    """Train each model on a field's automatic labels and on its true ones, and compare their ROC curves.

    With two images, each field is also learnt with the other's weeds.
    """
    from cli.mapping import compare_labels

    compare_labels(**options)


@remote
@click.argument("map_id", metavar="MAP")
def delete_map(client: "Client", map_id: str) -> None:
    """Delete a map and its prescriptions. Its dataset of patches stays."""
    client.call("DELETE", client.path("maps", map_id))
    say("The map is deleted. `cropward gc` frees its space.")
