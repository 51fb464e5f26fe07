"""One dataset of a search."""

from dataclasses import dataclass

from ensemble import compare, doubts, stress
from ensemble.assemble import KNOWN_CROPS, KNOWN_WEEDS
from ingest.dataset import CALIBRATION, TEST, TRAIN, VALIDATION, Manifest
from ingest.pictures import pictures_of
from search.task import Task
from store import datasets, releases
from store.database import Store

_VALIDATION_IMAGES, _VALIDATION_FRAMES = 1000, 16
_FRAME_COST = 14
"""Scoring a frame takes as long as scoring so many of the patches that train on it."""


@dataclass(frozen=True)
class Subject:
    dataset_id: str
    digest: str
    manifest: Manifest
    task: Task
    has_approved: bool

    @classmethod
    def load(cls, store: Store, dataset_id: str, model: str) -> "Subject":
        with store.reading() as db:
            _, digest = datasets.ready(db, dataset_id)
            has_approved = releases.current(db, model) is not None
        manifest = store.manifest(digest)
        train, validation = (pictures_of(manifest, store.blobs.path, split) for split in (TRAIN, VALIDATION))
        validation = validation.at_most(_VALIDATION_FRAMES if manifest.frames else _VALIDATION_IMAGES)
        return cls(dataset_id, digest, manifest, Task(model, train, validation), has_approved)

    @property
    def scored_images(self) -> int:
        """How many images an ensemble runs on once it is trained."""
        held_out = sum(entry.split in (CALIBRATION, TEST) for entry in self.manifest.entries)
        if self.manifest.frames:
            stressed = len(stress.CONDITIONS) * min(held_out // 2, stress.FRAMES)
            compared = 2 * min(held_out, compare.MAX_FRAMES) * self.has_approved
            doubted = min(len(self.manifest.entries), doubts.MAX_FRAMES)
            return _FRAME_COST * (held_out + stressed + compared + doubted)
        stressed = len(stress.CONDITIONS) * min(held_out, stress.CROPS + stress.WEEDS)
        known = min(len(self.task.train), KNOWN_WEEDS + KNOWN_CROPS)
        compared = 2 * min(held_out, compare.MAX_IMAGES) * self.has_approved
        doubted = min(len(self.manifest.entries) - held_out, doubts.MAX_IMAGES)
        return held_out + stressed + known + compared + doubted + len(self.task.validation)
