"""Answers, kept so that a repeated request gets the first one's and makes nothing twice.

An answer may hold a new token, so it is sealed with a key that only the caller's own token gives.
"""

import base64
import hmac
import json
import time
from typing import NamedTuple

from cryptography.fernet import Fernet
from sqlalchemy import delete

from store.database import Session
from store.tables import Receipt

KEPT_SECONDS = 7 * 24 * 3600


class Answer(NamedTuple):
    request: str
    """A hash of what was asked."""
    status: int
    body: str


class Slot:
    """The place of one `Idempotency-Key` of one token."""

    def __init__(self, secret: str, key: str) -> None:
        derived = hmac.digest(secret.encode(), key.encode(), "sha512")
        self._id, self._seal = derived[:16].hex(), Fernet(base64.urlsafe_b64encode(derived[32:]))

    def find(self, db: Session) -> Answer | None:
        receipt = db.get(Receipt, self._id)
        return Answer(*json.loads(self._seal.decrypt(receipt.sealed))) if receipt else None

    def keep(self, db: Session, answer: Answer) -> None:
        db.execute(delete(Receipt).where(Receipt.created_at < time.time() - KEPT_SECONDS))
        db.add(Receipt(id=self._id, sealed=self._seal.encrypt(json.dumps(answer).encode())))
