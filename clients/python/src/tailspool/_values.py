"""What the clients take and give."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias, TypedDict

Level: TypeAlias = Literal["trace", "debug", "info", "warn", "error"]


class Query(TypedDict, total=False):
    """What to read: at most one start, any filters, and a page's size. None is as good as absent.

    A time is a `datetime`, RFC 3339, or a duration ago such as `"10m"`.
    """

    cursor: str | None
    from_seq: int | None
    since: datetime | str | None
    tail: int | None
    previous: bool | None

    until: datetime | str | None
    level: Level | None
    source: str | Sequence[str] | None
    grep: str | None
    context: int | None

    limit: int | None
    max_bytes: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """A line or an event."""

    seq: int
    time: datetime
    source: str
    text: str
    """Without a final newline. What is not UTF-8 has become U+FFFD."""
    raw: bytes | None
    """The exact bytes, if they are not UTF-8."""
    level: Level | None
    reason: str | None
    """What happened, if this is an event."""
    fields: Mapping[str, str]
    partial: bool
    """No newline followed the text."""
    continues: int | None
    """The `seq` of the part before, in a later part of a long line."""
    offset: int | None
    """Where in the record's bytes this piece starts, if a page had room for only a piece."""
    content: bool
    """It is conversation or tool output."""
    via: str | None
    """The token that appended it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """Records are missing here. No filter hides a gap; one that a writer stored has `seq` and `time`."""

    reason: str
    """`retention`, `damaged`, `interrupted`, `overflow`, `source_lost` or `replaced`."""
    lost: int | None
    """How many, if that is known."""
    text: str
    seq: int | None
    time: datetime | None


@dataclass(frozen=True, slots=True)
class Withheld:
    """Stands for records of content, which the token may not see."""

    count: int


Item: TypeAlias = Record | Gap | Withheld


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    """A bounded stretch of a stream, oldest first."""

    items: Sequence[Item]
    cursor: str
    """Goes on exactly after this page, also in another process."""
    more: bool
    """More can be read at once."""
    older: str | None
    """For `before`, if something lies before this page."""
    state: str
    """The stream's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Stream:
    """One stream, as `tailspool ls` shows it."""

    name: str
    state: str
    """`running`, `exited`, `interrupted` or `idle`."""
    exit_code: int | None
    restarts: int
    first_seq: int
    last_seq: int
    disk_bytes: int
    updated: datetime
    labels: Mapping[str, str]
    outcome: str | None = None
    """Of a run that has ended: `succeeded`, `failed`, `timed_out`, `stopped` or `gave_up`."""


@dataclass(frozen=True, slots=True)
class NewRecord:
    """A line to append or, with a `reason`, an event."""

    text: str | bytes
    _: KW_ONLY
    reason: str | None = None
    time: datetime | None = None
    source: str | None = None
    level: Level | None = None
    fields: Mapping[str, object] = field(default_factory=dict)
    content: bool = False


@dataclass(frozen=True, slots=True)
class Appended:
    """Where a batch was stored."""

    first_seq: int
    last_seq: int
