"""Time and memory from upload to ready, through a real service, on generated archives."""

import io
import json
import tempfile
import threading
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import cv2
import numpy as np
import psutil
from PIL import Image

from benchmarks.common import keep
from cli.client import Client
from cli.generated import CROPS, SPECIES, seedling
from cli.service import running

_DRAWN = 200
"""Plants of each species. Each image is one of them, turned, zoomed and lit anew, so that few are copies."""


def write_archive(path: Path, images: int, side: int, kind: str) -> None:
    rng = np.random.default_rng(0)
    drawn = {name: [seedling(species, rng) for _ in range(_DRAWN)] for name, species in SPECIES.items()}
    grain = rng.integers(0, 12, (2 * side, 2 * side, 3), np.uint8)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(images):
            name = list(SPECIES)[number % len(SPECIES)]
            plant, (x, y) = drawn[name][rng.integers(_DRAWN)], rng.integers(side, size=2)
            middle = len(plant) / 2
            turn = cv2.getRotationMatrix2D(
                (middle, middle), rng.uniform(0, 360), side / len(plant) * rng.uniform(1, 1.3)
            )
            turn[:, 2] += side / 2 - middle
            lit = cv2.convertScaleAbs(plant, alpha=rng.uniform(0.7, 1.2))
            pixels = cv2.warpAffine(lit, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
            buffer = io.BytesIO()
            Image.fromarray(cv2.add(pixels, grain[y : y + side, x : x + side])).save(
                buffer, kind, quality=95, compress_level=1
            )
            archive.writestr(f"{name}/{number}.{kind}", buffer.getvalue())


@contextmanager
def peaks() -> Iterator[dict[str, float]]:
    """In MB, the most that any one of the service's processes held, and that all of them held at once."""
    found: dict[str, float] = defaultdict(float)
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            with suppress(psutil.Error):
                held = [each.memory_info().rss / 2**20 for each in psutil.Process().children(recursive=True)]
                found["largest_process_mb"] = max(found["largest_process_mb"], *held)
                found["service_mb"] = max(found["service_mb"], sum(held))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield found
    finally:
        done.set()
        watcher.join()


@click.command(context_settings={"show_default": True})
@click.option("--images", default=20_000)
@click.option("--side", default=150, help="Of each image, in pixels.")
@click.option("--kind", type=click.Choice(["jpeg", "png", "tiff"]), default="jpeg")
def main(images: int, side: int, kind: str) -> None:
    """Upload one zip of class folders, and wait until it is a dataset."""
    with tempfile.TemporaryDirectory() as folder:
        write_archive(archive := Path(folder, "generated.zip"), images, side, kind)
        with running(Path(folder, "home"), mlflow=False) as service:
            client = Client(service.url, service.settings.admin_token)
            time.sleep(5)  # The workers are still starting.
            with peaks() as memory:
                start = time.monotonic()
                made = client.send("/datasets", archive, "generated", crops=",".join(CROPS))
                seconds = time.monotonic() - start
            dataset = client.get(f"/datasets/{made['dataset']}")
        row = {"images": dataset["images"], "side": side, "kind": kind, "archive_mb": archive.stat().st_size / 1e6}
    row |= {"copies": dataset["copies"], "seconds": seconds, "images_a_second": images / seconds, **memory}
    keep("ingest", row := {key: round(value, 1) if isinstance(value, float) else value for key, value in row.items()})
    click.echo(json.dumps(row))


if __name__ == "__main__":
    main()
