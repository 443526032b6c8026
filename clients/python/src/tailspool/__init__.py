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
from ._sync import Client, Watch
from ._values import Appended, Gap, Item, Level, NewRecord, Page, Query, Record, Stream, Withheld

__all__ = [
    "Appended",
    "AsyncClient",
    "AsyncWatch",
    "BatchConflict",
    "Client",
    "Denied",
    "Error",
    "Gap",
    "InvalidCursor",
    "InvalidInput",
    "Item",
    "Level",
    "NewRecord",
    "NotFound",
    "Page",
    "Query",
    "Record",
    "Stream",
    "Unavailable",
    "Unsupported",
    "Watch",
    "Withheld",
]
