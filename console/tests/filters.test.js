// What a stream's page shows of its filters, and of the times and lines that it is sent to.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { calls, fails, says } from "./agent.js";
import { becomes, endsWith, held, marks, scenario, soon, texts } from "./rig.js";
import { lines } from "./served.js";

/** A minute apart from 22:01 on 4 March. */
const overnight = (count) =>
  lines(1, count).map((text, nth) => ({ text, time: new Date(Date.UTC(2026, 2, 4, 22, nth + 1)) }));

async function downloaded(page) {
  await page.getByLabel("Download").click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("As NDJSON").click()]);
  const saved = readFileSync(await download.path(), "utf8");
  return saved.trim().split("\n").flatMap((line) => JSON.parse(line).text ?? []);
}

scenario("a stretch of time filters the screen and the download alike", async ({ served, page, visit }) => {
  const records = overnight(300);
  // A clock that steps back.
  records[64].time = records[0].time;
  await served.client.append("s", records);
  await visit("stream=s");
  await page.locator("path.info[d^=M]").waitFor();
  const { x, y, width } = await page.locator(".plot").boundingBox();
  await page.mouse.move(x + width * 0.2, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.25, y + 30);
  await page.mouse.up();
  await page.getByText("Nothing earlier matches").waitFor();
  const shown = await held(page);
  assert.ok(shown.length > 10 && shown.length < 25 && !shown.includes("line 65"), `${shown}`);
  assert.deepEqual(await downloaded(page), shown);

  const narrow = async (from, to) => {
    await page.keyboard.press("t");
    await page.getByRole("textbox", { name: "From" }).fill(from);
    await page.getByRole("textbox", { name: "To", exact: true }).fill(to);
    await page.keyboard.press("Enter");
  };
  await narrow("23:55", "00:05");
  await becomes(() => held(page), lines(115, 124));
  assert.deepEqual(await downloaded(page), lines(115, 124));
  await narrow("02:58", "");
  await becomes(() => held(page), lines(298, 300));
  await narrow("2026-03-05 02:00", "2026-03-05 01:00");
  await page.getByText("The range must end after it starts.").waitFor();
});

scenario("a time of day is the one within a run over midnight", async ({ served, page, visit }) => {
  await served.client.append("s", overnight(300));
  await visit("stream=s");
  await page.locator(".last_lines").waitFor();
  for (const [time, line] of [
    ["23:30", 90],
    ["02:15", 255],
    ["22:00", 1],
  ]) {
    await page.keyboard.press("t");
    await page.getByRole("textbox", { name: "Time" }).fill(time);
    await page.keyboard.press("Enter");
    await marks(page, `line ${line}`);
  }
});

scenario("an agent's failed call and its API error are visited, and charted", async ({ served, page, visit }) => {
  const error = says("API Error: 529 Overloaded", { error: "server_error", isApiErrorMessage: true });
  await served.client.append("s", [calls("a", "Bash", { command: "ls" }), fails("a", "boom"), says("Again."), error]);
  await visit("stream=s&at=1");
  await page.locator(".utterance.failed").waitFor();
  await page.keyboard.press("e");
  await marks(page, "✗ boom");
  await page.keyboard.press("e");
  await marks(page, "error API Error: 529 Overloaded");
  await soon(async () => {
    await page.locator(".plot").press("Home");
    await page.locator(".plot").press("Shift+End");
    assert.match(await page.locator(".tip").textContent(), / 2 error 2 info$/);
  });
});

scenario("a failed call that only a guard tells of is visited, with any token", async ({ served, page, visit }) => {
  const guarded = (command) => `${served.binary} exec -- ${command}`;
  served.call(["run", "--name", "s", "--", "sh", "-c", `${guarded("false")}; ${guarded("true")}`]);
  await served.client.append("s", [{ reason: "deployed", text: "slowly", level: "warn", fields: { error: "true" } }]);
  const found = (...flags) => served.call(["logs", "s", "--json", "--level", "error", ...flags]);
  const { seq, level, fields } = JSON.parse(found());
  assert.deepEqual([level, fields.tool], ["error", "false"]);
  assert.equal(found("--source", "stdout"), "");
  await visit("stream=s&at=1", served.token("read"));
  await page.locator(".row.event").first().waitFor();
  await page.keyboard.press("e");
  await page.locator(`.row.marked[data-seq="${seq}"]`).waitFor();
});

scenario("a search finds what is seen, and counts it", async ({ served, page, visit }) => {
  const escaped = (json) => json.replace(/[^\0-~]/g, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const event = { reason: "deployed", text: "version 2", fields: { region: "north" } };
  const words = [escaped(says("Größe 日本")), escaped('{"note":"größe"}'), "gr\x1b[1möße"];
  await served.client.append("s", [...words, event, ...lines(1, 3000)]);
  for (const [find, count, found] of [
    ["größe", "3 matches", "Größegrößegröße"],
    ["日本", "1 match", "日本"],
    ["deployed", "1 match", "deployed"],
    ["region=north", "1 match", "region=north"],
    ["nowhere", "0 matches", ""],
  ]) {
    await visit(new URLSearchParams({ stream: "s", find }));
    await becomes(async () => [...(await texts(page, ".count")), (await texts(page, "mark")).join("")], [count, found]);
  }
  await visit("stream=s&find=line");
  await becomes(() => texts(page, ".count"), ["3,000 matches"]);
  await served.client.append("s", ["one more line"]);
  await becomes(() => texts(page, ".count"), ["3,001 matches"]);
});

scenario("the menu of sources lists all of the stream's", async ({ served, page, visit }) => {
  await served.client.append("s", [{ text: "early", source: "stderr" }, ...lines(1, 3000)]);
  await visit("stream=s");
  await endsWith(page, "line 3000");
  await page.getByLabel("Sources").click();
  await page.getByLabel("stderr").check();
  await becomes(() => held(page), ["early"]);
});

scenario("typed words outlive a choice of level, and filters outlive a context", async ({ served, page, visit }) => {
  await served.client.append("s", ["a", { text: "bad", level: "error", source: "db" }, "b"]);
  await visit("stream=s&source=db");
  await page.getByRole("searchbox").fill("half a thou");
  await page.getByLabel("Level").selectOption("error");
  await becomes(() => held(page), ["bad"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "half a thou");
  await page.getByRole("button", { name: "Context" }).click();
  await becomes(() => held(page), ["a", "bad", "b"]);
  await page.getByLabel("Only matches").click();
  await becomes(() => held(page), ["bad"]);
  assert.match(page.url(), /level=error&source=db/);
});

scenario("no fold cuts a mask in two", async ({ served, page, visit }) => {
  const masked = (before) => `${"x".repeat(before)} [redacted:password] ${"y ".repeat(200)}`;
  const edit = calls("a", "Write", { file_path: "a", content: masked(145) });
  await served.client.append("s", [...[575, 585, 595].map(masked), edit]);
  await visit("stream=s");
  await page.locator(".diff .mask").waitFor();
  const beside = await page.locator(".row .body").evaluateAll((all) =>
    all.map((body) => {
      const copy = body.cloneNode(true);
      copy.querySelectorAll(".mask").forEach((mask) => mask.remove());
      return copy.textContent.includes("[");
    }),
  );
  assert.deepEqual(beside, [false, false, false, false]);
});

scenario("a download with a bad pattern says what is wrong with it", async ({ served, page, visit }) => {
  await served.client.append("s", ["hello"]);
  await visit("stream=s&find=(&regex=1");
  await endsWith(page, "hello");
  await page.getByLabel("Download").click();
  await page.getByText("As text").click();
  await page.locator(".notice").getByText("The download was refused: this is not a valid pattern: unclosed group.").waitFor();
});

scenario("a stream that is relabelled out of reach is not called deleted", async ({ served, page, visit }) => {
  await served.request("PATCH", "v1/streams/s", { labels: { team: "a" } });
  await served.client.append("s", ["hello"]);
  await visit("stream=s", served.call(["token", "create", "a", "--scope", "read,content", "--selector", "team=a"]));
  await endsWith(page, "hello");
  await served.request("PATCH", "v1/streams/s", { labels: { team: "secret" } });
  await page.getByText("There is no stream named s that this token can access.").waitFor();
  assert.doesNotMatch(await page.locator("body").textContent(), /delete|removed|secret/);
});
