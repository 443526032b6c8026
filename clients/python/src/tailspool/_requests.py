"""Arguments to requests. Nothing here does I/O, so both clients share it."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from urllib.parse import quote, urlencode

from ._errors import InvalidInput
from ._values import NewRecord

STARTS = ("cursor", "from_seq", "since", "tail", "previous")
# A server hangs up on more, which would look like an outage.
MAX_BODY_BYTES = 16 << 20

Records = NewRecord | bytes | Iterable[str | bytes | NewRecord]


@dataclass(frozen=True)
class Request:
    target: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


def listing(labels: Mapping[str, str] | None, cursor: str | None) -> Request:
    return asking("streams", {"label": pairs(labels), "cursor": cursor})


def asking(route: str, query: Mapping[str, object]) -> Request:
    return Request(f"/v1/{route}{_query_string(query)}")


def pairs(labels: Mapping[str, str] | None) -> list[str]:
    return [f"{key}={value}" for key, value in (labels or {}).items()]


def reading(stream: str, route: str, query: Mapping[str, object]) -> Request:
    return Request(_path(stream) + route + _query_string(query))


def resumed(query: Mapping[str, object], cursor: str | None) -> dict[str, object]:
    """The same filters, from a cursor or from the oldest record."""
    return {key: value for key, value in query.items() if key not in STARTS} | {"cursor": cursor}


def appending(stream: str, records: Records, producer: str | None, batch: int | None) -> Request:
    if not re.fullmatch(r"[!-~]{1,200}", producer or "") or not isinstance(batch, int):
        raise InvalidInput("give both `producer`, of 1 to 200 visible ASCII characters, and `batch`")
    # A string is iterable too, and nobody means a record for each character.
    body = b"".join(map(_line, [records] if isinstance(records, str | bytes | NewRecord) else records))
    if not body:
        raise InvalidInput("there are no records to append")
    if len(body) > MAX_BODY_BYTES:
        raise InvalidInput("the batch is over 16 MiB as JSON; append fewer records at a time")
    headers = {
        "content-type": "application/x-ndjson",
        "tailspool-producer": str(producer),
        "tailspool-batch": str(batch),
    }
    return Request(_path(stream) + "/records", "POST", headers, body)


def _line(record: str | bytes | NewRecord) -> bytes:
    if isinstance(record, str | bytes):
        record = NewRecord(record)
    if not isinstance(record, NewRecord):
        raise InvalidInput(f"a record must be a str, bytes or NewRecord, not a {type(record).__name__}")
    try:
        # Only the text has a place for bytes that are not UTF-8.
        return _utf8(_json(record)).decode(errors="replace").encode() + b"\n"
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InvalidInput(f"a NewRecord has an invalid value: {error}") from error


def _json(record: NewRecord) -> str:
    line = {
        "kind": None if record.reason is None else "event",
        "reason": record.reason,
        "time": record.time and _text(record.time),
        "source": record.source,
        "level": record.level,
        "fields": {key: str(value) for key, value in record.fields.items()} or None,
        "content": record.content or None,
        **_text_or_bytes(record.text),
    }
    given = {key: value for key, value in line.items() if value is not None}
    return json.dumps(given, ensure_ascii=False, separators=(",", ":"))


def _text_or_bytes(text: str | bytes) -> dict[str, str]:
    raw = _utf8(text) if isinstance(text, str) else text
    try:
        return {"text": raw.decode()}
    except UnicodeDecodeError:
        return {"bytes": b64encode(raw).decode()}


def _utf8(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _path(stream: str) -> str:
    # In a URL these would name another route.
    if stream in ("", ".", ".."):
        raise InvalidInput(f"{stream!r} is not a valid stream name")
    return "/v1/streams/" + quote(_utf8(stream), safe="")


def _query_string(query: Mapping[str, object]) -> str:
    given = [
        ("from" if key == "from_seq" else key, _utf8(_text(_within_time(value))))
        for key, values in query.items()
        for value in (values if isinstance(values, Iterable) and not isinstance(values, str) else [values])
        if value is not None
    ]
    return "?" + urlencode(given) if given else ""


def _within_time(value: object) -> object:
    """`datetime.min` and `datetime.max` overflow in UTC."""
    if isinstance(value, datetime) and value.year in (MINYEAR, MAXYEAR):
        return datetime(value.year, 1, 1, tzinfo=UTC)
    return value


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    return json.dumps(value) if isinstance(value, bool) else str(value)
