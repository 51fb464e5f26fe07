"""One transaction round code that would make several."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from store.database import Session, Store


class Joined(Store):
    """A view of a store. Its first `writing` block takes the lock, and all of them are committed together."""

    def __init__(self, store: Store, stack: ExitStack, on_lock: Callable[[Session], None]) -> None:
        vars(self).update(vars(store))
        self._store, self._stack, self._on_lock = store, stack, on_lock
        self.db: Session | None = None
        """None while nothing has been written."""

    def reading(self) -> Session:
        if self.db is None:
            return self._store.reading()
        return Session(self.db.connection(), join_transaction_mode="rollback_only")

    @contextmanager
    def writing(self) -> Iterator[Session]:
        if self.db is None:
            self.db = self._stack.enter_context(self._store.writing())
            self._on_lock(self.db)
        with self.db.begin_nested():
            yield self.db

    def await_mirror(self, pending: Callable[[Session], bool], seconds: float) -> None:
        assert self.db is not None
        self.db.info.setdefault("after_commit", []).append(partial(self._store.await_mirror, pending, seconds))


@contextmanager
def joined(store: Store, on_lock: Callable[[Session], None], on_commit: Callable[[], None]) -> Iterator[Joined]:
    with ExitStack() as stack:
        view = Joined(store, stack, on_lock)
        yield view
    if view.db is not None:
        on_commit()
        for step in view.db.info.pop("after_commit", ()):
            step()
