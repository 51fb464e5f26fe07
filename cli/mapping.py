"""`cropward map` and its kin: a flight in, a map and a prescription out."""

import io
import json
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cli.client import Client, as_archive, tell_skipped
from cli.training import client_for, dataset_name, writable
from core.flight import NO_GEOREFERENCE, ComparisonSpec, MapSpec, SpraySpec
from cropward_robot.commands import say
from cropward_robot.errors import CropwardError
from cropward_robot.files import write_whole
from uav import zones

Spec = TypeVar("Spec", bound=BaseModel)

_SPRAYER_FILES = (
    "zones.geojson",
    "zones.shp",
    "zones.shx",
    "zones.dbf",
    "zones.prj",
    "TASKDATA/TASKDATA.XML",
    "TASKDATA/GRD00001.BIN",
)


def map_flight(
    image: Path,
    out: Path,
    name: str | None,
    model: Path | None,
    boundary: Path | None,
    server: str | None,
    home: Path | None,
    **options: Any,
) -> None:
    form = _checked(MapSpec, {key: options.pop(key) for key in MapSpec.model_fields}).model_dump(exclude_none=True)
    if options["rate"] is None and (given := [key for key, value in options.items() if value is not None]):
        raise CropwardError(f"{_flag(given[0])} is for a prescription, which needs --rate.")
    request = None if options["rate"] is None else spray_request(boundary=boundary, **options)
    with writable(out), client_for(server, home) as client, ExitStack() as stack:
        say(f"Uploading {image}.")
        files = {
            key: stack.enter_context(path.open("rb"))
            for key, path in (("model", model), ("boundary", boundary))
            if path
        }
        files["file"] = ("flight", stack.enter_context(as_archive(image)))  # type: ignore[assignment]
        accepted = client.call("POST", "/maps", data={"name": name or dataset_name(image), **form}, files=files).json()
        client.wait(accepted["job"])
        made = client.get(f"/maps/{accepted['id']}")
        _remove_prescriptions(made, out)
        for file in made["files"]:
            client.download(client.path("maps", made["id"], "files", *file.split("/")), _inside(out, file))
        tell_skipped(made["skipped"])
        for field in made["fields"]:
            cover = "weeds cover {weed:.1%}, the crop {crop:.1%}, and {uncertain:.1%} is uncertain"
            say(f"{field['name']}: {cover.format(**field['cover'])}.")
        if server or home:
            say(" ".join([f"The map's id is {made['id']}.", *made["notes"]]))
        if request and any(field["pixel_metres"] for field in made["fields"]):
            write_prescription(client, made, request, out)
        elif request:
            say(NO_GEOREFERENCE)
        say(f"The report is {out / 'report.html'}.")


def spray_request(boundary: Path | None, no_spray: Path | None, **options: Any) -> dict[str, Any]:
    """Checked here, so that a slip does not show only after the map is made."""
    request = _checked(SpraySpec, options).model_dump()
    if boundary:
        request["boundary"] = zones.load(boundary, "boundary")
        zones.boundary(request["boundary"])
    if no_spray:
        request["no_spray"] = zones.load(no_spray, zones.NO_SPRAY)
        zones.shapes(request["no_spray"], zones.NO_SPRAY)
    return request


def write_prescription(client: Client, made: dict[str, Any], request: dict[str, Any], out: Path) -> None:
    accepted = client.post(f"/maps/{made['id']}/prescriptions", **request)
    client.wait(accepted["job"])
    path = f"/prescriptions/{accepted['id']}"
    with zipfile.ZipFile(io.BytesIO(client.call("GET", f"{path}/files").content)) as archive:
        for name in archive.namelist():
            write_whole(_inside(out, name), archive.read(name))
    client.download(f"{path}/report", out / "report.html")
    kind = "selective" if request["selective"] else "non-selective"
    for field in client.get(path)["fields"]:
        say(
            f"{field['name']}: {field['litres']:.1f} litres of a {kind} herbicide on "
            f"{field['treated_square_metres']:,.0f} of {field['field_square_metres']:,.0f} m², "
            f"which saves {field['saving']:.0%}."
        )
    for field in made["fields"]:
        if not field["pixel_metres"]:
            say(f"{field['name']}: {NO_GEOREFERENCE}")


def compare_labels(
    images: Sequence[Path], truths: Sequence[Path], out: Path, server: str | None, home: Path | None, **options: Any
) -> None:
    form = _checked(ComparisonSpec, options).model_dump(exclude_none=True)
    if not len(images) == len(truths) <= 2:
        raise CropwardError("Give one or two images, and a --truth for each.")
    with writable(out), client_for(server, home) as client, ExitStack() as stack:
        files = [
            (key, stack.enter_context(path.open("rb")))
            for key, paths in (("images", images), ("truths", truths))
            for path in paths
        ]
        accepted = client.call("POST", "/comparisons", data=form, files=files).json()
        scores = client.wait(accepted["job"])["scores"]
        write_whole(out / "scores.json", json.dumps(scores).encode())
        client.download(f"/comparisons/{accepted['id']}/report", out / "report.html")
    for score in scores:
        if score["weeds_from"] == score["field"]:
            say(f"{score['field']}: {score['model']}, {score['labels']} labels: AUC {score['auc']:.1%}")
    say(f"The report is {out / 'report.html'}.")


def _checked(spec: type[Spec], options: dict[str, Any]) -> Spec:
    try:
        return spec(**{key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise CropwardError(f"{_flag(str(first['loc'][0]))}: {first['msg'].removeprefix('Value error, ')}.") from None


def _flag(key: str) -> str:
    return "--" + key.removesuffix("_seconds").replace("_", "-")


def _inside(out: Path, name: str) -> Path:
    if not (path := (out / name).resolve()).is_relative_to(out.resolve()):
        raise CropwardError(f"The service named a file outside {out}: {name!r}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _remove_prescriptions(made: dict[str, Any], out: Path) -> None:
    """An earlier map's must not lie beside this one, where somebody would load it."""
    for folder in {Path(file).parent for file in made["files"]}:
        for name in _SPRAYER_FILES:
            (out / folder / "prescription" / name).unlink(missing_ok=True)
