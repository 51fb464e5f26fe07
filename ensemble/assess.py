"""Calibrate and measure a bundle on its dataset's held-out images."""

from dataclasses import replace

from cropward_robot.bundle import Bundle
from ensemble.assessment import Assessment, Target
from ensemble.doubts import find_doubts
from ensemble.frame_assessment import assess_frames
from ensemble.plant_assessment import assess_plants
from ingest.dataset import CALIBRATION, TEST, Locate, Manifest
from ingest.pictures import Frames, Images


def assess(bundle: Bundle, manifest: Manifest, locate: Locate, target: Target, doubts: bool = True) -> Assessment:
    measured = _measure(bundle, manifest, locate, target)
    if doubts:
        measured = replace(measured, doubts=find_doubts(measured.bundle, manifest, locate, measured.readings))
    if not manifest.auto_labelled:
        return measured
    figures = measured.figures | {"auto_labelled": True, "certified": False, "more_crops_needed": None}
    return replace(measured, bundle=replace(measured.bundle, about=measured.bundle.about | {"figures": figures}))


def _measure(bundle: Bundle, manifest: Manifest, locate: Locate, target: Target) -> Assessment:
    if manifest.frames:
        return assess_frames(
            bundle, Frames.of(manifest, locate, CALIBRATION), Frames.of(manifest, locate, TEST), target
        )
    return assess_plants(bundle, Images.of(manifest, locate, CALIBRATION), Images.of(manifest, locate, TEST), target)
