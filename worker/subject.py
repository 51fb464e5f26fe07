"""One dataset of a search."""

from dataclasses import dataclass

from ensemble import compare, stress
from ensemble.assemble import KNOWN_CROPS, KNOWN_WEEDS
from ingest.dataset import CALIBRATION, TEST, TRAIN, VALIDATION, Manifest
from search.learner import Task
from store import datasets, releases
from store.database import Store

_VALIDATION_IMAGES = 1000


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
        train, validation = (manifest.images(store.blobs.path, split) for split in (TRAIN, VALIDATION))
        return cls(
            dataset_id, digest, manifest, Task(model, train, validation.at_most(_VALIDATION_IMAGES)), has_approved
        )

    @property
    def scored_images(self) -> int:
        """How many images an ensemble runs on once it is trained."""
        held_out = sum(entry.split in (CALIBRATION, TEST) for entry in self.manifest.entries)
        stressed = len(stress.CONDITIONS) * min(held_out, stress.CROPS + stress.WEEDS)
        known = min(len(self.task.train), KNOWN_WEEDS + KNOWN_CROPS)
        compared = 2 * min(held_out, compare.MAX_IMAGES) * self.has_approved
        return held_out + stressed + known + compared + len(self.task.validation)
