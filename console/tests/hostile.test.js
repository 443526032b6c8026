import assert from "node:assert/strict";

import { calls, fails, prompt, returns, says } from "./agent.js";
import { assertInert, becomes, held, scenario, soon, texts } from "./rig.js";

const MARKUP = '<script>window.ran=1</script><img src=x onerror="window.ran=1"><a href="javascript:window.ran=1">x</a>';
const ESCAPES = "\x1b]8;;javascript:ran=1\x07link\x1b]0;title\x07\x1bc\u009b2J\u202egnp.exe\u2066\0";
const SHOWN = "^[]8;;javascript:ran=1^Glink^[]0;title^G^[c<U+009B>2J<U+202E>gnp.exe<U+2066>^@";

scenario(
  "markup and escapes stay text in lines, fields, labels and summaries, highlighted too",
  async ({ served, page, visit }) => {
    const hostile = MARKUP + ESCAPES;
    const call = { type: "tool_use", id: "t", name: "<b>\u202e", input: { command: hostile } };
    await served.client.append("s", [
      { text: hostile, level: "error", source: "<script>\u202e" },
      { reason: "noted", text: "event", fields: { "<script>\u202e": hostile } },
      JSON.stringify({ [hostile]: hostile }),
      JSON.stringify({ type: "assistant", message: { content: [{ type: "text", text: hostile }, call] } }),
      "\x1b[2J\x1b[8mnot \x1b[1Ahidden\x1b[38;2;1;2;url(x)m",
    ]);
    await served.request("PATCH", "v1/streams/s", { labels: { note: "<script>ran=1</script>\u202ejavascript:" } });

    await visit("page=streams");
    await becomes(() => texts(page, ".label"), ["note=<script>ran=1</script><U+202E>javascript:"]);
    await assertInert(page);
    for (const [find, highlight] of [
      ["", undefined],
      ["<script>", "<script>"],
      ["JAVASCRIPT:", "javascript:"],
      ["\x1b]8", "^[]8"],
    ]) {
      await visit(new URLSearchParams({ stream: "s", find, context: 1 }));
      await becomes(async () => (await texts(page, "mark"))[0], highlight);
      await page.locator(".utterance.call").waitFor();
      await page.locator(".errors .text").waitFor();
      await page.locator(".opener[aria-expanded=false]").evaluateAll((all) => all.forEach((opener) => opener.click()));
      const rows = await held(page);
      assert.equal(rows[0], MARKUP + SHOWN);
      assert.match(rows[4], /^not hidden/);
      assert.ok((await texts(page, ".details dd")).includes(MARKUP + SHOWN));
      assert.ok((await texts(page, ".leaf")).includes(`${MARKUP + SHOWN}: "${MARKUP + SHOWN}"`));
      await assertInert(page);
    }
  },
);

scenario("and in Markdown, diffs, files' names, outputs and a subagent's fold", async ({ served, page, visit }) => {
  const hostile = `${MARKUP}\u202e`;
  const links = "[a](javascript:window.ran=1) ![b](data:text/html,x) <javascript:ran=1> [c][d] &lt;&#x202e;&#7;";
  const blocks = [`# ${hostile}`, hostile, `*${links}*`, `~~~${hostile}\n${hostile}\n~~~`, `${">".repeat(5000)} deep`];
  const markdown = blocks.join("\n\n");
  await served.client.append("s", [
    prompt(markdown),
    calls("a", "Write", { file_path: `/${hostile}/<b>\u202e.js`, content: hostile + ESCAPES }),
    returns("a", "ok"),
    fails("b", `${hostile}\n${ESCAPES}`),
    says(hostile, { parent_tool_use_id: "t" }),
    { reason: "tool_call", text: "kept", fields: { stream: hostile } },
    says(`${markdown}\n\n[d]: javascript:ran=1`),
  ]);
  await visit("stream=s&at=1");
  await page.locator(".summary .prompt em").waitFor({ state: "attached" });
  await becomes(() => texts(page, ".row .title"), Array(2).fill(`${MARKUP}<U+202E>`));
  await assertInert(page);
  for (const [opener, shown] of [
    [".file", `+${MARKUP}<U+202E>`],
    [".event .kept", "name"],
  ]) {
    await page.locator(opener).click();
    await page.locator(".sheet .content").getByText(shown).waitFor();
    await assertInert(page);
    await page.keyboard.press("Escape");
  }
});

scenario("the address is as untrusted as the lines", async ({ served, page, visit }) => {
  await served.client.append("s", ["hello"]);
  for (const [view, sign] of [
    [{ stream: MARKUP + ESCAPES }, "This cannot be shown"],
    [{ stream: "..", line: "1e999" }, "is not a valid stream name"],
    [{ stream: "s", find: `(${MARKUP}`, regex: 1, source: MARKUP + ESCAPES }, "This is not a valid pattern"],
    [{ filter: MARKUP, state: MARKUP, sort: "constructor" }, "No stream matches"],
  ]) {
    await visit(new URLSearchParams(view));
    await page.getByText(sign).waitFor();
    await assertInert(page);
  }
});

scenario(
  "the policy allows no inline, evaluated or foreign script, and the browser obeys it",
  async ({ served, page, faults }) => {
    const policy = (await page.goto(served.url)).headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'; script-src 'self';/);
    assert.doesNotMatch(policy, /unsafe|\*|data:|blob:|https?:/);
    const outcomes = await page.evaluate(() => {
      const attempts = [
        () => (document.body.innerHTML = "<b>"),
        () => (document.createElement("script").textContent = "window.ran=1"),
        () => setTimeout("window.ran=1"),
      ];
      return attempts.map((attempt) => {
        try {
          return attempt();
        } catch (error) {
          return error.name;
        }
      });
    });
    assert.deepEqual(outcomes, ["TypeError", "TypeError", "TypeError"]);
    await soon(() => assert.equal(faults.length, 3));
    faults.length = 0;
  },
);
