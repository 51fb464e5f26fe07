"""A search from its datasets to its registered ensembles, within the budget."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

from core.spec import Configuration, SearchSpec
from cropward_robot.errors import CropwardError
from ensemble.assemble import assemble, vegetation_of
from ensemble.assess import assess
from ensemble.assessment import Target
from ensemble.outcome import BaselineOutcome, EnsembleOutcome
from ensemble.report import render
from search import plan
from search.latency import LatencyCap
from search.learner import Learner, joint_loss
from search.oracle import CappedOracle
from search.runtime import Machine
from search.space import Candidate
from search.tuner import Trial, Tuner
from store.jobs import Superseded
from worker.attempt import Attempt
from worker.baseline_training import train_baselines
from worker.latency_probe import probe_ms
from worker.member_training import train_members
from worker.registration import Pending, beside_approved, register
from worker.search_log import SearchLog
from worker.subject import Subject

_BASELINE_SHARE = 0.5
_SEARCH_FRAMES = 5
"""With fewer validation frames, trials would be ranked by chance."""
_REPORT_SECONDS = 0.6
"""For each ensemble, and once more for the search."""


class SearchRun:
    def __init__(self, attempt: Attempt, spec: SearchSpec, machine: Machine, weights: set[str]) -> None:
        """`weights` are the pretrained ones that are at hand."""
        self._attempt, self._spec, self._machine, self._weights = attempt, spec, machine, weights
        self._subjects = [Subject.load(attempt.store, each, spec.models[each]) for each in spec.datasets]
        self._slots = list(product(self._subjects, spec.configurations))
        self._limits = plan.Limits.of(spec, [(len(s.manifest.taxonomy.classes), s.task.frames) for s in self._subjects])
        self._log = SearchLog(attempt, self._limits)
        self._stage = "Searching for architectures"

    def run(self) -> None:
        spec, now = self._spec, time.monotonic()
        seconds = self._attempt.started_at + spec.budget_seconds - time.time()
        seconds -= _REPORT_SECONDS * (len(self._slots) + 1)
        ours = seconds * (1 - _BASELINE_SHARE) if spec.study else seconds
        with self._showing_progress():
            tuner, team = self._search(ours)
            ensembles = self._ensembles(tuner, team, now + ours)
            baselines = self._baselines(now + seconds) if spec.study else []
        trials = [
            {"name": str(trial.candidate), **self._log.describe(trial, trial in team)}
            for trial in sorted(tuner.trials, key=lambda trial: (-trial.rung, trial.loss))
        ]
        best_of_family = {trial["candidate"]["family"]: trial["candidate"] for trial in reversed(trials)}
        report = partial(render, [each.outcome for each in ensembles], baselines, trials)
        register(self._attempt, ensembles, report, self._log.search.run_id, {"architectures": best_of_family})

    def _search(self, seconds: float) -> tuple[Tuner, list[Trial]]:
        spec, (lanes, speed) = self._spec, self._machine
        tasks = [subject.task for subject in self._subjects]
        limits, seconds_each = self._limits, seconds / (len(self._slots) * spec.members)
        families = plan.usable_families(spec, self._weights, seconds_each, any(task.frames for task in tasks))
        images = sum(len(task.train) for task in tasks) * len(spec.configurations)
        starters = plan.starters(families, limits, seconds * speed * min(1, lanes / spec.members) / images)
        first = plan.first_tries(spec, starters, [each for each in self._log.promising() if each.family in families])
        probe = partial(probe_ms, tasks[0].train, spec.members)
        latency = LatencyCap(spec.max_latency_ms, limits, probe) if spec.max_latency_ms else None
        oracle = CappedOracle(first, limits, bool(spec.families), spec.seed, Path.cwd(), latency)
        needed = spec.families or ()
        tuner = Tuner(oracle, tasks, spec.configurations[0], spec.members, needed, lanes, spec.seed, self._log.keep)
        if spec.architectures:
            return tuner, tuner.take(list(dict.fromkeys(map(Candidate.parse, spec.architectures))))
        spare = seconds - len(self._slots) * spec.members * plan.MEMBER_SECONDS
        tells_apart = any(not task.frames or len(task.validation) >= _SEARCH_FRAMES for task in tasks)
        halving = plan.halving(spare, lanes, len(tasks), spec.members) if tells_apart else None
        team = tuner.choose(halving) if halving else tuner.take(oracle.first(spec.members))
        if latency and (not team or set(needed) - {trial.candidate.family for trial in team}):
            raise CropwardError(
                f"max_latency_ms of {spec.max_latency_ms:g} is too low for {spec.members} members on this machine. "
                "Raise it, or ask for fewer members or other families."
            )
        return tuner, team

    def _ensembles(self, tuner: Tuner, team: list[Trial], end: float) -> list[Pending]:
        if len(self._spec.configurations) > 1:  # Configurations compare fairly only from the same start.
            for trial in team:
                trial.learners.clear()
        searched = all(trial.losses for trial in team)
        for trial in tuner.trials if searched else ():
            self._log.trial(trial, trial in team)
        members = list(islice(cycle(team), self._spec.members))
        shares = plan.shares([len(subject.task.train) for subject, _ in self._slots])
        least = self._spec.members * plan.MEMBER_SECONDS
        ensembles = []
        for place, (subject, configuration) in enumerate(self._slots):
            spare = end - time.monotonic() - least * len(shares[place:])
            seconds = least + spare * (shares[place] / sum(shares[place:]) if spare > 0 else 1 / len(shares[place:]))
            outcome = self._ensemble(tuner, members, subject, configuration, time.monotonic() + seconds)
            ensembles.append(Pending(outcome, subject.dataset_id, subject.digest))
            gc.collect()
        for trial in () if searched else team:  # Their training as members was their trial.
            self._log.trial(trial, True)
        return ensembles

    def _ensemble(
        self, tuner: Tuner, members: list[Trial], subject: Subject, configuration: Configuration, deadline: float
    ) -> EnsembleOutcome:
        spec, task, store = self._spec, subject.task, self._attempt.store
        self._stage = f"Training {task.name}: {configuration.objective.upper()}, {configuration.data_usage}"

        def learner(place: int) -> Learner:
            trial = members[place]
            return trial.learners.pop(task.name, None) or tuner.learner(trial.candidate, place, task, configuration)

        makers = [partial(learner, place) for place in range(len(members))]
        trained = train_members(makers, deadline, subject.scored_images, self._machine.lanes)
        described = []
        for trial, each in zip(members, trained, strict=True):
            described.append(each.describe(trial.candidate))
            if task.name not in trial.losses:
                trial.note(each.learner)
        about = {
            **configuration._asdict(),
            "members": described,
            "member_params": [each["params"] for each in described],
            "validation_loss": joint_loss([each.learner for each in trained]),
        }

        self._stage = f"Calibrating and testing {task.name}"
        bundle = assemble([each.exported.model for each in trained], task.train, task.validation, spec.vote)
        bundle = replace(bundle, about=about, vegetation=vegetation_of(task.train, spec.extraction, spec.bands))
        assessment = assess(bundle, subject.manifest, store.blobs.path, Target(spec.max_ckr, spec.min_weed_removal))
        outcome = EnsembleOutcome(task.name, assessment, [dict(each.learner.curves) for each in trained])
        outcome.comparison = beside_approved(store, outcome, subject.manifest)
        self._log.members(outcome, configuration)
        return outcome

    def _baselines(self, end: float) -> list[BaselineOutcome]:
        self._stage = "Training the baselines"
        outcomes = []
        for outcome in train_baselines(self._subjects, end, self._spec.seed):
            self._log.baseline(outcome)
            outcomes.append(outcome)
        return outcomes

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        attempt, budget, done = self._attempt, self._spec.budget_seconds, threading.Event()

        def show() -> None:
            with suppress(Superseded):  # The supervisor is about to end this process.
                while not done.wait(1):
                    attempt.report(
                        (time.time() - attempt.started_at) / budget, self._stage, attempt.started_at + budget
                    )

        threading.Thread(target=show, daemon=True).start()
        try:
            yield
        finally:
            done.set()
