"""Frames from image files, video files and cameras."""

import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cropward_robot.errors import ImageError
from cropward_robot.files import is_video
from cropward_robot.images import decode


class Frame(NamedTuple):
    pixels: np.ndarray
    number: int | None = None
    """From 0, in a video or from a camera."""
    rate: float = 0
    """Frames a second."""


def frames_of_file(path: Path) -> Iterator[Frame]:
    if is_video(path.name):
        yield from _captured(cv2.VideoCapture(str(path.absolute())), "it is not a video that can be read")
    else:
        yield Frame(decode(path))


def frames_of_camera(camera: str) -> Generator[Frame, None, None]:
    """Always the newest frame: on a moving robot, one that has waited shows another piece of ground."""
    capture = cv2.VideoCapture(int(camera) if camera.isdecimal() else camera)
    newest: list[Frame] = []
    changed, ended = threading.Condition(), threading.Event()

    def read() -> None:
        with suppress(ImageError):
            for frame in _captured(capture, ""):
                with changed:
                    newest[:] = [frame]
                    changed.notify()
                if ended.is_set():
                    break
        with changed:
            ended.set()
            changed.notify()

    if not capture.isOpened():
        raise ImageError("it cannot be opened; give a camera's number, its device, or a stream's address")
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: newest or ended.is_set())
                if not newest:
                    raise ImageError("it has stopped giving frames")
                frame = newest.pop()
            yield frame
    finally:
        ended.set()
        reader.join(2)


def _captured(capture: cv2.VideoCapture, otherwise: str) -> Iterator[Frame]:
    rate, number = capture.get(cv2.CAP_PROP_FPS), 0
    try:
        while (bgr := capture.read()[1]) is not None:
            yield Frame(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), number, rate)
            number += 1
    finally:
        capture.release()
    if not number:
        raise ImageError(otherwise)
