"""What a home folder tells the commands that run beside its service: the address and the admin token."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cropward_robot.errors import CropwardError

DEFAULT_HOME = Path("~/.cropward")
_TOKEN, _ADDRESS = "admin-token", "address"


def given_admin_token() -> str:
    return os.environ.get("CROPWARD_ADMIN_TOKEN", "").strip()


def admin_token(home: Path) -> str:
    """The one in the environment, or else the home's own, made at first need."""
    from store.tokens import new_secret

    if token := given_admin_token():
        return token
    path = home / _TOKEN
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(new_secret() + "\n")
    return path.read_text().strip()


@contextmanager
def announce(home: Path, url: str) -> Iterator[None]:
    (home / _ADDRESS).write_text(url)
    try:
        yield
    finally:
        (home / _ADDRESS).unlink(missing_ok=True)


def locate(server: str | None, home: Path | None) -> tuple[str, str]:
    """The address and token to call. A home's own token goes to that home's service only."""
    token = os.environ.get("CROPWARD_TOKEN") or given_admin_token()
    if server:
        return server, token
    home = (home or DEFAULT_HOME).expanduser()
    if not (home / _ADDRESS).exists():
        raise CropwardError(f"No service runs on {home}. Start `cropward serve`, or give --server or --home.")
    if not token and (home / _TOKEN).exists():
        token = (home / _TOKEN).read_text()
    return (home / _ADDRESS).read_text(), token
