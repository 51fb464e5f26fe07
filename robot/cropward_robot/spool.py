"""What a robot has to tell the service, kept on disk until `pull` can send it.

Each message is one JSON file, named so that the oldest sorts first: an unknown plant, or a tally of decisions.
"""

import base64
import json
import logging
import time
import uuid
import weakref
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cropward_robot.bundle import Bundle
from cropward_robot.extraction import cut_out
from cropward_robot.images import as_jpeg, working_copy
from cropward_robot.plants import Decision, Plant, Plants

FOLDER = "spool"
DEFAULT_MEGABYTES = 100
_TALLY_SECONDS = 30
_FROM_EACH_FRAME = 2
_BLOCK = 4096

log = logging.getLogger(__name__)


class Spool:
    def __init__(self, folder: Path, megabytes: float) -> None:
        self._outbox = _Outbox(folder, megabytes * 10**6)
        self._tally: dict[str, Any] = {}
        self._since = time.monotonic()
        weakref.finalize(self, _flush, self._outbox, self._tally)

    def note_plants(self, bundle: Bundle, images: Iterable[np.ndarray], decisions: Sequence[Decision]) -> None:
        self._count(bundle, decisions)
        for image, decision in zip(images, decisions, strict=True):
            if decision.group == "unknown":
                self._keep(bundle, working_copy(image), decision)

    def note_frame(self, bundle: Bundle, frame: np.ndarray, plants: Plants) -> None:
        self._count(bundle, plants)
        unsure = (plant for plant in plants if plant.group == "unknown")
        for plant in sorted(unsure, key=lambda each: sum(each.box[:2]) - sum(each.box[2:]))[:_FROM_EACH_FRAME]:
            self._keep(bundle, cut_out(frame, plant.box, bundle.vegetation.room), plant)

    def _keep(self, bundle: Bundle, pixels: np.ndarray, decision: Decision | Plant) -> None:
        guess = {"guess": decision.label, "confidence": decision.confidence}
        self._outbox.add({**_origin(bundle), **guess, "jpeg": base64.b64encode(as_jpeg(pixels)).decode()})

    def _count(self, bundle: Bundle, decisions: Sequence[Decision] | Plants) -> None:
        tally, origin = self._tally, _origin(bundle)
        if not origin.items() <= tally.items() or time.monotonic() > self._since + _TALLY_SECONDS:
            _flush(self._outbox, tally)
            tally.update(origin, id=uuid.uuid4().hex, plants=0, unknown=0)
            self._since = time.monotonic()
        tally["plants"] += len(decisions)
        tally["unknown"] += sum(each.group == "unknown" for each in decisions)


class _Outbox:
    """When it is full the oldest messages go. A full disk costs messages, and never a decision."""

    def __init__(self, folder: Path, limit: float) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._limit, self._failing = folder, limit, False
        self._files: deque[tuple[str, int]] = deque()
        for path in sorted(folder.iterdir()):
            with suppress(FileNotFoundError):  # It has just been sent.
                self._files.append((path.name, _on_disk(path.stat().st_size)))
        self._size = sum(size for _, size in self._files)

    def add(self, message: dict[str, Any]) -> None:
        content = json.dumps(message).encode()
        path = self._folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
        self._files.append((path.name, _on_disk(len(content))))
        self._size += self._files[-1][1]
        try:
            while self._size > self._limit:
                name, size = self._files.popleft()
                self._size -= size
                (self._folder / name).unlink(missing_ok=True)
            if self._files:
                path.write_bytes(content)
        except OSError as error:
            if not self._failing:
                log.warning("Feedback is being lost: %s", error)
            self._failing = True


def _flush(outbox: _Outbox, tally: dict[str, Any]) -> None:
    if tally.get("plants"):
        outbox.add(tally)
    tally.clear()


def _origin(bundle: Bundle) -> dict[str, Any]:
    return {key: bundle.about.get(key) for key in ("model", "version")}


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK
