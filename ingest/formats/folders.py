"""Labelled images from class folders."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from cropward_robot.errors import CropwardError
from cropward_robot.images import decode
from ingest.formats.names import given_splits, is_label_file, source_of, split_named
from ingest.reading import Picture, Reader
from ingest.sources import SourceFile

_BATCH = 32

Folders = tuple[str, ...]


class Labelled(NamedTuple):
    file: SourceFile
    label: str
    given: str = ""
    plant: str = ""
    origin: str = ""


class SinglePlants(Reader):
    """Each image is one plant."""

    def __init__(self) -> None:
        super().__init__()
        self._labelled: list[Labelled] = []

    def add(self, image: Labelled) -> None:
        self.count(image.label)
        source = source_of(image.file)
        self._labelled.append(
            image._replace(plant=image.plant or (source and f"{self.class_key(image.label)}/{source}"))
        )

    def __iter__(self) -> Iterator[Picture]:
        classes = self.spellings()
        return self.decoded(
            ((partial(_picture, image, classes[image.label]), [image.file]) for image in self._labelled), _BATCH
        )


class ClassFolders(SinglePlants):
    """Each folder is a class, and holds its images at any depth. Wrapping and split folders do not count."""

    format = "class folders"

    def __init__(self, files: list[SourceFile], renamed: Mapping[str, str]) -> None:
        super().__init__()
        images = [file for file in files if file.is_image]
        classes = _classes({file.parts[:-1] for file in images})
        given = given_splits(images, [])
        for file in files:
            if not file.is_image:
                if not is_label_file(file) or file.suffix == ".txt":
                    self.skip(file, "it is not an image file")
            elif label := classes.get(file.parts[:-1]):
                split = given.get(file, "")
                self.add(Labelled(file, renamed.get(label, label), "" if split == split_named(label) else split))
            else:
                self.skip(file, "it is in no class folder")
        if not self._labelled:
            raise CropwardError(
                "There are no images in class folders. Put each class's images in a folder named after it, or add "
                "their labels as a table with the columns file and label, or as YOLO, COCO or Pascal VOC files."
            )

    def class_key(self, label: str) -> str:
        """Two folders are two classes, unless Windows would take them for one."""
        return label.casefold()


def _picture(image: Labelled, label: str, content: bytes) -> list[Picture]:
    digest = hashlib.sha256(content).hexdigest()
    picture = Picture.of(image.file.name, label, decode(io.BytesIO(content)), image.origin, digest)
    return [picture._replace(given=image.given, plant=image.plant)]


def _classes(folders: set[Folders]) -> dict[Folders, str]:
    """The class of each folder that is in one."""
    below = _unwrapped({folder: folder for folder in folders})
    tops = {path[0] for path in below.values() if path}
    splits = {path[0] for path in below.values() if len(path) > 1 and split_named(path[0])}
    if splits and (all(map(split_named, tops)) or "train" in map(split_named, splits)):
        below = _unwrapped({folder: path[1:] for folder, path in below.items()})
    return {folder: path[0] for folder, path in below.items() if path}


def _unwrapped(paths: dict[Folders, Folders]) -> dict[Folders, Folders]:
    while len({path[0] for path in paths.values() if path}) == 1 and any(len(path) > 1 for path in paths.values()):
        paths = {folder: path[1:] for folder, path in paths.items()}
    return paths
