"""Find the blobs that the database names, in any table, and collect the others.

Any SHA-256 in a row, or in a JSON blob that a row names, keeps that blob. It must also be there, unless its column
or key says that it is the hash or the name of something else.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from sqlalchemy import JSON, String, cast, func, or_, select

from core.errors import Conflict
from store import snapshots
from store.blobs import DIGEST, Blobs
from store.database import Session, Store
from store.tables import Job

GRACE_SECONDS = 3600

_SILENT_TABLES = {"audit", "receipts", "robots", "tokens"}
_PASSING_TABLES = {"parts"}
"""A running search drops these blobs itself."""
_JSON_STARTS = (b'{"', b"{\n", b'["', b"[{", b"[[", b"[\n")
_HASH_KEYS = {"digest", "digests", "sha256"}
_TEXT_KEYS = {"name", "model", "models", "queue", "source", "by", "label", "guess", "classes", "crops", "robots"}


class References(NamedTuple):
    needed: dict[str, str]
    """Each blob that must be there, with something that needs it."""
    kept: set[str]
    """Those, and every other digest that is named."""
    unreadable: set[str]
    """Blobs that may name others, but are missing or damaged."""


class Collected(NamedTuple):
    blobs: int
    bytes: int
    waiting: int


def find(db: Session, *places: Blobs) -> References:
    """A blob that names others is read from the first of the `places` that has it whole."""
    found = References({}, set(), set())
    manifests = set()

    def note(value: Any, owner: str, lasting: bool = True) -> None:
        for key, digest in _digests(value):
            found.kept.add(digest)
            if lasting and key not in _HASH_KEYS | _TEXT_KEYS:
                found.needed.setdefault(digest, f"the {key} of {owner}")
            if key == "manifest":
                manifests.add(digest)

    for table, row in _rows(db):
        owner = " ".join(filter(None, (table, row.get("model") or row.get("name"), row.get("id"))))
        note(row, owner, lasting=table not in _PASSING_TABLES)
    opened: set[str] = set()
    while unopened := found.needed.keys() - opened:
        for digest in sorted(unopened):
            opened.add(digest)
            content = next(filter(None, (_json_in(blobs, digest) for blobs in places)), None)
            note(content, found.needed[digest])
            if content is None and digest in manifests:
                found.unreadable.add(digest)
    return found


def is_named(db: Session, digest: str) -> bool:
    """Whether any row names this blob. What a user uploads may have the very bytes of a bundle or of another upload."""
    db.flush()
    return any(True for _ in _rows(db, digest))


def collect(store: Store, grace: float = GRACE_SECONDS, dry_run: bool = False) -> Collected:
    """Delete the blobs that nothing names. One that an upload or a job may be about to name is left for later."""
    with store.reading() as db:
        started = db.scalar(select(func.min(Job.started_at)).where(Job.state == "running"))
        before = min(time.time(), started or time.time()) - grace
        found = find(db, store.blobs)
    if found.unreadable:
        raise Conflict("A manifest is damaged, so it is not known which images are needed. Run `cropward doctor`.")
    count = size = waiting = 0
    for digest in [each.digest for each in store.blobs.listing() if each.digest not in found.kept]:
        if blob := store.blobs.stat(digest):  # Afresh, as the same content may just have been stored again.
            if blob.stored_at > before:
                waiting += 1
                continue
            count, size = count + 1, size + blob.size
            if not dry_run:
                store.blobs.delete(digest)
    return Collected(count, size, waiting)


def _rows(db: Session, holding: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    tables = snapshots.tables(db)
    for name in sorted(tables.keys() - _SILENT_TABLES, key=lambda name: (name != "versions", name)):
        columns = [column for column in tables[name].columns if isinstance(column.type, String | JSON)]
        query = select(*columns)
        if holding:
            query = query.where(or_(*(cast(column, String).contains(holding) for column in columns)))
        if name == "jobs":
            query = query.where(tables[name].c.state.not_in(["failed", "cancelled"]))
        with db.execute(query.execution_options(yield_per=1000)) as rows:
            yield from ((name, dict(row)) for row in rows.mappings())


def _digests(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        if DIGEST.fullmatch(value):
            yield key, value
    elif isinstance(value, list):
        for each in value:
            yield from _digests(each, key)
    elif isinstance(value, dict):
        if {"columns", "entries"} <= value.keys() and "pack" in value["columns"]:
            place = value["columns"].index("pack")
            value = {"pack": list({entry[place] for entry in value["entries"]})}
        for name, each in value.items():
            yield from _digests(name, "name")
            yield from _digests(each, key if key in _HASH_KEYS else name)


def _json_in(blobs: Blobs, digest: str) -> Any:
    """None unless it is there, whole, and JSON."""
    try:
        with closing(blobs.open(digest)) as stream:
            start = stream.read(2)
            content = start + stream.read() if start in _JSON_STARTS else b""
        return json.loads(content) if hashlib.sha256(content).hexdigest() == digest else None
    except (FileNotFoundError, ValueError, RecursionError):
        return None
