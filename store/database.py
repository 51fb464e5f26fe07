"""Sessions. Functions in `store` take one and never commit: the caller's `with` block is the transaction."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import URL, Connection, Engine, Select, create_engine, event, select
from sqlalchemy.orm import Session

from core.errors import NotFound
from core.settings import Settings
from cropward_robot.bundle import Bundle
from ingest.dataset import Manifest
from store.blobs import Blobs
from store.tables import Table, Version

__all__ = ["Page", "Session", "Store", "get", "newest_first", "open_engine"]

Row = TypeVar("Row", bound=Table)


class Page(NamedTuple):
    offset: int
    limit: int

    def of(self, db: Session, query: Select[Row]) -> list[Row]:
        return list(db.scalars(query.offset(self.offset).limit(self.limit)))


def open_engine(settings: Settings) -> Engine:
    url = URL.create("sqlite", database=str(settings.database_path))
    engine = create_engine(url, connect_args={"timeout": 60}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer takes the lock first, so what it reads still holds when it writes.
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.blobs = Blobs(settings.blobs, settings.scratch)
        self._engine = open_engine(settings)

    def reading(self) -> Session:
        return Session(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with Session(self._engine.execution_options(writing=True), expire_on_commit=False) as db, db.begin():
            yield db

    def manifest(self, digest: str) -> Manifest:
        return Manifest.parse(self.blobs.read(digest))

    def bundle(self, version: Version) -> Bundle:
        return Bundle.parse(self.blobs.read(version.bundle))

    def await_mirror(self, pending: Callable[[Session], bool], seconds: float) -> None:
        """Give MLflow a moment to catch up, so that it usually agrees with the answer that follows."""
        end = time.monotonic() + seconds
        while self.settings.mlflow_url and time.monotonic() < end:
            with self.reading() as db:
                if not pending(db):
                    return
            time.sleep(0.05)


def get(db: Session, table: type[Row], row_id: str) -> Row:
    row = db.get(table, row_id)
    if row is None:
        raise NotFound(f"There is no {table.__name__.lower()} with the id {row_id!r}.")
    return row


def newest_first(table: type[Row]) -> Select[Row]:
    return select(table).order_by(table.created_at.desc(), table.id)
