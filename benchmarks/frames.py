"""Crop area and weed area treated, on the test frames of the two sets of carrots."""

import click

from benchmarks.common import RESULTS, data, keep, train
from cropward_robot.commands import Duration

MASK_CLASSES = {"carrot-robot": "carrot=#00ff00,weed=#ff0000", "carrot-rgb": "weed=1,carrot=2"}


@click.command(context_settings={"show_default": True})
@click.option("--dataset", "datasets", type=click.Choice(list(MASK_CLASSES)), multiple=True, default=list(MASK_CLASSES))
@click.option("--budget", type=Duration(), default="5m")
@click.option("--seed", default=0)
def main(datasets: list[str], budget: float, seed: int) -> None:
    """Train on each for a CKR of 1.5%."""
    for name in datasets:
        options = ["--mask-classes", MASK_CLASSES[name], "--max-ckr", "0.015"]
        figures = train(data(name), ["carrot"], budget, seed, RESULTS / f"{name}-{budget:g}-{seed}", *options)
        keep("frames", {"dataset": name, "budget": budget, "seed": seed, **figures})
        line = "{ckr:.2%} of the crop area (at most {ckr_upper_bound:.0%}) and {weed_removal:.1%} of the weed area"
        print(f"{name}:", line.format(**figures), f"in {figures['images']} frames; {figures['seconds']:.0f} s")


if __name__ == "__main__":
    main()
