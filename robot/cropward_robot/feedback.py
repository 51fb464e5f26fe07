"""Send the spool to the service."""

import json
import time
from contextlib import suppress
from pathlib import Path

import httpx

from cropward_robot.rest import problem

_BATCH_BYTES = 700_000
_WRITING_SECONDS = 60


def send_spool(client: httpx.Client, folder: Path, seconds: float) -> int:
    """Send the oldest messages for about `seconds`, and say how many. Each is deleted once the service has it."""
    end, sent = time.monotonic() + seconds, 0
    waiting = sorted(folder.glob("*.json"), reverse=True)
    while waiting and time.monotonic() < end:
        batch, size = {}, 0
        while waiting and size < _BATCH_BYTES:
            file = waiting.pop()
            with suppress(FileNotFoundError):  # It has just made room for a newer one.
                content, age = file.read_bytes(), time.time() - file.stat().st_mtime
                try:
                    batch[file] = json.loads(content)
                    size += len(content)
                except ValueError:
                    if abs(age) > _WRITING_SECONDS:  # A power cut left half of it.
                        file.unlink()
        response = client.post("/feedback", json=list(batch.values()))
        if not response.is_success:
            raise problem(response)
        for file in batch:
            file.unlink(missing_ok=True)
        sent += len(batch)
    return sent
