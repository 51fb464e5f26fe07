"""The vote, the threshold, the bound and the gate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from core import gate
from core.bounds import crops_to_certify, mean_bound, upper_bound
from core.metrics import score_answers
from cropward_robot.vote import CropCount, vote
from ensemble.calibration import THRESHOLDS, certify, certify_frames, frame_threshold, plant_scores, threshold_for

MAIZE, BEET, GRASS, DOCK, UNKNOWN = range(5)
IS_CROP = [True, True, False, False]


@pytest.mark.parametrize(
    ("answers", "paper", "group"),
    [
        ([GRASS, GRASS, GRASS], GRASS, GRASS),
        ([MAIZE, MAIZE, MAIZE], MAIZE, MAIZE),
        ([GRASS, MAIZE, MAIZE], MAIZE, MAIZE),
        ([GRASS, GRASS, MAIZE], UNKNOWN, UNKNOWN),
        ([GRASS, GRASS, DOCK], UNKNOWN, GRASS),
        ([GRASS, GRASS, UNKNOWN], UNKNOWN, UNKNOWN),
        ([MAIZE, BEET, GRASS], UNKNOWN, UNKNOWN),
        ([UNKNOWN, UNKNOWN, MAIZE], UNKNOWN, UNKNOWN),
    ],
)
def test_the_vote(answers, paper, group):
    assert [vote(answers, answers[0], IS_CROP, rule) for rule in ("paper", "group")] == [paper, group]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=7), st.integers(0, 3), st.sampled_from(["paper", "group"]))
def test_one_doubting_member_saves_a_plant(answers, likeliest, rule):
    if vote(answers, likeliest, IS_CROP, rule) in (GRASS, DOCK):
        assert set(answers) <= {GRASS, DOCK}


def test_a_majority_counts_as_a_crop_only_while_some_are_missing():
    count = CropCount({MAIZE: 2})
    assert [count.admits(MAIZE, unanimous) for unanimous in (True, False, False, True)] == [True, True, False, True]
    assert count.admits(BEET, unanimous=False)


def test_the_known_bounds():
    assert upper_bound(0, 138) == pytest.approx(0.0215, abs=1e-4)
    assert crops_to_certify(0.01) == 299
    assert binom.cdf(3, 200, upper_bound(3, 200)) == pytest.approx(0.05)


def test_with_too_few_crops_the_threshold_is_just_above_the_highest():
    scores = np.array([0, 0.2, 0.7])
    assert 0.7 < threshold_for(scores, 0.01) < 0.701
    assert certify(scores, threshold_for(scores, 0.01), 0.01).more_crops_needed == 296


@pytest.mark.parametrize(("calibration", "test", "vetoed"), [(20, 15, 0), (90, 70, 0), (90, 70, 0.97), (700, 500, 0)])
def test_the_bound_holds_as_often_as_it_claims(calibration, test, vetoed):
    """Scores are uniform, or 0 where the vote keeps the plant, so the true CKR of a threshold is known."""
    rng, failures, over_target, rounds = np.random.default_rng(0), 0, 0, 4000
    for _ in range(rounds):
        scores = rng.random(calibration + test) * (rng.random(calibration + test) >= vetoed)
        threshold = threshold_for(scores[:calibration], 0.01)
        true_ckr = (1 - vetoed) * (1 - threshold)
        failures += true_ckr > certify(scores, threshold, 0.01).ckr_upper_bound
        over_target += true_ckr > 0.01
    assert (0 if vetoed else 0.03) <= failures / rounds <= 0.058
    if calibration >= 299:
        assert over_target / rounds <= 0.058


def test_images_of_one_plant_count_once():
    assert plant_scores(np.array([0.1, 0.9, 0.2]), np.array(["a", "a", "b"])).tolist() == [0.9, 0.2]
    scores = score_answers(np.full(50, MAIZE), np.full(50, MAIZE), np.array(IS_CROP), np.arange(50) // 10)
    assert scores.ckr_upper_bound == upper_bound(0, 5)
    assert scores.weed_removal is None


def test_the_four_kinds_of_error():
    pairs = [
        (MAIZE, MAIZE),
        (MAIZE, BEET),
        (BEET, DOCK),
        (BEET, UNKNOWN),
        (GRASS, DOCK),
        (GRASS, MAIZE),
        (DOCK, DOCK),
        (DOCK, DOCK),
    ]
    labels, answers = np.array(pairs).T
    scores = score_answers(answers, labels, np.array(IS_CROP), np.arange(8))
    errors = scores.error_moderate, scores.error_minor, scores.error_considerable, scores.error_dangerous
    assert errors == (1 / 8, 2 / 8, 1 / 8, 1 / 8)
    assert (scores.strict_accuracy, scores.ckr, scores.crop_recall, scores.weed_removal) == (3 / 8, 0.25, 0.75, 0.75)


def figures(crops, weed_removal):
    certificate = certify(np.zeros(crops), 0.5, 0.01)._asdict()
    return {**certificate, "unit": "plants", "max_ckr": 0.01, "weed_removal": weed_removal, "min_weed_removal": 0.5}


def test_the_gate():
    assert gate.refusal(figures(299, 0.9), None) is None
    assert "161 more labelled crops" in gate.refusal(figures(138, 0.9), None)
    assert "accepted" in gate.refusal(figures(138, 0.9), 0.02)
    assert gate.refusal(figures(138, 0.9), gate.bound_to_accept(figures(138, 0.9))) is None
    assert "floor" in gate.refusal(figures(299, 0.0), 1.0)


@pytest.mark.parametrize("frames", [3, 40, 400])
@pytest.mark.parametrize("hard", [0.02, 0.3])
def test_the_bound_for_frames_holds_when_a_few_frames_lose_much(frames, hard):
    rng = np.random.default_rng(0)
    lost = (rng.random((200, frames)) < hard) * rng.beta(4, 1, (200, frames))
    assert np.mean([mean_bound(each.mean(), frames) >= hard * 0.8 for each in lost]) >= 0.95
    assert mean_bound(0, frames) == pytest.approx(upper_bound(0, frames), abs=1e-6)


def test_the_frames_that_are_asked_for_would_certify():
    asked = certify_frames(np.full(5, 0.004), 0.004, 0.015).more_crops_needed
    assert [certify_frames(np.full(5 + more, 0.004), 0.004, 0.015).certified for more in (asked - 1, asked)] == [0, 1]
    assert certify_frames(np.full(5, 0.02), 0.02, 0.015).more_crops_needed is None


@pytest.mark.parametrize("frames", [6, 600])
def test_a_threshold_for_frames_keeps_new_frames_within_the_target(frames):
    def areas(scores):
        reached = np.searchsorted(THRESHOLDS, scores, side="right")
        return np.array([np.bincount(row, minlength=len(THRESHOLDS) + 1) for row in reached])

    rng = np.random.default_rng(0)

    def crops(count):  # One frame in eight has crops that look like weeds.
        return rng.beta(2, 2, (count, 50)) * np.where(rng.random((count, 1)) < 1 / 8, 1, 0.4)

    new = crops(20_000)
    for _ in range(10):
        threshold = frame_threshold(areas(crops(frames)), areas(rng.beta(12, 1, (frames, 50))), 0.015)
        assert np.mean(new >= threshold) <= 0.015
        assert threshold < 0.95
