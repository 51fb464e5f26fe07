"""Read a source once into a pack and a manifest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.taxonomy import Taxonomy
from ingest.copies import SIDE, find_copies, thumbnail
from ingest.dataset import Entry, Locate, Manifest, read_pixels
from ingest.folders import ClassFolders
from ingest.sources import open_source
from ingest.splits import assign_splits


@dataclass(frozen=True)
class Built:
    taxonomy: Taxonomy
    entries: list[Entry]
    skipped: list[dict[str, str]]

    def manifest(self, pack: str) -> Manifest:
        """The manifest, once the pack is stored under the digest `pack`."""
        return Manifest(self.taxonomy, tuple(entry._replace(pack=pack) for entry in self.entries))


def build_dataset(
    source: Path,
    crops: Sequence[str],
    pack: Path,
    *,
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
        folders = ClassFolders(files)
        taxonomy = Taxonomy.of(folders.classes, crops)
        thumbnails = np.empty((len(folders), SIDE, SIDE, 3), np.uint8)
        for image in folders:
            thumbnails[len(entries)] = thumbnail(image.pixels)
            height, width = image.pixels.shape[:2]
            entries.append(Entry(image.name, image.label, image.digest, "", output.tell(), height, width))
            output.write(image.pixels.tobytes())
            progress(len(entries) / len(folders))
    if not entries:
        raise folders.nothing_readable()
    known = list({(entry.digest, entry.split): entry for entry in earlier}.values())
    copies = find_copies(
        np.concatenate([thumbnails[: len(entries)], thumbnails_of(known, locate)]),
        [entry.digest for entry in (*entries, *known)],
    )
    return Built(taxonomy, assign_splits(entries, known, copies, taxonomy, seed), folders.skipped)


def thumbnails_of(entries: Sequence[Entry], locate: Locate) -> np.ndarray:
    pictures = [thumbnail(read_pixels(entry, locate)) for entry in entries]
    return np.array(pictures, np.uint8).reshape(-1, SIDE, SIDE, 3)


def unseen(entries: Sequence[Entry], seen: Sequence[Entry], locate: Locate) -> list[Entry]:
    """Those of `entries` that are no copy of one in `seen`."""
    both = [*entries, *seen]
    copies = find_copies(thumbnails_of(both, locate), [entry.digest for entry in both])
    fresh = ~np.isin(copies[: len(entries)], copies[len(entries) :])
    return [entry for entry, is_fresh in zip(entries, fresh, strict=True) if is_fresh]
