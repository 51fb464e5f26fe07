"""A helper's process: it loads TensorFlow and the datasets once, and then trains whatever a search hands it."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from core.spec import SearchSpec
from cropward_robot.errors import CropwardError
from search.learner import Learner
from search.space import PRETRAINED
from store import checkpoints, crews
from store.database import Session
from store.jobs import Superseded
from store.tables import Helper, Job, Part
from worker.attempt import Attempt
from worker.crew import ORDERS, POLL_SECONDS
from worker.subject import Subject
from worker.trainer import Trainer


class Helping:
    def __init__(
        self, attempt: Attempt, helper_id: str, spec: SearchSpec, lanes: int, weights: Callable[[], set[str]]
    ) -> None:
        """`weights` gives the pretrained ones that are at hand."""
        self._attempt, self._id, self._weights = attempt, helper_id, weights
        tasks = [Subject.load(attempt.store, each, spec.models[each]).task for each in spec.datasets]
        self._trainer = Trainer(attempt, tasks, spec.seed, lanes)

    def run(self) -> None:
        """Until the supervisor ends this process."""
        self._attempt.write(lambda db, _: setattr(self._own(db), "lanes", self._trainer.lanes))
        pool = ThreadPoolExecutor(64)
        begun: dict[str, Future[None]] = {}
        while True:
            parts = self._attempt.read(lambda db: crews.open_parts(db, self._id))
            begun = {part.id: begun.get(part.id) or pool.submit(self._do, part) for part in parts}
            for future in begun.values():
                if future.done():
                    future.result()
            time.sleep(POLL_SECONDS)

    def _do(self, part: Part) -> None:
        order = ORDERS.validate_python(part.request)
        needed = {PRETRAINED[each.candidate.family] for each in order.lessons if each.candidate.pretrained}
        if needed and (absent := needed - self._weights()):
            raise CropwardError(f"This worker cannot load the weights {min(absent)}, which the search's own has.")
        digests = [each.digest for each in self._trainer.run(order, partial(self._on_the_way, part.id))]
        self._attempt.write(lambda db, _: setattr(self._part(db, part.id), "result", {"digests": digests}))

    def _on_the_way(self, part_id: str, place: int, learner: Learner, points_left: int) -> None:
        learnt = self._trainer.save(learner)

        def write(db: Session, job: Job) -> None:
            part = self._part(db, part_id)
            checkpoints.drop(db, {part.progress.get(str(place), {}).get("digest", "")} - {learnt.digest})
            reached = {"digest": learnt.digest, "points_left": points_left, "curves": learnt.curves}
            part.progress = {**part.progress, str(place): reached}

        self._attempt.write(write)

    def _own(self, db: Session) -> Helper:
        if helper := db.get(Helper, self._id):
            return helper
        raise Superseded

    def _part(self, db: Session, part_id: str) -> Part:
        self._own(db)
        if part := db.get(Part, part_id):
            return part
        raise Superseded
