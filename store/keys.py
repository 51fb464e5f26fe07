"""The key with which this service signs its bundles. Robots pin it, so it is made once and never changes.

It is a file in the embedded service's home. On servers, whose processes share no files, it is in the database.
"""

import secrets
from contextlib import closing

from core.settings import Settings
from cropward_robot.files import move_durably
from store.database import Store, get
from store.tables import Secret

_NAME = "signing-key"


def make_signing_key(settings: Settings, key: bytes | None = None) -> None:
    """Unless there is one. A restore gives the `key` that it brings."""
    text = (key or secrets.token_bytes(32)).hex()
    if settings.scaled:
        with closing(Store(settings)) as store, store.writing() as db:
            if db.get(Secret, _NAME) is None:
                db.add(Secret(id=_NAME, value=text))
    elif not settings.signing_key_path.exists():
        draft = settings.scratch / settings.signing_key_path.name
        draft.touch(mode=0o600)
        draft.write_text(text + "\n")
        move_durably(draft, settings.signing_key_path)


def signing_key(settings: Settings) -> bytes:
    if settings.scaled:
        with closing(Store(settings)) as store, store.reading() as db:
            return bytes.fromhex(get(db, Secret, _NAME).value)
    return bytes.fromhex(settings.signing_key_path.read_text())
