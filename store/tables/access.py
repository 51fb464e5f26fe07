"""Who may call."""

from sqlalchemy.orm import Mapped, mapped_column

from store.tables.base import Table


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[float | None]
