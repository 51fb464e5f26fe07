"""Revocable tokens. Only a hash is stored; the secrets are random, so a plain one is enough."""

import hashlib
import secrets
import time

from sqlalchemy import select

from store.database import Session, get
from store.tables import Token


def new_secret() -> str:
    return "cw_" + secrets.token_urlsafe(32)


def issue(db: Session, name: str, role: str) -> tuple[Token, str]:
    secret = new_secret()
    token = Token(name=name, role=role, digest=_digest(secret))
    db.add(token)
    db.flush()
    return token, secret


def find(db: Session, secret: str) -> Token | None:
    return db.scalar(select(Token).where(Token.digest == _digest(secret), Token.revoked_at.is_(None)))


def revoke(db: Session, token_id: str) -> Token:
    token = get(db, Token, token_id)
    token.revoked_at = token.revoked_at or time.time()
    return token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
