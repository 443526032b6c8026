// What the shared scenarios cannot say. crates/cli/tests/ecosystem starts the server and runs this.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Client } from "tailspool";

const { TAILSPOOL_SERVER: url, TAILSPOOL_TOKEN: token } = process.env;
const client = new Client(url, token);
const texts = (page) => page.items.map((item) => item.text);

function label(name, report) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return fetch(`${url}/v1/streams/${name}`, { method: "PATCH", headers, body: JSON.stringify(report) });
}

test("labels choose streams", async () => {
  for (const name of ["red", "blue"]) {
    await client.append(name, "a string is one record");
    await label(name, { labels: { team: name } });
  }
  const streams = await client.list({ labels: { team: "red" } });
  assert.deepEqual(streams.map(({ name, last_seq }) => [name, last_seq]), [["red", 1]]);
});

test("a page goes back, and a Date is a time", async () => {
  await client.append("back", [{ text: "a", time: new Date(1000) }, "b", "c"]);
  const last = await client.page("back", { tail: 1 });
  assert.deepEqual(texts(await client.page("back", { before: last.older })), ["a", "b"]);
  assert.deepEqual(texts(await client.page("back", { until: new Date(2000) })), ["a"]);
});

test("a server that is indexing is asked until it is done, or gets no further", async (t) => {
  let unread;
  const server = createServer((_, response) => {
    const coverage = { unread_streams: unread.length > 1 ? unread.shift() : unread[0] };
    response.setHeader("content-type", "application/json").end(JSON.stringify({ runs: [], coverage }));
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const left = async (answers, options) => {
    unread = answers;
    const page = await new Client(`http://127.0.0.1:${server.address().port}`, token, options).runs();
    return page.coverage.unread_streams;
  };
  assert.equal(await left([3, 3, 1, 0]), 0);
  assert.equal(await left([3, 2]), 2);
  assert.equal(await left([3, 0], { partialAnswers: true }), 3);
});

test("appends that overlap are each stored", async () => {
  const answers = await Promise.all(Array.from({ length: 12 }, () => client.append("many", ["same"])));
  assert.equal(new Set(answers.map((answer) => answer.first_seq)).size, 12);
});

test("a second loop goes on where the first was left", async () => {
  await client.append("loops", ["a", "b"]);
  const [watch, seen] = [client.watch("loops"), []];
  for (const next of ["c", "d", "e", "f"]) {
    for await (const item of watch) {
      seen.push(item.text);
      break;
    }
    await client.append("loops", [next]);
  }
  assert.deepEqual(seen, ["a", "b", "c", "d"]);
});

test("a watch's pages tell the state, until a signal ends it", async () => {
  await client.append("state", ["a"]);
  const stop = new AbortController();
  const pages = client.watch("state", { signal: stop.signal }).pages();
  assert.deepEqual(texts((await pages.next()).value), ["a"]);
  await label("state", { state: "exited", exit_code: 0 });
  while ((await pages.next()).value.state !== "exited");
  const waiting = pages.next();
  stop.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
});

test("onRetry can give up on a missing stream", async () => {
  const onRetry = (error) => {
    throw error;
  };
  const pages = new Client(url, async () => token, { onRetry }).watch("missing").pages();
  await assert.rejects(pages.next(), { kind: "not_found", status: 404, code: "not_found" });
});

test("bad input is named without the token", async () => {
  for (const call of [
    () => new Client("localhost:7420", token),
    () => new Client(url.replace("//", `//me:${token}@`), token),
    () => new Client(url, `${token}\nmore`),
    () => new Client(url),
    () => client.append("bad", [null]),
    () => client.append("bad", ["a"], { batch: 1 }),
    () => client.append("bad", ["a".repeat(16 << 20)]),
    () => client.page("bad", { tial: 1 }),
    () => client.page("\ud800"),
  ]) {
    await assert.rejects(
      async () => call(),
      (error) => error.kind === "invalid_input" && !error.message.includes(token),
    );
  }
});
