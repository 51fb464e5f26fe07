"""The cross-dataset search (our reading of Jiang et al., Algorithm 2).

One pool of candidates is scored on every dataset, so what wins is common to all. Poor trials stop after the
first rung, and the others carry their weights on.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from core.spec import Configuration
from search.blocks import candidate_of
from search.learner import joint_loss
from search.lessons import Crew, Learnt, Lesson, Order
from search.oracle import CappedOracle
from search.plan import Halving, shares
from search.space import Candidate
from search.task import Task

_MAX_AT_ONCE = 1024


@dataclass(eq=False)
class Trial:
    number: int
    candidate: Candidate
    rung: int = 0
    losses: dict[str, float] = field(default_factory=dict)
    """On each dataset's validation images, by its name."""
    accuracies: dict[str, float] = field(default_factory=dict)
    seconds: float = 0
    worker: str | None = None
    learnt: dict[str, Learnt] = field(default_factory=dict)
    """Dropped once the trial is out, which keeps memory flat."""

    @property
    def loss(self) -> float:
        return float(np.mean(list(self.losses.values())))

    @property
    def accuracy(self) -> float:
        return float(np.mean(list(self.accuracies.values())))

    def note(self, task: str, learnt: Learnt) -> None:
        self.losses[task], self.accuracies[task] = learnt.curves["val_loss"][-1], learnt.curves["val_accuracy"][-1]
        self.worker = self.worker or learnt.worker


@dataclass
class Tuner:
    oracle: CappedOracle
    tasks: Sequence[Task]
    configuration: Configuration
    members: int
    families: Sequence[str]
    """Those that must each have a member."""
    crew: Crew
    finished: Callable[[Sequence[Trial], Sequence[Learnt]], None]
    """Called with the trials that have finished a rung, and with what is no longer needed."""
    trials: list[Trial] = field(default_factory=list)
    """It goes on from any that it is given."""
    team: list[Trial] = field(default_factory=list)
    """The members-to-be, once they are chosen."""
    _paces: dict[str, float] = field(default_factory=dict)
    """The first trial's seconds for an image, on each task."""

    def take(self, candidates: Sequence[Candidate]) -> None:
        """These as the team, untried."""
        self.trials[:] = self.team[:] = [Trial(number, candidate) for number, candidate in enumerate(candidates)]

    def choose(self, plan: Halving, start: float) -> None:
        """A team whose trials are partly trained on every task. `start` is when the first rung began."""
        for trial in self.trials:
            self.oracle.recall(trial.candidate, trial.loss)
        self._first_rung(plan, start + plan.rung_seconds - 0.7 * plan.trial_seconds)
        survivors = [trial for trial in self.trials if trial.learnt]
        if not survivors:
            return
        outgrown = [learnt for trial in survivors for learnt in trial.learnt.values()]
        left = start + plan.rung_seconds + plan.second_seconds - self.crew.now()
        self._second_rung(survivors, float(np.clip(left, plan.second_seconds / 2, 1.5 * plan.second_seconds)))
        self.team[:] = self._best_together(survivors)
        self.finished(survivors, [*outgrown, *self._keep_only(self.team)])

    def _first_rung(self, plan: Halving, end: float) -> None:
        """Give each free lane a trial. Workers may come and go meanwhile."""
        number = max((trial.number + 1 for trial in self.trials), default=0)
        running: dict[Future[Trial], tuple[str, Any]] = {}
        pool = ThreadPoolExecutor(_MAX_AT_ONCE)
        while True:
            free = Counter(self.crew.lanes()) - Counter(worker for worker, _ in running.values())
            for worker in free.elements():
                if self.crew.now() >= end and len(self.trials) + len(running) >= self.members:
                    break
                if (asked := self.oracle.create_trial(f"trial {number}")).status != "RUNNING":
                    break
                trial, number = Trial(number, candidate_of(asked.hyperparameters)), number + 1
                running[pool.submit(self._try, trial, worker, plan)] = worker, asked
            if not running:
                return pool.shutdown()
            for done in wait(running, 1, FIRST_COMPLETED).done:
                trial = done.result()
                self.oracle.score(running.pop(done)[1], trial.loss)
                self.trials.append(trial)
                self.finished([trial], self._keep_only(self._leaders(plan.survivors)))

    def _try(self, trial: Trial, worker: str, plan: Halving) -> Trial:
        start = time.monotonic()
        for task, share in zip(self.tasks, self._shares(), strict=True):
            lesson, pace = self._lesson(trial, task), self._paces.get(task.name, 0)
            order = Order("trial", share * plan.trial_seconds, (lesson,), pace, plan.trial_epochs)
            (learnt,) = self.crew.run(order, worker)
            trial.learnt[task.name] = learnt
            trial.note(task.name, learnt)
            self._paces.setdefault(task.name, learnt.seconds_per_image)
        trial.seconds = time.monotonic() - start
        return trial

    def _second_rung(self, survivors: list[Trial], seconds: float) -> None:
        for task, share in zip(self.tasks, self._shares(), strict=True):
            order = Order("rung", share * seconds, tuple(self._lesson(trial, task) for trial in survivors))
            for trial, learnt in zip(survivors, self.crew.spread(order), strict=True):
                trial.learnt[task.name] = learnt
                trial.note(task.name, learnt)
        for trial in survivors:
            trial.rung, trial.seconds = 1, trial.seconds + seconds

    def _lesson(self, trial: Trial, task: Task) -> Lesson:
        earlier = trial.learnt.get(task.name)
        return Lesson(trial.candidate, trial.number, task.name, self.configuration, earlier.digest if earlier else None)

    def _shares(self) -> list[float]:
        return shares([len(task.train) for task in self.tasks])

    def _leaders(self, count: int) -> list[Trial]:
        ranked = sorted((trial for trial in self.trials if trial.learnt), key=lambda trial: trial.loss)
        best_of_family = {trial.candidate.family: trial for trial in reversed(ranked)}
        # Another family makes other mistakes, so the second best may add more to a team than it shows alone.
        families = self.families or list(dict.fromkeys(trial.candidate.family for trial in ranked))[:2]
        needed = [best_of_family[family] for family in families if family in best_of_family]
        return [*needed, *(trial for trial in ranked if trial not in needed)][:count]

    def _keep_only(self, kept: list[Trial]) -> list[Learnt]:
        """Returns what the others had learnt."""
        out = [trial for trial in self.trials if trial not in kept]
        return [trial.learnt.pop(task) for trial in out for task in list(trial.learnt)]

    def _best_together(self, survivors: list[Trial]) -> list[Trial]:
        """The team whose joint answer is best over the datasets, which need not be the best one by one."""

        def rank(team: tuple[Trial, ...]) -> tuple[int, float]:
            missing = set(self.families) - {trial.candidate.family for trial in team}
            losses = (joint_loss([each.learnt[task.name].probabilities for each in team], task) for task in self.tasks)
            return len(missing), sum(losses)

        return list(min(combinations(survivors, min(self.members, len(survivors))), key=rank))
