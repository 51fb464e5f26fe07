"""Small files that would swell past the real limits, read by a process with a cap on its memory and processor time."""

import io
import os
import resource
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
import rasterio

from core import settings
from tests.support import encoded, plants, zipped

MEMORY, SECONDS = 2**30, 20
DATASET = "from ingest.build import build_dataset as read; print(read(path, ['broad-crop'], Path('pack')).skipped)"
FLIGHT = "from uav.flight import *; plantings_of(path, 'field', FlightSpec(), Path(), None, print)"
PLANTS = plants(6)


def capped(code, content, folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    (folder / "upload").write_bytes(content)
    command = [sys.executable, "-c", f"from pathlib import Path; path = Path('upload'); {code}"]
    # Each thread of the numeric libraries reserves memory, and a large machine has many.
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    result = subprocess.run(command, cwd=folder, preexec_fn=cap, env=os.environ | threads, capture_output=True)
    return (result.stdout + result.stderr).decode().strip().rpartition("\n")[2]


def many_bytes():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a/1.png", b"")
        archive.filelist[0].file_size = settings.MAX_UNPACKED_BYTES + 1
    return buffer.getvalue()


def many_files():
    one = zipped({"a/1.png": b""})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    listing = one[start:end] * (settings.MAX_FILES + 1)
    return one[:start] + listing + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(listing), start, 0)


def many_pixels():
    png = encoded(np.zeros((1, 1, 3), np.uint8))
    header = b"IHDR" + struct.pack(">2L", 60_000, 60_000) + png[24:29]
    return zipped(
        {**PLANTS, "grass-weed/vast.png": png[:12] + header + struct.pack(">L", zlib.crc32(header)) + png[33:]}
    )


def many_entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    page = f'<!DOCTYPE annotation [<!ENTITY e0 "weed">{levels}]>'
    page += "<annotation><object><name>&e10;</name></object></annotation>"
    return zipped({"1.png": next(iter(PLANTS.values())), "1.xml": page.encode()})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (many_bytes, "unpacks to over the limit"),
        (many_files, "limit of 1,000,000"),
        (many_pixels, "limit of 120,000,000 pixels"),
        (many_entities, "1.xml"),
    ],
)
def test_a_dataset_past_a_limit_is_refused(tmp_path, make, cause):
    assert cause in capped(DATASET, make(), tmp_path)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_mosaic_past_the_limit_is_refused(tmp_path):
    options = {"dtype": "uint8", "tiled": True, "sparse_ok": True, "bigtiff": "yes"}
    rasterio.open(tmp_path / "vast.tif", "w", "GTiff", 70_000, 70_000, 3, **options).close()
    assert "limits of 4,000,000,000 pixels" in capped(FLIGHT, (tmp_path / "vast.tif").read_bytes(), tmp_path)
