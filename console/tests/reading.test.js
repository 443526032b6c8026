import assert from "node:assert/strict";
import { test } from "node:test";

import { joined, lineOf } from "../src/timeline/lines.js";
import { becomes, endsWith, held, inSight, isFollowing, marks, scenario, soon, texts } from "./rig.js";
import { recordScene } from "./scene.js";
import { lines } from "./served.js";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

scenario("lines and events are one timeline, with attempts marked off", async ({ served, page, visit }) => {
  const script = 'echo "try $TAILSPOOL_ATTEMPT"; [ "$TAILSPOOL_ATTEMPT" = 2 ]';
  served.call(["run", "--name", "s", "--restarts", "1", "--backoff", "1ms", "--", "sh", "-c", script]);
  await visit("stream=s");
  const words = async () => (await held(page)).map((text) => text.split(" ")[0]);
  await becomes(words, ["started", "try", "exited", "restarting", "started", "try", "exited"]);
  const attempts = await page.locator("[data-attempt]").evaluateAll((rows) => rows.map((row) => row.dataset.attempt));
  assert.deepEqual(attempts, ["Attempt 1", "Attempt 2"]);
  await becomes(() => texts(page, ".outcome"), ["succeeded"]);
  await page.getByText("The run has ended").waitFor();
});

scenario("the headline says once why a run was given up, with room for it", async ({ served, page, visit }) => {
  const run = ["run", "--name", "s", "--restarts", "1", "--backoff", "1ms"];
  assert.throws(() => served.call([...run, "--", "sh", "-c", `exit 3 # ${"long ".repeat(50)}`]));
  await visit("stream=s");
  await becomes(() => texts(page, ".outcome"), ["gave up"]);
  const diagnosis = page.locator(".diagnosis");
  assert.match(await diagnosis.textContent(), /^exit status 3; raise --restarts/);
  assert.ok(await diagnosis.evaluate((link) => link.scrollWidth <= link.clientWidth));
});

scenario("each item of the summary leads to its line, past any filter", async ({ served, page, visit }) => {
  await recordScene(served);
  await visit("stream=nightly&find=nothing-has-this");
  for (const [list, line] of [
    [".errors", /529 Overloaded|FAILED/],
    [".endings", /^exited exit status 0/],
    [".last_message", /All 84 tests pass|finished/],
    [".gaps", /\[redacted:/],
  ]) {
    await page.locator(`.sections ${list} a`).first().click();
    await soon(async () => assert.match((await inSight(page, ".row.marked"))[0], line));
  }
  assert.equal(await page.locator(".sections a:not([href])").count(), 0);
});

scenario("no filter hides a gap or a withheld count", async ({ served, page, visit }) => {
  const gap = { kind: "gap", reason: "source_lost", lost: 5 };
  const logged = { text: "a", level: "info" };
  await served.client.append("s", [logged, gap, { text: "x", content: true }, "an answer", logged]);
  await visit("stream=s&find=zzz&level=error&source=http", served.token("read"));
  await soon(async () => assert.match((await held(page)).join("|"), /^Gap: .*5.*\|2 records withheld[^|]*$/));
  await page.locator(".flag.gap").waitFor();
});

scenario(
  "colours show, redraws collapse, masks are badges, and a copy is the text",
  async ({ served, page, visit }) => {
    const recorder = served.spawn("record", "s");
    recorder.stdin.write("\x1b[1;31mred\x1b[0m \x1b[38;5;46mcube\x1b[0m \x1b[38:2::10:20:200mtrue\x1b[39m plain\n");
    recorder.stdin.write("password=hunter2 ok\r\n 10%\r 20%");
    await visit("stream=s");
    await endsWith(page, " 20%");
    recorder.stdin.write("\r\x1b[K100% done\n");
    await becomes(() => held(page), ["red cube true plain", "password=[redacted:password] ok", "100% done"]);
    const inks = await page
      .locator(".inked")
      .evaluateAll((all) => all.map((span) => span.style.getPropertyValue("--ink")));
    assert.deepEqual(inks, ["var(--ansi-1)", "rgb(0 255 0)", "rgb(10 20 200)"]);
    assert.deepEqual([await texts(page, ".bold"), await texts(page, ".row .mask")], [["red"], ["[redacted:password]"]]);

    await page.evaluate(() => getSelection().selectAllChildren(document.querySelector(".rows")));
    await isFollowing(page, false);
    await served.client.append("s", ["later"]);
    await endsWith(page, "later");
    await page.keyboard.press("Control+c");
    assert.equal((await clipboard(page)).trim(), "red cube true plain\npassword=[redacted:password] ok\n100% done");
  },
  CLIPBOARD,
);

scenario(
  "a JSON line opens into a tree, with its numbers as written",
  async ({ served, page, visit }) => {
    const many = JSON.stringify(Array.from({ length: 250 }, (_, index) => index));
    await served.client.append("s", [`{"id":12345678901234567890,"user":{"name":"a\\nb"},"many":${many}}`]);
    await visit("stream=s");
    await page.getByRole("button", { name: "Details" }).click();
    assert.deepEqual(await texts(page, ".leaf"), ["id: 12345678901234567890", 'name: "a\nb"']);
    await page.getByText("[250 items]").click();
    await page.getByRole("button", { name: "150 more", exact: true }).click();
    assert.equal((await texts(page, ".leaf")).at(-1), "199: 199");
    await page.getByRole("button", { name: "Copy link" }).click();
    await becomes(() => clipboard(page), `${served.url}#stream=s&line=1`);
  },
  CLIPBOARD,
);

scenario("an agent's JSON reads as messages and calls, each once", async ({ served, page, visit }) => {
  const claude = (type, block, rest) => JSON.stringify({ type, message: { content: [block] }, ...rest });
  const said = claude("assistant", { type: "text", text: "I will run the tests." }, { uuid: "u1" });
  const piece = (content) =>
    JSON.stringify({ type: "message", timestamp: "2026-03-04T10:00:00Z", role: "assistant", content, delta: true });
  const result = { type: "tool_result", tool_use_id: "t", is_error: true, content: `boom${" x".repeat(400_000)}` };
  await served.client.append("s", [said, { text: said, source: "transcript.jsonl" }]);
  served.call(
    ["record", "s"],
    [
      JSON.stringify({ type: "stream_event", event: { type: "ping" } }),
      claude("assistant", { type: "tool_use", id: "t", name: "Bash", input: { command: "cargo test", why: "needle" } }),
      claude("user", result),
      piece("In "),
      piece("pieces."),
      '{"type":"a_later_kind_of_bookkeeping"}',
      '{"kind":"unknown"}\n',
    ].join("\n"),
  );
  await visit("stream=s");
  const starts = async () => (await held(page)).map((text) => text.slice(0, 28).replace(/( x)+ ?$/, ""));
  await becomes(starts, [
    "claude I will run the tests.",
    "Bash cargo test",
    "✗ boom",
    "gemini In pieces.",
    '{"kind":"unknown"}',
  ]);
  await page.keyboard.press("r");
  await becomes(async () => (await held(page)).filter((text) => text.startsWith('{"type"')).length, 8);
  await visit("stream=s&find=needle");
  await becomes(() => texts(page, "mark"), ["needle"]);
});

scenario("an edit is a diff, a late repeat is not shown, and a failed call is an error", async ({ served, page, visit }) => {
  const claude = (type, uuid, block) =>
    JSON.stringify({ type, uuid, sessionId: "s1", cwd: "/shop", message: { content: [block] } });
  const input = { file_path: "/shop/a.rs", old_string: "same\nold", new_string: "same\n<b>new</b>" };
  const call = claude("assistant", "u1", { type: "tool_use", id: "t", name: "Edit", input });
  const content = "checking\nerror: read-only";
  const failure = claude("user", "u2", { type: "tool_result", tool_use_id: "t", is_error: true, content });
  await served.client.append("s", [call]);
  await visit("stream=s");
  await becomes(() => texts(page, ".diff > div"), [" same", "-old", "+<b>new</b>"]);
  await served.client.append("s", [{ text: call, source: "session" }, "between", failure]);
  await served.client.append("s", [{ text: failure, source: "twin" }]);
  const rows = ["Edit a.rs same-old+<b>new</b>", "between", `✗ Edit a.rs: error: read-only${content}`];
  await becomes(() => held(page), rows);
  await page.keyboard.press("E");
  await becomes(() => texts(page, ".row.marked .body"), rows.slice(2));
  await visit("stream=s&level=error");
  await becomes(() => texts(page, ".row.error .body"), rows.slice(2));
  await visit("stream=s&source=session");
  await becomes(() => held(page), rows.slice(0, 1));
});

scenario("a long line is one folded row, whatever parts and pages it came in", async ({ served, page, visit }) => {
  const [long, huge] = [`${"a ".repeat(75_000)}needle ${"b ".repeat(9)}end`, "h ".repeat(1_000_000)];
  served.call(["record", "s"], `${long}\n${huge}\n`);
  // Its JSON is too large for a page, so it comes in pieces.
  await served.client.append("s", ["\x01".repeat(60_000) + "\x02".repeat(60_000), "last"]);
  await visit("stream=s");
  await page.getByText("Start of the stream").waitFor();
  const rows = await held(page);
  assert.deepEqual(
    rows.map((text) => text.slice(0, 4)),
    ["a a ", "h h ", "^A^A", "last"],
  );
  assert.match(rows[1], / and 1,737,856 characters in the downloaded lineDownload the line$/);
  assert.match(rows[2], /119,400 more characters$/);
  await page.locator(".unfold").first().click();
  assert.equal((await held(page))[0], long);
  await visit("stream=s&find=needle");
  await becomes(() => texts(page, "mark"), ["needle"]);
  assert.ok((await held(page))[0].length < 700);
});

scenario("the chart shows levels and restarts; a click or a drag goes there", async ({ served, page, visit }) => {
  const at = (second) => new Date(Date.UTC(2026, 2, 4, 10, 0, second));
  const records = lines(1, 3000).map((text, index) => ({
    text,
    time: at(index),
    level: index === 600 ? "error" : "info",
  }));
  records[2000] = { reason: "started", text: "again", source: "supervisor", fields: { attempt: 2 }, time: at(2000) };
  await served.client.append("s", records);
  await visit("stream=s");
  await page.locator(".flag.restart").click();
  await marks(page, "started again attempt=2");
  assert.equal((await page.locator("path.error").getAttribute("d")).match(/M/g).length, 1);

  const { x, y, width } = await page.locator(".plot").boundingBox();
  const isNear = (wanted) =>
    soon(async () => assert.ok(Math.abs((await inSight(page, ".row.marked"))[0].slice(5) - wanted) < 30));
  await page.mouse.move(x + width * 0.2, y + 30);
  assert.match(await page.locator(".tip").textContent(), /^2026-03-04 10:09:\d\d .* 1 error 2\d info$/);
  await page.mouse.click(x + width * 0.5, y + 30);
  await isNear(1500);
  await page.mouse.move(x + width * 0.1, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.3, y + 30);
  await page.mouse.up();
  await isNear(300);
  await soon(async () =>
    assert.match((await texts(page, ".axis span")).join(), /^2026-03-04 10:0[45].*10:1[45]:\d\d$/),
  );
  await page.getByRole("button", { name: "Whole run" }).click();
  await page.locator(".flag.restart").waitFor();

  for (const second of [3000, 3001]) {
    await served.client.append("s", [{ text: "late", level: "warn", time: at(second) }]);
    await soon(async () => {
      await page.locator(".plot").press("Home");
      await page.locator(".plot").press("Shift+End");
      assert.match(
        await page.locator(".tip").textContent(),
        new RegExp(` 1 error ${second - 2999} warn 2,999 info 1 restart$`),
      );
    });
  }
});

test("the parts of interleaved lines join alike wherever pages end", () => {
  let seed = 1;
  const random = (most) => (seed = (seed * 48_271) % 2_147_483_647) % most;
  for (let round = 0; round < 200; round++) {
    const [items, expected, open] = [[], [], new Map()];
    for (let seq = 1; seq <= 30; seq++) {
      const source = `source ${random(3)}`;
      const line = open.get(source) ?? expected[expected.push({ seq, text: "" }) - 1];
      const record = { kind: "line", seq, source, continues: line.last };
      const pieces = Array.from({ length: 1 + random(3) }, (_, nth) => ({
        ...record,
        offset: nth,
        text: `${seq}.${nth} `,
      }));
      items.push(...pieces);
      Object.assign(line, { last: seq, text: line.text + pieces.map(({ text }) => text).join("") });
      open.set(source, random(2) ? line : undefined);
    }
    const pages = [];
    while (items.length > 0) pages.push(joined(items.splice(0, 1 + random(9)).map(lineOf)));
    assert.deepEqual(
      joined(pages.flat()).map(({ seq, lastSeq, text }) => ({ seq, last: lastSeq, text })),
      expected,
    );
  }
});
