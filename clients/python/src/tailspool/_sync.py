"""The client whose calls block. Its twin is in `_async`; all that does no I/O is shared."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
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


class Client:
    """A client of one server, for any number of threads.

    `token` may be a function, which is asked before each request. A connection that is quiet for
    `silence` seconds counts as broken. A call that fails on the way is tried again for `retry_for`
    seconds; `on_retry` is told the error and the pause before each try, and may raise to give up.
    """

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
        self._pools = {os.getpid(): httpx.Client(**self._session.http_settings())}

    @property
    def _http(self) -> httpx.Client:
        # On its parent's connections, a forked child could take the parent's answers.
        pid = os.getpid()
        return self._pools.get(pid) or self._pools.setdefault(
            pid, httpx.Client(**self._session.http_settings())
        )

    def list(self, labels: Mapping[str, str] | None = None) -> Sequence[Stream]:
        """All streams that have these labels, in order of name."""
        streams, cursor = self._call(_requests.listing(labels, None), _answers.listing)
        while cursor:
            more, cursor = self._call(_requests.listing(labels, cursor), _answers.listing)
            streams += more
        return streams

    def stream(self, name: str) -> Stream:
        """One stream."""
        return self._call(_requests.reading(name, "", {}), _answers.stream)

    def page(self, stream: str, *, before: str | None = None, **query: Unpack[Query]) -> Page:
        """One page. `before` takes another page's `older`, and goes back."""
        return self._page(stream, {**query, "before": before})

    def pages(self, stream: str, **query: Unpack[Query]) -> Iterator[Page]:
        """The pages up to the stream's end. Only the last may be empty."""
        page = self._page(stream, query)
        while page.more:
            if page.items:
                yield page
            page = self._page(stream, _requests.resumed(query, page.cursor))
        yield page

    def watch(self, stream: str, **query: Unpack[Query]) -> "Watch":
        """What the stream holds, and then what is added. It connects when it is iterated."""
        return Watch(self._http, Following(self._session, stream, query))

    def append(
        self, stream: str, records: Records, *, producer: str | None = None, batch: int | None = None
    ) -> Appended:
        """Stores the records once, however often they have to be sent. They are on disk when it returns.

        With a `producer` and a rising `batch`, the call itself may be repeated, also by another process.
        """
        with self._session.batch(producer, batch) as numbered:
            return self._call(_requests.appending(stream, records, *numbered), _answers.appended)

    def summary(self, stream: str, *, at: int | None = None, budget: int | None = None) -> dict[str, Any]:
        """What `tailspool summary --json` prints of the last run, or of the one that holds the record `at`."""
        request = _requests.reading(stream, "/summary", {"at": at, "budget": budget})
        return self._call(request, _answers.summary)

    def runs(self, **query: Unpack[RunQuery]) -> RunsPage:
        """One page of the runs of all streams, newest first."""
        return self._ask(_questions.runs(query))

    def runs_pages(self, **query: Unpack[RunQuery]) -> Iterator[RunsPage]:
        """Every page of `runs`."""
        return self._ask_all(_questions.runs(query))

    def search(self, text: str, *, regex: bool = False, **query: Unpack[RunQuery]) -> SearchPage:
        """One page of the places where these words were said, newest first."""
        return self._ask(_questions.search(text, regex, query))

    def search_pages(
        self, text: str, *, regex: bool = False, **query: Unpack[RunQuery]
    ) -> Iterator[SearchPage]:
        """Every page of `search`."""
        return self._ask_all(_questions.search(text, regex, query))

    def usage(
        self, by: str | Sequence[str] = "day", *, tz: str | None = None, **query: Unpack[RunQuery]
    ) -> UsagePage:
        """One page of tokens and cost. Days begin in the zone `tz`, by default the server's."""
        return self._ask(_questions.usage(by, tz, query))

    def usage_pages(
        self, by: str | Sequence[str] = "day", *, tz: str | None = None, **query: Unpack[RunQuery]
    ) -> Iterator[UsagePage]:
        """Every page of `usage`."""
        return self._ask_all(_questions.usage(by, tz, query))

    def failures(self, **query: Unpack[RunQuery]) -> FailuresPage:
        """One page of what goes wrong, the most widespread first."""
        return self._ask(_questions.failures(query))

    def failures_pages(self, **query: Unpack[RunQuery]) -> Iterator[FailuresPage]:
        """Every page of `failures`."""
        return self._ask_all(_questions.failures(query))

    def close(self) -> None:
        """Closes its connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _page(self, stream: str, query: Mapping[str, object]) -> Page:
        return self._call(_requests.reading(stream, "/records", query), _answers.page)

    def _ask(self, question: Question[P], cursor: str | None = None) -> P:
        indexing = Indexing()
        while True:
            page = self._call(question.request(cursor), question.convert)
            if not indexing.goes_on(page):
                return page

    def _ask_all(self, question: Question[P]) -> Iterator[P]:
        page = self._ask(question)
        yield page
        while page.cursor:
            page = self._ask(question, page.cursor)
            yield page

    def _call(self, request: Request, convert: Callable[[Any], T]) -> T:
        started, failures = time.monotonic(), 0
        while True:
            try:
                with self._session.reaching():
                    response = self._http.send(self._session.build(self._http, request), stream=True)
                    body = _read(response)
                self._session.check(response, body)
                return _answers.parse(body, convert)
            except Unavailable as error:
                time.sleep(self._session.pause(error, failures, started))
                failures += 1


class Watch:
    """A stream's items as they come, each once, from `Client.watch`.

    It reconnects for as long as it takes, and waits for a stream that does not exist. A refusal is
    raised.
    """

    def __init__(self, http: httpx.Client, following: Following) -> None:
        self._http = http
        self._following = following
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._closed = threading.Event()
        self._reading = threading.Lock()

    @property
    def cursor(self) -> str | None:
        """Goes on exactly after the last item. There is one whenever a page has been used up."""
        return self._following.cursor

    def close(self) -> None:
        """Ends the iteration, also if another thread is waiting in it."""
        self._closed.set()
        if self._reading.acquire(blocking=False):
            self._disconnect()
            self._reading.release()
        elif response := self._response:
            # Closing a socket would not wake its reader.
            with suppress(OSError):
                connection = response.extensions["network_stream"].get_extra_info("socket")
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        with self._reading:
            while not self._closed.is_set():
                if self._following.items:
                    return self._following.items.popleft()
                try:
                    self._advance()
                except (Unavailable, NotFound) as error:
                    if not self._closed.is_set():
                        self._closed.wait(self._following.pause(error))
            self._disconnect()
            raise StopIteration

    def _advance(self) -> None:
        following = self._following
        try:
            with following.session.reaching():
                if self._response is None:
                    request = following.session.build(self._http, following.request())
                    self._response = self._http.send(request, stream=True)
                    refusal = b"" if self._response.is_success else _read(self._response)
                    following.check(self._response, refusal)
                    self._chunks = self._response.iter_bytes()
                elif not following.take_page():
                    following.feed(next(self._chunks, None))
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        response, self._response = self._response, None
        if response:
            response.close()


def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            _answers.gather(body, chunk)
    finally:
        response.close()
    return bytes(body)
