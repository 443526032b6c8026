"""The questions across runs, and their answers. What is not known, or is withheld from the token, is None."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict

from ._values import Record


class RunQuery(TypedDict, total=False):
    """Which runs. A run must pass every test, and any one value of a list. None is as good as absent."""

    streams: str | Sequence[str] | None
    """Globs with `*` and `?`."""
    labels: Mapping[str, str] | None
    since: datetime | str | None
    until: datetime | str | None
    agents: str | Sequence[str] | None
    outcomes: str | Sequence[str] | None
    failed: bool | None
    """Those that failed, timed out, gave up or were interrupted."""
    file: str | None
    """Those that changed it: an absolute path, or the last parts of one."""
    model: str | None
    repo: str | None
    failure: str | None
    """The `id` of a `FailureGroup`."""

    limit: int | None
    cursor: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Spent:
    """Tokens and cost."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False
    """Some of the cost is from a list of prices, and not from the agent."""
    unpriced_models: Sequence[str] = ()
    """The cost leaves them out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Run(Spent):
    """One `tailspool run`, one collected session or one container's life."""

    stream: str
    first_seq: int
    last_seq: int
    labels: Mapping[str, str]
    started: datetime | None = None
    duration_ms: int | None = None
    outcome: str | None = None
    cause: str | None = None
    exit_code: int | None = None
    attempts: int | None = None
    agent: str | None = None
    command: str | None = None
    prompt: str | None = None
    """The start of what the agent was asked first."""
    repo: str | None = None
    branch: str | None = None
    tool_calls: int | None = None
    failed_tool_calls: int | None = None
    partial: bool = False
    """The figures may be too low."""
    partial_reasons: Sequence[str] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Match:
    """A place where something was said."""

    stream: str
    record: Record
    excerpt: tuple[str, str, str]
    """As people see it: what comes before the match, the match, and what comes after."""
    run: tuple[str, int] | None = None
    """Of a match in a kept tool result, the `stream` and `first_seq` of the run that made it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class UsageRow(Spent):
    """What was spent under one value of each key."""

    keys: Mapping[str, str | None]
    runs: int


@dataclass(frozen=True, slots=True, kw_only=True)
class FailureGroup:
    """Failures that are alike. `stream` and `seq` are the latest."""

    id: str
    kind: Literal["cause", "error", "tool"]
    text: str
    runs: int
    count: int
    first_seen: datetime
    last_seen: datetime
    stream: str
    seq: int
    tool: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Coverage:
    """What an answer could not look at."""

    runs: int
    """How many were looked at."""
    runs_with_gaps: int
    removed_streams: int
    withheld_records: int
    unreadable_streams: int
    unread_streams: int
    """There was no time to read them. Asking again goes on with them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """What every page of an answer has."""

    cursor: str | None
    """Goes on after this page. The last has none."""
    coverage: Coverage


@dataclass(frozen=True, slots=True, kw_only=True)
class RunsPage(Answer):
    """Runs, newest first."""

    runs: Sequence[Run]


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchPage(Answer):
    """Matches, newest first, and the runs that hold them. It may be empty and still have a cursor."""

    matches: Sequence[Match]
    runs: Sequence[Run]


@dataclass(frozen=True, slots=True, kw_only=True)
class UsagePage(Answer):
    """Rows in order of time, and the total of all pages."""

    rows: Sequence[UsageRow]
    total: UsageRow


@dataclass(frozen=True, slots=True, kw_only=True)
class FailuresPage(Answer):
    """Groups, those of the most runs first."""

    failures: Sequence[FailureGroup]
