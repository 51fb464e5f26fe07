"""Sessions. Functions in `store` take one and never commit: the caller's `with` block is the transaction."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import URL, Connection, Engine, Select, create_engine, event, func, make_url, select
from sqlalchemy.orm import Session

from core.errors import NotFound
from core.settings import Settings
from cropward_robot.bundle import Bundle
from ingest.dataset import Manifest
from store.blobs import open_blobs
from store.outages import Patience
from store.tables import Table, Version

__all__ = ["Page", "Session", "Store", "get", "newest_first", "open_engine"]

Row = TypeVar("Row", bound=Table)

_WAIT_SECONDS = 60
_JOB_PATIENCE_SECONDS = 600
_WRITERS_LOCK, _MIRROR_LOCK = 0x63726F70, 0x63726F71


class Page(NamedTuple):
    offset: int
    limit: int

    def of(self, db: Session, query: Select[Row]) -> list[Row]:
        return list(db.scalars(query.offset(self.offset).limit(self.limit)))


def open_engine(settings: Settings) -> Engine:
    """A reader sees one snapshot. A writer takes the one lock first, so what it reads still holds when it writes."""
    return _postgresql(settings) if settings.scaled else _sqlite(settings)


def _postgresql(settings: Settings) -> Engine:
    engine = create_engine(
        make_url(settings.database_url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000},
        isolation_level="REPEATABLE READ",
        pool_pre_ping=True,
        max_overflow=45,
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("writing"):
            # A snapshot would date from before the lock. The server drops a writer that hangs while it holds it.
            connection.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                f"SET LOCAL idle_in_transaction_session_timeout = '{_WAIT_SECONDS // 2}s';"
                f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s';"
                f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
            )

    return engine


def _sqlite(settings: Settings) -> Engine:
    url = URL.create("sqlite", database=str(settings.database_path))
    engine = create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


class Store:
    def __init__(self, settings: Settings, job_folder: Path | None = None) -> None:
        """A job's store waits for a server that is away, and files from its `blobs.path` last as its folder does."""
        self.settings = settings
        self.patience = Patience(_JOB_PATIENCE_SECONDS if job_folder else 0)
        self.blobs = open_blobs(settings, job_folder, self.patience)
        self._waits = settings.scaled and job_folder is not None
        self._engine = open_engine(settings)

    def close(self) -> None:
        self._engine.dispose()

    def reading(self) -> Session:
        self._await_database()
        return Session(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        self._await_database()
        with Session(self._engine.execution_options(writing=True), expire_on_commit=False) as db, db.begin():
            yield db

    @contextmanager
    def mirroring(self) -> Iterator[bool]:
        """Whether this process is, for the block, the only one that writes to MLflow."""
        with self.reading() as db:
            yield not self.settings.scaled or bool(db.scalar(select(func.pg_try_advisory_xact_lock(_MIRROR_LOCK))))

    def _await_database(self) -> None:
        if self._waits:
            self.patience(lambda: self._engine.connect().close())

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
