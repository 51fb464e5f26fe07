"""A dataset version as a zip of class folders or of COCO, made as it is sent.

An image is its original file where an archive still has that, and otherwise its working copy as PNG.
"""

import hashlib
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from cropward_robot.errors import ImageError
from cropward_robot.files import is_image, is_litter
from cropward_robot.images import decode
from ingest.dataset import Entry, Locate, Manifest, read_mask, read_pixels
from ingest.formats.boxes import box_digest
from ingest.formats.names import NOTES, split_named
from ingest.formats.notes import ImageNote, Notes
from ingest.sources import open_source

Format = Literal["folders", "coco"]
File = tuple[str, bytes]

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|images|masks)(\..*)?", re.IGNORECASE)


class _Source(NamedTuple):
    """An image file, and the entries that are made of it."""

    content: bytes
    suffix: str
    entries: list[Entry]
    size: tuple[int, int] | None = None
    """Upright, if that is known without decoding it."""


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, content: Any) -> int:
        self.chunks.append(bytes(content))
        return len(content)


def export(manifest: Manifest, archives: Iterable[Path], locate: Locate, form: Format) -> Iterator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in _Export(manifest, locate).files(archives, form):
            archive.writestr(name, content, zipfile.ZIP_STORED if is_image(name) else zipfile.ZIP_DEFLATED)
            if sum(map(len, sink.chunks)) > 2**18:
                yield b"".join(sink.chunks)
                sink.chunks.clear()
    yield b"".join(sink.chunks)


class _Export:
    def __init__(self, manifest: Manifest, locate: Locate) -> None:
        self._manifest, self._classes = manifest, manifest.taxonomy.classes
        self._locate = {pack: locate(pack) for pack in {entry.pack for entry in manifest.entries}}.__getitem__
        self._folders = {name: _folder(name, number) for number, name in enumerate(self._classes, 1)}
        self._taken: dict[tuple[str, str], int] = defaultdict(int)
        self._notes: list[ImageNote] = []
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def files(self, archives: Iterable[Path], form: Format) -> Iterator[File]:
        manifest = self._manifest
        for source in self._sources(archives):
            if manifest.frames:
                yield from self._frame(source, form)
            else:
                yield from self._annotated(source) if form == "coco" else self._in_folders(source)
        if form == "coco":
            categories = [
                {"id": number, "name": name, "supercategory": "crop" if name in manifest.taxonomy.crops else "weed"}
                for number, name in enumerate(self._classes, 1)
            ]
            made_by = "Some labels were made by a program." if manifest.auto_labelled else ""
            lists = {"images": self._images, "categories": categories, "annotations": self._annotations}
            yield "annotations.json", json.dumps({"info": {"description": made_by}, "licenses": [], **lists}).encode()
        numbered = ",".join(f"{name}={number}" for number, name in enumerate(self._classes, 1))
        notes = Notes(
            crops=list(manifest.taxonomy.crops),
            mask_classes=numbered if manifest.frames else "",
            auto_labelled=manifest.auto_labelled,
            folders={folder: name for name, folder in self._folders.items() if folder != name},
            images=self._notes,
        )
        yield NOTES, notes.model_dump_json(exclude_defaults=True).encode()

    def _sources(self, archives: Iterable[Path]) -> Iterator[_Source]:
        left: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._manifest.entries:
            left[entry.name].append(entry)
        for archive in archives:
            with open_source(archive) as files:
                for file in (file for file in files if file.name in left):
                    with suppress(ImageError):
                        digest = hashlib.sha256(content := file.read()).hexdigest()
                        own = {entry: entry.digest == box_digest(digest, entry.box) for entry in left[file.name]}
                        left[file.name] = [entry for entry in left[file.name] if not own[entry]]
                        if entries := [entry for entry in own if own[entry]]:
                            yield _Source(content, file.suffix, entries, _whole_size(entries[0]))
            if not any(left.values()):
                return
        for entry in (entry for entries in left.values() for entry in entries):
            content = _png(read_pixels(entry, self._locate))
            whole = entry._replace(box="", digest=hashlib.sha256(content).hexdigest())
            yield _Source(content, ".png", [whole], (entry.width, entry.height))

    def _in_folders(self, source: _Source) -> Iterator[File]:
        frame = _decoded(source) if any(entry.box for entry in source.entries) else None
        for entry in source.entries:
            content, suffix = source.content, source.suffix
            if frame is not None and entry.box:
                left, top, right, bottom = map(int, entry.box.split())
                content, suffix = _png(frame[top:bottom, left:right]), ".png"
                entry = entry._replace(digest=hashlib.sha256(content).hexdigest())
            yield self._noted(self._path(self._folders[entry.label], entry) + suffix, [entry]), content

    def _annotated(self, source: _Source) -> Iterator[File]:
        path = self._path("images", source.entries[0]) + source.suffix
        width, height = self._add_image(path, source)
        for entry in source.entries:
            left, top, right, bottom = map(int, entry.box.split()) if entry.box else (0, 0, width, height)
            box = [left, top, right - left, bottom - top]
            self._annotate(self._classes.index(entry.label) + 1, box, box[2] * box[3], [])
        yield self._noted(path, source.entries), source.content

    def _frame(self, source: _Source, form: Format) -> Iterator[File]:
        """With its mask in either form, since polygons lose the holes in a plant."""
        (entry,) = source.entries
        stem = self._path("images", entry)
        size = self._add_image(stem + source.suffix, source)
        mask = np.asarray(Image.fromarray(read_mask(entry, self._locate)).resize(size, Image.Resampling.NEAREST))
        yield self._noted(stem + source.suffix, [entry]), source.content
        yield f"masks{stem.removeprefix('images')}.png", _png(mask)
        for number in range(1, len(self._classes) + 1) if form == "coco" else ():
            for outline in cv2.findContours(
                (mask == number).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )[0]:
                polygons = [outline.ravel().tolist()] if len(outline) > 2 else []
                self._annotate(number, list(cv2.boundingRect(outline)), cv2.contourArea(outline), polygons)

    def _add_image(self, path: str, source: _Source) -> tuple[int, int]:
        width, height = source.size or _decoded(source).shape[1::-1]
        self._images.append({"id": len(self._images) + 1, "file_name": path, "width": width, "height": height})
        return width, height

    def _annotate(self, category: int, box: list[int], area: float, polygons: list[list[int]]) -> None:
        ids = {"id": len(self._annotations) + 1, "image_id": len(self._images), "category_id": category}
        self._annotations.append({**ids, "bbox": box, "area": area, "segmentation": polygons, "iscrowd": 0})

    def _path(self, folder: str, entry: Entry) -> str:
        """Without a suffix, and like no other even where letter case does not count."""
        name = entry.name.rpartition("/")[2]
        stem = _safe(re.sub(r"(?i)[_-]mask$", "", name.rpartition(".")[0] if is_image(name) else name)) or "plant"
        path = stem = f"_{stem}" if _RESERVED.fullmatch(stem) else stem
        while self._taken[folder, path.casefold()]:
            self._taken[folder, stem.casefold()] += 1
            path = f"{stem}-{self._taken[folder, stem.casefold()]}"
        self._taken[folder, path.casefold()] = 1
        return f"{folder}/{path}"

    def _noted(self, path: str, entries: list[Entry]) -> str:
        for entry in entries:
            kept = {field: getattr(entry, field) for field in ("digest", "split", "plant", "origin", "light")}
            self._notes.append(ImageNote(file=path, **kept))
        return path


def _whole_size(entry: Entry) -> tuple[int, int] | None:
    return entry.source_size if entry.size and not entry.box else None


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name.encode()[:200].decode(errors="ignore"))


def _folder(name: str, number: int) -> str:
    """The class's name, unless a file system or a reader would take that for something else."""
    fit = name == _safe(name) and not (_RESERVED.fullmatch(name) or is_litter(name) or split_named(name))
    return name if fit else f"{_safe(name).replace('.', '_')} (class {number})"


def _decoded(source: _Source) -> np.ndarray:
    return decode(io.BytesIO(source.content))


def _png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
