"""A search's budget, as it is used up. Time that a fault takes is not charged to it."""

import time

from worker.attempt import Attempt


class Clock:
    def __init__(self, attempt: Attempt) -> None:
        self._patience, self._origin = attempt.store.patience, attempt.started_at

    def now(self) -> float:
        """The seconds that are used."""
        return time.time() - self._origin - self._patience.waited

    def turn_back(self, to: float) -> None:
        self._origin += max(self.now() - to, 0)

    def resume(self, at: float) -> None:
        self._origin += self.now() - at
