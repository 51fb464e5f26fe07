"""A table with a row for each image: its file and label, and perhaps its group and split, or a box."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from core.taxonomy import as_typed
from cropward_robot.errors import CropwardError
from ingest.formats.boxes import Bounds, Mark, MarkedFrames, around
from ingest.formats.folders import Labelled, SinglePlants
from ingest.formats.label_files import Unclear, class_name, require_few
from ingest.formats.names import Index, given_splits, is_label_file, split_named, split_of_labels
from ingest.formats.spreadsheets import Table, read_table
from ingest.reading import Reader
from ingest.sources import SourceFile

# The names that a column may have. Of those that a table has, the first counts.
_FILE = (
    *("file", "path", "filepath", "imagepath", "imgpath", "filename", "imagefile", "imagename", "imagefilename"),
    *("image", "img", "photo", "picture", "imageid", "name", "id"),
)
_LABEL = ("label", "labels", "class", "classname", "labelname", "species", "category")
_SPLIT = ("split", "set", "subset", "partition")
_PLANT = ("plantid", "plant")
_GROUP = ("group", "groupid")
_PLACE = ("field", "fieldid", "site", "siteid", "plot", "plotid")
_TIME = ("day", "date", "frame", "frameid")
_BOX = ("xmin", "ymin", "xmax", "ymax")
_WORKBOOKS = (".xlsx", ".xls", ".ods")


class _Row(NamedTuple):
    path: str
    label: str
    given: str
    plant: str
    group: str
    place: str
    time: str
    bounds: Bounds | None

    @property
    def origin(self) -> str:
        """A plant's days lie with the plant."""
        return self.group or self.place or self.plant or self.time


def read_label_table(files: list[SourceFile]) -> Reader | None:
    sheets = [file for file in files if file.suffix in (".csv", ".tsv") and not is_label_file(file)]
    rows: dict[SourceFile, list[_Row]] = defaultdict(list)
    index, used, missing, faults = Index(files if sheets else []), [], [], []
    count = 0
    for sheet in sheets:
        try:
            if (table := read_table(sheet, _is_header)) is None:
                raise Unclear(f"{sheet.name} needs a header with the columns file and label.")
        except Unclear as error:
            faults.append((sheet, error))
            continue
        listed = list(_rows(table, sheet))
        require_few(count := count + len(listed))
        found = index.find((row.path for row in listed), sheet)
        if not found:
            example = f", such as {listed[0].path[:200]!r}" if listed else ""
            faults.append((sheet, Unclear(f"No row of {sheet.name} names an image that is here{example}.")))
            continue
        used.append(sheet)
        for row in listed:
            if row.path not in found:
                missing.append((row.path[:200], f"{sheet.name} names it, but it is not here"))
            elif row.label:
                rows[found[row.path]].append(row)
    if not rows:
        if workbook := next((file for file in files if file.suffix in _WORKBOOKS and not sheets), None):
            raise Unclear(f"If {workbook.name} has the labels, save it as 'CSV UTF-8'.")
        if sheets:
            raise faults[0][1] if faults else Unclear(f"No row of {used[0].name} has a label.")
        return None
    rows = _without_constants(rows)
    boxes = any(row.bounds for each in rows.values() for row in each)
    reader = _frames(rows, files) if boxes else _plants(rows, files)
    reader.format = "table"
    for name, reason in [*missing, *((sheet.name, str(error).removesuffix(".")) for sheet, error in faults)]:
        reader.skip(name, reason)
    if isinstance(reader, MarkedFrames):
        reader.finish(sheets)
    return reader


def _column(header: list[str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in header), None)


def _is_header(header: list[str]) -> bool:
    return bool(_column(header, _FILE) and _column(header, _LABEL))


def _rows(table: Table, sheet: SourceFile) -> Iterator[_Row]:
    header, default = table.header, split_of_labels(sheet)
    columns = [_column(header, names) for names in (_FILE, _LABEL, _SPLIT, _PLANT, _GROUP, _PLACE, _TIME)]
    if twice := next((name for name in columns if name and header.count(name) > 1), None):
        raise CropwardError(f"{sheet.name} has two columns named {twice}. Rename one.")
    has_boxes, names = set(_BOX) <= set(header), [name for name in _LABEL if name in header]
    for line, row in table.rows:
        path, label, split, *groups = (row[name] if name else "" for name in columns)
        if not path or (path.casefold(), label.casefold()) == tuple(columns[:2]):
            continue
        if split and not split_named(split):
            raise CropwardError(
                f"Line {line} of {sheet.name} has the split {split[:40]!r}. Write train, validation, calibration or "
                "test, or leave it empty."
            )
        # Where a table has both a class's number and its name, the name is the label.
        label = (
            next((row[name] for name in names if row[name] and not row[name].isdigit()), label)
            if label.isdigit()
            else label
        )
        try:
            bounds = around([float(row[name]) for name in _BOX]) if has_boxes and label else None
        except ValueError as error:
            raise CropwardError(f"Line {line} of {sheet.name} has a box that cannot be read: {error}.") from error
        plant, group, place, time = (each.casefold() for each in groups)
        yield _Row(
            path, label and class_name(label, sheet), split_named(split) or default, plant, group, place, time, bounds
        )


def _without_constants(rows: dict[SourceFile, list[_Row]]) -> dict[SourceFile, list[_Row]]:
    """A column with one value throughout tells no groups apart."""
    every = [row for each in rows.values() for row in each]
    columns = (name for name in ("plant", "group", "place", "time") if len({getattr(row, name) for row in every}) == 1)
    blank: dict[str, Any] = dict.fromkeys(columns, "")
    return {file: [row._replace(**blank) for row in each] for file, each in rows.items()}


def _frames(rows: dict[SourceFile, list[_Row]], files: list[SourceFile]) -> MarkedFrames:
    reader = MarkedFrames(files)
    for image, (first, *_) in rows.items():
        marks = [Mark(row.label, row.bounds, None) for row in rows[image]]
        reader.add(image, marks, first.given, first.origin)
    return reader


def _plants(rows: dict[SourceFile, list[_Row]], files: list[SourceFile]) -> SinglePlants:
    """A `group` is taken for one plant, which is the careful reading, unless some group has two classes."""
    labels = {(row.group, as_typed(row.label)) for each in rows.values() for row in each if row.group}
    one_plant = len(labels) == len({group for group, _ in labels})
    reader, given = SinglePlants(), given_splits(list(rows), [])
    for file in files:
        for row in dict.fromkeys(row._replace(path="") for row in rows.get(file, ())):
            # Each class and place may number its plants from 1.
            plant = row.plant and f"{as_typed(row.label)}/{row.group or row.place}/{row.plant}"
            plant = plant or (row.group if one_plant else "")
            reader.add(Labelled(file, row.label, row.given or given.get(file, ""), plant, row.origin))
        if file not in rows and not is_label_file(file) and file.suffix not in (".csv", ".tsv"):
            reader.skip(file, "it has no label in the table" if file.is_image else "it is not an image file")
    return reader
