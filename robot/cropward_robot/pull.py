"""Keep a folder's `current.bundle` at the version that is approved for this robot."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx

from cropward_robot import spool
from cropward_robot.bundle import MAX_BUNDLE_BYTES, Bundle
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import BundleError, CropwardError
from cropward_robot.feedback import send_spool
from cropward_robot.files import write_whole
from cropward_robot.rest import connect, problem, reaching

CURRENT, KEY = "current.bundle", "trusted.key"
_MOST_INTERVALS = 24


def pull(url: str, model: str, folder: Path, token: str) -> int | None:
    """Fetch the approved bundle, prove that it is the service's and that it runs, then swap it in.

    Returns its version, or None if the folder has it already. On any error the folder is as it was.
    """
    current, path = folder / CURRENT, f"/models/{quote(model, safe='')}/approved"
    held = {"If-None-Match": _etag(current.read_bytes())} if current.exists() else {}
    with reaching(url), connect(url, token) as client:
        with client.stream("GET", path, headers=held) as response:
            if response.status_code == 304 and (folder / KEY).exists():
                return None
            if response.status_code not in (200, 304):
                raise problem(response)
            # A bundle that was copied here is checked, and its key pinned, as a download is.
            content = _download(response) if response.status_code == 200 else current.read_bytes()
        # A compressing proxy weakens the tag but passes the same bytes.
        if _etag(content) != response.headers.get("ETag", "").removeprefix("W/"):
            raise BundleError("The download does not match its checksum, and was dropped. Pull again.")
        bundle = Bundle.parse(content)
        key = _trusted(bundle, folder / KEY)
        if bundle.about.get("model") != model:
            raise BundleError(f"The bundle is of the model {bundle.about.get('model')!r}, and not of {model!r}.")
        Ensemble(bundle).check()
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / KEY, f"{key}\n".encode())
        write_whole(current, content)
        # The tag tells the service what this robot now runs. The next pull tells it too.
        with suppress(httpx.HTTPError), client.stream("GET", path, headers={"If-None-Match": _etag(content)}):
            pass
    return bundle.about["version"]


def report(url: str, folder: Path, token: str, seconds: float) -> int:
    """Upload what the spool holds, for about `seconds`. Returns how many messages went."""
    if not any((folder / spool.FOLDER).glob("*.json")):
        return 0
    with reaching(url), connect(url, token) as client:
        return send_spool(client, folder / spool.FOLDER, seconds)


def watch(pull_once: Callable[[], None], interval: float, warn: Callable[[str], None]) -> None:
    """Pull for ever. A robot is often out of reach, so an error is told once and then tried again.

    A bundle that is refused is asked for less and less often, since each try downloads it whole.
    """
    told, intervals = None, 1
    while True:
        try:
            pull_once()
            told, intervals = None, 1
        except (CropwardError, OSError) as error:
            intervals = min(2 * intervals, _MOST_INTERVALS) if isinstance(error, BundleError) else 1
            if str(error) != told:
                told = str(error)
                warn(told)
        time.sleep(intervals * interval)


def _trusted(bundle: Bundle, pinned: Path) -> str:
    if bundle.signer is None:
        raise BundleError("The bundle is not signed, and was dropped.")
    if pinned.exists() and pinned.read_bytes().strip() != bundle.signer.encode():
        raise BundleError(
            "The bundle is signed with another key than the one that this robot trusts, and was dropped. "
            f"If the service really has a new key, delete {pinned} and pull again."
        )
    return bundle.signer


def _download(response: httpx.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_BUNDLE_BYTES:
            raise BundleError(f"The download is over the limit of {MAX_BUNDLE_BYTES:,} bytes for a bundle.")
    return bytes(content)


def _etag(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()}"'
