import assert from "node:assert/strict";

import { becomes, scenario, texts } from "./rig.js";
import { recordRun } from "./runs.js";

const bars = (page) => page.locator(".whole").evaluateAll((all) => all.map((bar) => bar.ariaLabel));
const firstColumn = (page) => texts(page, "tbody th");

/** In Berlin the second and third are on 29 March, which has 23 hours. */
async function recordWeek(served) {
  const haiku = { model: "claude-haiku-4-5", repo: "/work/site" };
  await recordRun(served, "a", { at: "2026-03-26T12:00:00Z", labels: { team: "x" } });
  await recordRun(served, "b", { at: "2026-03-28T23:30:00Z", labels: { team: "y" } });
  await recordRun(served, "c", { at: "2026-03-29T21:30:00Z", ...haiku, tokens: 150_000 });
  await recordRun(served, "d", { at: "2026-03-29T22:30:00Z", ...haiku, labels: { team: "y" } });
}

scenario(
  "usage is charted by the reader's days, and each bar leads to its runs",
  async ({ served, page, visit }) => {
    await visit("page=usage", served.token("read,content"));
    await page.getByText("No usage yet").waitFor();
    await recordWeek(served);
    await becomes(
      () => bars(page),
      [
        "Mar 26, 2026: $0.30; claude-sonnet-4-5 $0.30",
        "Mar 29, 2026: $0.45; claude-sonnet-4-5 $0.30, claude-haiku-4-5 $0.15",
        "Mar 30, 2026: $0.10; claude-haiku-4-5 $0.10",
      ],
    );
    assert.deepEqual(await texts(page, ".usage-totals dd"), ["$0.85", "450K", "4"]);
    assert.equal(await page.locator(".usage-bars > div").count(), 8);
    const heights = await page.locator(".usage-bars .series-1").evaluateAll((all) => all.map((it) => it.offsetHeight));
    assert.ok(Math.abs(heights[0] / heights[1] - 1.5) < 0.05, `${heights}`);

    await page.locator(".usage-bars .series-1").first().click();
    await becomes(() => texts(page, ".name"), ["Task c"]);
    await page.goBack();
    await page.getByRole("link", { name: /^Mar 30/ }).focus();
    await page.keyboard.press("ArrowLeft");
    await page.locator(".usage-tip").getByText("Mar 29, 2026").waitFor();
    await page.keyboard.press("Enter");
    await becomes(() => texts(page, ".name"), ["Task c", "Task b"]);

    await page.keyboard.press("3");
    await becomes(async () => (await bars(page)).map((bar) => bar.slice(14, 19)), ["00:00", "23:00"]);
    assert.equal(await page.locator(".usage-bars > div").count(), 23);
    await visit("page=usage");
    await page.getByLabel("Settings").click();
    await page.getByLabel("Times in UTC").check();
    await becomes(async () => (await bars(page)).map((bar) => bar.slice(0, 6)), ["Mar 26", "Mar 28", "Mar 29"]);
  },
  { timezoneId: "Europe/Berlin" },
);

scenario("usage is split by model, agent, repository or label", async ({ served, page, visit }) => {
  await recordWeek(served);
  await recordRun(served, "e", { at: "2026-03-30T12:00:00Z", model: "homemade", tokens: 900_000 });
  await visit("page=usage", served.token("read,content"));
  await becomes(() => firstColumn(page), ["claude-sonnet-4-5", "claude-haiku-4-5", "homemade"]);
  await page.getByText("The cost leaves out homemade").waitFor();
  await page.getByRole("button", { name: "Tokens" }).click();
  await becomes(() => firstColumn(page), ["homemade", "claude-haiku-4-5", "claude-sonnet-4-5"]);
  await page.getByLabel("Bars").selectOption("Weekly");
  await becomes(async () => (await bars(page)).at(-1), "Week of Mar 30, 2026: 900K; homemade 900K");
  for (const [split, keys, chosen, runs] of [
    ["By agent", ["claude"], "claude", "edcba"],
    ["By repository", ["/work/shop", "/work/site"], "/work/site", "dc"],
    ["By label team", ["No team", "y", "x"], "y", "db"],
  ]) {
    await page.getByLabel("Split by").selectOption(split);
    await becomes(() => firstColumn(page), keys);
    await page.getByRole("link", { name: chosen, exact: true }).click();
    await becomes(async () => (await texts(page, ".name")).map((name) => name.at(-1)).join(""), runs);
    await page.goBack();
  }
  await visit("page=usage&model=homemade");
  await becomes(() => texts(page, ".usage-totals dd"), ["no price", "900K", "1"]);
});

scenario(
  "many series, odd times and a zone that the server lacks still give a chart",
  async ({ served, page, visit }) => {
    await recordRun(served, "ancient", { at: "1971-01-01T00:00:00Z" });
    for (let number = 1; number <= 9; number++)
      await recordRun(served, `r${number}`, { repo: `/r${number}`, tokens: 1000 * number });
    await page.route(/tz=Asia/, (route) =>
      route.continue({ url: route.request().url().replace("tz=Asia", "tz=Mars") }),
    );
    await visit("page=usage&by=repo&tokens=1");
    await page.getByText("The chart has only the last 200 weeks.").waitFor();
    await page.getByText("The chart is in UTC").waitFor();
    assert.match((await bars(page)).join(), /^Week of Mar 2, 2026: 45K; \/r9 9K, .* \/r4 4K, Others 6K$/);
  },
  { timezoneId: "Asia/Tokyo" },
);
