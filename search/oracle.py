"""The KerasTuner oracle, which proposes what to try next."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras_tuner as kt

from search.blocks import candidate_of, search_space, values_of
from search.latency import LatencyCap
from search.plan import Limits
from search.space import CHOICES, Candidate

OBJECTIVE = "val_loss"


class CappedOracle(kt.Oracle):
    """Proposes its starters, then changes to its better trials. It never proposes what is over the limits."""

    def __init__(
        self,
        starters: Sequence[Candidate],
        limits: Limits,
        each_family: bool,
        seed: int,
        folder: Path,
        latency: LatencyCap | None = None,
        only_starters: bool = False,
    ) -> None:
        """With `each_family`, the families take turns, so that a weak one is searched as well as a strong one."""
        super().__init__(kt.Objective(OBJECTIVE, "min"), hyperparameters=search_space(), seed=seed + 1)
        self._starters, self._limits, self._each_family = list(starters), limits, each_family
        self._latency, self._only_starters = latency, only_starters
        self._recalled: Candidate | None = None
        self._random = random.Random(seed)
        self._set_project_dir(str(folder), "oracle")
        self.verbose = 0

    def first(self, count: int) -> list[Candidate]:
        """What it proposes before it has any result."""
        asked = [self.create_trial(f"member {number}") for number in range(count)]
        return [candidate_of(trial.hyperparameters) for trial in asked if trial.status == "RUNNING"]

    def score(self, asked: kt.engine.trial.Trial, loss: float) -> None:
        self.update_trial(asked.trial_id, {OBJECTIVE: loss})
        asked.status = "COMPLETED"
        self.end_trial(asked)

    def recall(self, candidate: Candidate, loss: float) -> None:
        """Take in a trial that was finished before an interruption."""
        self._recalled = candidate
        self.score(self.create_trial("recalled"), loss)
        self._recalled = None

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if self._recalled:
            return {"status": "RUNNING", "values": values_of(self._recalled)}
        tried = [candidate_of(trial.hyperparameters) for trial in self.trials.values()]
        for idea in filter(self._limits.admit, self._ideas(tried)):
            candidate = self._latency.fit(idea) if self._latency else idea
            if candidate and candidate not in tried:
                return {"status": "RUNNING", "values": values_of(candidate)}
        return {"status": "STOPPED", "values": None}

    def _ideas(self, tried: list[Candidate]) -> Iterator[Candidate]:
        yield from self._starters
        ranked = [candidate_of(trial.hyperparameters) for trial in self.get_best_trials(len(tried))]
        if self._each_family:
            families = [candidate.family for candidate in tried]
            ranked = [each for each in ranked if each.family == min(families, key=families.count)]
        for _ in range(1000 if ranked and not self._only_starters else 0):
            candidate = ranked[min(int(self._random.expovariate(0.8)), len(ranked) - 1)]
            for name in self._random.sample([name for name in CHOICES if name != "family"], 2):
                candidate = candidate.stepped(name, self._random.choice((-1, 1)))
            yield candidate
