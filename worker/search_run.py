"""A search from its datasets to its registered ensembles, within the budget."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, islice, product
from math import inf
from pathlib import Path
from typing import Any

from core.spec import Configuration, SearchSpec
from cropward_robot.errors import CropwardError
from ensemble.assemble import assemble, vegetation_of
from ensemble.assess import assess
from ensemble.assessment import Target
from ensemble.export import Exported, quickest_team
from ensemble.outcome import BaselineOutcome, EnsembleOutcome
from ensemble.report import render
from search import plan
from search.latency import LatencyCap
from search.learner import joint_loss
from search.lessons import Learnt, Lesson, Order
from search.oracle import CappedOracle
from search.runtime import Machine
from search.space import PRETRAINED, Candidate
from search.tuner import Trial, Tuner
from store.jobs import Superseded
from worker.attempt import Attempt
from worker.baseline_training import train_baselines
from worker.clock import Clock
from worker.crew import Crew
from worker.latency_probe import probe_ms
from worker.registration import Pending, beside_approved, register
from worker.search_log import SearchLog
from worker.search_state import SearchState
from worker.subject import Subject
from worker.trainer import Trainer

_BASELINE_SHARE = 0.5
_CURVE_POINTS = 8
_SEARCH_FRAMES = 5
"""With fewer validation frames, trials would be ranked by chance."""
_REPORT_SECONDS = 0.6
"""For each ensemble, and once more for the search."""

Slot = tuple[Subject, Configuration]
"""What one ensemble is trained for."""


class SearchRun:
    def __init__(self, attempt: Attempt, spec: SearchSpec, machine: Machine, weights: set[str]) -> None:
        """`weights` are the pretrained ones that are at hand."""
        self._attempt, self._spec, self._speed, self._weights = attempt, spec, machine.speed, weights
        self._subjects = [Subject.load(attempt.store, each, spec.models[each]) for each in spec.datasets]
        self._tasks = [subject.task for subject in self._subjects]
        self._slots = list(product(self._subjects, spec.configurations))
        self._limits = plan.Limits.of(spec, [(len(s.manifest.taxonomy.classes), s.task.frames) for s in self._subjects])
        self._clock = Clock(attempt)
        self._log = SearchLog(attempt, self._limits, self._clock)
        self._crew = Crew(attempt, Trainer(attempt, self._tasks, spec.seed, machine.lanes), self._clock)
        self._crew.on_curves = self._log.note_curves
        self._crew.await_helpers(min(0.05 * spec.budget_seconds, 10))
        self._state = self._log.resume() or SearchState(self._clock.now())
        self._stage = "Searching for architectures"

    def run(self) -> None:
        spec, state = self._spec, self._state
        end = spec.budget_seconds - _REPORT_SECONDS * (len(self._slots) + 1)
        ours = (end - state.began) * (1 - _BASELINE_SHARE * spec.study)
        with self._showing_progress():
            if not state.team:
                self._search(ours)
            self._require_latency_met()
            ensembles = self._ensembles(state.began + ours)
            baselines = self._baselines(end) if spec.study else []
        trials = [
            {"name": str(trial.candidate), **self._log.describe(trial, trial in state.team)}
            for trial in sorted(state.trials, key=lambda trial: (-trial.rung, trial.loss))
        ]
        best_of_family = {trial["candidate"]["family"]: trial["candidate"] for trial in reversed(trials)}
        report = partial(render, [each.outcome for each in ensembles], baselines, trials)
        register(self._attempt, ensembles, report, self._log.search.run_id, {"architectures": best_of_family})

    def _search(self, seconds: float) -> None:
        """Choose the team."""
        spec, state, lanes = self._spec, self._state, sum(self._crew.lanes().values())
        oracle, needed, save = self._oracle(seconds, lanes), spec.families or (), partial(self._log.save, state)
        first = spec.configurations[0]
        tuner = Tuner(oracle, self._tasks, first, spec.members, needed, self._crew, save, state.trials, state.team)
        if spec.architectures:
            tuner.take(_parsed(spec.architectures))
        elif halving := state.halving or self._halving(seconds, lanes):
            state.halving = halving._replace(trial_epochs=spec.trial_epochs)
            tuner.choose(state.halving, state.began)
        else:
            tuner.take(oracle.first(spec.members))

    def _require_latency_met(self) -> None:
        spec, families = self._spec, {trial.candidate.family for trial in self._state.team}
        if spec.max_latency_ms and (not families or set(spec.families or ()) - families):
            raise CropwardError(
                f"max_latency_ms of {spec.max_latency_ms:g} is too low for {spec.members} members on this machine. "
                "Raise it, or ask for fewer members or other families."
            )

    def _oracle(self, seconds: float, lanes: int) -> CappedOracle:
        spec, tasks, limits = self._spec, self._tasks, self._limits
        seconds_each = seconds / (len(self._slots) * spec.members)
        families = plan.usable_families(spec, self._weights, seconds_each, any(task.frames for task in tasks))
        if spec.candidates:
            given, limits = _parsed(spec.candidates), replace(limits, max_work=inf)
            return CappedOracle(given, limits, False, spec.seed, Path.cwd(), only_starters=True)
        images = sum(len(task.train) for task in tasks) * len(spec.configurations)
        starters = plan.starters(families, limits, seconds * self._speed * min(1, lanes / spec.members) / images)
        first = plan.first_tries(spec, starters, [each for each in self._log.promising() if each.family in families])
        probe = partial(probe_ms, tasks[0].train, spec.members)
        latency = LatencyCap(spec.max_latency_ms, limits, probe) if spec.max_latency_ms else None
        return CappedOracle(first, limits, bool(spec.families), spec.seed, Path.cwd(), latency)

    def _halving(self, seconds: float, lanes: int) -> plan.Halving | None:
        spec, tasks = self._spec, self._tasks
        spare = seconds - len(self._slots) * spec.members * plan.MEMBER_SECONDS
        if spec.candidates:
            return plan.halving_of(len(_parsed(spec.candidates)), spare, lanes, len(tasks), spec.members)
        tells_apart = any(not task.frames or len(task.validation) >= _SEARCH_FRAMES for task in tasks)
        return plan.halving(spare, lanes, len(tasks), spec.members) if tells_apart else None

    def _ensembles(self, end: float) -> list[Pending]:
        state = self._state
        # Configurations compare fairly only from the same start, and so do members that repeat a trial.
        afresh = len(self._spec.configurations) > 1 or len(state.team) < self._spec.members
        if afresh and any(trial.learnt for trial in state.team):
            self._log.save(state, (), [each.learnt.pop(task) for each in state.team for task in list(each.learnt)])
        for trial in state.trials if state.halving else ():
            self._log.trial(trial, trial in state.team)
        resumed_at = self._clock.now()
        ensembles = list(map(self._assessed, self._slots, state.members))
        if len(ensembles) < len(self._slots):
            self._clock.turn_back(resumed_at)
        while (done := len(ensembles)) < len(self._slots):
            self._train(*self._next_wave(self._slots[done:], end))
            ensembles += map(self._assessed, self._slots[done:], state.members[done:])
            gc.collect()
        for trial in () if state.halving else state.team:  # Their training as members was their trial.
            self._log.trial(trial, True)
        return ensembles

    def _next_wave(self, slots: list[Slot], end: float) -> tuple[list[Slot], float]:
        """The ensembles to train next, and their seconds. Several train at once if the workers have the lanes."""
        lanes, members = self._crew.lanes(), self._spec.members
        width = max(1, sum(lanes.values()) // members) if len(lanes) > 1 else 1
        waves = [slots[place : place + width] for place in range(0, len(slots), width)]
        shares = plan.shares([max(len(subject.task.train) for subject, _ in wave) for wave in waves])
        least = members * plan.MEMBER_SECONDS
        spare = end - self._clock.now() - least * len(waves)
        return waves[0], least + spare * (shares[0] if spare > 0 else 1 / len(waves))

    def _train(self, wave: list[Slot], seconds: float) -> None:
        state, team = self._state, self._members()
        names = (f"{each.task.name}: {objective.upper()}, {usage}" for each, (objective, usage) in wave)
        self._stage = f"Training {'; '.join(names)}"
        lessons = [lesson for slot in wave for lesson in self._lessons(*slot)]
        for lesson in lessons:
            self._log.note_curves(lesson, None, {})
        scored = len(team) * sum(subject.scored_images for subject, _ in wave)
        results = self._crew.spread(Order("members", seconds, tuple(lessons), scored_images=scored))
        outgrown = []
        for trial, lesson, learnt in zip(cycle(team), lessons, results):
            if lesson.task not in trial.losses:
                trial.note(lesson.task, learnt)
            if lesson.digest:
                outgrown.append(trial.learnt.pop(lesson.task))
        state.members += [results[place : place + len(team)] for place in range(0, len(results), len(team))]
        self._log.save(state, state.team, outgrown)

    def _members(self) -> list[Trial]:
        return list(islice(cycle(self._state.team), self._spec.members))

    def _lessons(self, subject: Subject, configuration: Configuration) -> Iterator[Lesson]:
        name, last = subject.task.name, max(trial.number for trial in self._state.trials)
        for place, trial in enumerate(self._members()):
            number = trial.number if place < len(self._state.team) else last + place
            digest = trial.learnt[name].digest if name in trial.learnt else None
            yield Lesson(trial.candidate, number, name, configuration, digest, _CURVE_POINTS)

    def _assessed(self, slot: Slot, members: Sequence[Learnt]) -> Pending:
        (subject, configuration), spec, store = slot, self._spec, self._attempt.store
        task, lessons = subject.task, list(self._lessons(*slot))
        self._stage = f"Calibrating and testing {task.name}"
        for lesson, learnt in zip(lessons, members, strict=True):
            self._log.note_curves(lesson, learnt.worker, learnt.curves)
        exports = quickest_team([[Exported(*each) for each in learnt.exports] for learnt in members], task.validation)
        about = {
            **configuration._asdict(),
            "members": list(map(_described, lessons, members, exports)),
            "member_params": [learnt.params for learnt in members],
            "validation_loss": joint_loss([learnt.probabilities for learnt in members], task),
        }
        bundle = assemble([each.model for each in exports], task.train, task.validation, spec.vote)
        bundle = replace(bundle, about=about, vegetation=vegetation_of(task.train, spec.extraction, spec.bands))
        assessment = assess(bundle, subject.manifest, store.blobs.path, Target(spec.max_ckr, spec.min_weed_removal))
        outcome = EnsembleOutcome(task.name, assessment, [learnt.curves for learnt in members])
        outcome.comparison = beside_approved(store, outcome, subject.manifest)
        self._log.members(outcome, configuration, members)
        return Pending(outcome, subject.dataset_id, subject.digest)

    def _baselines(self, end: float) -> list[BaselineOutcome]:
        self._stage = "Training the baselines"
        outcomes = []
        for outcome in train_baselines(self._subjects, time.monotonic() + end - self._clock.now(), self._spec.seed):
            self._log.baseline(outcome)
            outcomes.append(outcome)
        return outcomes

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        budget, done = self._spec.budget_seconds, threading.Event()

        def show() -> None:
            with suppress(Superseded):  # The supervisor is about to end this process.
                while not done.wait(1):
                    used = self._clock.now()
                    self._attempt.report(used / budget, self._stage, time.time() + budget - used)
                    self._log.show_curves()

        threading.Thread(target=show, daemon=True).start()
        try:
            yield
        finally:
            done.set()
        self._log.show_curves()


def _parsed(given: list[dict[str, Any]]) -> list[Candidate]:
    return list(dict.fromkeys(map(Candidate.parse, given)))


def _described(lesson: Lesson, learnt: Learnt, exported: Exported) -> dict[str, Any]:
    return {
        "name": str(lesson.candidate),
        **asdict(lesson.candidate),
        "params": learnt.params,
        "precision": exported.precision,
        "weights": PRETRAINED.get(lesson.candidate.family, "random"),
        "epochs": round(learnt.curves["epoch"][-1], 2),
        "seconds": round(learnt.seconds, 1),
    }
