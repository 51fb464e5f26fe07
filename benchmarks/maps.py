"""`cropward map` on the beet fields, scored against their truth: python -m benchmarks.maps [--method paper]"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from lxml import etree
from PIL import Image
from rasterio import features, warp
from sklearn.metrics import roc_auc_score

from benchmarks.common import data, keep, watched
from core.flight import CROP, SOIL, WEED

BANDS = "nir,green,red"


def fields() -> list[Path]:
    return sorted(data("beet-uav").glob("*.tif"))


def map_command(image: Path, out: Path, *options: object) -> dict[str, float]:
    command = [Path(sys.executable).with_name("cropward"), "map", image, "--out", out, "--bands", BANDS, "--rate", 200]
    return watched([*command, *options])


def scored(image: Path, out: Path) -> dict[str, Any]:
    colours = np.asarray(Image.open(image.with_name(f"{image.stem}-truth.png")).convert("RGB")) > 127
    with rasterio.open(image) as file:
        flown, crs, transform = file.dataset_mask() > 0, file.crs, file.transform
    truth = np.select([colours[..., 0], colours[..., 1]], [WEED, CROP], SOIL)[flown]
    classes, probability = (
        rasterio.open(out / name).read(1)[flown] for name in ("classes.tif", "weed-probability.tif")
    )
    zones = [each["geometry"] for each in json.loads((out / "prescription/zones.geojson").read_text())["features"]]
    sprayed = features.geometry_mask(warp.transform_geom("EPSG:4326", crs, zones), flown.shape, transform, invert=True)
    task = etree.parse(out / "prescription/TASKDATA/TASKDATA.XML")
    schema = data("isoxml") / f"ISO11783_TaskFile_V{task.getroot().get('VersionMajor')}-3.xsd"
    etree.XMLSchema(file=schema).assertValid(task)
    plants = truth != SOIL
    scores = [
        2 * np.mean((classes == k) & (truth == k)) / (np.mean(classes == k) + np.mean(truth == k)) for k in range(3)
    ]
    return {
        "macro_f1": np.mean(scores),
        "auc": roc_auc_score(truth[plants] == WEED, probability[plants]),
        "crop_called_weed": np.mean(classes[truth == CROP] == WEED),
        "weeds_sprayed": np.mean(sprayed[flown][truth == WEED]),
        "crop_sprayed": np.mean(sprayed[flown][truth == CROP]),
        "area_sprayed": np.mean(sprayed[flown]),
        "sprayed_outside": sprayed[~flown].sum() / flown.sum(),
    }


if __name__ == "__main__":
    for image in fields():
        with tempfile.TemporaryDirectory() as folder:
            row = {**map_command(image, Path(folder), *sys.argv[1:]), **scored(image, Path(folder))}
        keep("maps", {"field": image.stem, "options": sys.argv[1:], **row})
        print(image.stem, {name: round(float(value), 4) for name, value in row.items()}, flush=True)
