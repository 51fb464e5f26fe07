"""What paths say: which image a label file means, which split an image is in, and what it was made from."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from core.taxonomy import as_typed, plain
from cropward_robot.errors import CropwardError
from cropward_robot.files import is_image
from ingest.dataset import CALIBRATION, SPLITS, TEST, TRAIN, VALIDATION
from ingest.formats.label_files import text_of
from ingest.sources import SourceFile

NOTES = "cropward.json"
_SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), VALIDATION),
    **dict.fromkeys(("calibration", "calib"), CALIBRATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_SPLIT = re.compile(rf"({'|'.join(_SPLITS)})(?:20\d\d|[ _-]?(?:set|data|images))?")
_ROBOFLOW = re.compile(r"(.+?)(?:-+cop(?:y|ia|ie)[-\d]*)?_[a-z]{3,4}\.rf\.\w{16,}")
_NOT_PHOTOS = {"masks", "segmentationclass", "segmentationobject"}

Key = tuple[str, ...]


def split_named(name: str) -> str:
    """The split that a folder or a cell names, if any."""
    found = _SPLIT.fullmatch(as_typed(name))
    return _SPLITS[found[1]] if found else ""


def split_of_labels(file: SourceFile) -> str:
    """The split in a name like `instances_val2017.json`."""
    named = {split_named(word) for word in re.split(r"[\W_]+", file.stem)} - {""}
    return named.pop() if len(named) == 1 else ""


def is_label_file(file: SourceFile) -> bool:
    """Whether it is one that goes with any format."""
    return file.parts[-1].casefold() in ("light.csv", NOTES) or _is_list(file)


def _is_list(file: SourceFile) -> bool:
    return file.suffix == ".txt" and bool(split_named(file.stem))


def given_splits(images: Sequence[SourceFile], files: Sequence[SourceFile]) -> dict[SourceFile, str]:
    """From folders like `val/`, but for those that wrap everything, or else from lists like `val.txt`."""
    folders = {image.parts[:-1] for image in images}
    wrapped = len(os.path.commonprefix(list(folders)))
    named = {folder: next(filter(None, map(split_named, folder[wrapped:])), "") for folder in folders}
    given = {image: split for image in images if (split := named[image.parts[:-1]])}
    if given or not (lists := list(filter(_is_list, files))):
        return given
    index = Index(images)
    # An image is in the list that is nearest to training, and `trainval` has what no other list has.
    for file in sorted(
        lists, key=lambda file: (file.stem.casefold() == "trainval", SPLITS.index(split_named(file.stem)))
    ):
        for image in index.find([line for line in text_of(file).splitlines() if line.strip()], file).values():
            given.setdefault(image, split_named(file.stem))
    return given


def source_of(image: SourceFile) -> str:
    """The photo that Roboflow made it from, as one of several that may be turned, cut or tinted. Otherwise empty."""
    found = ".rf." in image.parts[-1] and _ROBOFLOW.fullmatch(image.stem.casefold())
    return found[1] if found else ""


class Index:
    """Finds an image by its path's end: in any letter case, with either slash, and with any suffix or none."""

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self._by_end: dict[Key, list[SourceFile]] = defaultdict(list)
        for file in files:
            key = _key((*file.parts[:-1], file.stem))
            if file.is_image and _NOT_PHOTOS.isdisjoint(key[-2:-1]):
                for start in range(len(key)):
                    self._by_end[key[start:]].append(file)
                self._by_end["/", *key].append(file)

    def find(self, paths: Iterable[str], beside: SourceFile | None = None) -> dict[str, SourceFile]:
        """The image that each path means, where there is one. `beside` is the file that has the paths.

        A path from another machine matches by its end alone, unless another path fits that image better.
        """
        claims: dict[SourceFile, list[tuple[int, Key, str]]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            parts = [plain(part) for part in re.split(r"[/\\]", path) if part.strip() not in ("", ".", "..")][-32:]
            if not parts:
                continue
            name = parts[-1]
            key = _key((*parts[:-1], name.rpartition(".")[0] if is_image(name) else name))
            ends = [key[start:] for start in range(len(key))]
            for end in [("/", *_key(beside.parts[:-1]), *key), *ends] if beside else ends:
                if end in self._by_end:
                    image = _one(self._by_end[end], name, path, beside)
                    claims[image].append((max(0, len(key) - len(end)) and 100 - len(end), key, path))
                    break
        found: dict[str, SourceFile] = {}
        for image, claimed in claims.items():
            least = min(claimed)[0]
            best = [claim for claim in claimed if claim[0] == least]
            if least and (other := max(best))[1] != min(best)[1]:
                raise CropwardError(
                    f"Both {min(best)[2]!r} and {other[2]!r} could mean {image.name}. Give each image's path as it "
                    "is in the dataset."
                )
            found |= {path: image for _, _, path in best}
        return found


def _key(parts: Iterable[str]) -> Key:
    return tuple("images" if (name := part.casefold()) == "jpegimages" else name for part in parts)


def _one(images: list[SourceFile], name: str, path: str, beside: SourceFile | None) -> SourceFile:
    if len(images) > 1:
        images = [image for image in images if image.parts[-1].casefold() == name.casefold()] or images
        images = [image for image in images if image.parts[-1] == name] or images
    if len(images) > 1 and beside:
        split = split_of_labels(beside)

        def nearness(image: SourceFile) -> tuple[int, bool]:
            shared = len(os.path.commonprefix([image.parts[:-1], beside.parts[:-1]]))
            return shared, bool(split) and split in map(split_named, image.parts[shared:-1])

        nearest = max(map(nearness, images))
        images = [image for image in images if nearness(image) == nearest]
    if len(images) > 1:
        where = f" in {beside.name}" if beside else ""
        raise CropwardError(
            f"{path!r}{where} could mean {images[0].name} or {images[1].name}. Give its folder too, or rename one."
        )
    return images[0]
