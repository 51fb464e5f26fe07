"""Frames with no labels."""

import io
from collections.abc import Iterator
from functools import partial

from cropward_robot.errors import CropwardError
from cropward_robot.files import is_image
from cropward_robot.images import decode
from ingest.formats.masks import is_mask
from ingest.light import is_light_table
from ingest.reading import Picture, Reader
from ingest.sources import SourceFile


class RawFrames(Reader):
    """Every image of the source, in any folder, at its full size."""

    def __init__(self, files: list[SourceFile]) -> None:
        super().__init__()
        self._files = []
        for file in files:
            if is_mask(file):
                self.skip(file, "it is a mask")
            elif is_image(file.name):
                self._files.append(file)
            elif not is_light_table(file):
                self.skip(file, "it is not an image file")
        if not self._files:
            raise CropwardError("There are no images. Pack JPEG, PNG, TIFF, WebP, BMP or HEIC frames.")

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[Picture]:
        return self.decoded((partial(_picture, file.name), [file]) for file in self._files)

    def sample(self, count: int) -> "RawFrames":
        return RawFrames(self._files[:: -(-len(self) // count)])


def _picture(name: str, content: bytes) -> list[Picture]:
    return [Picture(name, "", "", decode(io.BytesIO(content)))]
