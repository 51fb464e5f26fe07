"""Calibrate a bundle on whole frames, and measure it on the test frames. Its figures are shares of area."""

import heapq
from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np

from core.metrics import Figures, Scores, confusion, score_answers
from cropward_robot.bundle import Bundle
from cropward_robot.drawing import draw
from cropward_robot.ensemble import Ensemble
from cropward_robot.plants import Plants
from cropward_robot.segmenter import Segmenter, Survey
from ensemble.assessment import Assessment, AtRisk, Target, latency_ms, trade_off
from ensemble.calibration import THRESHOLDS, certify_frames, frame_threshold
from ensemble.scoring import Areas
from ensemble.stress import stress_test
from ingest.pictures import Frames

_FRAMES_SHOWN = 4


def assess_frames(bundle: Bundle, calibration: Frames, test: Frames, target: Target) -> Assessment:
    segmenter, by_score = Segmenter(bundle), _AreasByScore(calibration)
    for group, (frame, mask) in zip(calibration.groups, calibration.masked(), strict=True):
        by_score.add(group, segmenter.survey(frame), mask)
    crops, weeds = by_score.of_frames()
    bundle = replace(bundle, threshold=frame_threshold(crops, weeds, target.max_ckr))

    segmenter, ensemble, is_crop = Segmenter(bundle), Ensemble(bundle), np.append(False, test.taxonomy.is_crop)
    areas, by_score, groups, answers = Areas(bundle.classes, test.taxonomy), _AreasByScore(test), [], []
    at_risk: list[tuple[float, int, AtRisk]] = []
    for place, (entry, (frame, mask)) in enumerate(zip(test.entries, test.masked(), strict=True)):
        survey = segmenter.survey(frame)
        plants = segmenter.decide(survey, frame)
        areas.add(plants, mask)
        by_score.add(test.groups[place], survey, mask)
        answers.append(_plain_answers(place, survey, mask))
        groups += [plant.group for plant in plants]
        if (crop := is_crop[mask]).any():
            lost = float(plants.mask[crop].mean() / 255)
            shown = AtRisk(_drawn(frame, plants, crop), entry.name, lost > 0, f"{lost:.1%} of its crop area, in white")
            at_risk = heapq.nlargest(_FRAMES_SHOWN, [*at_risk, (lost, place, shown)])
    scores = areas.scores(test.groups)
    certificate = certify_frames(areas.crop_shares(test.groups), scores.ckr or 0, target.max_ckr)
    measured = {
        "figures": Figures(**scores.model_dump() | certificate._asdict() | target._asdict()).model_dump(),
        "stress": stress_test(ensemble, test),
        "latency_ms": latency_ms(ensemble.detect, test.at_most(5)),
        "usual_unknown_rate": groups.count("unknown") / max(len(groups), 1),
    }
    crops, weeds = by_score.of_frames().sum(axis=1)
    (*member_scores, vote_scores), confused = _plain_scores(np.hstack(answers), test)
    return Assessment(
        replace(bundle, about=bundle.about | measured),
        vote_scores,
        member_scores,
        confused,
        {"with the safety margin": trade_off(np.append(0, THRESHOLDS), crops, weeds)},
        [shown for _, _, shown in at_risk],
    )


class _AreasByScore:
    """Crop area and weed area, by frame and by how many of `THRESHOLDS` its score reaches. Copies are one frame."""

    def __init__(self, frames: Frames) -> None:
        self._roles = [np.append(False, chosen) for chosen in (frames.taxonomy.is_crop, ~frames.taxonomy.is_crop)]
        self._found: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, len(THRESHOLDS) + 1)))

    def add(self, group: str, survey: Survey, mask: np.ndarray) -> None:
        reached = _on_pixels(np.searchsorted(THRESHOLDS, survey.score, side="right"), mask)
        self._found[group] += [np.bincount(reached[role[mask]], minlength=len(THRESHOLDS) + 1) for role in self._roles]

    def of_frames(self) -> np.ndarray:
        return np.stack(list(self._found.values()), axis=1)


def _plain_answers(place: int, survey: Survey, mask: np.ndarray) -> np.ndarray:
    """Columns of the frame's place, a true class, each member's likeliest and their mean's, and the area with those."""
    sample = mask[::2, ::2]
    answers = [_on_pixels(each[:-2].argmax(axis=0), sample) for each in (*survey.members, survey.mean)]
    pixels = np.stack([np.full(sample.shape, place), sample - 1, *answers])[:, sample > 0]
    return np.vstack(np.unique(pixels, axis=1, return_counts=True))


def _plain_scores(columns: np.ndarray, frames: Frames) -> tuple[list[Scores], list[list[int]]]:
    """Each member's and then their mean's, and the mean's confusion."""
    places, labels, *answers, areas = columns
    scores = [score_answers(each, labels, frames.taxonomy.is_crop, frames.groups[places], areas) for each in answers]
    return scores, confusion(labels, answers[-1], len(frames.taxonomy.classes), 4 * areas)


def _on_pixels(cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.resize(cells.astype(np.int32), mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _drawn(frame: np.ndarray, plants: Plants, crop: np.ndarray) -> np.ndarray:
    picture = draw(frame, plants)
    picture[crop & (plants.mask > 0)] = 255
    return picture
