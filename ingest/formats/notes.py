"""`cropward.json`: what an export says beside its images, so that it reads back as the same dataset."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from cropward_robot.errors import CropwardError
from ingest.dataset import Entry
from ingest.formats.label_files import json_of
from ingest.formats.names import NOTES
from ingest.sources import SourceFile


class ImageNote(BaseModel):
    file: str
    digest: str
    """It is found by this, so an image may be moved to another class's folder."""
    split: Literal["train", "validation", "calibration", "test"]
    plant: str = ""
    origin: str = ""
    light: float | None = None


class Notes(BaseModel):
    crops: list[str] = []
    mask_classes: str = ""
    auto_labelled: bool = False
    folders: dict[str, str] = {}
    """The class of each folder that could not have its class's name."""
    images: list[ImageNote] = []

    @classmethod
    def of(cls, files: list[SourceFile]) -> "Notes":
        """Those of several exports that were packed together add up."""
        notes = cls()
        for file in (file for file in files if file.parts[-1].casefold() == NOTES):
            try:
                more = cls.model_validate(json_of(file))
            except ValidationError as error:
                cause = error.errors()[0]
                where = ".".join(map(str, cause["loc"]))
                raise CropwardError(f"{file.name} is damaged at {where}: {cause['msg']}. Export it again.") from error
            notes.crops += more.crops
            notes.images += more.images
            notes.folders |= more.folders
            notes.mask_classes = notes.mask_classes or more.mask_classes
            notes.auto_labelled |= more.auto_labelled
        return notes

    def applied(self, entries: list[Entry]) -> list[Entry]:
        noted = {note.digest: note for note in self.images}
        return [
            entry._replace(given=note.split, plant=note.plant, origin=note.origin, light=note.light)
            if (note := noted.get(entry.digest))
            else entry
            for entry in entries
        ]
