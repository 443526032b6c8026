"""Read, watch and append to the streams of a Tailspool server, with `Client` or `AsyncClient`."""

from ._async import AsyncClient, AsyncWatch
from ._errors import (
    BatchConflict,
    Denied,
    Error,
    InvalidCursor,
    InvalidInput,
    NotFound,
    Unavailable,
    Unsupported,
)
from ._runs import (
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
from ._sync import Client, Watch
from ._values import Appended, Gap, Item, Level, NewRecord, Page, Query, Record, Stream, Withheld

__all__ = [
    "Appended",
    "AsyncClient",
    "AsyncWatch",
    "BatchConflict",
    "Client",
    "Coverage",
    "Denied",
    "Error",
    "FailureGroup",
    "FailuresPage",
    "Gap",
    "InvalidCursor",
    "InvalidInput",
    "Item",
    "Level",
    "Match",
    "NewRecord",
    "NotFound",
    "Page",
    "Query",
    "Record",
    "Run",
    "RunQuery",
    "RunsPage",
    "SearchPage",
    "Stream",
    "Unavailable",
    "Unsupported",
    "UsagePage",
    "UsageRow",
    "Watch",
    "Withheld",
]
