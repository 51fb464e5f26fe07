"""A search from its datasets to its registered ensembles, within the budget."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

from core.metrics import score_answers
from core.spec import Configuration, SearchSpec
from cropward_robot.errors import CropwardError
from ensemble import stress
from ensemble.assemble import KNOWN_CROPS, KNOWN_WEEDS, assemble
from ensemble.assessment import assess
from ensemble.outcome import BaselineOutcome, EnsembleOutcome
from ensemble.report import render
from ingest.dataset import CALIBRATION, TEST, TRAIN, VALIDATION, Manifest
from search import plan
from search.baselines import baseline
from search.learner import Learner, Task, joint_loss
from search.oracle import CappedOracle
from search.runtime import Machine, side_by_side
from search.space import CHOICES, PRETRAINED, Candidate
from search.tuner import Trial, Tuner
from store import datasets, searches
from worker import registration
from worker.attempt import Attempt
from worker.latency_cap import within_latency
from worker.member_training import train_members
from worker.search_log import SearchLog

_VALIDATION_IMAGES = 1000
_BASELINE_SHARE = 0.5
_PRETRAINED_SECONDS = 9
"""For each member. With less, setting a pretrained trunk up and exporting it leave no time to train it."""


@dataclass(frozen=True)
class Subject:
    """One dataset of the search."""

    dataset_id: str
    digest: str
    manifest: Manifest
    task: Task

    @property
    def scored_images(self) -> int:
        """How many images an ensemble runs on once it is trained."""
        held_out = sum(entry.split in (CALIBRATION, TEST) for entry in self.manifest.entries)
        stressed = len(stress.CONDITIONS) * min(held_out, stress.CROPS + stress.WEEDS)
        return held_out + stressed + len(self.task.validation) + min(len(self.task.train), KNOWN_WEEDS + KNOWN_CROPS)


class SearchRun:
    def __init__(self, attempt: Attempt, spec: SearchSpec, machine: Machine, weights: set[str]) -> None:
        self._attempt, self._spec, self._machine, self._weights = attempt, spec, machine, weights
        self._subjects = [self._subject(dataset_id) for dataset_id in spec.datasets]
        self._slots = list(product(self._subjects, spec.configurations))
        self._outputs = max(subject.manifest.taxonomy.outputs for subject in self._subjects)
        self._log = SearchLog(attempt, self._outputs)
        self._stage = "Planning"
        reporting = 0.5 + 0.5 * len(self._slots)
        self._end = time.monotonic() + attempt.started_at + spec.budget_seconds - time.time() - reporting

    def run(self) -> None:
        with self._showing_progress():
            end = self._end - (_BASELINE_SHARE * self._left() if self._spec.study else 0)
            tuner, team = self._search(end - time.monotonic())
            candidates = self._ensembles(tuner, team, end)
            baselines = self._baselines() if self._spec.study else []
        trials = [
            {"name": str(trial.candidate), **self._log.describe(trial, trial in team)}
            for trial in sorted(tuner.trials, key=lambda trial: (-trial.rung, trial.loss))
        ]
        best = {trial["candidate"]["family"]: trial["candidate"] for trial in reversed(trials)}
        report = partial(render, [each.outcome for each in candidates], baselines, trials)
        registration.register(self._attempt, candidates, report, self._log.search.run_id, {"architectures": best})

    def _search(self, seconds: float) -> tuple[Tuner, list[Trial]]:
        spec, lanes = self._spec, self._machine.lanes
        self._stage = "Searching for architectures"
        each_ensemble = seconds / len(self._slots)
        families = self._families(each_ensemble / spec.members)
        images = sum(len(subject.task.train) for subject, _ in self._slots)
        work = seconds * self._machine.speed * min(1, lanes / spec.members) / images
        limits = plan.Limits(spec.max_params, self._outputs)
        starters = partial(plan.starters, families, work_for_each_image=work)
        if spec.max_latency_ms:
            limits = within_latency(spec.max_latency_ms, spec.members, limits, self._subjects[0].task, starters)
        oracle = CappedOracle(
            self._first_tries(starters(limits), families), limits, bool(spec.families), spec.seed, Path.cwd()
        )
        tasks = [subject.task for subject in self._subjects]
        tuner = Tuner(
            oracle,
            tasks,
            spec.configurations[0],
            spec.members,
            spec.families or (),
            lanes,
            spec.seed,
            self._log.keep,
        )
        spare = seconds - len(self._slots) * spec.members * plan.MEMBER_SECONDS
        return tuner, tuner.choose(plan.halving(spare, lanes, len(tasks), spec.members))

    def _families(self, seconds_each: float) -> list[str]:
        missing = [family for family, name in PRETRAINED.items() if name not in self._weights]
        if self._spec.families is None:
            left_out = missing if seconds_each >= _PRETRAINED_SECONDS else PRETRAINED
            return [family for family in CHOICES["family"] if family not in left_out]
        if absent := [PRETRAINED[family] for family in self._spec.families if family in missing]:
            raise CropwardError(
                f"The weights {absent[0]} could not be loaded. Put them in the folder CROPWARD_WEIGHTS, or leave "
                "that family out."
            )
        return list(self._spec.families)

    def _first_tries(self, starters: list[Candidate], families: Sequence[str]) -> list[Candidate]:
        """A team of starters, then what did well before, then the other starters."""
        if self._spec.families:
            seen = [each.family for each in starters]
            starters = sorted(starters, key=lambda each: seen.index(each.family) != starters.index(each))
        with self._attempt.store.reading() as db:
            earlier = [Candidate(**values) for values in searches.promising(db, self._log.search.id)]
        team = self._spec.members
        return [*starters[:team], *[each for each in earlier if each.family in families], *starters[team:]]

    def _ensembles(self, tuner: Tuner, team: list[Trial], end: float) -> list[registration.Candidate]:
        if len(self._spec.configurations) > 1:  # Configurations compare fairly only from the same start.
            for trial in team:
                trial.learners.clear()
        searched = all(trial.losses for trial in team)
        for trial in tuner.trials if searched else ():
            self._log.trial(trial, trial in team)
        members = list(islice(cycle(team), self._spec.members))
        shares = plan.shares([len(subject.task.train) for subject, _ in self._slots])
        least = self._spec.members * plan.MEMBER_SECONDS
        candidates = []
        for place, (subject, configuration) in enumerate(self._slots):
            spare = end - time.monotonic() - least * len(shares[place:])
            deadline = time.monotonic() + least + spare * (shares[place] / sum(shares[place:]))
            outcome = self._ensemble(tuner, members, subject, configuration, deadline)
            candidates.append(registration.Candidate(outcome, subject.dataset_id, subject.digest))
            gc.collect()
        for trial in () if searched else team:
            self._log.trial(trial, True)
        return candidates

    def _ensemble(
        self,
        tuner: Tuner,
        members: list[Trial],
        subject: Subject,
        configuration: Configuration,
        deadline: float,
    ) -> EnsembleOutcome:
        spec, task, store = self._spec, subject.task, self._attempt.store
        self._stage = f"Training {task.name}: {configuration.objective.upper()}, {configuration.data_usage}"

        def learner(place: int) -> Learner:
            trial = members[place]
            return trial.learners.pop(task.name, None) or tuner.learner(trial.candidate, place, task, configuration)

        makers = [partial(learner, place) for place in range(len(members))]
        trained = train_members(makers, deadline, subject.scored_images, self._machine.lanes)
        self._stage = f"Calibrating and testing {task.name}"
        described = [each.describe(trial.candidate) for each, trial in zip(trained, members, strict=True)]
        about = {
            **configuration._asdict(),
            "members": described,
            "member_params": [each["params"] for each in described],
            "validation_loss": joint_loss([each.learner for each in trained]),
        }
        bundle = assemble([each.exported.model for each in trained], task.train, task.validation, spec.vote)
        assessment = assess(
            replace(bundle, about=about),
            subject.manifest,
            store.blobs.path,
            spec.max_ckr,
            spec.min_weed_removal,
        )
        outcome = EnsembleOutcome(task.name, assessment, [dict(each.learner.curves) for each in trained])
        outcome.comparison = registration.beside_approved(store, outcome, subject.manifest)
        self._log.members(outcome, configuration)
        for trial, each in zip(members, trained, strict=True):
            if task.name not in trial.losses:
                trial.note(each.learner)
        return outcome

    def _baselines(self) -> list[BaselineOutcome]:
        lanes = min(self._machine.lanes, 2)  # More of these at once would not fit in memory.
        jobs = list(product(self._subjects, plan.BASELINES))
        outcomes: list[BaselineOutcome] = []
        while waiting := jobs[len(outcomes) :]:
            self._stage = f"Training the baselines {', '.join(name for _, name in waiting[:lanes])}"
            deadline = time.monotonic() + self._left() * lanes / len(waiting)
            outcomes += side_by_side(partial(self._baseline, deadline), waiting[:lanes], lanes)
            gc.collect()
        return outcomes

    def _baseline(self, deadline: float, job: tuple[Subject, str]) -> BaselineOutcome:
        subject, name = job
        task = replace(subject.task, validation=subject.task.validation.at_most(64))
        test = subject.manifest.images(self._attempt.store.blobs.path, TEST)
        learner, weights = baseline(name, task, self._spec.seed)
        learner.train(lambda: deadline - 0.3 * learner.seconds_per_image * (len(test) + len(task.validation)), points=3)
        answers = learner.predict(test)[:, :-1].argmax(axis=1)
        scores = score_answers(answers, test.labels, test.taxonomy.is_crop, test.groups).model_dump()
        outcome = BaselineOutcome(
            task.name,
            name,
            weights,
            learner.model.count_params(),
            learner.seconds,
            scores,
            dict(learner.curves),
        )
        self._log.baseline(outcome)
        return outcome

    def _subject(self, dataset_id: str) -> Subject:
        store = self._attempt.store
        with store.reading() as db:
            _, digest = datasets.ready(db, dataset_id)
        manifest = store.manifest(digest)
        train, validation = (manifest.images(store.blobs.path, split) for split in (TRAIN, VALIDATION))
        task = Task(self._spec.models[dataset_id], train, validation.at_most(_VALIDATION_IMAGES))
        return Subject(dataset_id, digest, manifest, task)

    def _left(self) -> float:
        return self._end - time.monotonic()

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        attempt, budget, done = self._attempt, self._spec.budget_seconds, threading.Event()

        def show() -> None:
            while not done.wait(1):
                attempt.report((time.time() - attempt.started_at) / budget, self._stage, attempt.started_at + budget)

        threading.Thread(target=show, daemon=True).start()
        try:
            yield
        finally:
            done.set()
