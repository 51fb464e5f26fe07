"""Steps that a process repeats for as long as it runs."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


def repeat(what: str, step: Callable[[], object], seconds: float) -> None:
    failing = False
    while True:
        try:
            step()
            failing = False
        except Exception:
            if not failing:
                log.exception("%s failed, and will be tried again until it works", what)
            failing = True
        time.sleep(1.0 if failing else seconds)


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
