"""What the shared scenarios cannot say. crates/cli/tests/ecosystem starts the server and runs this."""

import asyncio
import itertools
import json
import math
import os
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from socketserver import StreamRequestHandler, ThreadingTCPServer

import httpx
import pytest
import tailspool

URL, TOKEN = os.environ["TAILSPOOL_SERVER"], os.environ["TAILSPOOL_TOKEN"]


@pytest.fixture
def client():
    with tailspool.Client(URL, TOKEN) as client:
        yield client


def texts(page):
    return [item.text for item in page.items]


def test_labels_choose_streams(client):
    for name in ("red", "blue"):
        client.append(name, "a string is one record")
        headers = {"authorization": f"Bearer {TOKEN}"}
        httpx.patch(f"{URL}/v1/streams/{name}", json={"labels": {"team": name}}, headers=headers)
    assert [(it.name, it.last_seq) for it in client.list({"team": "red"})] == [("red", 1)]


def test_a_page_goes_back(client):
    client.append("back", ["a", "b", "c"])
    last = client.page("back", tail=1, cursor=None)
    assert (texts(last), texts(client.page("back", before=last.older))) == (["c"], ["a", "b"])


def test_appends_that_overlap_are_each_stored(client):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: client.append("threads", ["same"]), range(24)))
    assert sorted(answer.first_seq for answer in answers) == list(range(1, 25))


def test_a_forked_child_is_another_producer(client):
    client.append("fork", ["first"])
    if not (child := os.fork()):
        try:
            client.append("fork", ["same"])
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert client.append("fork", ["same"]).last_seq == 3


def test_another_thread_ends_a_watch(client):
    client.append("closed", ["a"])
    watch, seen = client.watch("closed"), queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: [seen.put(item.text) for item in watch])
        assert seen.get(timeout=60) == "a"
        watch.close()
        assert len(reading.result(timeout=60)) == 1


def test_a_cancelled_wait_loses_nothing():
    async def main():
        async with tailspool.AsyncClient(URL, TOKEN) as client, client.watch("cancel") as watch:
            for text in "abc":
                await client.append("cancel", [text])
                assert (await anext(watch)).text == text
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(anext(watch), 0.05)

    asyncio.run(main())


def test_on_retry_can_give_up_on_a_missing_stream():
    def give_up(error, _pause):
        raise error

    with (
        tailspool.Client(URL, lambda: TOKEN, on_retry=give_up) as client,
        pytest.raises(tailspool.NotFound) as raised,
    ):
        next(client.watch("missing"))
    assert (raised.value.status, raised.value.code) == (404, "not_found")


@pytest.mark.parametrize(
    "call",
    [
        lambda _: tailspool.Client("localhost:7420", TOKEN),
        lambda _: tailspool.Client(URL.replace("//", f"//me:{TOKEN}@"), TOKEN),
        lambda _: tailspool.Client(URL, f"{TOKEN}\nmore"),
        lambda _: tailspool.Client(URL, None),
        lambda client: client.append("bad", [{"text": "a"}]),
        lambda client: client.append("bad", ["a"], batch=1),
        lambda client: client.append("bad", ["a" * (16 << 20)]),
        lambda client: client.page("bad", tial=1),
        lambda client: client.page("bad", grep="a" * 70_000),
    ],
)
def test_bad_input_is_named_without_the_token(client, call):
    with pytest.raises(tailspool.InvalidInput) as raised:
        call(client)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:99999", "http://:7420", "http://" + "a" * 64, "http://a..b"]
)
def test_an_impossible_address_is_refused_before_any_request(url):
    with pytest.raises(tailspool.InvalidInput):
        tailspool.Client(url, TOKEN)


def test_a_file_name_that_is_not_utf8_spoils_no_batch(client):
    name = os.fsdecode(b"caf\xe9")
    client.append("names", [tailspool.NewRecord(name, source=name, fields={name: name})])
    (record,) = client.page("names").items
    shown = "caf\ufffd"
    assert (record.raw, record.source, record.fields) == (b"caf\xe9", shown, {shown: shown})


def test_one_record_needs_no_list(client):
    client.append("one", tailspool.NewRecord("a", level="warn"))
    assert texts(client.page("one")) == ["a"]


@pytest.mark.parametrize("record", [None, tailspool.NewRecord(1), tailspool.NewRecord("a", source=b"a")])
def test_a_record_of_the_wrong_type_is_invalid_input(client, record):
    with pytest.raises(tailspool.InvalidInput):
        client.append("bad", [record])


def test_the_first_and_the_last_time_and_an_endless_timeout_bound_nothing():
    with tailspool.Client(URL, TOKEN, silence=math.inf, retry_for=math.inf) as client:
        client.append("ends", "a")
        assert texts(client.page("ends", since=datetime.min, until=datetime.max)) == ["a"]


def test_a_refusal_of_a_large_batch_is_heard():
    with tailspool.Client(URL, "wrong") as client, pytest.raises(tailspool.Denied):
        client.append("refused", ["a" * (15 << 20)])


def test_a_query_that_overflows_the_head_is_invalid_input(client):
    with pytest.raises(tailspool.InvalidInput):
        client.page("bad", grep="a" * 65_450)


@contextmanager
def answering(head, body=()):
    """The URL of something that is not a Tailspool server."""

    class Handler(StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            with suppress(OSError):
                self.wfile.writelines(itertools.chain([f"HTTP/1.1 {head}\r\n\r\n".encode()], body))

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever, 0.01)
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class Indexing:
    """A body that has the next of these counts of unread streams each time, and then stays at the last."""

    def __init__(self, unread):
        self.unread = itertools.chain(unread, itertools.repeat(unread[-1]))

    def __iter__(self):
        others = ("runs", "runs_with_gaps", "removed_streams", "withheld_records", "unreadable_streams")
        coverage = dict.fromkeys(others, 0) | {"unread_streams": next(self.unread)}
        yield json.dumps({"runs": [], "coverage": coverage}).encode()


@pytest.mark.parametrize("unread", [[3, 3, 1, 0], [3, 2]])
def test_a_server_that_is_indexing_is_asked_until_it_is_done_or_gets_no_further(unread):
    async def runs(url):
        async with tailspool.AsyncClient(url, TOKEN) as client:
            return await client.runs()

    for ask in (lambda url: tailspool.Client(url, TOKEN).runs(), lambda url: asyncio.run(runs(url))):
        with answering(
            "200 OK\r\nconnection: close\r\ncontent-type: application/json", Indexing(unread)
        ) as url:
            assert ask(url).coverage.unread_streams == unread[-1]


async def listing(url, **settings):
    async with tailspool.AsyncClient(url, TOKEN, **settings) as client:
        await client.list()


@pytest.mark.parametrize("status", ["200 OK", "404 Not Found"])
@pytest.mark.parametrize(
    "call",
    [
        lambda url: tailspool.Client(url, TOKEN).list(),
        lambda url: next(tailspool.Client(url, TOKEN).watch("s")),
        lambda url: asyncio.run(listing(url)),
    ],
)
def test_a_huge_foreign_answer_is_not_read_to_its_end(status, call):
    body = iter([b"[" * (1 << 20)] * 64)
    with answering(status, body) as url, pytest.raises(tailspool.Unsupported):
        call(url)
    assert list(body)


def test_deep_json_is_a_foreign_answer():
    with answering("200 OK", [b"[" * 100_000]) as url, pytest.raises(tailspool.Unsupported):
        tailspool.Client(url, TOKEN).list()


def test_a_proxys_limit_on_size_is_named():
    with answering("413 Too Large") as url, pytest.raises(tailspool.InvalidInput, match="too large"):
        tailspool.Client(url, TOKEN).list()


def test_a_call_does_not_wait_for_a_try_that_would_be_too_late():
    def paused(_error, pause):
        pytest.fail(f"it pauses for {pause} s")

    with answering("503 Busy\r\nretry-after: 50") as url, pytest.raises(tailspool.Unavailable) as raised:
        asyncio.run(listing(url, retry_for=40, on_retry=paused))
    assert raised.value.retry_after == 50
