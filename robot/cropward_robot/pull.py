"""Keep a folder's `current.bundle` at the latest approved version."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import httpx

from cropward_robot.bundle import MAX_BUNDLE_BYTES, Bundle
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import BundleError, CropwardError
from cropward_robot.files import write_whole
from cropward_robot.rest import connect, problem, reaching

CURRENT = "current.bundle"


def pull(url: str, model: str, folder: Path, token: str) -> str | None:
    """Fetch the approved bundle, prove that it runs, then swap it in.

    Returns its version, or None if the folder has it already. On any error the folder is as it was.
    """
    current = folder / CURRENT
    held = {"If-None-Match": _etag(current.read_bytes())} if current.exists() else {}
    path = f"/models/{quote(model, safe='')}/approved"
    with reaching(url), connect(url, token) as client, client.stream("GET", path, headers=held) as response:
        if response.status_code == 304:
            return None
        if response.status_code != 200:
            raise problem(response)
        content = _download(response)
    # A compressing proxy weakens the tag but passes the same bytes.
    if _etag(content) != response.headers.get("ETag", "").removeprefix("W/"):
        raise BundleError("The download does not match its checksum, and was dropped. Pull again.")
    Ensemble(Bundle.parse(content)).check()
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(current, content)
    return response.headers.get("Cropward-Version", "?")


def watch(pull_once: Callable[[], None], interval: float, warn: Callable[[str], None]) -> None:
    """Pull for ever. A robot is often out of reach, so an error is told once and then tried again."""
    told = None
    while True:
        try:
            pull_once()
            told = None
        except (CropwardError, OSError) as error:
            if str(error) != told:
                told = str(error)
                warn(told)
        time.sleep(interval)


def _download(response: httpx.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_BUNDLE_BYTES:
            raise BundleError(f"The download is over the limit of {MAX_BUNDLE_BYTES:,} bytes for a bundle.")
    return bytes(content)


def _etag(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()}"'
