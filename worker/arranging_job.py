"""Put a review queue's similar plants together, and have a version guess their labels."""

import io
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

from cropward_robot.ensemble import Ensemble
from cropward_robot.images import decode
from ensemble.likeness import look, similar_order
from store import review
from store.database import get
from store.tables import Version
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    store, request = attempt.store, attempt.job.request
    with store.reading() as db:
        version = get(db, Version, request["version"]) if request["version"] else None
        ids = review.ids_in(db, request["queue"])
    ensemble = Ensemble(store.bundle(version)) if version else None
    guessed_by = f"{version.model} version {version.number}" if version else None
    by_guess: dict[str, list[tuple[dict[str, Any], np.ndarray]]] = defaultdict(list)
    plants, done = review.with_pictures(store, ids), 0
    while chunk := list(islice(plants, 256)):
        pictures = [decode(io.BytesIO(plant.jpeg)) for plant in chunk]
        decisions = ensemble.classify(pictures) if ensemble else [None] * len(chunk)
        for plant, picture, decision in zip(chunk, pictures, decisions, strict=True):
            change: dict[str, Any] = {"id": plant.id}
            if decision:
                change |= {"guess": decision.label, "confidence": decision.confidence, "guessed_by": guessed_by}
            by_guess[change.get("guess") or plant.guess or ""].append((change, look(picture)))
        done += len(chunk)
        attempt.report(0.8 * done / len(ids), "Looking at the plants")
    attempt.report(0.8, "Putting similar plants together")
    ordered = [
        alike[number][0]
        for _, alike in sorted(by_guess.items())
        for number in similar_order(np.array([each for _, each in alike]))
    ]
    with attempt.writing() as (db, job):
        review.amend(db, request["queue"], [change | {"place": place} for place, change in enumerate(ordered)])
        job.result = {"queue": request["queue"], "plants": len(ordered), "guessed_by": guessed_by}
