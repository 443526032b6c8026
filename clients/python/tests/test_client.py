"""What the shared scenarios cannot say. crates/cli/tests/ecosystem starts the server and runs this."""

import asyncio
import os
import queue
from concurrent.futures import ThreadPoolExecutor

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
