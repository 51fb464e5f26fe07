"""Speed and memory on one core, through the Python call and through the command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import click
import cv2
import numpy as np
import psutil

from cropward_robot import Ensemble
from cropward_robot.commands import EXISTING, FILE
from cropward_robot.files import find_images
from cropward_robot.images import decode, model_input, resize, working_copy
from cropward_robot.member import LiteMember

FRAME_SIZE = (1296, 966)


def side_by_side(calls: dict[str, Callable[[np.ndarray], object]], images: Sequence[np.ndarray]) -> None:
    """In turns of 50 images, so that each has warm caches and all have the same machine."""
    timings: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, len(images), 50):
        for name, call in calls.items():
            for image in images[start : start + 50]:
                begun = time.perf_counter()
                call(image)
                timings[name].append(time.perf_counter() - begun)
    for name, seconds in timings.items():
        print(f"{name:34} {1000 * median(seconds):6.2f} ms")


def command(name: str, count: int, *arguments: object) -> None:
    start, peak = time.perf_counter(), 0
    program = Path(sys.executable).with_name("cropward-robot")
    with psutil.Popen([program, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for number, _ in enumerate(process.stdout):
            peak = max(peak, process.memory_info().rss) if number % 20 == 0 else peak
    assert process.returncode == 0
    seconds = time.perf_counter() - start
    print(f"the command, {name:21} {seconds:6.2f} s, {count / seconds:.0f} a second, {peak / 2**20:.0f} MB")


@click.group()
def main() -> None:
    """Each takes a bundle, and a folder of images for it."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)


@main.command()
@click.argument("bundle", type=FILE)
@click.argument("folder", type=EXISTING)
def classify(bundle: Path, folder: Path) -> None:
    """Beside the members with no normalising, vote or checks, and beside one ResNet18."""
    files, ensemble = find_images([folder]), Ensemble.load(bundle)
    members = [LiteMember(model) for model in ensemble.bundle.models]
    print(f"The bundle has {bundle.stat().st_size / 10**6:.2f} MB.")
    command("1 file", 1, "classify", bundle, files[0])
    command(f"{len(files)} files", len(files), "classify", bundle, folder)

    def bare(image: np.ndarray) -> None:
        for member in members:
            member.run(resize(working_copy(image), member.side).astype(np.float32))

    images = [decode(file) for file in files[:: max(1, len(files) // 500)]]
    calls = {"classify": lambda image: ensemble.classify([image]), "its members alone": bare}
    for precision, peer in _resnet18(images).items():
        calls[f"one ResNet18, {precision}"] = lambda image, peer=peer: peer.run(model_input(working_copy(image), 96))
    side_by_side(calls, images)


@main.command()
@click.argument("bundle", type=FILE)
@click.argument("folder", type=EXISTING)
@click.option("--frames", "count", default=1000, show_default=True, help="To watch the memory over.")
def detect(bundle: Path, folder: Path, count: int) -> None:
    """On the frames, resized to 1296×966."""
    ensemble = Ensemble.load(bundle)
    frames = [cv2.resize(decode(file), FRAME_SIZE, interpolation=cv2.INTER_AREA) for file in find_images([folder])[:10]]
    print(f"The bundle has {bundle.stat().st_size / 10**6:.2f} MB.")
    side_by_side({"detect": ensemble.detect, "detect and mask": lambda frame: ensemble.detect(frame).mask}, frames * 5)
    with tempfile.TemporaryDirectory() as scratch:
        images, video = Path(scratch, "images"), Path(scratch, "video.mp4")
        images.mkdir()
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 30, FRAME_SIZE)
        for number, frame in enumerate(frames * 15):
            writer.write(frame[..., ::-1])
            cv2.imwrite(str(images / f"{number}.jpg"), frame[..., ::-1])
        writer.release()
        many = 15 * len(frames)
        command("1 JPEG", 1, "detect", bundle, images / "0.jpg")
        command(f"{many} JPEGs", many, "detect", bundle, images)
        command("with --mask-dir", many, "detect", bundle, images, "--mask-dir", Path(scratch, "masks"))
        command("a video", many, "detect", bundle, video)
    for number, frame in enumerate(islice(cycle(frames), count), 1):
        ensemble.refresh()
        ensemble.detect(frame)
        if number in (count // 100, count // 10, count):
            print(f"after {number} frames: {psutil.Process().memory_info().rss / 2**20:.1f} MB, these frames included")


def _resnet18(images: Sequence[np.ndarray]) -> dict[str, LiteMember]:
    import keras

    from ensemble.export import as_float32, as_int8
    from search.baselines import resnet18

    image = keras.Input((96, 96, 3))
    model = keras.Model(image, {"logits": keras.layers.Dense(13)(resnet18(image)[0])})
    examples = [model_input(working_copy(each), 96) for each in images[:10]]
    return {"float32": LiteMember(as_float32(model)), "int8": LiteMember(as_int8(model, examples))}


if __name__ == "__main__":
    main()
