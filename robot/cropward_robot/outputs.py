"""The files that `detect` writes for one source: masks, and pictures or a video with the decisions drawn."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2

from cropward_robot.drawing import draw
from cropward_robot.errors import CropwardError
from cropward_robot.footage import Frame
from cropward_robot.images import as_jpeg
from cropward_robot.plants import Plants


def prepare(sources: Sequence[Path], mask_dir: Path | None, draw_dir: Path | None) -> None:
    """Make the folders, once it is sure that no output would replace an input or another output."""
    folders = [folder for folder in (mask_dir, draw_dir) if folder]
    stems = Counter(source.stem.casefold() for source in sources)
    if folders and (twice := [source for source in sources if stems[source.stem.casefold()] > 1]):
        raise CropwardError(f"{twice[0]} has the name of another input, and so would their outputs. Run them apart.")
    homes = {parent.resolve() for parent in {source.parent for source in sources}}
    if shared := [folder for folder in folders if folder.resolve() in homes]:
        raise CropwardError(f"{shared[0]} holds inputs, which outputs could replace. Give another folder.")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)


class Outputs:
    def __init__(self, stem: str, mask_dir: Path | None, draw_dir: Path | None) -> None:
        self._stem, self._mask_dir, self._draw_dir = stem, mask_dir, draw_dir
        self._video: cv2.VideoWriter | None = None

    def write(self, frame: Frame, plants: Plants) -> None:
        if self._mask_dir:
            name = self._stem if frame.number is None else f"{self._stem}-{frame.number:06}"
            (self._mask_dir / f"{name}.png").write_bytes(cv2.imencode(".png", plants.mask)[1])
        if not self._draw_dir:
            return
        picture = draw(frame.pixels, plants)
        if frame.number is None:
            (self._draw_dir / f"{self._stem}.jpg").write_bytes(as_jpeg(picture))
            return
        if self._video is None:
            path = self._draw_dir.absolute() / f"{self._stem}.mp4"
            rate = frame.rate if frame.rate > 0 else 30
            self._video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, picture.shape[1::-1])
            if not self._video.isOpened():
                raise CropwardError(f"{path} cannot be written.")
        self._video.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._video is not None:
            self._video.release()
