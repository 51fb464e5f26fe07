"""Plant extraction and treatment, on the test frames of the two sets of carrots."""

import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.common import RESULTS, data, keep, train
from cropward_robot.commands import Duration
from cropward_robot.extraction import extract
from cropward_robot.vegetation import METHODS
from ensemble.assemble import vegetation_of
from ingest.build import build_dataset
from ingest.dataset import TEST, TRAIN
from ingest.pictures import Frames

MASK_CLASSES = {"carrot-robot": "carrot=#00ff00,weed=#ff0000", "carrot-rgb": "weed=1,carrot=2"}


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Measurements on frames."""


@main.command()
def extraction() -> None:
    """Each method's F1 against the test frames' masks, and the plants that it finds in their squares of bare soil."""
    for name, mask_classes in MASK_CLASSES.items():
        with tempfile.NamedTemporaryFile() as pack:
            manifest = build_dataset(data(name), ["carrot"], Path(pack.name), mask_classes=mask_classes).manifest(
                pack.name
            )
            train_frames, test = (Frames.of(manifest, Path, split) for split in (TRAIN, TEST))
            squares = [np.s_[y : y + 160, x : x + 160] for y in range(0, 480, 160) for x in range(0, 640, 160)]
            bare = [frame[square] for frame, mask in test.masked() for square in squares if not mask[square].any()]
            for method in METHODS if name == "carrot-robot" else ("hsv", "exg"):
                vegetation = vegetation_of(train_frames, method, ["red", "nir", "blue"])
                found, truth = (
                    np.array([(vegetation.mask(frame), mask) for frame, mask in test.masked()]).swapaxes(0, 1) > 0
                )
                f1 = 2 * (found & truth).sum() / (found.sum() + truth.sum())
                stray = sum(len(extract(square, vegetation)) for square in bare)
                print(f"{name}, {method}: F1 {f1:.1%}; {stray} plants in {len(bare)} bare squares")


@main.command()
@click.option("--dataset", "datasets", type=click.Choice(list(MASK_CLASSES)), multiple=True, default=list(MASK_CLASSES))
@click.option("--budget", type=Duration(), default="5m")
@click.option("--seed", default=0)
def treatment(datasets: list[str], budget: float, seed: int) -> None:
    """Train on each for a CKR of 1.5%."""
    for name in datasets:
        options = ["--mask-classes", MASK_CLASSES[name], "--max-ckr", "0.015"]
        figures = train(data(name), ["carrot"], budget, seed, RESULTS / f"{name}-{budget:g}-{seed}", *options)
        keep("frames", {"dataset": name, "budget": budget, "seed": seed, **figures})
        line = "{ckr:.2%} of the crop area (at most {ckr_upper_bound:.0%}) and {weed_removal:.1%} of the weed area"
        print(f"{name}:", line.format(**figures), f"in {figures['images']} frames; {figures['seconds']:.0f} s")


if __name__ == "__main__":
    main()
