"""What a seedlings model does with other light, with a crop that it never saw, and with potato leaves."""

import tempfile
from pathlib import Path

import click

from benchmarks.common import CROPS, RESULTS, data, keep, train
from cropward_robot import Ensemble
from cropward_robot.commands import Duration
from cropward_robot.files import find_images
from cropward_robot.images import decode
from ensemble.stress import stress_test
from ingest.build import build_dataset
from ingest.dataset import TEST
from ingest.pictures import Images

SEEDLINGS = "seedlings"


def removed(ensemble: Ensemble, folder: Path) -> float:
    decisions = ensemble.classify(map(decode, find_images([folder])))
    return sum(each.action == "remove" for each in decisions) / len(decisions)


@click.group()
def main() -> None:
    """Crop safety on the seedlings."""


@main.command()
@click.argument("bundles", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def trouble(bundles: list[Path]) -> None:
    """The stress test on the whole test split, and the share of potato leaves that is removed."""
    with tempfile.NamedTemporaryFile() as pack:
        manifest = build_dataset(data(SEEDLINGS), CROPS[SEEDLINGS], Path(pack.name)).manifest(pack.name)
        test = Images.of(manifest, Path, TEST)
        for path in bundles:
            ensemble = Ensemble.load(path)
            print(path)
            for name, scores in stress_test(ensemble, test, whole=True).items():
                print(
                    f"  {name:20}",
                    "CKR {ckr:.1%} (at most {ckr_upper_bound:.1%}), weeds {weed_removal:.1%}".format(**scores),
                )
            print(f"  potato leaves removed {removed(ensemble, data('plantvillage-potato')):.1%}")


@main.command()
@click.option("--budget", type=Duration(), default="2m", show_default=True)
@click.option("--crop", "crops", type=click.Choice(CROPS[SEEDLINGS]), multiple=True, default=CROPS[SEEDLINGS])
def left_out(budget: float, crops: list[str]) -> None:
    """Train without each crop in turn, and count how much of it is removed."""
    for crop in crops:
        out = RESULTS / f"without-{crop}"
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, SEEDLINGS)
            source.mkdir()
            for each in data(SEEDLINGS).resolve().iterdir():
                if each.name != crop:
                    (source / each.name).symlink_to(each)
            figures = train(source, [name for name in CROPS[SEEDLINGS] if name != crop], budget, 0, out)
        lost = removed(Ensemble.load(out / f"{SEEDLINGS}.bundle"), data(SEEDLINGS) / crop)
        keep("left-out", {"crop": crop, "budget": budget, "removed": lost, **figures})
        print(f"Without {crop}: {lost:.1%} of it is removed, and {figures['weed_removal']:.1%} of the weeds.")


if __name__ == "__main__":
    main()
