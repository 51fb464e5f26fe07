"""Quality for each minute: Cropward beside stock AutoKeras, a fine-tuned ResNet18, and a fixed architecture."""

import json
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import click
from matplotlib.figure import Figure

from benchmarks.common import CROPS, RESULTS, data, keep, train, watched
from cropward_robot.commands import Duration

SYSTEMS = ("cropward", "fixed", "autokeras", "resnet18")
# The architecture and recipe that did best on their own, in runs of one minute on training images.
FIXED = {"family": "mobilenetv4", "side": 96, "width": 32, "depth": 3, "frozen": 2, "learning_rate": 0.003}


def measure(system: str, dataset: str, budget: float, seed: int) -> dict[str, Any]:
    out = (RESULTS / f"{system}-{dataset}-{budget:g}-{seed}").resolve()
    if system in ("cropward", "fixed"):
        options = ["--architectures", json.dumps([FIXED])] if system == "fixed" else []
        return train(data(dataset), CROPS[dataset], budget, seed, out, *options)
    out.mkdir(parents=True, exist_ok=True)
    used = watched([sys.executable, "-m", "benchmarks.peers", system, dataset, budget, seed, out / "figures.json"])
    return {**json.loads((out / "figures.json").read_text()), **used}


def medians(dataset: str) -> dict[tuple[str, float], dict[str, float]]:
    """Over the latest run of each seed."""
    runs: dict[tuple[str, float], dict[int, dict[str, Any]]] = defaultdict(dict)
    for row in map(json.loads, (RESULTS / f"{dataset}.jsonl").read_text().splitlines()):
        runs[row["system"], row["budget"]][row["seed"]] = {**row, "params": max(row["params"])}
    shown = ("accuracy", "ckr", "ckr_upper_bound", "weed_removal", "params", "seconds", "peak_mb")
    return {
        key: {"seeds": len(rows), **{name: median(row[name] for row in rows.values()) for name in shown}}
        for key, rows in sorted(runs.items())
    }


def plot(table: dict[tuple[str, float], dict[str, float]], path: Path) -> None:
    figure = Figure((8, 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("accuracy", "weed_removal"), strict=True):
        for system in SYSTEMS:
            if points := [(budget / 60, 100 * row[name]) for (each, budget), row in table.items() if each == system]:
                axes.plot(*zip(*points, strict=True), "o-", label=system)
        axes.set(xlabel="Budget (minutes)", ylabel=f"{name.replace('_', ' ').capitalize()} (%)", xlim=(0, None))
        axes.grid(color="#e4e7eb")
    axes.legend()
    figure.savefig(path, dpi=110)


@click.command(context_settings={"show_default": True})
@click.option("--dataset", type=click.Choice(list(CROPS)), default="seedlings")
@click.option("--budget", "budgets", type=Duration(), multiple=True, default=["2m", "10m"])
@click.option("--seed", "seeds", type=int, multiple=True, default=[0, 1, 2])
@click.option("--system", "systems", type=click.Choice(SYSTEMS), multiple=True, default=SYSTEMS)
def main(dataset: str, budgets: list[float], seeds: list[int], systems: list[str]) -> None:
    """Run each system in turn, then print and plot the medians of all that is in benchmarks/results."""
    for seed, budget, system in product(seeds, budgets, systems):
        keep(dataset, {"system": system, "budget": budget, "seed": seed, **measure(system, dataset, budget, seed)})
    print("system     budget seeds accuracy   CKR  bound  weeds  largest model  seconds  peak MB")
    table = medians(dataset)
    for (system, budget), row in table.items():
        line = "{seeds:5} {accuracy:8.1%} {ckr:5.1%} {ckr_upper_bound:6.1%} {weed_removal:6.1%}"
        line += " {params:14,.0f} {seconds:8.0f} {peak_mb:8.0f}"
        print(f"{system:10} {budget:5g}s", line.format(**row))
    plot(table, RESULTS / f"{dataset}.png")


if __name__ == "__main__":
    main()
