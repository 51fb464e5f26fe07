import gc
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.spec import PAPER_FAMILIES, Configuration, SearchSpec
from cropward_robot.classifier import run_members
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import CropwardError
from cropward_robot.member import LiteMember
from ensemble import export
from ensemble.assemble import assemble
from ingest.pictures import Images
from search import plan, pretrained
from search.baselines import NO_WEIGHTS, RESNET18, baseline
from search.blocks import build_member, candidate_of
from search.families import size
from search.latency import LatencyCap
from search.learner import Learner
from search.lessons import Lesson, Order
from search.oracle import CappedOracle
from search.space import CHOICES, PRETRAINED, Candidate
from search.task import Task
from search.tuner import Tuner
from store import checkpoints, jobs
from worker.attempt import Attempt
from worker.clock import Clock
from worker.crew import Crew, seat
from worker.trainer import Trainer, load_checkpoint

TINY = Candidate("conv", 32, 8, 0)
DM = Configuration("dm", "complete")


@pytest.fixture(scope="module")
def task(manifest):
    return Task("field", Images.of(manifest, Path, "train"), Images.of(manifest, Path, "validation"))


@pytest.fixture
def attempt(store):
    with store.writing() as db:
        claim = jobs.claim(db, jobs.create(db, "search", {}).id, 600)
    return Attempt(store, claim, "here")


def need_weights(repository):
    if not pretrained.Fetching([repository]).arrived(patience=120):
        pytest.skip(f"the model hub cannot be reached for {repository}")


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return lambda: end


@pytest.mark.parametrize("family", CHOICES["family"])
def test_a_size_is_known_before_the_model_is_built(family):
    if family in PRETRAINED:
        need_weights(PRETRAINED[family])
    for width, depth, frozen in ((8, 0, 0), (12, 4, 2 * (family in PRETRAINED))):
        candidate = Candidate(family, 48, width, depth, frozen)
        for frames in (False, True):
            assert build_member(candidate, 7, frames).count_params() == size(candidate, 7, frames).params


@pytest.mark.parametrize("family", PRETRAINED)
def test_freezing_a_pretrained_stage_does_not_change_what_it_computes(family):
    need_weights(PRETRAINED[family])
    image = np.random.default_rng(0).normal(size=(1, 64, 64, 3)).astype(np.float32)

    def trunk(frozen):
        model = build_member(Candidate(family, 64, 8, 1, frozen), 3)
        last = next(layer for layer in reversed(model.layers) if getattr(layer, "filters", 0) == 64)
        return type(model)(model.input, last.input)(image).numpy()

    np.testing.assert_allclose(trunk(3), trunk(0), atol=2e-3)


def test_only_the_output_layer_differs_between_datasets():
    few, many = ([tuple(w.shape) for w in build_member(Candidate("vanilla", 32, 4, 1), n).weights] for n in (3, 13))
    assert few[:-2] == many[:-2]
    assert (few[-1], many[-1]) == ((3,), (13,))


@given(st.integers(1, 400_000), st.integers(2, 300))
def test_a_cap_is_either_refused_or_met_by_every_family(cap, classes):
    try:
        plan.require_possible(
            SearchSpec(datasets=["a"], budget_seconds=600, max_params=cap), plan.Limits(cap, classes + 1), [100]
        )
    except CropwardError as error:
        assert "Raise the cap" in str(error)
        return
    found = plan.starters(CHOICES["family"], plan.Limits(cap, classes + 1), 1e12)
    assert {each.family for each in found} >= set(PAPER_FAMILIES)
    assert max(size(each, classes + 1).params for each in found) <= cap


def test_a_slower_machine_or_more_data_gets_smaller_inputs():
    sides = [plan.starters(["conv"], plan.Limits(300_000, 13), work)[0].side for work in (1e6, 1e12)]
    assert sides[0] < sides[1]


def test_the_oracle_never_repeats_itself_or_breaks_the_cap(tmp_path):
    limits = plan.Limits(20_000, 13)
    oracle = CappedOracle(plan.starters(PAPER_FAMILIES, limits, 1e12), limits, True, 0, tmp_path)
    tried = []
    for _ in range(30):
        trial = oracle.create_trial("lane")
        tried.append(candidate_of(trial.hyperparameters))
        oracle.score(trial, 1 / tried[-1].side)
    assert len(set(tried)) == 30
    assert all(map(limits.admit, tried))
    assert [[each.family for each in tried].count(family) for family in PAPER_FAMILIES] == [10, 10, 10]

    resumed = CappedOracle(plan.starters(PAPER_FAMILIES, limits, 1e12), limits, True, 0, tmp_path / "again")
    for candidate in tried:
        resumed.recall(candidate, 1 / candidate.side)
    assert len(set(resumed.first(3)) - set(tried)) == 3


def test_the_objective_that_was_asked_for_is_the_one_trained(task):
    def trained(objective):
        learner = Learner.of(TINY, task, Configuration(objective, "complete"), seed=0)
        learner.train(lambda: np.inf, epochs=1)  # By the steps, and not by the clock.
        return learner.model.get_weights()[-2], set(learner.curves)

    (cce, _), (again, _), (nmw, plain), (dm, parts) = map(trained, ["cce", "cce", "nmw", "dm"])
    noise = np.abs(cce - again).max()
    assert min(np.abs(a - b).max() for a, b in ((cce, nmw), (cce, dm), (nmw, dm))) > 10 * noise + 1e-6
    assert parts - plain == {"dm_cce", "dm_nmw"}


@pytest.mark.parametrize("store", ["embedded"], indirect=True)
def test_halving_scores_every_dataset_carries_weights_and_frees_the_rest(task, attempt, tmp_path):
    limits = plan.Limits(8_000, 6)
    oracle = CappedOracle(plan.starters(PAPER_FAMILIES, limits, 1e6), limits, True, 0, tmp_path)
    tasks = [task, Task("other", task.train.at_most(60), task.validation)]
    trainer = Trainer(attempt, tasks, seed=0, lanes=2)

    def finished(trials, dropped):
        attempt.write(lambda db, _: checkpoints.drop(db, [each.digest for each in dropped]))

    tuner = Tuner(oracle, tasks, DM, 3, PAPER_FAMILIES, Crew(attempt, trainer, Clock(attempt)), finished)
    tuner.choose(plan.Halving(rung_seconds=12, trial_seconds=0.5, survivors=4, second_seconds=3), start=0)
    team = tuner.team
    assert sorted(trial.candidate.family for trial in team) == sorted(PAPER_FAMILIES)
    assert all(set(trial.losses) == {"field", "other"} for trial in tuner.trials)
    assert all(len(trial.learnt["field"].curves["loss"]) == 2 for trial in team)
    trainer.forget_dropped()
    assert sum(type(each) is Learner for each in gc.get_objects()) == 6
    checkpoints.sweep(attempt.store)
    assert len(list(attempt.store.blobs.listing())) == 6


@pytest.mark.parametrize("store", ["embedded"], indirect=True)
def test_a_model_goes_on_in_another_worker_from_all_that_it_has_learnt(task, attempt):
    here, there = (Trainer(attempt, [task], seed=0, lanes=1) for _ in range(2))
    lesson = Lesson(TINY, 0, task.name, DM)
    (first,) = here.run(Order("trial", 60, (lesson,), epochs=5), print)
    assert 5 <= first.curves["epoch"][-1] < 5.5
    # With no time left it takes one step, at the lowest learning rate.
    (second,) = there.run(Order("rung", -1, (replace(lesson, digest=first.digest),)), print)
    assert second.curves["val_loss"][0] == first.curves["val_loss"][0]
    assert second.images_seen > first.images_seen
    before, after = (load_checkpoint(attempt.store, each.digest)[1] for each in (first, second))
    steps = [next(int(each) for each in values if each.shape == ()) for values in (before, after)]
    assert steps[1] == steps[0] + 1
    np.testing.assert_allclose(after[0], before[0], atol=2e-3)
    assert np.abs(after[0] - build_member(TINY, task.outputs).get_weights()[0]).max() > 0.05


@given(
    st.lists(st.sampled_from([None, *"abc"]), max_size=12), st.dictionaries(st.sampled_from("ab"), st.integers(1, 4))
)
def test_lessons_are_spread_by_lanes_and_move_only_for_that(holders, helpers):
    lanes = {"own": 2, **helpers}
    seated = seat(holders, lanes)
    load = Counter(seated)
    assert len(seated) == len(holders)
    assert all(load[name] / lanes[name] <= (load[other] + 1) / lanes[other] for name in load for other in lanes)
    for name in lanes:
        assert list(zip(holders, seated, strict=True)).count((name, name)) == min(load[name], holders.count(name))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"candidates": [{"family": "conv", "side": 32, "width": 8, "depth": 0}] * 3}, "fewer different"),
        ({"candidates": [{"family": "conv"}]}, "side must be one of"),
        ({"candidates": [{"family": "conv", "side": 32, "width": 48, "depth": 4}], "max_params": 9000}, "over max"),
    ],
)
def test_candidates_that_cannot_make_a_team_are_refused(given, cause):
    spec = SearchSpec(datasets=["a"], budget_seconds=600, **given)
    with pytest.raises(CropwardError, match=cause):
        plan.require_possible(spec, plan.Limits.of(spec, [(5, False)]), [100])


def test_the_exported_model_answers_as_the_trained_one(task):
    learner = Learner.of(Candidate("dilated", 48, 8, 2), task, Configuration("dm", "sampled"), seed=0)
    learner.train(for_seconds(3))
    assert learner.train_images < len(task.train)
    exported, *_ = export.export_member(learner.model, task.train, task.validation, lambda: True)
    assert exported.precision == "float32"
    probabilities, _ = run_members([LiteMember(exported.model)], task.validation)
    np.testing.assert_allclose(probabilities[0], learner.probabilities, atol=1e-3)
    uncalibrated = Ensemble(assemble([exported.model], task.train, task.validation, "group"))
    assert {decision.action for decision in uncalibrated.classify(task.train)} == {"keep"}


def test_an_int8_model_that_does_not_load_leaves_float32(task, monkeypatch):
    monkeypatch.setattr(export, "_quantised", lambda *_: b"no model")
    exports = export.export_member(build_member(TINY, task.outputs), task.train, task.validation, lambda: True)
    assert [each.precision for each in exports] == ["float32"]


def test_int8_is_used_for_each_member_that_the_ensemble_can_afford_it_for(task):
    right = np.eye(task.outputs)[task.validation.labels]

    def member(int8_answers):
        return [export.Exported(b"", "float32", 0.4 * right, 2), export.Exported(b"", "int8", int8_answers, 1)]

    team = export.quickest_team([member(0.4 * right), member(np.roll(right, 1, axis=1))], task.validation)
    assert [each.precision for each in team] == ["int8", "float32"]


@pytest.mark.parametrize(("max_ms", "members"), [(0.5, 3), (0.01, 0)])
def test_every_proposal_is_within_the_latency_cap(tmp_path, max_ms, members):
    def probe(candidate):
        return 0.1 + size(candidate, 6).work * (3e-7 if candidate.family == "vanilla" else 1e-7)

    limits = plan.Limits(300_000, 6)
    starters = plan.starters(PAPER_FAMILIES, limits, 1e12)
    team = CappedOracle(starters, limits, True, 0, tmp_path, LatencyCap(max_ms, limits, probe)).first(3)
    assert len({each.family for each in team}) == members
    assert all(max_ms / 3 < probe(each) <= max_ms for each in team)


def test_resnet18_starts_from_imagenet(task):
    need_weights(RESNET18)
    learner, weights = baseline("ResNet18", task, seed=0)
    assert RESNET18 in weights
    first = pretrained.load(RESNET18)["conv1.weight"].transpose(2, 3, 1, 0)
    assert (learner.model.get_weights()[0] == first).all()


def test_a_baseline_says_which_weights_it_had(task, tmp_path, monkeypatch):
    monkeypatch.setenv("CROPWARD_WEIGHTS", str(tmp_path))
    learner, weights = baseline("VGG19", task, seed=0)
    assert weights == NO_WEIGHTS
    (tmp_path / "keras").mkdir()
    learner.model.get_layer("vgg19").save_weights(tmp_path / "keras/VGG19.weights.h5")
    loaded, weights = baseline("VGG19", task, seed=1)
    assert "VGG19.weights.h5" in weights
    assert (loaded.model.get_weights()[0] == learner.model.get_weights()[0]).all()
