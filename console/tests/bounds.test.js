// What makes the page quick and its memory flat. bench/console.py measures the seconds.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { busyLine, footprint, showsLine } from "./gauges.js";
import { assertUnbroken, endsWith, held, marks, scenario, soon } from "./rig.js";
import { lines } from "./served.js";

scenario("a million lines open from one page of them", async ({ served, page, visit }) => {
  served.call(["record", "s"], `${lines(1, 1_000_000).join("\n")}\n`);
  const [asked, sizes] = [[], []];
  page.on("request", (request) => asked.push(new URL(request.url()).pathname.split("/").at(-1)));
  // A busy browser may have let go of a body before it is asked for it.
  const sizeOf = (answer) => Number(answer.headers()["content-length"]);
  page.on("response", (answer) => answer.url().includes("/records") && sizes.push(sizeOf(answer)));
  // The lines must not wait for what reads the whole stream.
  await page.route(/summary\?|histogram\?/, () => {});
  const lastPage = new Promise((resolve) => page.route(/records\?.*before=/, resolve, { times: 1 }));
  await visit("stream=s");
  // Nor share the server with it. The status is asked for again a second after its first answer.
  await soon(() => assert.ok(asked.filter((route) => route === "s").length >= 2));
  const route = await lastPage;
  assert.ok(!asked.includes("summary") && !asked.includes("histogram"));
  await route.continue();
  await endsWith(page, "line 1000000");
  assert.equal(asked.filter((route) => route === "records").length, 2);
  assert.ok(sizes.reduce((sum, size) => sum + size) < 32_768, `${sizes}`);
  assert.ok((await held(page)).length <= 150);

  await visit("stream=s&line=500000");
  await marks(page, "line 500000");
  assert.ok(asked.filter((route) => route === "records").length <= 4);
  // How often the status and the token are asked for depends on how long this took.
  assert.ok(asked.filter((route) => !/^(s|token)$|\.(js|css|svg)$/.test(route)).length < 12, `${asked}`);

  await visit("stream=s&find=line 99");
  await page.getByText("11,111 matches", { exact: true }).waitFor();
  assert.ok((await held(page)).length <= 300);
});

scenario("memory stays flat under 2,000 lines a second", async ({ served, page, visit }) => {
  const recorder = served.spawn("record", "s");
  let written = 0;
  async function flood(seconds) {
    for (let ticks = 0; ticks < 20 * seconds; ticks++, await sleep(50)) {
      recorder.stdin.write(Array.from({ length: 100 }, () => busyLine(++written)).join(""));
      if (ticks % 20 === 19) assert.ok((await page.locator(".row").count()) <= 900);
    }
    await showsLine(page, written);
    await assertUnbroken(page);
    return footprint(page);
  }
  recorder.stdin.write(busyLine(++written));
  await visit("stream=s");
  await showsLine(page, 1);
  const [before, after] = [await flood(4), await flood(10)];
  // Keeping the 20,000 lines' texts alone would take twice this.
  assert.ok(after.heapBytes - before.heapBytes < 1_000_000, JSON.stringify({ before, after }));
  assert.ok(after.nodes < 10_000 && after.listeners < 300, JSON.stringify(after));
});

scenario("a line without end, and lines that say nothing, stay bounded", async ({ served, page, visit }) => {
  served.call(["record", "bar"], `${lines(1, 300_000).join("\r")}\n`);
  await visit("stream=bar");
  await page.getByText("Start of the stream").waitFor();
  assert.deepEqual(await held(page), ["line 300000"]);

  served.call(["record", "quiet"], '{"type":"stream_event","event":{"type":"ping"}}\n'.repeat(50_000));
  await visit("stream=quiet");
  await soon(async () => assert.ok((await page.locator(".row").getByTitle("Bookkeeping and repeats").count()) > 30));
  assert.ok(Number(await page.locator(".row").first().getAttribute("data-seq")) > 43_000);
});

scenario("a page that is left lets go of everything", async ({ served, page, visit }) => {
  await served.client.append("s", lines(1, 300));
  async function comeAndGo(times) {
    for (let left = times; left > 0; left--) {
      await visit("stream=s");
      await endsWith(page, "line 300");
      await visit("page=streams");
      await page.waitForFunction(() => document.querySelector(".name") !== null);
    }
    return footprint(page);
  }
  const [before, after] = [await comeAndGo(2), await comeAndGo(6)];
  assert.ok(
    after.nodes - before.nodes < 500 && after.listeners - before.listeners < 30,
    JSON.stringify({ before, after }),
  );
  await soon(async () => assert.equal(await served.watches(), 0));
});
