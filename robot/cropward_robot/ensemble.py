"""A bundle, running."""

import logging
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from cropward_robot.blobs import detect_blobs
from cropward_robot.bundle import Bundle, Framing
from cropward_robot.classifier import Classifier
from cropward_robot.errors import BundleError, CropwardError
from cropward_robot.extraction import CutOut, extract
from cropward_robot.images import require_rgb
from cropward_robot.plants import Decision, Plants
from cropward_robot.segmenter import Segmenter
from cropward_robot.spool import DEFAULT_MEGABYTES, FOLDER, Spool
from cropward_robot.vote import CropCount

log = logging.getLogger(__name__)


class Ensemble:
    """Threads may share one, and then take turns. Images are RGB, as uint8 of shape (height, width, 3)."""

    def __init__(self, bundle: Bundle, threads: int = 1, crop_counts: Mapping[str, int] | None = None) -> None:
        self._threads, self._engine = threads, _engine(bundle, threads)
        self._lock = threading.Lock()
        self._path: Path | None = None
        self._stamp: tuple[int, ...] = ()
        self._spool: Spool | None = None
        self.start_field(crop_counts or {})

    @classmethod
    def load(
        cls,
        path: str | Path,
        threads: int = 1,
        crop_counts: Mapping[str, int] | None = None,
        feedback: bool = False,
        spool_mb: float = DEFAULT_MEGABYTES,
    ) -> "Ensemble":
        """With `feedback`, unknown plants and their rate are kept beside the bundle, for `pull` to upload."""
        path = Path(path).absolute()
        stamp = _stamp(path)
        ensemble = cls(Bundle.parse(path.read_bytes()), threads, crop_counts)
        ensemble._path, ensemble._stamp = path, stamp
        ensemble._spool = Spool(path.with_name(FOLDER), spool_mb) if feedback else None
        return ensemble

    @property
    def bundle(self) -> Bundle:
        return self._engine.bundle

    def refresh(self) -> bool:
        """Swap to what its file holds now, if that has changed and runs. It is cheap to call before every frame."""
        if self._path is None or (stamp := _stamp(self._path)) == self._stamp:
            return False
        self._stamp = stamp
        try:
            newer = Ensemble(Bundle.parse(self._path.read_bytes()), self._threads)
            newer.check()
        except (CropwardError, OSError) as error:
            log.warning("Keeping the model that is running: %s", error)
            return False
        self._engine = newer._engine
        return True

    def start_field(self, crop_counts: Mapping[str, int]) -> None:
        """Say how many plants of each crop the field holds, and count from none."""
        if stray := [name for name in crop_counts if name not in self.bundle.crops]:
            raise CropwardError(f"No crop is named {stray[0]!r}. The crops are: {', '.join(self.bundle.crops)}.")
        if crop_counts and isinstance(self._engine, Segmenter):
            raise CropwardError("A crop count is for a bundle that was trained on single plants, and not on frames.")
        self._count = CropCount(crop_counts)

    def classify(self, images: Iterable[np.ndarray]) -> list[Decision]:
        """One decision for each image of a plant."""
        engine, checked = self._engine, map(require_rgb, images)
        pictures = list(checked) if self._spool else checked
        with self._lock:
            if isinstance(engine, Segmenter):
                decisions = [engine.classify(image) for image in pictures]
            else:
                decisions = engine.classify(pictures, self._count)
            if self._spool:
                self._spool.note_plants(engine.bundle, pictures, decisions)
        return decisions

    def detect(self, frame: np.ndarray, light: float | None = None, margin: float = 0) -> Plants:
        """The plants of a frame, as a list whose `mask` says where to treat.

        `light` is a light sensor's value. `margin` widens the safety margin around crops and unknown plants to so
        many pixels; it is never under an 80th of the frame's longer side.
        """
        engine, frame = self._engine, require_rgb(frame)
        share = margin / max(frame.shape)
        with self._lock:
            if isinstance(engine, Segmenter):
                plants = engine.detect(frame, share)
            else:
                plants = detect_blobs(engine, frame, light, share, self._count)
            if self._spool:
                self._spool.note_frame(engine.bundle, frame, plants)
        return plants

    def extract(self, frame: np.ndarray, light: float | None = None) -> list[CutOut]:
        """The frame's plants as pictures to label."""
        return extract(require_rgb(frame), self.bundle.vegetation, light)

    def check(self) -> None:
        """Prove that the models run on this machine."""
        (decision,) = self.classify([np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)])
        if not np.isfinite(decision.confidence):
            raise BundleError("The bundle's models give no numbers on this machine.")


def _engine(bundle: Bundle, threads: int) -> Classifier | Segmenter:
    return Segmenter(bundle, threads) if isinstance(bundle.sees, Framing) else Classifier(bundle, threads)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size
