"""COCO and WeedCOCO: JSON files that list images, categories, and annotations that join the two."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from core.errors import TooLarge
from core.taxonomy import role_named
from cropward_robot.errors import CropwardError
from ingest.formats.boxes import Bounds, Mark, MarkedFrames, around
from ingest.formats.label_files import Oversized, Unclear, class_name, content_of, json_of
from ingest.formats.names import Index, is_label_file, split_of_labels
from ingest.sources import SourceFile

_LISTS = ("images", "categories", "annotations")
_SIGN = re.compile(rb"file_name|category_id")
_EMPTY = re.compile(rb'\A\s*\Z|"images"\s*:\s*\[\s*\]')


def read_coco(files: list[SourceFile]) -> MarkedFrames | None:
    reader, used, empty, index = MarkedFrames(files), [], [], None
    documents = [file for file in files if file.suffix == ".json" and not is_label_file(file)]
    for file in documents:
        try:
            if not _SIGN.search(content := content_of(file).replace(b"\0", b"")):
                empty += [file] if _EMPTY.search(content) else []
                continue
            document = json_of(file)
        except Oversized as error:
            if len(documents) == 1:
                raise
            raise TooLarge(str(error)) from error
        except Unclear as error:  # Were it passed over, the files beside it would give a part of the dataset.
            raise CropwardError(str(error)) from error
        if isinstance(document, dict) and "images" in document and "annotations" in document:
            index = index or Index(files)
            _add(reader, document, file, index)
            used.append(file)
    if empty and not used:
        raise Unclear(f"{empty[0].name} lists no images. Export the labels again.")
    if not used:
        return None
    if not reader.found:
        example = f" For one, {reader.skipped[0]['file']}: {reader.skipped[0]['reason']}." if reader.skipped else ""
        raise Unclear(f"{used[0].name} labels no image that is here. Pack the images with it.{example}")
    reader.format = "WeedCOCO" if all(map(role_named, reader.found)) else "COCO"
    reader.finish(used)
    return reader


def _add(reader: MarkedFrames, document: dict[str, Any], file: SourceFile, index: Index) -> None:
    for key in _LISTS:
        if not isinstance(document.get(key), list) or not all(isinstance(item, dict) for item in document[key]):
            raise CropwardError(f"{file.name} needs {key}, as a list of objects. Export it again as COCO.")
    images, categories = (_by_id(document[key], key, file) for key in _LISTS[:2])
    names = {key: class_name(category.get("name"), file) for key, category in categories.items()}
    # In WeedCOCO, `none` says that an image has no plant.
    no_plant = "none" if all(role_named(name) or name == "none" for name in names.values()) else None
    sizes = {key: _size(image) for key, image in images.items()}
    marks: dict[str, list[Mark]] = defaultdict(list)
    for place, annotation in enumerate(document["annotations"], 1):
        image, category = (_id(annotation.get(key)) for key in ("image_id", "category_id"))
        where = f"Annotation {place} of {file.name}"
        if category not in names:
            raise CropwardError(f"{where} has the category_id {category[:40]}, which is not listed. Export it again.")
        if image not in images:
            reader.skip(file, f"annotation {place} has the image_id {image[:40]}, which is not listed")
        elif names[category] != no_plant:
            try:
                marks[image].append(Mark(names[category], _bounds(annotation), sizes[image]))
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                raise CropwardError(f"{where} has a bbox or segmentation that cannot be read: {error}.") from error
    paths = {key: str(image.get("file_name", "")) for key, image in images.items()}
    found = index.find(paths.values(), file)
    for key, path in paths.items():
        if path in found:
            reader.add(found[path], marks[key], split_of_labels(file))
        else:
            reader.skip(path[:200] or f"image {key[:40]}", f"{file.name} names it, but it is not here")


def _id(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(value).removesuffix(".0") if isinstance(value, str | int | float) else "null"


def _by_id(items: list[dict[str, Any]], kind: str, file: SourceFile) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(key := _id(item.get("id")), item) != item:
            raise CropwardError(f"Two {kind} of {file.name} have the id {key[:40]}. Give each its own.")
    return found


def _size(image: dict[str, Any]) -> tuple[float, float] | None:
    try:
        width, height = float(image["width"]), float(image["height"])
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
    return (width, height) if 1 < width < 1e9 and 1 < height < 1e9 else None


def _bounds(annotation: dict[str, Any]) -> Bounds | None:
    """With neither a box nor a segmentation, the label is the whole image's."""
    box, shape = annotation.get("bbox"), annotation.get("segmentation")
    if box and (any(box) or not shape):
        if not isinstance(box, list):
            raise TypeError("a bbox is a list of four numbers")
        left, top, width, height = map(float, box)
        return around([left, top, left + width, top + height])
    if isinstance(shape, dict):
        return _run_bounds(shape["counts"], int(shape["size"][0]))
    if not shape or shape == [[]]:
        return None
    return around([float(number) for part in (shape if isinstance(shape[0], list) else [shape]) for number in part])


def _run_bounds(counts: str | list[int], height: int) -> Bounds:
    """Of a mask given as the lengths of its runs of 0 and of 1 by turns, down one column after another."""
    ends = np.cumsum(np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64).ravel())
    if height < 1:
        raise ValueError("its mask has no height")
    first, last = ends[:-1:2], ends[1::2] - 1
    first, last = first[last >= first], last[last >= first]
    if not len(first):
        return 0, 0, 0, 0
    wraps = (first // height != last // height).any()
    top, bottom = (0, height) if wraps else ((first % height).min(), (last % height).max() + 1)
    return around([float(each) for each in (first[0] // height, top, last[-1] // height + 1, bottom)])


def _unpacked(text: str) -> list[int]:
    """A letter holds five bits and a flag that more follow. After three, each run adds to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 60:
            raise ValueError("its counts are damaged")
        if not code & 32:
            counts.append(value - (1 << shift if code & 16 else 0) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
