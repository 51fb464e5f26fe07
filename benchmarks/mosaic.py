"""`cropward map` on mosaics of a beet field repeated: python -m benchmarks.mosaic 0.25 1 (in gigapixels)"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.common import keep
from benchmarks.maps import fields, map_command
from uav.raster import boxes

_SIDE = 1536


def write_mosaic(path: Path, gigapixels: float) -> None:
    """All of it is flown: it repeats the middle of a field, mirrored at every seam."""
    side = round(gigapixels**0.5 * 1e9**0.5)
    with rasterio.open(fields()[-1]) as field:
        y, x = (np.argwhere(field.dataset_mask()[::16, ::16]).mean(axis=0) * 16 - _SIDE / 2).astype(int)
        part, profile = field.read(window=Window(x, y, _SIDE, _SIDE)), field.profile
    with rasterio.open(
        path, "w", **profile | {"width": side, "height": side, "bigtiff": "yes", "jpeg_quality": 90}
    ) as file:
        for box in boxes(side, side, _SIDE):
            mirrored = part[:, :: 1 - 2 * (box.top // _SIDE % 2), :: 1 - 2 * (box.left // _SIDE % 2)]
            file.write(mirrored[:, : box.height, : box.width], window=Window(*box))


if __name__ == "__main__":
    for gigapixels in map(float, sys.argv[1:] or ["0.25", "1"]):
        with tempfile.TemporaryDirectory() as folder:
            write_mosaic(Path(folder, "mosaic.tif"), gigapixels)
            used = map_command(Path(folder, "mosaic.tif"), Path(folder, "out"))
        keep("mosaic", {"gigapixels": gigapixels, **used})
        print(f"{gigapixels} gigapixels: {used['seconds']:.0f} s, {used['peak_mb']:.0f} MB", flush=True)
