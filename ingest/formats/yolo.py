"""YOLO: a text file for each frame, with a line for each box or polygon, and the class names in a file of their own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from cropward_robot.errors import CropwardError
from ingest.formats.boxes import MAX_IN_FRAME, SHARES, Bounds, Mark, MarkedFrames, around
from ingest.formats.label_files import Unclear, class_name, content_of, text_of
from ingest.formats.names import Index, split_named
from ingest.sources import SourceFile

_NAME_FILES = ("classes.txt", "_classes.txt", "labels.txt", "names.txt")
_MOST_SHARE = 1.5
"""A box may reach a little past its frame. One that reaches further is in pixels."""


def read_yolo(files: list[SourceFile]) -> MarkedFrames | None:
    texts = [file for file in files if file.suffix == ".txt" and not _holds_names(file)]
    paths = {_image_path(file): file for file in texts}
    images = Index(files).find(paths) if texts else {}
    if not images:
        return None
    settings = {file: found for file in files if (found := _settings(file))}
    names = _names(settings)
    boxes_only = any("kpt_shape" in each for each in settings.values())
    reader, fault = MarkedFrames(files), None
    reader.format = "YOLO"
    for path, file in paths.items():
        if path not in images:
            if not split_named(file.stem):
                reader.skip(file, "it has no image")
            continue
        try:
            lines = list(_lines(file, boxes_only))
        except Unclear as error:
            reader.skip(images[path], str(fault := error).removesuffix("."))
            continue
        marks = [Mark(_name(number, names, file), bounds, SHARES) for number, bounds in lines]
        reader.add(images[path], marks, _split(images[path], settings))
    if not reader.found:
        raise fault or Unclear(f"The YOLO label files, such as {paths[next(iter(images))].name}, are all empty.")
    reader.finish([*texts, *settings])
    return reader


def _holds_names(file: SourceFile) -> bool:
    return file.suffix == ".names" or file.parts[-1].casefold() in _NAME_FILES


def _image_path(file: SourceFile) -> str:
    folders = ("images" if part.casefold() == "labels" else part for part in file.parts[:-1])
    return "/".join((*folders, f"{file.stem}.jpg"))


def _settings(file: SourceFile) -> dict[str, Any] | None:
    """What a file of class names says, in the form of a `data.yaml`."""
    if _holds_names(file):
        return {"names": text_of(file).rstrip().splitlines()}
    if file.suffix not in (".yaml", ".yml") or b"names" not in (content := content_of(file)).replace(b"\0", b""):
        return None
    try:
        found = yaml.load(content, yaml.BaseLoader)  # It makes only text, so the classes `no` and `007` stay so.
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise CropwardError(f"{file.name} is not valid YAML in UTF-8: {' '.join(str(error).split())}") from error
    return found if isinstance(found, dict) and "names" in found else None


def _names(settings: dict[SourceFile, dict[str, Any]]) -> dict[str, str] | None:
    """By number, if any file gives them."""
    names: dict[str, str] = {}
    for file, each in settings.items():
        listed = each["names"]
        if not isinstance(listed, list | dict):
            raise CropwardError(f"In {file.name}, names must be a list, or numbers with names, like '0: lettuce'.")
        for number, text in listed.items() if isinstance(listed, dict) else enumerate(listed):
            name = class_name(text, file)
            if names.setdefault(str(number), name).casefold() != name.casefold():
                raise CropwardError(
                    f"{file.name} calls class {number} {name!r}, and another file calls it {names[str(number)]!r}. "
                    "Keep one list of names."
                )
    return names if settings else None


def _name(number: int, names: dict[str, str] | None, file: SourceFile) -> str:
    if names is not None and str(number) not in names:
        raise CropwardError(
            f"{file.name} has the class {number}, which has no name. The names are numbered from 0: "
            f"{', '.join(f'{key} {name}' for key, name in names.items())}."
        )
    return str(number) if names is None else names[str(number)]


def _split(image: SourceFile, settings: dict[SourceFile, dict[str, Any]]) -> str:
    """The first split whose folder in a `data.yaml` the image is in."""
    path = f"/{image.name.casefold()}"
    for each in settings.values():
        for key in ("train", "val", "test"):
            folders = each.get(key, [])
            for folder in folders if isinstance(folders, list) else [folders]:
                end = isinstance(folder, str) and folder.casefold().replace("\\", "/").strip("./")
                # Folders that are named after a split speak for themselves.
                if (
                    end
                    and f"/{end}/" in path
                    and not any(map(split_named, image.parts))
                    and each.get("val") != each.get("train")
                ):
                    return split_named(key)
    return ""


def _lines(file: SourceFile, boxes_only: bool) -> Iterator[tuple[int, Bounds]]:
    lines = text_of(file).replace("\x1a", "").splitlines()
    filled = (
        (place, line) for place, line in enumerate(lines, 1) if line.strip() and not line.lstrip().startswith("#")
    )
    for _, (place, line) in zip(range(MAX_IN_FRAME + 1), filled, strict=False):
        found = None
        with suppress(ValueError, OverflowError):
            # A comma between digits is a decimal comma, unless commas are all that part the numbers.
            cells = re.split(r",?\s+", line.strip()) if len(line.split(None, 4)) > 4 else line.split(",")
            number, *values = (float(cell.replace(",", ".")) for cell in cells)
            # One more number at the end is a confidence.
            values = values[: 4 if boxes_only else len(values) // 2 * 2]
            if len(values) == 4:
                x, y, width, height = values
                values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            if number == int(number) >= 0:
                found = int(number), around(values)
        if found is None or max(map(abs, found[1])) > _MOST_SHARE:
            raise Unclear(
                f"Line {place} of {file.name} is not a class number and then a box or polygon, in shares of the "
                f"image from 0 to 1: {line[:60]!r}."
            )
        yield found
