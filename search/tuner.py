"""The cross-dataset search (our reading of Jiang et al., Algorithm 2).

One pool of candidates is scored on every dataset, so what wins is common to all. Poor trials stop after the
first rung, and the others carry their weights on.
"""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from math import sqrt

import numpy as np

from core.spec import Configuration
from search.blocks import candidate_of
from search.learner import Learner, Task, joint_loss
from search.oracle import OBJECTIVE, CappedOracle
from search.plan import Halving, shares
from search.runtime import side_by_side
from search.space import Candidate


@dataclass(eq=False)
class Trial:
    number: int
    candidate: Candidate
    rung: int = 0
    losses: dict[str, float] = field(default_factory=dict)
    """On each dataset's validation images, by its name."""
    accuracies: dict[str, float] = field(default_factory=dict)
    seconds: float = 0
    learners: dict[str, Learner] = field(default_factory=dict)
    """Dropped once the trial is out, which keeps memory flat."""

    @property
    def loss(self) -> float:
        return float(np.mean(list(self.losses.values())))

    @property
    def accuracy(self) -> float:
        return float(np.mean(list(self.accuracies.values())))

    def note(self, learner: Learner) -> None:
        self.losses[learner.task.name] = learner.curves["val_loss"][-1]
        self.accuracies[learner.task.name] = learner.curves["val_accuracy"][-1]


@dataclass
class Tuner:
    oracle: CappedOracle
    tasks: Sequence[Task]
    configuration: Configuration
    members: int
    families: Sequence[str]
    """Those that must each have a member."""
    lanes: int
    seed: int
    finished: Callable[[Trial], None]
    """Called after each of a trial's rungs."""
    trials: list[Trial] = field(default_factory=list)
    _paces: dict[str, float] = field(default_factory=dict)
    """The first trial's seconds for an image, on each task."""

    def take(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """These as the members-to-be, untried."""
        self.trials = [Trial(number, candidate) for number, candidate in enumerate(candidates)]
        return self.trials

    def choose(self, plan: Halving) -> list[Trial]:
        """The members-to-be, each with a partly trained learner for every task."""
        start, lock = time.monotonic(), threading.Lock()
        side_by_side(lambda lane: self._first_rung(str(lane), plan, start, lock), range(self.lanes), self.lanes)
        survivors = [trial for trial in self.trials if trial.learners]
        if not survivors:
            return []
        self._second_rung(survivors, max(start + 2 * plan.rung_seconds - time.monotonic(), plan.rung_seconds / 2))
        chosen = self._best_together(survivors)
        self._keep_only(chosen)
        return chosen

    def learner(self, candidate: Candidate, number: int, task: Task, configuration: Configuration) -> Learner:
        return Learner.of(candidate, task, configuration, (self.seed * 1009 + number) % 2**31)

    def _first_rung(self, lane: str, plan: Halving, start: float, lock: threading.Lock) -> None:
        end = start + plan.rung_seconds - 0.7 * plan.trial_seconds
        while time.monotonic() < end or len(self.oracle.trials) < self.members:
            asked = self.oracle.create_trial(lane)
            if asked.status != "RUNNING":
                return
            trial = Trial(int(asked.trial_id), candidate_of(asked.hyperparameters))
            for task, share in zip(self.tasks, self._shares(), strict=True):
                trial.learners[task.name] = self.learner(trial.candidate, trial.number, task, self.configuration)
                self._train(trial, task, share * plan.trial_seconds, handicapped=True)
            self.oracle.update_trial(asked.trial_id, {OBJECTIVE: trial.loss})
            asked.status = "COMPLETED"
            self.oracle.end_trial(asked)
            with lock:
                self.finished(trial)
                self.trials.append(trial)
                self._keep_only(self._leaders(plan.survivors))

    def _second_rung(self, survivors: list[Trial], seconds: float) -> None:
        for task, share in zip(self.tasks, self._shares(), strict=True):
            train = partial(self._train, task=task, seconds=share * seconds)
            side_by_side(train, survivors, len(survivors))
        for trial in survivors:
            trial.rung = 1
            self.finished(trial)

    def _train(self, trial: Trial, task: Task, seconds: float, handicapped: bool = False) -> None:
        learner, start = trial.learners[task.name], time.monotonic()
        learner.train(lambda: start + seconds * (self._handicap(learner) if handicapped else 1))
        self._paces.setdefault(task.name, learner.seconds_per_image)
        trial.seconds += time.monotonic() - start
        trial.note(learner)

    def _handicap(self, learner: Learner) -> float:
        """A slower model gets longer, or short trials would always favour what a long run leaves behind."""
        first, pace = self._paces.get(learner.task.name), learner.seconds_per_image
        return min(max(sqrt(pace / first), 0.6), 1.4) if first and pace else 1

    def _shares(self) -> list[float]:
        return shares([len(task.train) for task in self.tasks])

    def _leaders(self, count: int) -> list[Trial]:
        ranked = sorted((trial for trial in self.trials if trial.learners), key=lambda trial: trial.loss)
        best_of_family = {trial.candidate.family: trial for trial in reversed(ranked)}
        # Another family makes other mistakes, so the second best may add more to a team than it shows alone.
        families = self.families or list(dict.fromkeys(trial.candidate.family for trial in ranked))[:2]
        needed = [best_of_family[family] for family in families if family in best_of_family]
        return [*needed, *(trial for trial in ranked if trial not in needed)][:count]

    def _keep_only(self, kept: list[Trial]) -> None:
        for trial in self.trials:
            if trial not in kept:
                trial.learners.clear()
        gc.collect()  # A traced graph refers to itself.

    def _best_together(self, survivors: list[Trial]) -> list[Trial]:
        """The team whose joint answer is best over the datasets, which need not be the best one by one."""

        def rank(team: tuple[Trial, ...]) -> tuple[int, float]:
            missing = set(self.families) - {trial.candidate.family for trial in team}
            return len(missing), sum(joint_loss([each.learners[task.name] for each in team]) for task in self.tasks)

        return list(min(combinations(survivors, min(self.members, len(survivors))), key=rank))
