"""Who may call, and what they did."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from store.tables.base import Table


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[float | None]


class AuditEntry(Table):
    """A change that a caller made. It is written in the change's own transaction, and never altered."""

    __tablename__ = "audit"

    by: Mapped[str] = mapped_column(index=True)
    role: Mapped[str]
    token_id: Mapped[str | None]
    address: Mapped[str | None]
    action: Mapped[str] = mapped_column(index=True)
    path: Mapped[str]
    request: Mapped[dict[str, Any]]
    result: Mapped[dict[str, Any]]


class Receipt(Table):
    """The answer to a request that had an `Idempotency-Key`. Its `id` comes of the key and the caller's token."""

    __tablename__ = "receipts"

    sealed: Mapped[bytes]
