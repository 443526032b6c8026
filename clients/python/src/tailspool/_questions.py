"""Each question across runs as its requests, and what to make of their answers. Nothing here does I/O."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Generic, TypeVar

from . import _answers, _requests
from ._runs import (
    Answer,
    Coverage,
    FailureGroup,
    FailuresPage,
    Match,
    Run,
    RunQuery,
    RunsPage,
    SearchPage,
    UsagePage,
    UsageRow,
)

T = TypeVar("T")
P = TypeVar("P", bound=Answer)

PARAMETERS = {"streams": "stream", "labels": "label", "agents": "agent", "outcomes": "outcome"}
TIMES = ("started", "first_seen", "last_seen")
# How often a server that is still indexing is asked again while it finishes no stream.
MAX_IDLE_ROUNDS = 15
USAGE_KEYS = ("hour", "day", "week", "model", "agent", "repo")


@dataclass(frozen=True)
class Question(Generic[P]):
    route: str
    query: RunQuery
    own: Mapping[str, object]
    convert: Callable[[Any], P]

    def request(self, cursor: str | None = None) -> _requests.Request:
        """For the page after `cursor`, or else the one that was asked for."""
        query = {**self.query, "labels": _requests.pairs(self.query.get("labels"))}
        named = {PARAMETERS.get(key, key): value for key, value in query.items()}
        return _requests.asking(self.route, {**named, **self.own, "cursor": cursor or query.get("cursor")})


class Indexing:
    """A server answers within seconds, with what it has read by then. So it is asked until it has read all."""

    def __init__(self) -> None:
        self._least_unread = math.inf
        self._idle_rounds = 0

    def goes_on(self, page: Answer) -> bool:
        unread = page.coverage.unread_streams
        self._idle_rounds = 0 if unread < self._least_unread else self._idle_rounds + 1
        self._least_unread = min(self._least_unread, unread)
        return unread > 0 and self._idle_rounds < MAX_IDLE_ROUNDS


def runs(query: RunQuery) -> Question[RunsPage]:
    return Question("runs", query, {}, lambda it: _page(RunsPage, it, runs=[*map(_run, it["runs"])]))


def search(text: str, regex: bool, query: RunQuery) -> Question[SearchPage]:
    def convert(it: Any) -> SearchPage:
        return _page(SearchPage, it, matches=[*map(_match, it["matches"])], runs=[*map(_run, it["runs"])])

    return Question("search", query, {"q": text, "regex": regex or None}, convert)


def usage(by: str | Sequence[str], tz: str | None, query: RunQuery) -> Question[UsagePage]:
    def convert(it: Any) -> UsagePage:
        return _page(UsagePage, it, rows=[*map(_row, it["rows"])], total=_row(it["total"]))

    return Question("usage", query, {"by": by, "tz": tz}, convert)


def failures(query: RunQuery) -> Question[FailuresPage]:
    def convert(it: Any) -> FailuresPage:
        return _page(FailuresPage, it, failures=[_made(FailureGroup, group) for group in it["failures"]])

    return Question("failures", query, {}, convert)


def _made(kind: type[T], it: Any, **others: object) -> T:
    """From the keys that it has fields for."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    known = {key: datetime.fromisoformat(it[key]) if key in TIMES else it[key] for key in names & it.keys()}
    return kind(**known | others)


def _page(kind: type[P], it: Any, **items: object) -> P:
    return _made(kind, {}, cursor=it.get("cursor"), coverage=_made(Coverage, it["coverage"]), **items)


def _run(it: Any) -> Run:
    return _made(Run, it, prompt=it.get("prompt", {}).get("text"))


def _match(it: Any) -> Match:
    excerpt = it["excerpt"]
    parts = (excerpt["before"], excerpt["match"], excerpt["after"])
    run = (it["run"]["stream"], it["run"]["first_seq"]) if "run" in it else None
    return Match(stream=it["stream"], record=_answers.record(it), excerpt=parts, run=run)


def _row(it: Any) -> UsageRow:
    keys = {key: value for key, value in it.items() if key in USAGE_KEYS or key.startswith("label:")}
    return _made(UsageRow, it, keys=keys)
