// The runs, the search and the failures.

import assert from "node:assert/strict";

import { assertInert, becomes, cellsOfRows, hardToRead, scenario, soon, stickingOut, texts } from "./rig.js";
import { recordRun } from "./runs.js";

const names = (page) => texts(page, ".name");
const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();

async function recordNight(served) {
  const night = (time, rest) => ({ at: `2026-03-04T${time}:00Z`, ...rest });
  await recordRun(
    served,
    "nightly",
    night("01:00", { asked: "Fix the tax", file: "src/tax.rs", labels: { team: "a" } }),
  );
  await recordRun(served, "nightly", night("02:00", { asked: "Fix the cart", toolError: "no rule for 17", code: 1 }));
  const docs = {
    asked: "Write docs",
    repo: "/work/site",
    toolError: "no rule for 4",
    says: "Größe is in zebra-42 now.",
  };
  await recordRun(served, "docs", night("03:00", { ...docs, error: "error: disk full", labels: { team: "A" } }));
}

scenario("the home page lists runs, and keeps a live one current", async ({ served, page, visit }) => {
  await visit("", served.token("read,content"));
  await page.getByText("No runs yet").waitFor();
  await recordNight(served);
  served.call(["record", "plain"], "no run\n");
  await becomes(() => names(page), ["Write docs", "Fix the cart", "Fix the tax"]);
  assert.deepEqual((await cellsOfRows(page))[1], [
    "02:00 2026-03-04",
    "failed exit 1",
    "Fix the cart nightly team=a",
    "claude 1 call",
    "shop",
    "1m 30s",
    "~$0.30 100K tokens",
  ]);

  const live = served.spawn(
    "run",
    "--name",
    "live",
    "--",
    "sh",
    "-c",
    `"$0" exec -- seq 100000; read x`,
    served.binary,
  );
  const top = async () => (await cellsOfRows(page))[0];
  await becomes(async () => (await top())[1], "running");
  const took = (await top())[5];
  await soon(async () => assert.notEqual((await top())[5], took));
  await soon(async () => assert.ok((await served.client.list()).some(({ name }) => name.startsWith("live."))));
  live.stdin.end("\n");
  await becomes(async () => (await top())[1], "succeeded");
  await page.getByText("4 runs", { exact: true }).waitFor();

  await page
    .getByRole("row", { name: /Fix the tax/ })
    .locator("time")
    .click();
  await becomes(() => new URL(page.url()).hash.startsWith("#stream=nightly&run=1"), true);
  await page.goBack();
  await goTo(page, "Streams");
  await becomes(async () => (await names(page)).sort(), ["docs", "live", "nightly", "plain"]);
});

scenario("each filter lives in the address, and goes along to the other pages", async ({ served, page, visit }) => {
  await recordNight(served);
  served.call(["run", "--name", "now", "--", "true"]);
  await visit("", served.token("read,content"));
  const all = ["true", "Write docs", "Fix the cart", "Fix the tax"];
  const choose = (name) => page.getByLabel(name, { exact: true }).check();
  const type = async (label, text) => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };
  for (const [menu, act, address, expected] of [
    ["Time", () => page.getByRole("button", { name: "Last hour" }).click(), "last=1h", ["true"]],
    ["Time", () => type("Until", "2026-03-04 01:30"), "until=2026-03-04T01:30:00.000Z", ["Fix the tax"]],
    ["Outcome", () => choose("Any failure"), "failed=1", ["Fix the cart"]],
    ["Outcome", () => choose("succeeded"), "outcome=succeeded", ["true", "Write docs", "Fix the tax"]],
    ["Agent", () => choose("claude"), "agent=claude", all.slice(1)],
    ["Label", () => choose("team=a"), "label=team%3Da", ["Fix the cart", "Fix the tax"]],
    ["File", () => type("Runs that changed", "tax.rs"), "file=tax.rs", ["Fix the tax"]],
  ]) {
    await becomes(() => names(page), all);
    await page.getByLabel(menu, { exact: true }).click();
    await act();
    await becomes(() => names(page), expected);
    assert.equal(new URL(page.url()).hash, `#${address}`);
    await page.keyboard.press("Escape");
    await page.goBack();
  }

  const inAnHour = new Date(Date.now() + 3_600_000);
  await page.getByLabel("Time", { exact: true }).click();
  await type("From", inAnHour.toJSON().slice(11, 16));
  await becomes(() => names(page), ["true"]);

  await visit("label=team%3DA&file=tax.rs");
  await page.reload();
  await page.getByText("No run matches").waitFor();
  await goTo(page, "Usage");
  await page.getByLabel("Label: team=A").waitFor();
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await becomes(() => texts(page, ".usage-totals dd"), ["$0.90", "300K", "3"]);
  await visit("outcome=great");
  await page.getByRole("alert").getByText("great").waitFor();
});

scenario("in the morning, times of day are those of last night", async ({ page, visit }) => {
  await page.clock.setFixedTime("2026-03-05T08:00:00Z");
  await visit("");
  for (const [from, until, address] of [
    ["22:00", "23:30", "since=03-04T22:00&until=03-04T23:30"],
    ["22:00", "02:00", "since=03-04T22:00&until=03-05T02:00"],
    ["07:00", "09:00", "since=03-05T07:00&until=03-05T09:00"],
    ["2026-03-01 10:00", "11:00", "since=03-01T10:00&until=03-01T11:00"],
    ["", "23:30", "until=03-04T23:30"],
  ]) {
    await page.getByLabel("Time", { exact: true }).click();
    await page.getByLabel("From", { exact: true }).fill(from);
    await page.getByLabel("Until", { exact: true }).fill(until);
    await page.keyboard.press("Enter");
    await becomes(() => new URL(page.url()).hash.replace(/#|2026-|:00\.000Z/g, ""), address);
    await page.goBack();
  }
});

scenario("after Back, a new run moves nothing under a pointer that rests", async ({ served, page, visit }) => {
  await recordNight(served);
  await visit("");
  await page.getByRole("link", { name: "Fix the cart" }).click();
  await page.locator(".timeline").waitFor();
  await page.goBack();
  await page.locator(".name:hover").waitFor();
  await recordRun(served, "later", { at: "2026-03-04T04:00:00Z" });
  await page.getByText("4 runs", { exact: true }).waitFor();
  assert.deepEqual(await names(page), ["Write docs", "Fix the cart", "Fix the tax"]);
  await page.getByRole("button", { name: "1 new" }).waitFor();
});

scenario("older runs come as the list is scrolled, and Back finds its place", async ({ served, page, visit }) => {
  for (let number = 1; number <= 260; number++)
    await recordRun(served, "many", { at: 1e12 + number * 1e6, asked: `r${number}` });
  await visit("", served.token("read,content"));
  await page.getByText(/^The latest 1\d\d runs$/).waitFor();
  await soon(async () => {
    await page.keyboard.press("G");
    assert.deepEqual(await texts(page, ":focus"), ["r1"]);
  });
  await page.getByText("260 runs", { exact: true }).waitFor();
  assert.ok((await names(page)).length < 50);
  const place = await page.locator(":focus").boundingBox();
  await page.keyboard.press("Enter");
  await recordRun(served, "many", { at: 2e12 });
  await page.reload();
  await page.goBack();
  await becomes(() => texts(page, ":focus"), ["r1"]);
  assert.deepEqual(await page.locator(":focus").boundingBox(), place);
});

scenario("a search leads to the line, and says what it could not search", async ({ served, page, visit }) => {
  await recordNight(served);
  await served.client.append("plain", ["first", '{"note":"Gr\\u00f6\\u00dfe"}', "last"]);
  served.call(["run", "--name", "job", "--", served.binary, "exec", "--", "seq", "-f", "row%g", "30000"]);
  served.call(["record", "gone"], "größe\n");
  served.call(["rm", "gone"]);
  const search = async (text) => {
    await page.getByRole("searchbox").fill(text);
    await page.keyboard.press("Enter");
  };
  await visit("", served.token("read,content"));
  await page.getByText("4 runs").waitFor();
  await page.keyboard.press("/");
  await page.getByText("Search all runs").waitFor();
  await page.keyboard.type("GRÖßE\n");
  await page.getByText("2 matches in 2 runs").waitFor();
  assert.deepEqual(await texts(page, "mark"), ["Größe", "Größe"]);
  await page.getByText("Not searched: 1 removed stream.").waitFor();
  await page.getByRole("link", { name: /zebra-42/ }).click();
  await page.locator(".row.marked").getByText("zebra-42").waitFor();
  await page.goBack();
  await page.locator(".excerpt:focus").getByText("zebra-42").waitFor();

  // Only the kept result has it, which stands under its run.
  await search("row15000");
  await page.getByText("1 match in 1 run").waitFor();
  assert.match((await cellsOfRows(page))[0][1], / job$/);
  await search("zebr");
  await page.getByText("Not found").waitFor();
  await page.getByLabel("Regular expression").click();
  await becomes(() => texts(page, "mark"), ["zebr"]);
  await search("zebr(");
  await page.getByRole("alert").getByText("zebr(").waitFor();
});

scenario("failures are grouped, and lead to their runs and their line", async ({ served, page, visit }) => {
  await visit("page=failures", served.token("read,content"));
  await page.getByText("No failures").waitFor();
  await recordNight(served);
  await page.reload();
  await soon(async () => assert.equal((await cellsOfRows(page))[0][0], "2 runs 2 times"));
  assert.match((await cellsOfRows(page))[0][1], /no rule for 4.*Failed call of Bash/);
  await page.getByRole("link", { name: /no rule for/ }).click();
  await becomes(() => names(page), ["Write docs", "Fix the cart"]);
  await page.locator(".in-common").getByText("no rule for").waitFor();
  await page.getByRole("button", { name: /Remove the filter/ }).click();
  await page.getByText("3 runs").waitFor();
  await goTo(page, "Failures");
  await page
    .getByRole("row", { name: /disk full/ })
    .getByRole("link", { name: "Latest in docs" })
    .click();
  await page.locator(".row.marked").getByText("disk full").waitFor();
});

scenario("a token without content gets outcomes and cost, and is told of the rest", async ({ served, page, visit }) => {
  await recordNight(served);
  await visit("", served.token("read"));
  await page.getByText("3 runs").waitFor();
  assert.deepEqual(
    (await cellsOfRows(page)).map((row) => row[6]),
    Array(3).fill("~$0.30 100K tokens"),
  );
  for (const [view, sign] of [
    ["", "may not see"],
    ["page=search&q=zebra-42", /Not searched: \d+ records of content/],
    ["page=failures", /Not counted: \d+ records of content/],
    ["page=usage&by=repo", "No repository"],
    ["file=tax.rs", "content"],
  ]) {
    await visit(view);
    await page.getByRole("main").getByText(sign).first().waitFor();
    assert.doesNotMatch(await page.locator("body").textContent(), /Fix the|Größe|no rule|\/work|shop/);
  }
});

scenario("hostile text stays text on every page", async ({ served, page, visit }) => {
  const hostile = '<img src=x onerror="window.ran=1">\x1b]0;t\x07\u202e<script>window.ran=1</script>';
  const everywhere = Object.fromEntries(["asked", "model", "says", "toolError", "error"].map((key) => [key, hostile]));
  await recordRun(served, "s", {
    ...everywhere,
    repo: "/<img src=x>\u202e",
    labels: { "<b>\u202e": "<script>\u202e" },
  });
  const filters = Object.fromEntries(["agent", "file", "model", "repo"].map((key) => [key, hostile]));
  for (const [view, sign] of [
    [{}, ".run-list .name"],
    [{ page: "search", q: "onerror" }, "mark"],
    [{ page: "failures" }, ".failure-list .name"],
    ...["model", "repo", "label:<b>\u202e"].map((by) => [{ page: "usage", tokens: 1, by }, "[aria-busy=false] .whole"]),
    [{ ...filters, label: `${hostile}=${hostile}` }, ".placeholder:not(.busy)"],
  ]) {
    await visit(new URLSearchParams(view));
    await page.locator(sign).first().focus();
    assert.match(await page.getByRole("main").textContent(), /<img|<script/);
    await assertInert(page);
  }
});

scenario(
  "on a phone, in both themes, every page fits and can be read",
  async ({ served, page, visit }) => {
    await recordNight(served);
    const long = "long-".repeat(30);
    await recordRun(served, `${long}name`, { asked: long, repo: `/${long}x`, error: `error: ${long}`, code: 1 });
    for (const [view, sign] of [
      ["", ".name"],
      ["page=search&q=long", "mark"],
      ["page=failures", ".name"],
      ["page=usage&by=repo&until=2026-03-05&since=2026-03-01", ".whole"],
    ]) {
      await visit(view);
      await page.locator(sign).first().waitFor();
      assert.deepEqual(await stickingOut(page), []);
      for (const colorScheme of ["dark", "light"]) {
        await page.emulateMedia({ colorScheme });
        assert.deepEqual(await hardToRead(page), []);
      }
    }
    for (const menu of await page.locator(".menu > summary").all()) {
      await menu.tap();
      assert.deepEqual(await stickingOut(page), []);
      await menu.tap();
    }
  },
  { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
);
