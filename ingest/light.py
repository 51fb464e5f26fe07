"""A light sensor's value for each image, from a `light.csv` with the columns `file` and `light`."""

import math
import re
from pathlib import PurePosixPath

from core.taxonomy import plain
from cropward_robot.errors import CropwardError
from ingest.formats.spreadsheets import read_table
from ingest.sources import SourceFile


def is_light_table(file: SourceFile) -> bool:
    return file.parts[-1].casefold() == "light.csv"


def sensor_values(files: list[SourceFile]) -> dict[str, float]:
    """By the image's path in the source. A row names an image by its path's end."""
    table = {key: value for file in filter(is_light_table, files) for key, value in _rows(file).items()}
    found = {}
    for file in files if table else ():
        parts = tuple(part.casefold() for part in file.parts)
        if key := next((parts[start:] for start in range(len(parts)) if parts[start:] in table), None):
            found[file.name] = table[key]
    if table and not found:
        raise CropwardError("No row of light.csv names an image. Give each file's name with its suffix.")
    return found


def _rows(file: SourceFile) -> dict[tuple[str, ...], float]:
    table = read_table(file, lambda header: {"file", "light"} <= set(header))
    if table is None:
        raise CropwardError(f"{file.name} needs a header with the columns file and light.")
    return {_path(row["file"]): _number(row["light"], file) for _, row in table.rows if row["light"]}


def _path(text: str) -> tuple[str, ...]:
    return PurePosixPath(plain(text).casefold().replace("\\", "/")).parts


def _number(text: str, file: SourceFile) -> float:
    # 1,200 is either of two numbers.
    if re.fullmatch(r"\d+(\.\d+|,\d{1,2}|,\d{4,})?([eE][+-]?\d+)?", text.strip()):
        value = float(text.replace(",", "."))
        if math.isfinite(value):
            return value
    raise CropwardError(f"{file.name} has the light value {text!r}. Write a plain number of 0 or more, like 1200.5.")
