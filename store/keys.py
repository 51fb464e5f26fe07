"""The key with which this service signs its bundles. Robots pin it, so it is made once and never changes."""

import secrets

from core.settings import Settings
from cropward_robot.files import move_durably


def make_signing_key(settings: Settings) -> None:
    if not settings.signing_key_path.exists():
        draft = settings.scratch / settings.signing_key_path.name
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex(32) + "\n")
        move_durably(draft, settings.signing_key_path)


def signing_key(settings: Settings) -> bytes:
    return bytes.fromhex(settings.signing_key_path.read_text())
