"""A search's trials, members and baselines, written down as they finish."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from core.spec import Configuration
from ensemble.outcome import BaselineOutcome, EnsembleOutcome
from search.lessons import Learnt, Lesson
from search.plan import Limits
from search.space import Candidate
from search.tuner import Trial
from store import checkpoints, runs, searches
from store.database import Session, get
from store.runs import RunContent
from store.tables import Job, Search, new_id
from worker.attempt import Attempt
from worker.clock import Clock
from worker.registration import numbers_in
from worker.search_state import SearchState


class SearchLog:
    def __init__(self, attempt: Attempt, limits: Limits, clock: Clock) -> None:
        self._attempt, self._limits, self._clock = attempt, limits, clock
        self.search = attempt.read(lambda db: searches.of_job(db, attempt.job))
        self._curves: dict[tuple[str, Configuration, int], dict[str, Any]] = {}
        self._shown: list[dict[str, Any]] = []

    def promising(self) -> list[Candidate]:
        return [Candidate(**values) for values in self._attempt.read(lambda db: searches.promising(db, self.search.id))]

    def resume(self) -> SearchState | None:
        """What an earlier attempt finished. The clock is set to when it did."""
        if saved := self._attempt.read(lambda db: get(db, Search, self.search.id).saved):
            with suppress(FileNotFoundError):
                state = SearchState.load(saved, self._attempt.store)
                self._clock.resume(saved["used"])
                return state
        return None

    def save(self, state: SearchState, trials: Sequence[Trial], dropped: Sequence[Learnt]) -> None:
        """With the `trials` that have changed. Later searches start from the chosen ones."""
        saved = {**state.to_json(), "used": self._clock.now()}

        def write(db: Session, job: Job) -> None:
            get(db, Search, self.search.id).saved, job.setbacks = saved, 0
            for trial in trials:
                values = self.describe(trial, trial in state.team)
                searches.keep_trial(db, self.search, {**values, "worker": trial.worker})
            checkpoints.drop(db, [each.digest for each in dropped])

        self._attempt.write(write)

    def describe(self, trial: Trial, chosen: bool) -> dict[str, Any]:
        return {
            "candidate": asdict(trial.candidate),
            "params": self._limits.params(trial.candidate),
            "rung": trial.rung,
            "loss": trial.loss,
            "accuracy": trial.accuracy,
            "chosen": chosen,
        }

    def note_curves(self, lesson: Lesson, worker: str | None, curves: dict[str, list[float]]) -> None:
        self._curves[lesson.task, lesson.configuration, lesson.number] = {
            "name": str(lesson.candidate),
            "model": lesson.task,
            **lesson.configuration._asdict(),
            "worker": worker,
            "curves": {name: list(values) for name, values in curves.items()},
        }

    def show_curves(self) -> None:
        if list(self._curves.values()) != self._shown:

            def write(db: Session, job: Job) -> None:
                self._shown = get(db, Search, self.search.id).curves = list(self._curves.values())

            self._attempt.write(write)

    def trial(self, trial: Trial, chosen: bool) -> None:
        described = self.describe(trial, chosen)
        content = RunContent(
            tags={"kind": "trial", "family": trial.candidate.family, "worker": trial.worker},
            params={
                **described["candidate"],
                "params": described["params"],
                "rung": trial.rung,
                "chosen": chosen,
            },
            metrics={"val_loss": trial.loss, "val_accuracy": trial.accuracy},
        )
        name = f"trial {trial.number}: {trial.candidate}"
        self._record(name, name, content, trial.seconds)

    def members(self, outcome: EnsembleOutcome, configuration: Configuration, members: Sequence[Learnt]) -> None:
        for member, scores, learnt in zip(
            outcome.about["members"], outcome.assessment.member_scores, members, strict=True
        ):
            tags = {
                "kind": "member",
                "dataset": outcome.model,
                "family": member["family"],
                "worker": learnt.worker,
                **configuration._asdict(),
            }
            content = RunContent(tags, member, numbers_in(scores.model_dump()), learnt.curves)
            self._record(learnt.digest, f"member: {member['name']}, {outcome.configuration}", content, learnt.seconds)

    def baseline(self, outcome: BaselineOutcome) -> None:
        params = {"params": outcome.params, "weights": outcome.weights}
        content = RunContent(
            {"kind": "baseline", "dataset": outcome.model}, params, numbers_in(outcome.scores), outcome.curves
        )
        self._record(new_id(), f"baseline: {outcome.name}", content, outcome.seconds)

    def _record(self, key: str, name: str, content: RunContent, seconds: float) -> None:
        self._attempt.write(lambda db, _: runs.record_once(db, self.search.run, key, name, content, seconds))
