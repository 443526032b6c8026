"""The client for asyncio. Its twin is in `_sync`; all that does no I/O is shared."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack

import httpx

from . import _answers, _questions, _requests
from ._errors import NotFound, Unavailable
from ._questions import Indexing, P, Question
from ._requests import Records, Request
from ._runs import FailuresPage, RunQuery, RunsPage, SearchPage, UsagePage
from ._session import Following, OnRetry, Session, Token
from ._values import Appended, Item, Page, Query, Stream

T = TypeVar("T")


class AsyncClient:
    """As `Client`, for the tasks of one event loop."""

    def __init__(
        self,
        url: str,
        token: Token,
        *,
        silence: float = 30,
        retry_for: float = 60,
        on_retry: OnRetry | None = None,
    ) -> None:
        self._session = Session(url, token, silence, retry_for, on_retry)
        self._http = httpx.AsyncClient(**self._session.http_settings())

    async def list(self, labels: Mapping[str, str] | None = None) -> Sequence[Stream]:
        """All streams that have these labels, in order of name."""
        streams, cursor = await self._call(_requests.listing(labels, None), _answers.listing)
        while cursor:
            more, cursor = await self._call(_requests.listing(labels, cursor), _answers.listing)
            streams += more
        return streams

    async def stream(self, name: str) -> Stream:
        """One stream."""
        return await self._call(_requests.reading(name, "", {}), _answers.stream)

    async def page(self, stream: str, *, before: str | None = None, **query: Unpack[Query]) -> Page:
        """One page. `before` takes another page's `older`, and goes back."""
        return await self._page(stream, {**query, "before": before})

    async def pages(self, stream: str, **query: Unpack[Query]) -> AsyncIterator[Page]:
        """The pages up to the stream's end. Only the last may be empty."""
        page = await self._page(stream, query)
        while page.more:
            if page.items:
                yield page
            page = await self._page(stream, _requests.resumed(query, page.cursor))
        yield page

    def watch(self, stream: str, **query: Unpack[Query]) -> "AsyncWatch":
        """What the stream holds, and then what is added. It connects when it is iterated."""
        return AsyncWatch(self._http, Following(self._session, stream, query))

    async def append(
        self, stream: str, records: Records, *, producer: str | None = None, batch: int | None = None
    ) -> Appended:
        """Stores the records once, however often they have to be sent. They are on disk when it returns.

        With a `producer` and a rising `batch`, the call itself may be repeated, also by another process.
        """
        with self._session.batch(producer, batch) as numbered:
            return await self._call(_requests.appending(stream, records, *numbered), _answers.appended)

    async def summary(
        self, stream: str, *, at: int | None = None, budget: int | None = None
    ) -> dict[str, Any]:
        """What `tailspool summary --json` prints of the last run, or of the one that holds the record `at`."""
        request = _requests.reading(stream, "/summary", {"at": at, "budget": budget})
        return await self._call(request, _answers.summary)

    async def runs(self, **query: Unpack[RunQuery]) -> RunsPage:
        """One page of the runs of all streams, newest first."""
        return await self._ask(_questions.runs(query))

    def runs_pages(self, **query: Unpack[RunQuery]) -> AsyncIterator[RunsPage]:
        """Every page of `runs`."""
        return self._ask_all(_questions.runs(query))

    async def search(self, text: str, *, regex: bool = False, **query: Unpack[RunQuery]) -> SearchPage:
        """One page of the places where these words were said, newest first."""
        return await self._ask(_questions.search(text, regex, query))

    def search_pages(
        self, text: str, *, regex: bool = False, **query: Unpack[RunQuery]
    ) -> AsyncIterator[SearchPage]:
        """Every page of `search`."""
        return self._ask_all(_questions.search(text, regex, query))

    async def usage(
        self, by: str | Sequence[str] = "day", *, tz: str | None = None, **query: Unpack[RunQuery]
    ) -> UsagePage:
        """One page of tokens and cost. Days begin in the zone `tz`, by default the server's."""
        return await self._ask(_questions.usage(by, tz, query))

    def usage_pages(
        self, by: str | Sequence[str] = "day", *, tz: str | None = None, **query: Unpack[RunQuery]
    ) -> AsyncIterator[UsagePage]:
        """Every page of `usage`."""
        return self._ask_all(_questions.usage(by, tz, query))

    async def failures(self, **query: Unpack[RunQuery]) -> FailuresPage:
        """One page of what goes wrong, the most widespread first."""
        return await self._ask(_questions.failures(query))

    def failures_pages(self, **query: Unpack[RunQuery]) -> AsyncIterator[FailuresPage]:
        """Every page of `failures`."""
        return self._ask_all(_questions.failures(query))

    async def aclose(self) -> None:
        """Closes its connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _page(self, stream: str, query: Mapping[str, object]) -> Page:
        return await self._call(_requests.reading(stream, "/records", query), _answers.page)

    async def _ask(self, question: Question[P], cursor: str | None = None) -> P:
        indexing = Indexing()
        while True:
            page = await self._call(question.request(cursor), question.convert)
            if not indexing.goes_on(page):
                return page

    async def _ask_all(self, question: Question[P]) -> AsyncIterator[P]:
        page = await self._ask(question)
        yield page
        while page.cursor:
            page = await self._ask(question, page.cursor)
            yield page

    async def _call(self, request: Request, convert: Callable[[Any], T]) -> T:
        started, failures = time.monotonic(), 0
        while True:
            try:
                with self._session.reaching():
                    response = await self._http.send(self._session.build(self._http, request), stream=True)
                    body = await _read(response)
                self._session.check(response, body)
                return _answers.parse(body, convert)
            except Unavailable as error:
                await asyncio.sleep(self._session.pause(error, failures, started))
                failures += 1


class AsyncWatch:
    """As `Watch`. Cancelling a wait for the next item, as a timeout does, loses nothing."""

    def __init__(self, http: httpx.AsyncClient, following: Following) -> None:
        self._http = http
        self._following = following
        self._response: httpx.Response | None = None
        self._chunks: AsyncIterator[bytes]
        self._is_closed = False
        self._not_before = 0.0

    @property
    def cursor(self) -> str | None:
        """Goes on exactly after the last item. There is one whenever a page has been used up."""
        return self._following.cursor

    async def aclose(self) -> None:
        """Ends the iteration. To stop a task that is waiting in it, cancel the task."""
        self._is_closed = True
        await self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        while not self._is_closed:
            if self._following.items:
                return self._following.items.popleft()
            try:
                await self._advance()
            except (Unavailable, NotFound) as error:
                self._not_before = time.monotonic() + self._following.pause(error)
        await self._disconnect()
        raise StopAsyncIteration

    async def _advance(self) -> None:
        following = self._following
        try:
            with following.session.reaching():
                if self._response is None:
                    await asyncio.sleep(max(0, self._not_before - time.monotonic()))
                    request = following.session.build(self._http, following.request())
                    self._response = await self._http.send(request, stream=True)
                    refusal = b"" if self._response.is_success else await _read(self._response)
                    following.check(self._response, refusal)
                    self._chunks = self._response.aiter_bytes()
                elif not following.take_page():
                    following.feed(await anext(self._chunks, None))
        except BaseException:
            await self._disconnect()
            raise

    async def _disconnect(self) -> None:
        response, self._response = self._response, None
        if response:
            await response.aclose()


async def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            _answers.gather(body, chunk)
    finally:
        await response.aclose()
    return bytes(body)
