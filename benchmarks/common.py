"""What the benchmarks share: the datasets, and running a command while watching it."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from cropward_robot.bundle import Bundle

CROPS = {"seedlings": ["Maize", "Common_wheat", "Sugar_beet"], "plantvillage-potato": ["healthy"]}
RESULTS = Path(__file__).parent / "results"


def data(name: str) -> Path:
    if "CROPWARD_DATA" not in os.environ:
        sys.exit(f"Set CROPWARD_DATA to the folder that holds {name}.")
    return Path(os.environ["CROPWARD_DATA"], name)


def watched(command: Sequence[object]) -> dict[str, float]:
    """Run it, and give its wall time and the most memory that one of its processes held."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen(list(map(str, command)))
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, *(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            process.wait(2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {"seconds": time.monotonic() - start, "peak_mb": peak / 2**20}


def train(source: Path, crops: Sequence[str], budget: float, seed: int, out: Path, *options: str) -> dict[str, Any]:
    """`cropward train`, and the figures of the bundle that it writes."""
    arguments = [source, "--crops", ",".join(crops), "--budget", f"{budget}s", "--seed", seed, "--out", out, *options]
    used = watched([Path(sys.executable).with_name("cropward"), "train", *arguments])
    about = Bundle.parse((out / f"{source.name}.bundle").read_bytes()).about
    return {**about["figures"], **used, "params": about["member_params"], "latency_ms": about["latency_ms"]}


def keep(name: str, row: dict[str, Any]) -> None:
    RESULTS.mkdir(exist_ok=True)
    with (RESULTS / f"{name}.jsonl").open("a") as file:
        print(json.dumps(row), file=file)
