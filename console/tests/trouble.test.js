import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { assertUnbroken, becomes, endsWith, held, scenario, scrollBy, setHidden, soon, texts } from "./rig.js";
import { lines } from "./served.js";

scenario(
  "the server restarts under a following page, and no line is lost or doubled",
  async ({ served, page, visit }) => {
    const recorder = served.spawn("record", "s");
    let written = 0;
    const write = (count) => recorder.stdin.write(`${lines(written + 1, (written += count)).join("\n")}\n`);
    write(10);
    await visit("stream=s");
    await endsWith(page, "line 10");
    for (const signal of ["SIGKILL", "SIGTERM"]) {
      write(20);
      await served.stop(signal);
      write(20);
      await page.getByText("Reconnecting").waitFor();
      await served.serve();
      write(20);
      await endsWith(page, `line ${written}`);
      await page.getByText("Reconnecting").waitFor({ state: "detached" });
      assert.deepEqual(await held(page), lines(1, written));
    }
  },
);

scenario("a banner that goes and returns within one frame does not stop following", async ({ served, page, visit }) => {
  await served.client.append("s", lines(1, 70));
  await visit("stream=s");
  await endsWith(page, "line 70");
  await page.evaluate(async () => {
    const { Shell } = await import("./assets/console/src/shell.js");
    const [shell, timeline] = [new Shell({}), document.querySelector(".timeline")];
    document.querySelector(".trouble").replaceWith(shell.elements[1]);
    const top = timeline.scrollTop;
    shell.showTrouble(new Error());
    while (timeline.scrollTop === top) await new Promise(requestAnimationFrame);
    shell.showTrouble();
    timeline.getBoundingClientRect();
    shell.showTrouble(new Error());
  });
  await served.client.append("s", lines(71, 90));
  await endsWith(page, "line 90");
});

// On the page's own clock, which the test moves: so these are the page's waits, however slow the machine is.
scenario(
  "an outage is told, and is over, within 2 s; a hang is told within 15 s",
  async ({ served, context, page, visit }) => {
    await served.client.append("s", ["before"]);
    await context.clock.install();
    await visit("stream=s");
    const list = await context.newPage();
    await list.goto(`${served.url}#page=streams`);
    await endsWith(page, "before");
    await list.getByText("2 streams").waitFor();
    await context.clock.pauseAt((await page.evaluate(() => Date.now())) + 5000);

    const asking = new Set();
    let isHung = false;
    context.on("request", (request) => request.url().includes("/watch") || asking.add(request));
    for (const end of ["requestfinished", "requestfailed"]) context.on(end, (request) => asking.delete(request));
    const troubles = async () =>
      (await Promise.all([page, list].map((tab) => texts(tab, ".trouble strong")))).flat().length;
    async function within(ms, isSo) {
      for (let passed = 0; passed < ms && !(await isSo()); passed += 250) {
        await context.clock.runFor(250);
        await sleep(20);
        if (!isHung) await becomes(() => asking.size, 0);
      }
      return isSo();
    }

    for (const name of ["first", "second"]) {
      await served.stop("SIGKILL");
      assert.ok(await within(2000, async () => (await troubles()) === 2));
      await within(5000, () => false);
      served.call(["record", "s", "--label", `outage=${name}`], `${name}\n`);
      await served.serve();
      const isLabelled = async (tab) => (await texts(tab, ".label")).includes(`outage=${name}`);
      assert.ok(
        await within(2000, async () => (await troubles()) === 0 && (await isLabelled(page)) && isLabelled(list)),
      );
    }
    isHung = true;
    served.signal("SIGSTOP");
    assert.ok(await within(15_000, async () => (await troubles()) === 2));
    served.signal("SIGCONT");
    isHung = false;
    assert.ok(await within(2000, async () => (await troubles()) === 0));
    await context.clock.resume();
    await becomes(() => held(page), ["before", "first", "second"]);
  },
);

scenario(
  "eight tabs all load and keep up; hidden ones let go, and go on where they were",
  async ({ served, context, page, visit }) => {
    await served.client.append("s", lines(1, 5));
    await visit("stream=s");
    const tabs = [page];
    while (tabs.length < 8) {
      tabs.push(await context.newPage());
      await tabs.at(-1).goto(page.url());
      await endsWith(tabs.at(-1), "line 5");
    }
    await becomes(() => served.watches(), 3);
    await served.client.append("s", lines(6, 9));
    for (const tab of tabs) await endsWith(tab, "line 9");

    for (const tab of tabs) await setHidden(tab, true);
    await becomes(() => served.watches(), 0);
    await served.client.append("s", lines(10, 20));
    const [watch] = await Promise.all([page.waitForRequest("**/watch?*"), setHidden(page, false)]);
    assert.match(watch.url(), /cursor=/);
    await becomes(() => held(page), lines(1, 20));
    assert.deepEqual(await held(tabs[7]), lines(1, 9));
  },
);

scenario(
  "a follower that is far behind goes to the end, and the rest is a scroll away",
  async ({ served, page, visit }) => {
    await served.client.append("s", lines(1, 5));
    await visit("stream=s");
    await endsWith(page, "line 5");
    await setHidden(page, true);
    await served.client.append("s", lines(6, 20_000));
    const [restart] = await Promise.all([page.waitForRequest("**/records?*tail=0*"), setHidden(page, false)]);
    await restart.response();
    await endsWith(page, "line 20000");
    await soon(async () => {
      await scrollBy(page, -9999);
      assert.ok((await assertUnbroken(page))[0] < 19_500);
    });
    await assertUnbroken(page);
  },
);

scenario("a page whose code did not come says so, and a reload brings it", async ({ page, visit }) => {
  await page.route("**/across/usage.js", (route) => route.abort());
  await visit("page=usage");
  await page.getByText("This page could not be loaded").waitFor();
  await page.unrouteAll();
  await page.getByRole("button", { name: "Load it again" }).click();
  await page.getByText("No usage yet").waitFor();
});

scenario("429 and 503 are waited out, in words", async ({ served, page, visit }) => {
  await served.client.append("s", ["hello"]);
  for (const [status, code, detail] of [
    [429, "rate_limited", "too many requests"],
    [503, "overloaded", "too busy"],
  ]) {
    const refusal = { status, headers: { "retry-after": "1" }, json: { status, code, detail } };
    await page.route("**/v1/**", (route) => route.fulfill(refusal));
    await (status === 429 ? visit("stream=s") : page.reload());
    await soon(async () => assert.equal((await texts(page, ".trouble"))[0].toLowerCase(), `reconnecting ${detail}.`));
    await page.locator(".timeline[aria-busy=true]").getByText("Loading").waitFor();
    await page.unrouteAll();
    await endsWith(page, "hello");
    await becomes(() => texts(page, ".trouble"), [""]);
  }
});

scenario("a stream is waited for, and its deletion and its successor are told", async ({ served, page, visit }) => {
  await visit("stream=s");
  await page.getByText("No such stream").waitFor();
  await served.request("PATCH", "v1/streams/s", { labels: { a: "b" } });
  await page.getByText("No lines yet").waitFor();
  await served.client.append("s", ["old 1", "old 2"]);
  await endsWith(page, "old 2");
  await served.request("DELETE", "v1/streams/s?force=true");
  await page.locator(".absence").getByText("s was removed").waitFor();
  assert.deepEqual(await held(page), ["old 1", "old 2"]);
  await served.client.append("s", ["new 1"]);
  await soon(async () => assert.match((await held(page)).join("|"), /^Gap: [^|]+\|new 1$/));
  await page.locator(".absence").getByText("s was removed").waitFor({ state: "detached" });
  await becomes(async () => (await texts(page, ".last_lines .text")).join(), "new 1");
});

scenario("what retention took is a gap at the start, and a link to it says that it is gone", async ({ served, page, visit }) => {
  const noise = () =>
    Buffer.from(crypto.getRandomValues(new Uint32Array(24)))
      .join("")
      .padEnd(200, Math.random());
  served.call(
    ["record", "s", "--max-size", "1MiB"],
    `${lines(1, 40_000)
      .map((line) => `${line} ${noise()}`)
      .join("\n")}\n`,
  );
  await visit("stream=s&line=3");
  const { first_seq } = await served.client.stream("s");
  const gap = `Gap: ${(first_seq - 1).toLocaleString("en-US")} records were removed by retention`;
  await becomes(async () => (await held(page))[0], gap);
  await page.getByText("This line is gone").waitFor();
  assert.equal(await page.locator(".row.marked").count(), 0);
  await soon(async () => assert.ok((await held(page))[1].startsWith(`line ${first_seq} `)));
  assert.equal(await page.locator(".row.gap").count(), 1);
});

scenario(
  "a recorder's death is one gap, before and after a later writer stores it",
  async ({ served, page, visit }) => {
    const recorder = served.spawn("record", "s");
    recorder.stdin.write("before\n");
    await visit("stream=s");
    await endsWith(page, "before");
    recorder.kill("SIGKILL");
    const starts = async () => (await held(page)).map((text) => text.split(":")[0]);
    await becomes(starts, ["before", "Gap"]);
    await page.reload();
    await becomes(starts, ["before", "Gap"]);
    await page.getByText("The recording was interrupted here").waitFor();
    served.call(["record", "s"], "after\n");
    await becomes(starts, ["before", "Gap", "after"]);
  },
);

scenario(
  "a summary that has never been answered waits for the server like the rest",
  async ({ served, page, visit }) => {
    await served.client.append("s", ["hello"]);
    let failures = 0;
    await page.route(/summary\?|histogram\?/, (route) => (failures++ < 12 ? route.abort() : route.continue()));
    await visit("stream=s");
    await becomes(() => texts(page, ".last_lines .text"), ["hello"]);
    assert.deepEqual(await held(page), ["hello"]);
  },
);

scenario("odd times, and a failing chart or summary, leave the lines", async ({ served, page, visit }) => {
  await served.client.append("s", [{ text: "first", time: "0001-01-01T00:00:00Z" }]);
  await visit("stream=s");
  for (const day of ["9500-01-01", "9999-12-30"]) {
    await served.client.append("s", [{ text: day, time: `${day}T00:00:00Z` }]);
    await soon(async () => assert.ok((await texts(page, ".axis span")).at(-1).startsWith(day)));
  }

  const refusal = { status: 400, json: { status: 400, code: "parameter_invalid", detail: "no good" } };
  await page.route(/summary\?|histogram\?/, (route) => route.fulfill(refusal));
  await served.client.append("s", ["more"]);
  for (const part of ["chart", "summary"]) await page.getByText(`The ${part} cannot be read. No good.`).waitFor();
  await endsWith(page, "more");
  await page.unrouteAll();
  await served.client.append("s", ["last"]);
  await becomes(() => page.getByText("cannot be read").count(), 0);
});
