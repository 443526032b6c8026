import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import {
  assertUnbroken,
  becomes,
  endsWith,
  held,
  inSight,
  isFollowing,
  marks,
  scenario,
  scrollBy,
  soon,
  texts,
} from "./rig.js";
import { lines } from "./served.js";

/** A second apart from 10:00:01. Each thousandth is an error of another source. */
function timed(count) {
  return lines(1, count).map((text, index) => ({
    text,
    time: new Date(Date.UTC(2026, 2, 4, 10, 0, index + 1)),
    ...((index + 1) % 1000 === 0 ? { level: "error", source: "db" } : { source: "app" }),
  }));
}

scenario("it follows, pauses by key or by scrolling up, and goes on at the end", async ({ served, page, visit }) => {
  await served.client.append("s", lines(1, 100));
  await visit("stream=s");
  await endsWith(page, "line 100");
  await served.client.append("s", lines(101, 110));
  await endsWith(page, "line 110");
  let last = 110;
  for (const [pause, resume] of [
    [() => page.keyboard.press("f"), () => page.keyboard.press("f")],
    [() => page.mouse.move(500, 500).then(() => page.mouse.wheel(0, -200)), () => page.locator(".to-end").click()],
    [() => scrollBy(page, -100), () => scrollBy(page, 9999)],
  ]) {
    await pause();
    await isFollowing(page, false);
    await becomes(() => served.watches(), 0);
    await served.client.append("s", lines(last + 1, (last += 20)));
    await becomes(async () => (await held(page)).at(-1), `line ${last}`);
    assert.ok(!(await inSight(page)).includes(`line ${last - 10}`));
    await resume();
    await isFollowing(page, true);
    await endsWith(page, `line ${last}`);
    await assertUnbroken(page);
  }
  assert.equal(page.url(), `${served.url}#stream=s`);
});

scenario("scrolling has no end either way, holds few rows, and never jumps", async ({ served, page, visit }) => {
  await served.client.append(
    "s",
    lines(1, 1500).map((text, index) => text + " wide".repeat(index % 7 === 0 ? 60 : 0)),
  );
  await visit("stream=s");
  await endsWith(page, "line 1500");
  for (const [step, goal] of [
    [-1500, 1],
    [1500, 1500],
  ]) {
    for (let numbers = []; !numbers.includes(goal);) {
      const drift = await page.evaluate(async (step) => {
        const timeline = document.querySelector(".timeline");
        timeline.scrollBy(0, step);
        const { top } = timeline.getBoundingClientRect();
        const row = [...document.querySelectorAll(".row")].find((row) => row.getBoundingClientRect().top > top + 50);
        const place = () => row.getBoundingClientRect().top - timeline.getBoundingClientRect().top;
        const before = place();
        for (let frames = 0; frames < 5; frames++) await new Promise(requestAnimationFrame);
        return Math.abs(place() - before);
      }, step);
      assert.ok(drift <= 1, `a row moved by ${drift}`);
      numbers = await assertUnbroken(page);
      assert.ok(numbers.length <= 600);
    }
    await page.locator(".outcome, .sections section").first().waitFor();
  }
});

scenario(
  "it jumps to the start, a time and each error, and back and forward retrace it",
  async ({ served, page, visit }) => {
    await served.client.append("s", timed(3500));
    await visit("stream=s");
    await endsWith(page, "line 3500");
    await page.keyboard.press("g");
    await becomes(async () => (await inSight(page))[0], "line 1");
    for (const [key, line] of [
      ["e", 1000],
      ["e", 2000],
      ["e", 3000],
      ["e", 1000],
      ["E", 3000],
      ["E", 2000],
    ]) {
      await page.keyboard.press(key);
      await marks(page, `line ${line}`);
    }
    await page.keyboard.press("t");
    await page.keyboard.type("soon\n");
    await page.getByText("Write 10:15").waitFor();
    await page.getByRole("textbox", { name: "Time" }).fill("10:20:30");
    await page.keyboard.press("Enter");
    await marks(page, "line 1230");
    await page.goBack();
    await marks(page, "line 2000");
    await page.goForward();
    await marks(page, "line 1230");
    await page.keyboard.press("G");
    await endsWith(page, "line 3500");
    await isFollowing(page, true);
  },
);

scenario("a time may be so long ago, and one that cannot be is refused", async ({ served, page, visit }) => {
  await served.client.append("s", timed(3500));
  await page.clock.setFixedTime("2026-03-04T11:40:00Z");
  await visit("stream=s");
  await endsWith(page, "line 3500");
  const ask = async (time) => {
    await page.getByRole("textbox", { name: "Time" }).fill(time);
    await page.keyboard.press("Enter");
  };
  for (const [time, line] of [
    ["1h30m", 600],
    ["1.25 h ago", 1500],
    ["2026-03-04T12:05:00+02:00", 300],
  ]) {
    await page.keyboard.press("t");
    await ask(time);
    await marks(page, `line ${line}`);
  }
  const address = page.url();
  await page.keyboard.press("t");
  for (const time of ["2026-02-30", "25:00", "999999d", "9999-12-31 23:59"]) {
    await ask(time);
    assert.equal(page.url(), address, time);
    await page.getByText("Write 10:15").waitFor();
  }
  await visit("stream=s&time=%2B275000-01-01&since=-000001-01-01&until=never");
  await endsWith(page, "line 3500");
  await page.locator("path.error[d^=M]").waitFor();
});

scenario("a link leads to its line, and a reload keeps the place", async ({ served, page, visit }) => {
  await served.client.append("s", lines(1, 2000));
  await visit("stream=s&line=700");
  await marks(page, "line 700");
  await page.locator('[data-seq="703"] .time').click();
  await marks(page, "line 703");
  assert.equal(page.url(), `${served.url}#stream=s&line=703`);
  await scrollBy(page, 500);
  const [top] = await inSight(page);
  await soon(() => assert.ok(page.url().endsWith(`&at=${top.slice(5)}`)));
  await page.reload();
  await becomes(async () => (await inSight(page))[0], top);
  await visit("stream=s&line=99999&level=loud&time=never");
  await endsWith(page, "line 2000");
});

scenario("a search covers the whole stream, and a hit is seen in its context", async ({ served, page, visit }) => {
  const records = lines(1, 5000);
  for (const line of [10, 2500]) records[line - 1] = `Needle (a+b) ${line}`;
  await served.client.append("s", records);
  await visit("stream=s");
  await endsWith(page, "line 5000");
  await page.keyboard.press("/");
  await page.keyboard.type("needle (a+b)\n");
  await becomes(() => held(page), ["Needle (a+b) 10", "Needle (a+b) 2500"]);
  assert.deepEqual(await texts(page, "mark"), ["Needle (a+b)", "Needle (a+b)"]);
  await served.client.append("s", ["other", "needle (a+b) live"]);
  await endsWith(page, "needle (a+b) live");

  await page.getByRole("button", { name: "Context" }).first().click();
  await marks(page, "Needle (a+b) 10");
  await soon(async () => assert.ok((await inSight(page)).includes("line 11")));
  await page.keyboard.press("n");
  await marks(page, "Needle (a+b) 2500");
  assert.deepEqual(await texts(page, "mark"), ["Needle (a+b)"]);
  await page.getByLabel("Match case").click();
  await becomes(() => held(page), ["needle (a+b) live"]);
  await page.getByLabel("Regular expression").click();
  await page.getByText("Nothing matches").waitFor();
  await page.getByRole("searchbox").fill("(");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("unclosed group").waitFor();
});

scenario("plain words are found as they are seen, through colours and JSON", async ({ served, page, visit }) => {
  const said = (text) => JSON.stringify({ type: "assistant", message: { content: [{ type: "text", text }] } });
  const cases = [
    ["error: no such", "\x1b[1;31merror\x1b(B\x1b[m\x1b[1m: no\x1b[K such\x1b[0m file"],
    ['open "C:\\tmp"', said('I open "C:\\tmp" now')],
    ["test ok", said("test \x1b[32mok\x1b[0m")],
    // The most that may have colours between them, and more.
    ...['"'.repeat(50), "kö€ksßk ".repeat(25), "\\".repeat(200), "word ".repeat(150)].map((words) => [words, words]),
  ];
  await served.client.append(
    "s",
    cases.map(([, text], index) => ({ text, source: `case${index}` })),
  );
  for (const [index, [find]] of cases.entries()) {
    await visit(new URLSearchParams({ stream: "s", find, source: `case${index}` }));
    await becomes(async () => (await texts(page, "mark")).join(""), find.slice(0, 600));
  }
  await visit(new URLSearchParams({ stream: "s", find: "word ".repeat(1000) }));
  await page.getByRole("alert").getByText("This is too long to search for").waitFor();
});

scenario("a pattern is Rust's, and is highlighted where the server matched it", async ({ served, page, visit }) => {
  const cases = [
    [String.raw`(?P<n>[[:digit:]]{2,3})\z`, "id 7 is 12345", ["345"]],
    [String.raw`\<\w+é\>`, "un café noir", ["café"]],
    [String.raw`a(?i)b|(?-i:C)\x{44}`, "Ab aB cD Cd", ["aB", "Cd"]],
    [String.raw`[a-z&&[^aeiou]]{3}\-`, "aei- xyz-", ["xyz-"]],
    [String.raw`(?x) \p{Greek} + \  <.+?> # why`, "λόγος <a> <b>", ["λόγος <a>"]],
    ["(q+)+$|!", `${"q".repeat(60)}!`, ["!"]],
  ];
  await served.client.append(
    "s",
    cases.map(([, text], index) => ({ text, source: `case${index}` })),
  );
  for (const [index, [find, , found]] of cases.entries()) {
    await visit(new URLSearchParams({ stream: "s", find, regex: 1, case: 1, source: `case${index}` }));
    await becomes(() => texts(page, "mark"), found);
  }
});

scenario("a pattern is highlighted in every kind of text, and in live lines", async ({ served, page, visit }) => {
  const claude = (block) => JSON.stringify({ type: "assistant", message: { content: [block] } });
  const recorded = [
    "é😀 Id-1 and \x1b[31mid-2\x1b[1m2\x1b[0m",
    Buffer.from([0xff, 0xf0, 0x9f, ...Buffer.from(" id-3")]),
    `${"é ".repeat(60_000)}id-4 end`,
    String.raw`{"id-5":{"deep":["\ud83d id-6"]}}`,
    claude({ type: "text", text: "I saw\nid-7" }),
    claude({ type: "tool_use", id: "t", name: "Bash", input: { command: "ls", why: "id-8" } }),
  ];
  served.call(["record", "s"], Buffer.concat(recorded.flatMap((text) => [Buffer.from(text), Buffer.from("\n")])));
  const view = { stream: "s", find: String.raw`id-\d+`, regex: 1 };
  const all = ["Id-1", "id-2", "2", "id-3", "id-4", "id-5", "id-6", "id-7", "id-8"];
  await visit(new URLSearchParams(view));
  await becomes(() => texts(page, "mark"), all);
  assert.deepEqual(await texts(page, ".utterance mark"), ["id-7"]);
  assert.ok((await held(page))[2].length < 700);
  await served.client.append("s", ["other", { text: "live id-9", fields: { key: "id-10" } }]);
  await becomes(() => texts(page, "mark"), [...all, "id-9", "id-10"]);
  await page.getByRole("button", { name: "Details" }).nth(3).click();
  await becomes(() => texts(page, ".tree mark"), ["id-5", "id-6"]);
  await page.locator(".unfold").first().click();
  assert.deepEqual(await texts(page, ".row:nth-child(3) mark"), ["id-4"]);
  await visit(new URLSearchParams({ ...view, case: 1, context: 1 }));
  await becomes(() => texts(page, ".body mark"), [...all.slice(1), "id-9", "id-10"]);
});

scenario("lines do not wait for slow highlights, nor for those of a bad pattern", async ({ served, page, visit }) => {
  const call = { type: "tool_use", id: "t", name: "Bash", input: { command: "ls", why: "id-2" } };
  const said = JSON.stringify({ type: "assistant", message: { content: [call] } });
  await served.client.append("s", [`${"a ".repeat(1000)}id-1`, said]);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/console/matches", (route) => released.then(() => route.continue()));
  await visit(new URLSearchParams({ stream: "s", find: String.raw`id-\d`, regex: 1 }));
  await endsWith(page, "Bash ls");
  assert.deepEqual(await texts(page, "mark"), []);
  release();
  await becomes(() => texts(page, "mark"), ["id-1", "id-2"]);
  await visit(new URLSearchParams({ stream: "s", find: "(", regex: 1, context: 1 }));
  await endsWith(page, "Bash ls");
  assert.deepEqual(await texts(page, "mark"), []);
});

scenario("patterns that are slow on long lines hang neither tab nor server", async ({ served, page, visit }) => {
  served.call(["record", "s"], `${"A".repeat(250_000)}\nB!\n`);
  for (const [find, last] of [
    [".*[^A-Z!]|[A-Z]", "B"],
    ["(A+)+[CD]|A[A-Z]{900}C|!", "!"],
  ]) {
    await visit(new URLSearchParams({ stream: "s", find, regex: 1, case: 1, context: 1 }));
    await becomes(() => texts(page, ".row:last-child mark"), [last]);
  }
});

scenario("a search goes on through pages that found nothing", async ({ served, page, visit }) => {
  await served.client.append("s", ["needle", ...lines(2, 9), "needle"]);
  // A server sends these when a search takes seconds.
  let empties = 0;
  await page.route("**/records?*", async (route) => {
    const asked = new URL(route.request().url()).searchParams;
    const cursor = asked.get("before") ?? asked.get("cursor");
    if (!cursor || ++empties % 4 === 0) return route.continue();
    return route.fulfill({ json: { records: [], cursor, older: cursor, more: true, state: "idle" } });
  });
  await visit("stream=s&find=needle");
  await becomes(() => held(page), ["needle", "needle"]);
  assert.ok(empties >= 4);
});

scenario("levels and sources filter, and a download takes the filters along", async ({ served, page, visit }) => {
  await served.client.append("s", timed(3010));
  await visit("stream=s");
  await endsWith(page, "line 3010");
  await page.getByLabel("Level").selectOption("error");
  await becomes(() => held(page), ["line 1000", "line 2000", "line 3000"]);
  await page.getByLabel("Sources").click();
  await page.getByLabel("app").check();
  await page.getByText("Nothing matches").waitFor();
  await page.getByLabel("Next error").dispatchEvent("click");
  await page.getByText("No error matches the filters.").waitFor();
  await page.getByLabel("db").check();
  await page.reload();
  await becomes(() => held(page), ["line 1000", "line 2000", "line 3000"]);

  await page.getByLabel("Download").click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("As NDJSON").click()]);
  const saved = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    saved.map(({ seq, kind }) => seq ?? kind),
    [1000, 2000, 3000, "manifest"],
  );
  assert.deepEqual([download.suggestedFilename(), download.url()], ["s.ndjson", `${served.url}console/download`]);
  assert.deepEqual(await texts(page, ".notice"), [""]);

  await served.request("DELETE", "v1/streams/s?force=true");
  await page.keyboard.press("d");
  await page.keyboard.press("Enter");
  await page.getByText("The download was refused: s was removed").waitFor();
});
