"""Detection with members that know only single plants: cut each blob of vegetation out, and classify it."""

import numpy as np

from cropward_robot.classifier import Classifier
from cropward_robot.extraction import cut_out, find_blobs, is_band
from cropward_robot.plants import Box, Decision, Plants
from cropward_robot.regions import Region, as_plants, widened
from cropward_robot.vote import CropCount

_PART = 0.6


def detect_blobs(
    classifier: Classifier, frame: np.ndarray, light: float | None, margin: float, count: CropCount | None
) -> Plants:
    vegetation = classifier.bundle.vegetation
    blobs = find_blobs(frame, vegetation, light)
    decisions = classifier.classify((cut_out(frame, blob.box(frame), vegetation.room) for blob in blobs), count)
    kept = np.zeros(blobs[0].extent if blobs else (1, 1), np.uint8)
    for place, blob in enumerate(blobs):
        if decisions[place].group == "weed" and (is_band(blob) or _holds_a_crop(classifier, frame, blob)):
            decisions[place] = _doubted(decisions[place])
        if decisions[place].group != "weed":
            blob.paint(kept)

    free, decided = widened(kept, margin) == 0, []
    for blob, decision in zip(blobs, decisions, strict=True):
        if decision.group == "weed":
            if (inside := blob.inside & free[blob.window]).any():
                blob = blob._replace(inside=inside)
            else:
                decision = _doubted(decision)
        decided.append((blob, decision))
    return as_plants(decided, frame)


def _holds_a_crop(classifier: Classifier, frame: np.ndarray, blob: Region) -> bool:
    """A crop that touches a weed shares its blob, and may be outvoted in the picture of the whole."""
    ends = (cut_out(frame, box, classifier.bundle.vegetation.room) for box in _ends(blob, frame))
    return any(map(classifier.is_crop, classifier.read(ends)))


def _ends(blob: Region, frame: np.ndarray) -> list[Box]:
    """Around each end of the blob's longest axis."""
    points = np.argwhere(blob.inside)
    along = (points - points.mean(axis=0)) @ np.linalg.eigh(np.cov(points.T))[1][:, -1]
    reach = _PART * np.ptp(along)
    boxes = []
    for part in (points[along <= along.min() + reach], points[along >= along.max() - reach]):
        spans = zip(blob.window, part.min(axis=0).tolist(), part.max(axis=0).tolist(), strict=True)
        rows, columns = (slice(span.start + low, span.start + high + 1) for span, low, high in spans)
        boxes.append(blob._replace(window=(rows, columns)).box(frame))
    return boxes


def _doubted(decision: Decision) -> Decision:
    return Decision.of(decision.label, "unknown", decision.confidence)
