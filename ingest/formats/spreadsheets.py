"""The rows of a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from core.taxonomy import plain
from cropward_robot.errors import CropwardError
from ingest.formats.label_files import require_few, text_of
from ingest.sources import SourceFile

_DELIMITERS = ",;\t|"
_TITLE_LINES, _MAX_LINE = 50, 100_000


class Table(NamedTuple):
    header: list[str]
    """In lower case, and with no spaces or signs."""
    rows: Iterator[tuple[int, dict[str, str]]]
    """Each that is not empty, with the number of its line. Every cell is text."""


def read_table(file: SourceFile, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line that `is_header`, whichever delimiter that takes."""
    lines = _lines(file)
    for place, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(header := [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]):
                return Table(header, _rows(lines, header, delimiter, place, file))
    return None


def _lines(file: SourceFile) -> Iterator[str]:
    for line in io.TextIOWrapper(io.BytesIO(text_of(file).encode()), "utf-8"):
        if len(line) > _MAX_LINE:
            raise CropwardError(f"{file.name} has a line of over the limit of {_MAX_LINE:,} letters.")
        yield line


def _rows(
    lines: Iterator[str], header: list[str], delimiter: str, above: int, file: SourceFile
) -> Iterator[tuple[int, dict[str, str]]]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for row in reader:
            require_few(line // 2)
            cells = [plain(cell) for cell in row]
            if any(cells[len(header) :]):
                raise CropwardError(
                    f"Line {line} of {file.name} has more cells than its header. Put quotes around a cell that has "
                    f"a {delimiter!r} in it."
                )
            if any(cells):
                yield line, dict(zip_longest(header, cells[: len(header)], fillvalue=""))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise CropwardError(f"Line {line} of {file.name} cannot be read: {error}. Save it again as CSV.") from error
