"""Answers to values and errors. Keys that a newer server adds are ignored."""

import json
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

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
from ._values import Appended, Gap, Item, Page, Record, Stream, Withheld

T = TypeVar("T")

# Twice the most that a page takes.
MAX_ANSWER_BYTES = 1 << 20
FOREIGN = "the response is not from a Tailspool server; check the URL"
TOO_LARGE = (413, 414, 431)
BY_CODE = {"not_found": NotFound, "cursor_invalid": InvalidCursor, "batch_conflict": BatchConflict}


def gather(body: bytearray, chunk: bytes) -> None:
    body += chunk
    if len(body) > MAX_ANSWER_BYTES:
        raise Unsupported(FOREIGN)


def parse(body: bytes, convert: Callable[[Any], T]) -> T:
    try:
        return convert(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unsupported(FOREIGN) from error


def refusal(status: int | None, body: bytes, retry_after: str = "") -> Error:
    try:
        status, code, detail = parse(body, lambda it: (int(it["status"]), str(it["code"]), str(it["detail"])))
    except Unsupported:
        if status in TOO_LARGE:
            detail = f"status {status}: the request is too large for the server, or for a proxy before it"
            return InvalidInput(detail, status=status)
        code, detail = None, f"status {status}: {FOREIGN}"
    kind: type[Error]
    if status is None or status in (408, 429) or status >= 500:
        kind = Unavailable
    elif status in (401, 403):
        kind = Denied
    else:
        kind = BY_CODE.get(code, InvalidInput) if code else Unsupported
    return kind(detail, status=status, code=code, retry_after=_seconds(retry_after))


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdecimal():
            return int(retry_after)
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return 0


class Events:
    """Splits server-sent events. It works on bytes, since text has line breaks that they do not."""

    def __init__(self) -> None:
        self._unread = b""
        self._name = b""

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk

    def next_page(self) -> Page | None:
        """If a whole one has come. A server sends each on one line."""
        while b"\n" in self._unread:
            line, _, self._unread = self._unread.partition(b"\n")
            key, _, value = line.partition(b":")
            if key == b"event":
                self._name = value.strip()
            elif key == b"data" and self._name == b"page":
                return parse(value, page)
            elif key == b"data" and self._name == b"problem":
                raise refusal(None, value)
        if len(self._unread) > MAX_ANSWER_BYTES:
            raise Unsupported(FOREIGN)
        return None


def page(it: Any) -> Page:
    items = [_item(item) for item in it["records"]]
    return Page(items=items, cursor=it["cursor"], more=it["more"], older=it.get("older"), state=it["state"])


def _item(it: Any) -> Item:
    if it["kind"] == "withheld":
        return Withheld(it["count"])
    if it["kind"] == "gap":
        return Gap(
            reason=it["reason"],
            lost=it.get("lost"),
            text=it.get("text", ""),
            seq=it.get("seq"),
            time=datetime.fromisoformat(it["time"]) if "time" in it else None,
        )
    return record(it)


def record(it: Any) -> Record:
    return Record(
        seq=it["seq"],
        time=datetime.fromisoformat(it["time"]),
        source=it.get("source", ""),
        text=it.get("text", ""),
        raw=b64decode(it["bytes"]) if "bytes" in it else None,
        level=it.get("level"),
        reason=it.get("reason"),
        fields=it.get("fields", {}),
        partial=it.get("partial", False),
        continues=it.get("continues"),
        offset=it.get("offset"),
        content=it.get("content", False),
        via=it.get("via"),
    )


def stream(it: Any) -> Stream:
    return Stream(
        name=it["name"],
        state=it["state"],
        exit_code=it.get("exit_code"),
        outcome=it.get("outcome"),
        restarts=it["restarts"],
        first_seq=it["first_seq"],
        last_seq=it["last_seq"],
        disk_bytes=it["disk_bytes"],
        updated=datetime.fromisoformat(it["updated"]),
        labels=it["labels"],
    )


def summary(it: Any) -> dict[str, Any]:
    return {**it, "last_seq": int(it["last_seq"])}


def listing(it: Any) -> tuple[list[Stream], str | None]:
    return [stream(entry) for entry in it["streams"]], it.get("cursor")


def appended(it: Any) -> Appended:
    return Appended(it["first_seq"], it["last_seq"])
