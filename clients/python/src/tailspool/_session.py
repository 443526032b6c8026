"""What both clients know of their server, and when they try again. The token goes nowhere else."""

import os
import random
import re
import secrets
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any

import httpx

from . import _answers, _requests
from ._errors import Error, InvalidInput, NotFound, Unavailable, Unsupported
from ._requests import Request
from ._values import Item

FIRST_PAUSE = 0.05
LONGEST_PAUSE = 2.0
LONGEST_ASKED_PAUSE = 60.0
# A socket takes no endless timeout.
LONGEST_SILENCE = 1e6
# An address that has never answered is more likely misspelt than down.
FIRST_RETRIES = 3

Token = str | Callable[[], str]
OnRetry = Callable[[Error, float], object]


class Session:
    def __init__(
        self, url: str, token: Token, silence: float, retry_for: float, on_retry: OnRetry | None
    ) -> None:
        # The URL is not quoted, since it may hold a password.
        wrong = InvalidInput(
            "a server's URL must be like http://HOST:PORT or https://HOST, with no user and no query"
        )
        try:
            self._url = httpx.URL(url)
            # As the resolver will. It would take a port that is too high for a lower one.
            host, port = self._url.raw_host.decode().encode("idna"), self._url.port or 0
        except (httpx.InvalidURL, UnicodeError):
            raise wrong from None
        if not host or not 0 <= port <= 65535:
            raise wrong
        if not re.fullmatch(r"https?://[^/@?#]+(/[^?#]*)?", str(self._url)):
            raise wrong
        if not silence > 0:
            raise InvalidInput("`silence` must be more than zero")
        self._base = str(self._url).rstrip("/")
        self._token = token
        self._silence = min(silence, LONGEST_SILENCE)
        self._retry_for = retry_for
        self._on_retry = on_retry
        self._has_answered = False
        self._producers: dict[int, list[tuple[str, int]]] = {}
        if not callable(token):
            self._authorization()

    def http_settings(self) -> dict[str, Any]:
        is_local = self._url.host == "localhost"
        with suppress(ValueError):
            is_local = ip_address(self._url.host).is_loopback
        return {
            "timeout": self._silence,
            # Each watch holds a connection, and must not starve the other calls.
            "limits": httpx.Limits(max_connections=None),
            # The system's own authorities, which is where a company's are.
            "verify": ssl.create_default_context(),
            # A network's proxy would take a local name for its own machine.
            "trust_env": not is_local,
        }

    def _authorization(self) -> str:
        token = ((self._token() if callable(self._token) else self._token) or "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise InvalidInput("the token must be one word, as `tailspool token create` printed it")
        return f"Bearer {token}"

    def build(self, http: httpx.Client | httpx.AsyncClient, request: Request) -> httpx.Request:
        headers = {**request.headers, "authorization": self._authorization()}
        return http.build_request(
            request.method, self._base + request.target, headers=headers, content=request.body
        )

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns the network's errors into ours."""
        try:
            yield
        except httpx.InvalidURL as error:
            raise InvalidInput(f"cannot make that request: {error}") from error
        except (httpx.RequestError, ssl.SSLError) as error:
            cause = "it stopped responding" if isinstance(error, httpx.TimeoutException) else error
            raise Unavailable(f"cannot reach {self._base}: {str(cause) or 'the connection broke'}") from error

    def check(self, response: httpx.Response, body: bytes) -> None:
        self._has_answered = True
        if not response.is_success:
            raise _answers.refusal(response.status_code, body, response.headers.get("retry-after", ""))

    def pause(self, error: Error, failures: int, started: float | None) -> float:
        """Seconds until the next try, or raises the error. A watch has no `started`, and no end."""
        if not self._has_answered and failures >= FIRST_RETRIES:
            raise error
        asked = min(error.retry_after, LONGEST_ASKED_PAUSE)
        if started is not None and time.monotonic() + asked - started >= self._retry_for:
            raise error
        backoff = min(FIRST_PAUSE * 2.0 ** min(failures, 16), LONGEST_PAUSE)
        pause = asked + backoff * random.uniform(0.5, 1)
        if self._on_retry:
            self._on_retry(error, pause)
        return pause

    @contextmanager
    def batch(self, producer: str | None, batch: int | None) -> Iterator[tuple[str | None, int | None]]:
        """The caller's, or the next of one of our own producers.

        A producer's batches must arrive in order, so appends that overlap take one each, and a
        forked child takes none of its parent's.
        """
        if producer is not None or batch is not None:
            yield producer, batch
            return
        idle = self._producers.setdefault(os.getpid(), [])
        try:
            producer, last = idle.pop()
        except IndexError:
            producer, last = secrets.token_hex(16), 0
        try:
            yield producer, last + 1
        finally:
            idle.append((producer, last + 1))


class Following:
    """A watch's place, which outlives its connections."""

    def __init__(self, session: Session, stream: str, query: Mapping[str, Any]) -> None:
        self.session = session
        self.items: deque[Item] = deque()
        self._events = _answers.Events()
        self._stream = stream
        self._query = query
        self._failures = 0

    @property
    def cursor(self) -> str | None:
        return None if self.items else self._query.get("cursor")

    def request(self) -> Request:
        self._events = _answers.Events()
        return _requests.reading(self._stream, "/watch", self._query)

    def check(self, response: httpx.Response, refusal: bytes) -> None:
        self.session.check(response, refusal)
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise Unsupported(_answers.FOREIGN)

    def take_page(self) -> bool:
        """False if no whole page has come."""
        page = self._events.next_page()
        if page:
            self._query = _requests.resumed(self._query, page.cursor)
            self._failures = 0
            self.items.extend(page.items)
        return page is not None

    def feed(self, chunk: bytes | None) -> None:
        if chunk is None:
            raise Unavailable("the server ended the watch")
        self._events.feed(chunk)

    def pause(self, error: Unavailable | NotFound) -> float:
        if isinstance(error, NotFound) and self._query.get("tail") is not None:
            # All that it will hold is new.
            self._query = _requests.resumed(self._query, None)
        self._failures += 1
        return self.session.pause(error, self._failures - 1, None)
