"""Tell which format a source has, and which of its classes are crops."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from core.errors import TooLarge
from core.taxonomy import Taxonomy, as_typed, match_class, role_named
from cropward_robot.errors import CropwardError
from ingest.formats.coco import read_coco
from ingest.formats.folders import ClassFolders
from ingest.formats.label_files import MAX_BYTES, MAX_CLASSES, Unclear
from ingest.formats.masks import MaskedFrames, are_frames, is_mask
from ingest.formats.notes import Notes
from ingest.formats.table import read_label_table
from ingest.formats.voc import read_voc
from ingest.formats.yolo import read_yolo
from ingest.reading import Reader
from ingest.sources import SourceFile

_ALL_LABEL_BYTES = 2**30


class UnnamedMasks(CropwardError):
    def __init__(self) -> None:
        super().__init__(
            "These are frames with masks. Say what the masks' values mean, with --mask-classes (the field "
            "mask_classes), like 'carrot=#00ff00,weed=#ff0000' or 'weed=1,carrot=2'."
        )


class Recognised(NamedTuple):
    reader: Reader
    notes: Notes

    @property
    def crops(self) -> list[str]:
        """Those that the files themselves call crops."""
        classes = self.reader.classes
        if self.notes.crops:
            return [name for name in classes if match_class(name, self.notes.crops)]
        roles = [role_named(name) for name in classes]
        return [name for name, role in zip(classes, roles, strict=True) if all(roles) and role and role[0] == "crop"]

    def taxonomy(self, crops: Sequence[str]) -> Taxonomy:
        return taxonomy_of(self.reader.classes, crops, self.crops)


def meant(name: str, classes: Sequence[str]) -> str | None:
    """The class that a crop's name means. It may leave out a `crop: `."""
    forms = (as_typed(name), as_typed(f"crop: {name}"))
    return match_class(name, classes) or next((each for each in classes if as_typed(each) in forms), None)


def taxonomy_of(classes: Sequence[str], named: Sequence[str], stated: Sequence[str]) -> Taxonomy:
    """The crops are those `named`, or else those that the files have `stated`. A `crop: ...` is never a weed."""
    certain = [name for name in stated if name.casefold().startswith("crop:")]
    return Taxonomy.of(classes, [*(meant(name, classes) or name for name in named or stated), *certain])


def recognise(files: list[SourceFile], mask_classes: str = "", crops: Sequence[str] = ()) -> Recognised:
    """Label files count for more than folder names do, unless only the folders have the `crops`."""
    notes = Notes.of(files)
    reader = _reader(files, mask_classes, notes, crops)
    if len(reader.found) > MAX_CLASSES:
        raise TooLarge(
            f"There are {len(reader.found):,} classes, such as {reader.classes[0]!r}, and the limit is {MAX_CLASSES:,}."
        )
    return Recognised(reader, notes)


def _reader(files: list[SourceFile], mask_classes: str, notes: Notes, crops: Sequence[str]) -> Reader:
    has_masks = any(map(is_mask, files))
    if has_masks and (named := notes.mask_classes or mask_classes):
        return MaskedFrames(files, named)
    if sum(file.size for file in files if file.size <= MAX_BYTES.get(file.suffix, -1)) > _ALL_LABEL_BYTES:
        raise TooLarge(f"The label files together are over the limit of {_ALL_LABEL_BYTES:,} bytes. Send fewer.")
    doubts = []
    for read in (read_coco, read_voc, read_yolo, read_label_table):
        try:
            if (reader := read(files)) is not None:
                return reader if _has(reader, crops) else _class_folders(files, notes, crops) or reader
        except Unclear as doubt:
            doubts.append(doubt)
    if (
        has_masks
        and any(part.casefold() == "images" for file in files for part in file.parts[:-1])
        and not mask_classes
    ):
        raise UnnamedMasks
    if mask_classes and are_frames(files):
        return MaskedFrames(files, mask_classes)
    if not doubts:
        return ClassFolders(files, notes.folders)
    if folders := _class_folders(files, notes, crops):
        return folders
    raise next((doubt for doubt in doubts if isinstance(doubt, TooLarge)), doubts[0])


def _has(reader: Reader, crops: Sequence[str]) -> bool:
    return not crops or any(meant(name, reader.classes) for name in crops)


def _class_folders(files: list[SourceFile], notes: Notes, crops: Sequence[str]) -> ClassFolders | None:
    with suppress(CropwardError):
        folders = ClassFolders(files, notes.folders)
        if len(folders.classes) > 1 and _has(folders, crops):
            return folders
    return None
