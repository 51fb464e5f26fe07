"""Revocable tokens. Only a hash is stored; the secrets are random, so a plain one is enough."""

import hashlib
import secrets
import time
from typing import NamedTuple

from sqlalchemy import select

from store.database import Session, get
from store.tables import Token


class Holder(NamedTuple):
    name: str
    role: str
    id: str


def new_secret() -> str:
    return "cw_" + secrets.token_urlsafe(32)


def issue(db: Session, name: str, role: str) -> tuple[Token, str]:
    secret = new_secret()
    token = Token(name=name, role=role, digest=digest(secret))
    db.add(token)
    db.flush()
    return token, secret


def live(db: Session, only: str | None = None) -> dict[str, Holder]:
    """Those that are not revoked, by their digests."""
    query = select(Token.digest, Token.name, Token.role, Token.id).where(Token.revoked_at.is_(None))
    return {key: Holder(*rest) for key, *rest in db.execute(query.where(Token.digest == only) if only else query)}


def revoke(db: Session, token_id: str) -> Token:
    token = get(db, Token, token_id)
    token.revoked_at = token.revoked_at or time.time()
    return token


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
