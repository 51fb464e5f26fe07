"""ImageNet weights, from the folder in CROPWARD_WEIGHTS or else from the Hugging Face hub."""

import logging
import os
import threading
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

FILE = "model.safetensors"

log = logging.getLogger(__name__)


def weights_folder() -> Path | None:
    """When the user has chosen one, nothing is downloaded."""
    folder = os.environ.get("CROPWARD_WEIGHTS")
    return Path(folder) if folder else None


@cache
def load(repository: str) -> dict[str, np.ndarray]:
    if folder := weights_folder():
        return load_file(folder / repository / FILE)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, FILE)
    return load_file(cached if isinstance(cached, str) else hf_hub_download(repository, FILE))


class Fetching:
    """Loads weights in the background, so that a slow or absent network cannot use up a budget."""

    def __init__(self, repositories: list[str]) -> None:
        self._loaded: set[str] = set()
        self._threads = [threading.Thread(target=self._load, args=[name], daemon=True) for name in repositories]
        for thread in self._threads:
            thread.start()

    def arrived(self, patience: float) -> set[str]:
        """The repositories that are there after at most `patience` seconds more."""
        for thread in self._threads:
            thread.join(patience / len(self._threads))
        return set(self._loaded)

    def _load(self, repository: str) -> None:
        try:
            load(repository)
        except Exception as error:
            log.warning("Going on without the weights %s: %s", repository, error)
        else:
            self._loaded.add(repository)
