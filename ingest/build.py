"""Read labelled pictures once into a pack and a manifest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from core.taxonomy import Taxonomy, match_class, plain
from cropward_robot.errors import CropwardError
from ingest.copies import SIDE, find_copies, thumbnail
from ingest.dataset import TRAIN, Entry, Locate, Manifest, read_pixels
from ingest.formats.recognition import recognise
from ingest.light import sensor_values
from ingest.reading import Picture
from ingest.sources import open_source
from ingest.splits import assign_splits, frame_label


@dataclass(frozen=True)
class Built:
    unstored: Manifest
    """Its new entries name no pack yet."""
    skipped: list[dict[str, str]] = field(default_factory=list)
    format: str | None = None

    def manifest(self, pack: str) -> Manifest:
        """The manifest, once the pack is stored under the digest `pack`."""
        entries = (entry if entry.pack else entry._replace(pack=pack) for entry in self.unstored.entries)
        return replace(self.unstored, entries=tuple(entries))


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
    with open_source(source) as files:
        recognised, light = recognise(files, mask_classes, crops), sensor_values(files)
        (reader, notes), taxonomy = recognised, recognised.taxonomy(crops)
        total = len(reader)

        def pictures() -> Iterator[Picture]:
            for count, picture in enumerate(reader, 1):
                label = picture.label if picture.mask is None else frame_label(picture.mask, taxonomy)
                yield picture._replace(label=label, light=light.get(picture.name))
                progress(count / total)

        entries, thumbnails = _pack(pictures(), pack)
    if not entries:
        raise reader.nothing_readable()
    entries = notes.applied(reader.regrouped(entries))
    if not any(entry.given in ("", TRAIN) for entry in entries):  # It is one split of a larger dataset.
        entries = [entry._replace(given="") for entry in entries]
    manifest = Manifest(taxonomy, tuple(entries), reader.mask_classes, notes.auto_labelled)
    rare_classes = reader.rare_classes or bool(notes.images)
    return Built(_split(manifest, thumbnails, earlier, locate, seed, rare_classes), reader.skipped, reader.format)


def build_from_pictures(
    pictures: Iterable[Picture],
    crops: Sequence[str],
    pack: Path,
    *,
    kept: Manifest | None = None,
    auto_labelled: bool = False,
    seed: int = 0,
    earlier: Sequence[Entry] = (),
    locate: Locate = Path,
) -> Built:
    """As `build_dataset`, of single plants in memory, and of the entries of `kept`, which stay in their packs.

    A picture with the digest of a kept entry gives that entry its label.
    """
    if kept and kept.frames:
        raise CropwardError("That dataset is of frames with masks, and single plants cannot join it. Name another.")
    old, spellings = kept.entries if kept else (), list(kept.taxonomy.classes if kept else ())
    digests, relabelled = {entry.digest for entry in old}, {}

    def new() -> Iterator[Picture]:
        for picture in pictures:
            if (label := match_class(picture.label, spellings)) is None:
                spellings.append(label := plain(picture.label))
            if picture.digest in digests:
                relabelled[picture.digest] = label
            else:
                yield picture._replace(label=label)

    entries, thumbnails = _pack(new(), pack)
    entries += [entry._replace(label=relabelled.get(entry.digest, entry.label)) for entry in old]
    if not entries:
        raise CropwardError("There are no labelled pictures to make a dataset of.")
    classes = {entry.label for entry in entries}
    taxonomy = Taxonomy.of(classes, [*crops, *(classes.intersection(kept.taxonomy.crops) if kept else ())])
    manifest = Manifest(taxonomy, tuple(entries), auto_labelled=auto_labelled or bool(kept and kept.auto_labelled))
    thumbnails = np.concatenate([thumbnails, thumbnails_of(old, locate)])
    return Built(_split(manifest, thumbnails, earlier, locate, seed, kept is not None))


def _pack(pictures: Iterable[Picture], pack: Path) -> tuple[list[Entry], np.ndarray]:
    entries, thumbnails, offset = [], bytearray(), 0
    with pack.open("wb") as output:
        for picture in pictures:
            entries.append(picture.entry(offset))
            thumbnails += thumbnail(picture.pixels).data
            for part in (picture.pixels, picture.mask):
                offset += 0 if part is None else output.write(np.ascontiguousarray(part).data)
    return entries, np.frombuffer(thumbnails, np.uint8).reshape(-1, SIDE, SIDE, 3)


def _split(
    manifest: Manifest, thumbnails: np.ndarray, earlier: Sequence[Entry], locate: Locate, seed: int, rare_classes: bool
) -> Manifest:
    known = list({(entry.digest, entry.split, entry.origin, entry.plant): entry for entry in earlier}.values())
    # An earlier image that is here again is known by its digest, and need not be read.
    present = {entry.digest for entry in manifest.entries}
    known.sort(key=lambda entry: entry.digest in present)
    absent = thumbnails_of([entry for entry in known if entry.digest not in present], locate)
    copies = find_copies(np.concatenate([thumbnails, absent]), [entry.digest for entry in (*manifest.entries, *known)])
    return assign_splits(manifest, known, copies, seed, rare_classes)


def thumbnails_of(entries: Sequence[Entry], locate: Locate) -> np.ndarray:
    packs = {pack: locate(pack) for pack in {entry.pack for entry in entries}}
    thumbnails = np.empty((len(entries), SIDE, SIDE, 3), np.uint8)
    for place, entry in enumerate(entries):
        thumbnails[place] = thumbnail(read_pixels(entry, packs.__getitem__))
    return thumbnails


def unseen(entries: Sequence[Entry], seen: Sequence[Entry], locate: Locate) -> list[Entry]:
    """Those of `entries` that are no copy of one in `seen`."""
    both = [*entries, *seen]
    copies = find_copies(thumbnails_of(both, locate), [entry.digest for entry in both])
    fresh = ~np.isin(copies[: len(entries)], copies[len(entries) :])
    return [entry for entry, is_fresh in zip(entries, fresh, strict=True) if is_fresh]
