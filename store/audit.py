"""The audit trail."""

from store.database import Page, Session, newest_first
from store.tables import AuditEntry


def listing(db: Session, page: Page, **equal: str | None) -> list[AuditEntry]:
    """Newest first. A filter that is None lets all through."""
    return page.of(db, newest_first(AuditEntry).filter_by(**{key: equal[key] for key in equal if equal[key]}))
