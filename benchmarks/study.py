"""The paper's study on the seedlings."""

import click

from benchmarks.common import CROPS, RESULTS, data, train
from cropward_robot.commands import Duration


@click.command()
@click.option("--budget", type=Duration(), default="9m", show_default=True)
def main(budget: float) -> None:
    """Its tables are in the report."""
    used = train(data("seedlings"), CROPS["seedlings"], budget, 0, RESULTS / "study", "--study")
    print(f"{RESULTS / 'study' / 'report.html'}: {used['seconds']:.0f} s, {used['peak_mb']:.0f} MB")


if __name__ == "__main__":
    main()
