"""A search's own worker and its helpers, as one. What a lost helper leaves undone is done here."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from search.lessons import Learnt, Lesson, Order
from search.runtime import side_by_side
from store import checkpoints, crews
from store.database import Session
from store.tables import Helper, Job, Part, new_id
from worker.attempt import Attempt
from worker.clock import Clock
from worker.trainer import Trainer, load_checkpoint

ORDERS = TypeAdapter(Order)
POLL_SECONDS = 0.1
_HANDOVER_SECONDS = 0.5

Curves = dict[str, list[float]]

log = logging.getLogger(__name__)


class Crew:
    def __init__(self, attempt: Attempt, trainer: Trainer, clock: Clock) -> None:
        self._attempt, self._trainer, self._clock = attempt, trainer, clock
        self._holders: dict[str | None, str] = {}
        """Where a checkpoint's model is still set up."""
        self._losses = 0
        self.on_curves: Callable[[Lesson, str, Curves], None] = lambda lesson, worker, curves: None
        """Hears of members' curves as they grow."""

    def now(self) -> float:
        return self._clock.now()

    def lanes(self) -> dict[str, int]:
        helping = {helper.worker: helper.lanes for helper in self._helpers() if helper.lanes}
        return {self._attempt.worker: self._trainer.lanes, **helping}

    def await_helpers(self, seconds: float) -> None:
        """Those that began to load when this process did, so that the plan can count on them."""
        end = time.monotonic() + seconds
        while time.monotonic() < end and not all(helper.lanes for helper in self._helpers()):
            time.sleep(POLL_SECONDS)

    def run(self, order: Order, worker: str) -> list[Learnt]:
        results = self._run_here(order) if worker == self._attempt.worker else self._run_there(order, worker)
        self._holders.update({each.digest: each.worker for each in results})
        return results

    def spread(self, order: Order) -> list[Learnt]:
        lanes, start, losses = self.lanes(), self.now(), self._losses
        places: dict[str, list[int]] = defaultdict(list)
        for place, worker in enumerate(seat([self._holders.get(each.digest) for each in order.lessons], lanes)):
            places[worker].append(place)

        def run(worker: str) -> dict[int, Learnt]:
            share = replace(order, lessons=tuple(order.lessons[place] for place in places[worker]))
            return dict(zip(places[worker], self.run(share, worker), strict=True))

        results = {place: each for done in side_by_side(run, places, len(places)) for place, each in done.items()}
        if self._losses > losses:
            self._clock.turn_back(start + 0.9 * order.seconds)
        return [results[place] for place in sorted(results)]

    def _helpers(self) -> list[Helper]:
        return self._attempt.read(lambda db: crews.helpers_of(db, self._attempt.job.id))

    def _run_here(self, order: Order) -> list[Learnt]:
        here, lessons = self._attempt.worker, order.lessons
        return self._trainer.run(order, lambda place, learner, _: self.on_curves(lessons[place], here, learner.curves))

    def _run_there(self, order: Order, worker: str) -> list[Learnt]:
        attempt, part_id = self._attempt, new_id()
        sent = order if order.kind == "trial" else replace(order, seconds=order.seconds - _HANDOVER_SECONDS)
        attempt.write(lambda db, job: crews.hand_over(db, part_id, job.id, worker, ORDERS.dump_python(sent)))

        def look(db: Session) -> tuple[Part | None, bool]:
            part = db.get(Part, part_id)
            return part, part is not None and part.result is None and db.get(Helper, part.helper_id) is not None

        under_way = True
        while under_way:
            time.sleep(POLL_SECONDS)
            part, under_way = attempt.read(look)
            progress = part.progress if part else {}
            for place, reached in progress.items():
                self.on_curves(order.lessons[int(place)], worker, reached["curves"])
        if part and part.result:
            results = [load_checkpoint(attempt.store, digest)[0] for digest in part.result["digests"]]
        else:
            log.warning("The worker %s no longer helps, and its training goes on here", worker)
            self._losses += 1
            results = self._run_here(_rest_of(order, progress))

        def close(db: Session, job: Job) -> None:
            crews.close_part(db, part_id)
            checkpoints.drop(db, [reached["digest"] for reached in progress.values()])

        attempt.write(close)
        return results


def seat(holders: list[str | None], lanes: dict[str, int]) -> list[str]:
    """A worker for each lesson, in proportion to the lanes. A lesson stays with its holder while that has room."""
    seats = sorted(((place + 1) / count, name) for name, count in lanes.items() for place in range(len(holders)))
    # Of seats that are as good, those of holders come first.
    ranked = sorted(seats, key=lambda each: (each[0], each[0] * lanes[each[1]] > holders.count(each[1]) + 0.5))
    free = [name for _, name in ranked[: len(holders)]]
    kept = [free.pop(free.index(holder)) if holder in free else None for holder in holders]
    return [worker or free.pop(0) for worker in kept]


def _rest_of(order: Order, progress: dict[str, Any]) -> Order:
    """From the last checkpoints, with the time that was still due. Else a lost worker would spoil a member."""
    lessons = list(order.lessons)
    for place, reached in progress.items():
        lessons[int(place)] = replace(lessons[int(place)], digest=reached["digest"], points=reached["points_left"])
    share = max(rest.points / whole.points for rest, whole in zip(lessons, order.lessons, strict=True))
    return replace(order, lessons=tuple(lessons), seconds=share * order.seconds)
