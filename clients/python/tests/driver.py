"""Makes the calls of ../../scenarios.json, one from each line, with the `sync` or the `async` client."""

import asyncio
import dataclasses
import inspect
import json
import re
import sys
from base64 import b64decode, b64encode
from datetime import datetime

import tailspool

IS_ASYNC = sys.argv[1] == "async"


async def done(result):
    return await result if inspect.isawaitable(result) else result


def query(call):
    given = call.get("query", {})
    times = {key: datetime.fromisoformat(given[key]) for key in ("since", "until") if key in given}
    return {"from_seq" if key == "from" else key: value for key, value in given.items()} | times


def record(given):
    text = b64decode(given.pop("bytes")) if "bytes" in given else given.pop("text")
    given.pop("kind", None)
    if "time" in given:
        given["time"] = datetime.fromisoformat(given["time"])
    return tailspool.NewRecord(text, **given) if given else text


def plain(value):
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    if isinstance(value, bytes):
        return b64encode(value).decode()
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tailspool.Match):
        excerpt = dict(zip(("before", "match", "after"), value.excerpt, strict=True))
        return plain(value.record) | {"stream": value.stream, "excerpt": excerpt}
    if isinstance(value, tailspool.UsageRow):
        return fields | value.keys
    if isinstance(value, tailspool.Run):
        return fields | {"prompt": value.prompt and {"text": value.prompt}}
    if isinstance(value, tailspool.Record):
        return fields | {"kind": "event" if value.reason else "line", "bytes": value.raw}
    return {"kind": type(value).__name__.lower()} | fields


class Driver:
    client = watching = None

    async def connect(self, call):
        kind = tailspool.AsyncClient if IS_ASYNC else tailspool.Client
        self.client = kind(call["url"], call["token"], silence=call["silence"], retry_for=call["retry_for"])
        return {}

    async def list(self, _):
        return {"streams": await done(self.client.list())}

    async def stream(self, call):
        return await done(self.client.stream(call["stream"]))

    async def pages(self, call):
        pages = self.client.pages(call["stream"], **query(call))
        pages = [page async for page in pages] if IS_ASYNC else list(pages)
        items = [item for page in pages for item in page.items]
        return {"items": items, "pages": len(pages), "cursor": pages[-1].cursor}

    async def summary(self, call):
        return await done(self.client.summary(call["stream"], at=call.get("at")))

    async def ask(self, call):
        text = [call["text"]] if "text" in call else []
        pages = getattr(self.client, call["question"] + "_pages")(*text, **query(call))
        pages = [page async for page in pages] if IS_ASYNC else list(pages)
        return {"pages": pages, "cursor": pages[0].cursor}

    async def append(self, call):
        numbered = {key: call[key] for key in ("producer", "batch") if key in call}
        return await done(self.client.append(call["stream"], map(record, call["records"]), **numbered))

    async def watch(self, call):
        await self.end(self.watching)
        self.watching = self.client.watch(call["stream"], **query(call))
        return await self.take(call)

    async def take(self, call):
        watch = self.watching
        items = [await anext(watch) if IS_ASYNC else next(watch) for _ in range(call["count"])]
        return {"items": items, "cursor": watch.cursor}

    async def close(self, _):
        await self.end(self.watching)
        await self.end(self.client)
        return {}

    async def end(self, it):
        if it:
            await done(it.aclose() if IS_ASYNC else it.close())


async def main():
    driver = Driver()
    for line in sys.stdin.buffer:
        call = json.loads(line)
        try:
            answer = await getattr(driver, call["call"])(call)
        except tailspool.Error as error:
            answer = {
                "error": re.sub(r"\B(?=[A-Z])", "_", type(error).__name__).lower(),
                "message": str(error),
            }
        print(json.dumps(answer, default=plain), flush=True)


asyncio.run(main())
