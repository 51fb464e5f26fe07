"""Generated frames with marked plants, written in each format."""

import json
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

from cli.generated import SPECIES, seedling
from tests.support import encoded

WIDTH, HEIGHT, SIDE = 240, 160, 40
NAMES = ("beet", "dock")
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
"""By EXIF orientation, from the upright image to the one in the file."""


class Marked(NamedTuple):
    path: str
    """Without a suffix."""
    content: bytes
    size: tuple[int, int]
    boxes: list[tuple[int, int, int, int, int]]
    """The class's number, then left, top, right and bottom."""
    plants: list[tuple[str, bytes]]


def marked(count=8, orientation=1, as_stored=False):
    """With three plants in each."""
    rng, frames = np.random.default_rng(0), []
    for number in range(count):
        soil = rng.normal((120, 92, 66), 9, (4, 6, 3)).clip(0, 255).astype(np.uint8)
        pixels, places = np.array(Image.fromarray(soil).resize((WIDTH, HEIGHT))), np.zeros((HEIGHT, WIDTH), int)
        plants = []
        for place, (left, top) in enumerate(((4 + number, 6), (50 + number, 10), (60, 104)), 1):
            plant = Image.fromarray(seedling(SPECIES["broad-crop" if place == 1 else "rosette-weed"], rng))
            window = np.s_[top : top + SIDE - 16 * (place == 3), left : left + SIDE]
            pixels[window], places[window] = np.asarray(plant.resize(places[window].shape[::-1])), place
            plants.append((NAMES[place > 1], pixels[window].tobytes()))
        seen = STORED[orientation if as_stored else 1](places)
        spans = (np.argwhere(seen == place)[:, ::-1] for place in (1, 2, 3))
        boxes = [(min(n, 1), *at.min(axis=0).tolist(), *(at.max(axis=0) + 1).tolist()) for n, at in enumerate(spans)]
        exif = Image.Exif()
        exif[0x0112] = orientation
        content = encoded(np.ascontiguousarray(STORED[orientation](pixels)), exif=exif, compress_level=1)
        frames.append(Marked(f"f{number}", content, seen.shape[::-1], boxes, plants))
    return frames


def _outline(left, top, right, bottom):
    return [left, (top + bottom) / 2, (left + right) / 2, top, right, bottom]


def yolo(frames, names=NAMES, polygons=False):
    files = {"data.yaml": "".join(["names:\n", *(f"  {n}: {name}\n" for n, name in enumerate(names))]).encode()}
    for frame in frames:
        lines = []
        for number, left, top, right, bottom in frame.boxes:
            box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
            points = np.reshape(_outline(left, top, right, bottom) if polygons else box, (-1, 2)) / frame.size
            lines.append(" ".join([str(number), *(f"{value:.6f}" for value in points.ravel())]) + "\n")
        files[f"images/{frame.path}.png"], files[f"labels/{frame.path}.txt"] = frame.content, "".join(lines).encode()
    return files


def coco(frames, names=NAMES, shape="bbox"):
    images, annotations = [], []
    for place, frame in enumerate(frames):
        images.append({"id": place, "file_name": f"{frame.path}.png", "width": frame.size[0], "height": frame.size[1]})
        for number, left, top, right, bottom in frame.boxes:
            height, tall = frame.size[1], bottom - top
            shapes = {
                "bbox": {"bbox": [left, top, right - left, tall]},
                "polygon": {"segmentation": [_outline(left, top, right, bottom)]},
                "runs": {
                    "segmentation": {
                        "size": frame.size[::-1],
                        "counts": [left * height + top, *[tall, height - tall] * (right - left)],
                    }
                },
            }
            annotations.append({"id": len(annotations), "image_id": place, "category_id": number + 1, **shapes[shape]})
    categories = [{"id": number, "name": name} for number, name in enumerate(("none", *names))]
    document = json.dumps({"images": images, "categories": categories, "annotations": annotations}, indent=1)
    return {"annotations/all.json": document.encode(), **{f"images/{each.path}.png": each.content for each in frames}}


def voc(frames, names=NAMES):
    files = {}
    for frame in frames:
        objects = "".join(
            f"<object><name>{escape(names[number])}</name><bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
            f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
            for number, left, top, right, bottom in frame.boxes
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*frame.size)
        document = f"<annotation>\n<filename>{frame.path}.png</filename>\n{size}\n{objects}</annotation>\n"
        files[f"Annotations/{frame.path}.xml"], files[f"JPEGImages/{frame.path}.png"] = document.encode(), frame.content
    return files


def box_table(frames, names=NAMES):
    rows = [",".join(map(str, (f"{each.path}.png", names[n], *box))) for each in frames for n, *box in each.boxes]
    table = "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows])
    return {"_annotations.csv": table.encode(), **{f"{each.path}.png": each.content for each in frames}}
