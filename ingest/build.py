"""Read a source once into a pack and a manifest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.mask_classes import MaskClasses
from core.taxonomy import Taxonomy
from ingest.copies import SIDE, find_copies, thumbnail
from ingest.dataset import Entry, Locate, Manifest, read_pixels
from ingest.folders import ClassFolders
from ingest.light import sensor_values
from ingest.masks import MaskedFrames, are_frames
from ingest.sources import SourceFile, open_source
from ingest.splits import assign_splits, frame_label


@dataclass(frozen=True)
class Built:
    unstored: Manifest
    """Its entries name no pack yet."""
    skipped: list[dict[str, str]]

    def manifest(self, pack: str) -> Manifest:
        """The manifest, once the pack is stored under the digest `pack`."""
        return replace(self.unstored, entries=tuple(entry._replace(pack=pack) for entry in self.unstored.entries))


def reader_of(files: list[SourceFile], mask_classes: str) -> ClassFolders | MaskedFrames:
    if mask_classes and are_frames(files):
        return MaskedFrames(files, MaskClasses.parse(mask_classes))
    return ClassFolders(files)


def build_dataset(
    source: Path,
    crops: Sequence[str],
    pack: Path,
    *,
    mask_classes: str = "",
    seed: int = 0,
    earlier: Sequence[Entry] = (),
    locate: Locate = Path,
    progress: Callable[[float], None] = lambda share: None,
) -> Built:
    """Write the images at `source` to the file `pack`, and split them.

    `earlier` are the entries of the dataset's earlier versions, whose packs `locate` finds.
    """
    entries: list[Entry] = []
    with open_source(source) as files, pack.open("wb") as output:
        reader, light = reader_of(files, mask_classes), sensor_values(files)
        taxonomy = Taxonomy.of(reader.classes, crops)
        thumbnails = np.empty((len(reader), SIDE, SIDE, 3), np.uint8)
        for image in reader:
            thumbnails[len(entries)] = thumbnail(image.pixels)
            label = image.label if image.mask is None else frame_label(image.mask, taxonomy)
            entry = Entry(image.name, label, image.digest, "", output.tell(), *image.pixels.shape[:2])
            entries.append(entry._replace(light=light.get(image.name), shrink=image.shrink))
            output.writelines(part.tobytes() for part in (image.pixels, image.mask) if part is not None)
            progress(len(entries) / len(reader))
    if not entries:
        raise reader.nothing_readable()
    known = list({(entry.digest, entry.split): entry for entry in earlier}.values())
    copies = find_copies(
        np.concatenate([thumbnails[: len(entries)], thumbnails_of(known, locate)]),
        [entry.digest for entry in (*entries, *known)],
    )
    manifest = Manifest(taxonomy, tuple(entries), mask_classes if isinstance(reader, MaskedFrames) else "")
    return Built(assign_splits(manifest, known, copies, seed), reader.skipped)


def thumbnails_of(entries: Sequence[Entry], locate: Locate) -> np.ndarray:
    pictures = [thumbnail(read_pixels(entry, locate)) for entry in entries]
    return np.array(pictures, np.uint8).reshape(-1, SIDE, SIDE, 3)


def unseen(entries: Sequence[Entry], seen: Sequence[Entry], locate: Locate) -> list[Entry]:
    """Those of `entries` that are no copy of one in `seen`."""
    both = [*entries, *seen]
    copies = find_copies(thumbnails_of(both, locate), [entry.digest for entry in both])
    fresh = ~np.isin(copies[: len(entries)], copies[len(entries) :])
    return [entry for entry, is_fresh in zip(entries, fresh, strict=True) if is_fresh]
