"""Children that end when their parent does, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


def spawn(module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module of ours. `-P` keeps a `search.py` in the working folder from shadowing our own."""
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, **options)


def when_orphaned(act: Callable[[], None]) -> None:
    """In a spawned child: call `act` once the parent's end of standard input closes."""

    def wait() -> None:
        os.read(0, 1)
        act()

    threading.Thread(target=wait, daemon=True).start()
