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
from cropward_robot.segmenter import Segmenter
from ensemble.assessment import Assessment, AtRisk, Target, latency_ms, trade_off
from ensemble.calibration import THRESHOLDS, certify_frames, frame_threshold
from ensemble.scoring import Areas
from ensemble.stress import stress_test
from ingest.pictures import Frames

_FRAMES_SHOWN = 4
_PLAIN_FRAMES = 30
"""The members' own scores are taken on at most so many."""


def assess_frames(bundle: Bundle, calibration: Frames, test: Frames, target: Target) -> Assessment:
    crops, weeds = _areas_by_score(Segmenter(bundle), calibration)
    bundle = replace(bundle, threshold=frame_threshold(crops, weeds, target.max_ckr))

    ensemble, is_crop = Ensemble(bundle), np.append(False, test.taxonomy.is_crop)
    areas, groups = Areas(bundle.classes, test.taxonomy), []
    at_risk: list[tuple[float, int, AtRisk]] = []
    for place, (entry, (frame, mask)) in enumerate(zip(test.entries, test.masked(), strict=True)):
        plants = ensemble.detect(frame)
        areas.add(plants, mask)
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
    crops, weeds = (each.sum(axis=0) for each in _areas_by_score(Segmenter(bundle), test))
    (*member_scores, vote_scores), confused = _plain_scores(Segmenter(bundle), test.at_most(_PLAIN_FRAMES))
    return Assessment(
        replace(bundle, about=bundle.about | measured),
        vote_scores,
        member_scores,
        confused,
        {"with the safety margin": trade_off(np.append(0, THRESHOLDS), crops, weeds)},
        [shown for _, _, shown in at_risk],
    )


def _areas_by_score(segmenter: Segmenter, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """Crop area and weed area, by frame and by how many of `THRESHOLDS` its score reaches. Copies are one frame."""
    is_crop = frames.taxonomy.is_crop
    found: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, len(THRESHOLDS) + 1)))
    for group, (frame, mask) in zip(frames.groups, frames.masked(), strict=True):
        reached = _on_pixels(np.searchsorted(THRESHOLDS, segmenter.survey(frame).score, side="right"), mask)
        for role, chosen in enumerate((is_crop, ~is_crop)):
            found[group][role] += np.bincount(reached[np.append(False, chosen)[mask]], minlength=len(THRESHOLDS) + 1)
    crops, weeds = np.stack(list(found.values()), axis=1)
    return crops, weeds


def _plain_scores(segmenter: Segmenter, frames: Frames) -> tuple[list[Scores], list[list[int]]]:
    """Of the likeliest class at each plant pixel: each member's and then their mean's, and the mean's confusion."""
    classes, rows = len(frames.taxonomy.classes), []
    for place, (frame, mask) in enumerate(frames.masked()):
        survey, sample = segmenter.survey(frame), mask[::2, ::2]
        answers = [_on_pixels(each[:classes].argmax(axis=0), sample) for each in (*survey.members, survey.mean)]
        rows.append(np.stack([np.full_like(sample, place), sample - 1, *answers])[:, sample > 0])
    unique, areas = np.unique(np.concatenate(rows, axis=1), axis=1, return_counts=True)
    places, labels, *answers = unique
    scores = [score_answers(each, labels, frames.taxonomy.is_crop, frames.groups[places], areas) for each in answers]
    return scores, confusion(labels, answers[-1], classes, 4 * areas)


def _on_pixels(cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.resize(cells.astype(np.int32), mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _drawn(frame: np.ndarray, plants: Plants, crop: np.ndarray) -> np.ndarray:
    picture = draw(frame, plants)
    picture[crop & (plants.mask > 0)] = 255
    return picture
