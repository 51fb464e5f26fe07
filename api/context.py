"""What routes ask for: the store, the broker, the roster, and a page of a list."""

from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import urlencode

from celery import Celery
from fastapi import Depends, Query, Request, Response

from api.roster import Roster
from store.database import Page, Store

Item = TypeVar("Item")


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _broker(request: Request) -> Celery:
    return request.app.state.broker


async def _roster(request: Request) -> Roster:
    return request.app.state.roster


class Pager:
    """Lists are bare arrays; a `Link` header names the next page."""

    def __init__(
        self,
        request: Request,
        response: Response,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> None:
        self._request, self._response, self._offset, self._limit = request, response, offset, limit

    def __call__(self, fetch: Callable[[Page], list[Item]]) -> list[Item]:
        items = fetch(Page(self._offset, self._limit + 1))
        if len(items) > self._limit:
            # The raw path is still escaped, as a header needs it to be.
            path = self._request.scope["raw_path"].decode("ascii")
            query = urlencode(
                {**self._request.query_params, "offset": self._offset + self._limit, "limit": self._limit}
            )
            url = self._request.base_url.replace(path=path, query=query)
            self._response.headers["Link"] = f'<{url}>; rel="next"'
        return items[: self._limit]


TheStore = Annotated[Store, Depends(_store)]
TheBroker = Annotated[Celery, Depends(_broker)]
TheRoster = Annotated[Roster, Depends(_roster)]
Paged = Annotated[Pager, Depends()]
