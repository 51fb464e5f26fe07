"""Labelled images from class folders."""

import hashlib
import io
from collections.abc import Iterator
from functools import partial

from cropward_robot.errors import CropwardError
from cropward_robot.files import is_image
from cropward_robot.images import decode, working_copy
from ingest.reading import Picture, Reader
from ingest.sources import SourceFile


class ClassFolders(Reader):
    """Each folder is a class, and holds its images at any depth. Folders that wrap them all do not count."""

    def __init__(self, files: list[SourceFile]) -> None:
        super().__init__()
        images = [file for file in files if is_image(file.name)]
        depth = _class_depth([file.parts[:-1] for file in images])
        self._labelled: list[tuple[SourceFile, str]] = []
        spellings: dict[str, str] = {}
        for file in files:
            if not is_image(file.name):
                self.skip(file, "it is not an image file")
            elif len(file.parts) <= depth + 1:
                self.skip(file, "it is in no class folder")
            else:
                folder = file.parts[depth]
                self._labelled.append((file, spellings.setdefault(folder.casefold(), folder)))
        if not self._labelled:
            raise CropwardError(
                "There are no images in class folders. Put each class's images in a folder named after it."
            )
        if {"images", "masks"} <= set(spellings):
            raise CropwardError(
                "These are frames with masks. Say what the masks' values mean, with --mask-classes (the field "
                "mask_classes), like 'carrot=#00ff00,weed=#ff0000' or 'weed=1,carrot=2'."
            )
        self.classes = sorted(spellings.values())

    def __len__(self) -> int:
        return len(self._labelled)

    def __iter__(self) -> Iterator[Picture]:
        return self.decoded((partial(_picture, file.name, label), [file]) for file, label in self._labelled)


def _picture(name: str, label: str, content: bytes) -> Picture:
    return Picture(name, label, hashlib.sha256(content).hexdigest(), working_copy(decode(io.BytesIO(content))))


def _class_depth(folders: list[tuple[str, ...]]) -> int:
    """How many wrapping folders lie above the classes."""
    depth = 0
    while len({path[depth] for path in folders if len(path) > depth}) == 1:
        if not any(len(path) > depth + 1 for path in folders):
            break
        depth += 1
    return depth
