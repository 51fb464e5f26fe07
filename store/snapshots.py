"""Whole databases, by the tables that they have, so that one of an earlier release can be read too."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import JSON, MetaData, Table, bindparam, inspect, select, text

from store.database import Session

OF_PROCESSES = {"alembic_version", "secrets", "workers"}
"""Tables that belong to a set-up, and not to what users stored in it."""
_BATCH = 500


def tables(db: Session) -> dict[str, Table]:
    """Each after those that it refers to."""
    schema = MetaData()
    schema.reflect(db.connection())
    return {table.name: table for table in schema.sorted_tables if table.name not in OF_PROCESSES}


def revision(db: Session) -> str | None:
    migrated = inspect(db.connection()).has_table("alembic_version")
    return db.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None


def is_empty(db: Session) -> bool:
    return not any(db.execute(select(table).limit(1)).first() for table in tables(db).values())


def damage(db: Session) -> list[str]:
    """What SQLite finds wrong with its own file. PostgreSQL checks as it reads."""
    if db.get_bind().dialect.name != "sqlite":
        return []
    faults = [line for line in db.scalars(text("PRAGMA integrity_check")) if line != "ok"]
    return faults + [
        f"a row of {row[0]} names no row of {row[2]}" for row in db.execute(text("PRAGMA foreign_key_check"))
    ]


def copy_file(source: Path, target: Path) -> None:
    """One moment of a SQLite database that others may be writing, as a single file."""
    with closing(sqlite3.connect(source, timeout=60)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def copy_rows(source: Session, target: Session) -> None:
    """Between databases of one revision, each SQLite or PostgreSQL."""
    theirs = tables(source)
    for name, table in tables(target).items():
        for column in table.columns:
            if isinstance(column.type, JSON):
                column.type.none_as_null = True
        # A row may name a later one of its own table, so such links are made last.
        links = [key.parent.name for key in table.foreign_keys if key.column.table is table]
        rows = source.execute(select(theirs[name]).execution_options(yield_per=_BATCH)).mappings()
        for batch in rows.partitions():
            target.execute(table.insert(), [{**row, **dict.fromkeys(links)} for row in batch])
        for link in links:
            linked = select(theirs[name].c.id.label("row"), theirs[name].c[link]).where(
                theirs[name].c[link].is_not(None)
            )
            for batch in source.execute(linked).mappings().partitions(_BATCH):
                target.execute(table.update().where(table.c.id == bindparam("row")), list(map(dict, batch)))
