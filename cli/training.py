"""`cropward train`: datasets in, bundles and a report out."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cli.client import Client
from cli.homes import locate
from core import gate
from core.taxonomy import plain
from cropward_robot.commands import say
from cropward_robot.errors import CropwardError
from cropward_robot.files import write_whole
from ingest.formats.recognition import meant, recognise, taxonomy_of
from ingest.sources import open_source


def dataset_name(source: Path) -> str:
    name = Path(source).absolute().name if source.name not in ("", "..") else source.resolve().name
    return plain(name if source.is_dir() else re.sub(r"(\.tar)?\.\w+$", "", name, flags=re.IGNORECASE))


def train_bundles(
    sources: Sequence[Path],
    crops: list[str],
    mask_classes: str,
    out: Path,
    server: str | None,
    home: Path | None,
    spec: dict[str, Any],
) -> None:
    names = [dataset_name(source) for source in sources]
    if len(set(names)) < len(names):
        raise CropwardError(f"Two datasets have one name ({', '.join(names)}), and so would their bundles. Rename one.")
    crops_of = _crops_of_each(sources, crops, mask_classes)
    with writable(out), client_for(server, home) as client:
        datasets = [client.upload(*each, mask_classes)["id"] for each in zip(sources, names, crops_of, strict=True)]
        search = client.post("/searches", datasets=datasets, **spec)
        made = client.versions_made(search["job"])
        for name in names:
            # Between configurations the validation images choose, so that the test figures stay honest.
            best = min((each for each in made if each["model"] == name), key=lambda each: each["validation_loss"])
            write_whole(
                out / f"{name}.bundle",
                client.call("GET", client.path("models", name, "versions", best["version"], "bundle")).content,
            )
            say(f"{out / name}.bundle ({best['objective']}, {best['data_usage']}): {gate.headline(best)}.")
            say(best["next_step"])
        write_whole(out / "report.html", client.call("GET", f"/searches/{search['id']}/report").content)
        say(f"The report is {out / 'report.html'}.")


def _crops_of_each(sources: Sequence[Path], crops: list[str], mask_classes: str) -> list[list[str]]:
    """Every crop name must be a class somewhere, and every dataset must have crops and weeds."""
    classes, stated = [], []
    for source in sources:
        with open_source(source) as files:
            recognised = recognise(files, mask_classes, crops)
        classes.append(recognised.reader.classes)
        stated.append(recognised.crops)
    if crops:
        taxonomy_of([name for each in classes for name in each], crops, [])
    found = []
    for source, known, own in zip(sources, classes, stated, strict=True):
        named = [name for name in crops if meant(name, known)]
        try:
            taxonomy_of(known, named, own)
        except CropwardError as error:
            raise CropwardError(f"{source}: {error}") from error
        found.append(named)
    return found


@contextmanager
def writable(out: Path) -> Iterator[None]:
    """Find out before the search that the folder can be written, and leave no empty one after an error."""
    new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()
    try:
        yield
    finally:
        if new and not any(out.iterdir()):
            out.rmdir()


@contextmanager
def client_for(server: str | None, home: Path | None) -> Iterator[Client]:
    if server:
        yield Client(*locate(server, None))
        return
    from cli.service import running

    with ExitStack() as stack:
        folder = home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cropward-")))
        service = stack.enter_context(running(folder, mlflow=False))
        yield Client(service.url, service.settings.admin_token)
