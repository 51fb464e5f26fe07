"""A search's trials, members and baselines, written down as they finish."""

from dataclasses import asdict
from typing import Any

from core.spec import Configuration
from ensemble.outcome import BaselineOutcome, EnsembleOutcome
from search.plan import Limits
from search.space import Candidate
from search.tuner import Trial
from store import runs, searches
from store.runs import RunContent
from worker.attempt import Attempt
from worker.registration import numbers_in


class SearchLog:
    def __init__(self, attempt: Attempt, limits: Limits) -> None:
        self._attempt, self._limits = attempt, limits
        with attempt.store.reading() as db:
            self.search = searches.of_job(db, attempt.job)

    def promising(self) -> list[Candidate]:
        with self._attempt.store.reading() as db:
            return [Candidate(**values) for values in searches.promising(db, self.search.id)]

    def describe(self, trial: Trial, chosen: bool = False) -> dict[str, Any]:
        return {
            "candidate": asdict(trial.candidate),
            "params": self._limits.params(trial.candidate),
            "rung": trial.rung,
            "loss": trial.loss,
            "accuracy": trial.accuracy,
            "chosen": chosen,
        }

    def keep(self, trial: Trial, chosen: bool = False) -> None:
        """So that a search that is killed, and later searches, can start from it."""
        with self._attempt.writing() as (db, _):
            searches.keep_trial(db, self.search, self.describe(trial, chosen))

    def trial(self, trial: Trial, chosen: bool) -> None:
        described = self.describe(trial, chosen)
        content = RunContent(
            tags={"kind": "trial", "family": trial.candidate.family},
            params={
                **described["candidate"],
                "params": described["params"],
                "rung": trial.rung,
                "chosen": chosen,
            },
            metrics={"val_loss": trial.loss, "val_accuracy": trial.accuracy},
        )
        self.keep(trial, chosen)
        self._record(f"trial {trial.number}: {trial.candidate}", content, trial.seconds)

    def members(self, outcome: EnsembleOutcome, configuration: Configuration) -> None:
        for member, scores, curves in zip(
            outcome.about["members"], outcome.assessment.member_scores, outcome.curves, strict=True
        ):
            tags = {
                "kind": "member",
                "dataset": outcome.model,
                "family": member["family"],
                **configuration._asdict(),
            }
            content = RunContent(tags, member, numbers_in(scores.model_dump()), curves)
            self._record(f"member: {member['name']}, {outcome.configuration}", content, member["seconds"])

    def baseline(self, outcome: BaselineOutcome) -> None:
        params = {"params": outcome.params, "weights": outcome.weights}
        content = RunContent(
            {"kind": "baseline", "dataset": outcome.model}, params, numbers_in(outcome.scores), outcome.curves
        )
        self._record(f"baseline: {outcome.name}", content, outcome.seconds)

    def _record(self, name: str, content: RunContent, seconds: float) -> None:
        with self._attempt.writing() as (db, job):
            runs.record(db, job, self.search.run_id, name, content, seconds)
