// The page of one run: what it opens on, and what opens from it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { calls, fails, prompt, returns, says, spends } from "./agent.js";
import { becomes, endsWith, held, inSight, isFollowing, marks, scenario, soon, texts } from "./rig.js";
import { lines } from "./served.js";

const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** Records a run that prints these lines. */
function run(served, printed, flags = [], after = "") {
  writeFileSync(join(served.home, "printed"), `${printed.join("\n")}\n`);
  try {
    served.call(["run", "--name", "s", ...flags, "--", "sh", "-c", `cat printed; ${after}`]);
  } catch (error) {
    assert.ok(error.status > 0, error);
  }
}

async function saved(page, entry) {
  await page.getByLabel("Download").click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText(entry).click()]);
  return { name: download.suggestedFilename(), text: readFileSync(await download.path(), "utf8") };
}

scenario("a run opens on what was asked, how it ended and what changed", async ({ served, page, visit }) => {
  const deep = "packages/library/src/a-folder-with-a-long-name/and-another-one/and-a-third";
  mkdirSync(join(served.home, deep), { recursive: true });
  writeFileSync(join(served.home, deep, "tax.txt"), `${lines(1, 100).join("\n")}\n`);
  const git = "git init -q; git add packages; git -c user.name=t -c user.email=t@example.com commit -qm start";
  execFileSync("sh", ["-ec", git], { cwd: served.home, env: { PATH: "/usr/bin:/bin" } });
  const edits = `sed -i '31,70s/line/LINE/' ${deep}/tax.txt; echo '<b>new</b>' > 'say "hi".txt'; printf '\\0' > blob`;
  run(served, [prompt("Mend the **tax**"), says("It is `mended`.")], ["--git"], edits);
  await visit("stream=s&run=1");
  await becomes(() => texts(page, ".summary :is(.prompt strong, .last_message code)"), ["tax", "mended"]);
  assert.deepEqual(await texts(page, ".outcome"), ["succeeded"]);
  assert.deepEqual(await texts(page, ".changes .name"), ["blob", "tax.txt", 'say "hi".txt']);
  const name = page.locator(".changes .name").nth(1);
  assert.ok(await name.evaluate((it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().bottom < 700));

  await name.click();
  await becomes(async () => (await texts(page, ".sheet .added")).length, 40);
  assert.equal(await page.locator(".sheet .added").last().getAttribute("data-after"), "70");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "say" }).click();
  await becomes(() => texts(page, ".sheet .added"), ["+<b>new</b>"]);
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "blob" }).click();
  await page.getByText("A binary file has no diff.").waitFor();
});

scenario("without a repository, a file opens as the edits that worked", async ({ served, page, visit }) => {
  const at = { sessionId: "s1", cwd: "/shop" };
  const edit = (id, file, text) =>
    calls(id, "Edit", { file_path: `/shop/${file}`, old_string: "old", new_string: text }, at);
  const long = lines(1, 50).join("\n");
  await served.client.append("s", [
    ...[edit("a", "src/a.rs", "first"), returns("a", "ok"), edit("b", "b.rs", "other"), returns("b", "ok")],
    ...[edit("c", "src/a.rs", "refused"), fails("c", "no"), edit("d", "src/a.rs", long), returns("d", "ok")],
  ]);
  await visit("stream=s");
  await becomes(() => texts(page, ".file"), ["Ma.rssrc2 edits", "Mb.rs1 edit"]);
  await page.getByRole("button", { name: "a.rs" }).click();
  const added = lines(1, 50).map((line) => `+${line}`);
  await becomes(() => texts(page, ".sheet .added"), ["+first", ...added]);
  await page.locator(".sheet h3 a").last().click();
  await page.locator(".row.marked[data-seq='7']").getByText("Show all").click();
  await becomes(() => texts(page, "[data-seq='7'] .added"), added);
  assert.equal(await page.locator(".sheet").count(), 0);
});

scenario("a message is Markdown, also one that comes in pieces", async ({ served, page, visit }) => {
  const message =
    "## Done\n\n- **one** and `two`\n- [docs](https://example.com/a)\n\n```\nfn main() {}\n```\n\n|a|b|\n|-|-|\n|1|2|";
  const piece = (content) =>
    JSON.stringify({ type: "message", timestamp: "2026-03-04T10:00:00Z", role: "assistant", content, delta: true });
  await served.client.append("s", [says(message), piece("Half *o")]);
  await visit("stream=s");
  const elements = () => texts(page, ".row :is(.title, strong, li code, pre, td)");
  await becomes(elements, ["Done", "one", "two", "fn main() {}\n", "1", "2"]);
  assert.equal(await page.locator(".row .markdown a").getAttribute("href"), "https://example.com/a");
  await served.client.append("s", [piece("f it*")]);
  await becomes(() => texts(page, ".row em"), ["of it"]);
  await visit("stream=s&find=two");
  await becomes(() => texts(page, ".row code mark"), ["two"]);
});

scenario("a subagent's work is folded, and opens by a click or a link", async ({ served, page, visit }) => {
  const sub = { parent_tool_use_id: "t" };
  const work = [calls("a", "Bash", { command: "ls" }, sub), fails("a", "boom", sub), says("Seen.", sub)];
  await served.client.append("s", [calls("t", "Agent", { prompt: "Look" }), ...work, says("Found.")]);
  const folded = ["Agent Look", "Subagent 1 call 1 failed Seen.", "claude Found."];
  await visit("stream=s");
  await becomes(() => held(page), folded);
  await page.locator(".fold").click();
  await becomes(async () => (await held(page)).slice(2, 4), ["✗ boom", "claude Seen."]);
  await page.locator(".fold").click();
  await becomes(() => held(page), folded);
  await page.keyboard.press("E");
  await marks(page, "✗ boom");

  const flood = Array.from({ length: 20_000 }, (_, nth) => says(`step ${nth}`, sub));
  served.call(["record", "long"], `${flood.join("\n")}\n`);
  await visit("stream=long");
  await soon(async () => assert.ok((await inSight(page)).length > 10));
  assert.match((await held(page)).at(-1), /^Subagent step 19999$/);
  assert.ok(Number(await page.locator(".row").first().getAttribute("data-seq")) > 13_000);
});

scenario("a failed call shows the end of its output, and long texts unfold whole", async ({ served, page, visit }) => {
  const [output, result] = [lines(1, 3000), `${"word ".repeat(5600)}end`];
  const huge = `${"h ".repeat(400_000)}last`;
  const said = [fails("a", output.join("\n")), returns("b", result), says(`${result} **bold**`), returns("c", huge)];
  served.call(["record", "s"], `${said.join("\n")}\n`);
  await visit("stream=s");
  await becomes(() => texts(page, ".output > span, .output"), [`Show all${output.slice(-10).join("\n")}`]);
  const showAll = (nth) => page.locator(".row").nth(nth).getByRole("button", { name: "Show all" }).click();
  await showAll(0);
  await becomes(() => texts(page, ".output"), [output.join("\n")]);
  await showAll(1);
  await becomes(async () => (await held(page))[1], `↳ ${result}`);
  await showAll(2);
  await becomes(() => texts(page, ".row strong"), ["bold"]);

  const last = page.locator(".row").nth(3);
  await last.getByRole("button", { name: "Details" }).click();
  const details = await last.locator(".details").textContent();
  assert.match(details, /^\{"type":"user".*h h .*It continues for [\d,]+ characters/);
  await showAll(3);
  await served.client.append("s", [{ text: "later", source: "stdin" }]);
  const offer = last.locator(".utterance").getByText("Download the line");
  const [download] = await Promise.all([page.waitForEvent("download"), offer.click()]);
  const [line, manifest] = readFileSync(await download.path(), "utf8").split("\n");
  assert.ok(line === said[3] && manifest.startsWith("# {"));
});

scenario("a kept result opens from its call", async ({ served, page, visit }) => {
  const [before, after] = [calls("a", "Bash", { command: "seq" }), returns("a", "DIGEST")];
  const name = `$(${served.binary} exec -- seq 50000 | grep -o 's\\.exec[a-z0-9-]*' | head -1)`;
  run(served, [before], [], `echo '${after}' | sed "s/DIGEST/${name}/"`);
  await visit("stream=s");
  await page.locator(".row.event .kept").waitFor();
  await page.locator(".utterance.result .kept").click();
  await becomes(async () => (await texts(page, ".kept-text > div")).slice(0, 2), ["1", "2"]);
  await page.getByRole("link", { name: "Read on" }).click();
  await becomes(async () => (await inSight(page))[0], "2000");
  await page.goBack();
  await page.locator(".utterance.result .kept").waitFor();
});

scenario("cost shows over time, against the run's limits", async ({ served, page, visit }) => {
  const limits = ["--max-cost", "2", "--max-loops", "8", "--timeout", "30m"];
  run(served, [spends("first", 100_000)], limits, `sleep 0.3; echo '${spends("second", 200_000)}'; sleep 0.3`);
  await visit("stream=s");
  await becomes(() => texts(page, ".spent figcaption"), ["about $0.9000 45% of the limit of $2.00"]);
  assert.deepEqual(await texts(page, ".limits"), ["Limits: 8 rounds of a loop, 30m 0s for an attempt"]);
  const heights = (path) => [...path.matchAll(/(?:V|M0 )([\d.]+)/g)].map(([, y]) => 100 - y);
  const [, first, second] = heights(await page.locator(".spent .line").getAttribute("d"));
  const [limit] = heights(await page.locator(".spent .limit").getAttribute("d"));
  assert.deepEqual([first, second].map((height) => (height / limit).toFixed(2)), ["0.15", "0.45"]);
  await page.locator(".spent svg").click({ position: { x: 2, y: 20 } });
  await marks(page, "claude first");

  await page.evaluate((token) => localStorage.setItem("tailspool:/:token", token), served.token("read"));
  await page.reload();
  await page.locator(".limits").getByText("$2.00").waitFor();
  assert.equal(await page.locator(".spent").count(), 0);
});

scenario("several runs in a stream are told apart, and each has its own report", async ({ served, page, visit }) => {
  run(served, [prompt("First task"), ...lines(1, 60)], [], "exit 3");
  run(served, [prompt("Second task"), ...lines(1, 60)]);
  const shown = async () => (await texts(page, ".outcome, .run-picker summary, .summary .prompt .markdown")).join();
  const [first, second] = ["failed,Run 1 of 2,First task", "succeeded,Run 2 of 2,Second task"];
  await visit("stream=s");
  await becomes(shown, second);
  await page.getByLabel("Earlier run").click();
  await becomes(shown, first);
  const headings = () => page.locator("[data-attempt]").evaluateAll((rows) => rows.map((row) => row.dataset.attempt));
  await becomes(headings, ["Run 1 · Attempt 1", "Run 2 · Attempt 1"]);
  for (const [entry, name] of [
    ["As a web page", "s.html"],
    ["As Markdown", "s.md"],
    ["As an ATIF", "s.atif.json"],
  ]) {
    const report = await saved(page, entry);
    assert.equal(report.name, name);
    assert.ok(report.text.includes("First task") && !report.text.includes("Second task"), name);
  }
  await page.keyboard.press("]");
  await becomes(shown, second);
  await page.goBack();
  await becomes(shown, first);
  await page.locator(".run-picker summary").click();
  await page.locator(".run-picker .entry").getByText("Second task").click();
  await becomes(shown, second);
  await visit("stream=s&line=30");
  await becomes(shown, first);
});

scenario("a link to a run that is going follows it", async ({ served, page, visit }) => {
  const running = served.spawn("run", "--name", "s", "--", "cat");
  running.stdin.write(`${lines(1, 100).join("\n")}\n`);
  await visit("stream=s&run=1");
  await isFollowing(page, true);
  running.stdin.end();
  await becomes(() => texts(page, ".outcome"), ["succeeded"]);
  await soon(async () => assert.match((await inSight(page)).at(-1), /^exited/));
});

scenario(
  "on a phone a run opens on its summary, whose links lead to the lines",
  async ({ served, page, visit }) => {
    const edit = calls("a", "Write", { file_path: `/${"folder/".repeat(20)}a.rs`, content: "wide ".repeat(50) });
    run(served, [prompt("Mend it"), edit, returns("a", "ok"), says("Mended.")]);
    await visit("stream=s&run=1");
    await page.locator(".summary").getByText("Mend it").waitFor();
    await page.getByRole("button", { name: "a.rs" }).tap();
    await page.locator(".sheet .added").waitFor();
    assert.ok(await page.locator(".sheet .content").evaluate((it) => it.scrollWidth <= it.clientWidth));
    await page.getByLabel("Close").tap();
    await page.getByRole("link", { name: "Last message" }).tap();
    await marks(page, "claude Mended.");
    await page.locator(".summary").waitFor({ state: "hidden" });
    await served.client.append("plain", ["hello"]);
    await visit("stream=plain");
    await endsWith(page, "hello");
    await page.locator(".last_lines").waitFor({ state: "attached" });
    assert.ok(await page.locator(".summary").isHidden());
  },
  PHONE,
);
