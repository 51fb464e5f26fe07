"""What a poll needs, in memory: the tokens, the approvals in force, and what each robot last said that it holds.

A poll then costs no query and no thread, and never waits for a writer. A change that this process makes shows at
once, and one that another process makes within a second.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from store import fleet, releases, tokens
from store.database import Session, Store
from store.tables import Approval

Value = TypeVar("Value")

_FRESH_SECONDS = 1.0
_HEARD_EVERY = 30
"""Seconds. A poll that tells nothing new is written down no more often."""

log = logging.getLogger(__name__)


class Roster:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._known: dict[str | None, asyncio.Future[Any]] = {}
        self._until = 0.0
        self._noted: dict[tuple[str, str], fleet.Poll] = {}
        self._unwritten: dict[tuple[str, str], fleet.Poll] = {}
        self._writing = threading.Lock()

    def forget(self) -> None:
        self._known = {}

    async def holder(self, secret: str) -> tokens.Holder | None:
        digest = tokens.digest(secret)
        found = (await self._recent(None, tokens.live)).get(digest)
        return found or (await self._read(lambda db: tokens.live(db, digest))).get(digest)

    async def standing(self, model: str) -> list[Approval]:
        def read(db: Session) -> list[Approval]:
            releases.require_model(db, model)
            return list(releases.standing(db, model))

        return await self._recent(model, read)

    def note(self, poll: fleet.Poll) -> None:
        key = poll.name, poll.model
        last = self._noted.get(key)
        if last is None or last.bundle != poll.bundle or last.at < poll.at - _HEARD_EVERY:
            self._noted[key] = self._unwritten[key] = poll

    def write_notes(self) -> None:
        with self._writing:
            if polls := [self._unwritten.pop(key) for key in list(self._unwritten)]:
                try:
                    with self.store.writing() as db:
                        fleet.note_polls(db, polls)
                except Exception as error:  # The robots say it all again at their next poll.
                    self._noted = {}
                    log.warning("Could not note the robots' polls: %s", error)

    async def keep_writing_notes(self) -> None:
        while True:
            await asyncio.sleep(_FRESH_SECONDS)
            await asyncio.to_thread(self.write_notes)

    async def _recent(self, key: str | None, read: Callable[[Session], Value]) -> Value:
        if time.monotonic() > self._until:
            self._known, self._until = {}, time.monotonic() + _FRESH_SECONDS
        known = self._known
        if key not in known:
            known[key] = asyncio.ensure_future(self._read(read))
        return await asyncio.shield(known[key])

    async def _read(self, read: Callable[[Session], Value]) -> Value:
        def run() -> Value:
            with self.store.reading() as db:
                return read(db)

        return await asyncio.to_thread(run)  # Not the routes' threads, which slow uploads may all hold.
