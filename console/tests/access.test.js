import assert from "node:assert/strict";

import { becomes, endsWith, hardToRead, scenario, stickingOut, texts } from "./rig.js";
import { recordScene } from "./scene.js";
import { lines } from "./served.js";

scenario("every colour can be read in both themes, and a chosen theme stays", async ({ served, page, visit }) => {
  const painted = (codes) => codes.map((code) => `\x1b[${code}m${code}\x1b[0m`).join(" ");
  const codes = [...Array(256).keys()].map((index) => `38;5;${index}`);
  const extremes = ["38;2;255;255;255", "38;2;0;0;0", "30;40", "97;107", "33;43", "7", "2", "38;5;16;48;5;231"];
  await recordScene(served);
  await served.client.append(
    "nightly",
    [0, 1, 2, 3, 4, 5, 6, 7].map((row) => painted(codes.slice(32 * row, 32 * row + 32))),
  );
  await served.client.append("nightly", [painted(extremes), "error: red", "warning: amber", "last"]);
  await visit("stream=nightly&find=last&context=1");
  await endsWith(page, "last");
  await page.locator(".outcome").waitFor();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const backgrounds = [];
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    assert.deepEqual(await hardToRead(page), []);
    backgrounds.push(await background());
  }
  assert.notEqual(backgrounds[0], backgrounds[1]);
  await page.getByLabel("Settings").click();
  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await becomes(background, backgrounds[0]);
});

scenario(
  "times are local or UTC, and a new day is marked",
  async ({ served, page, visit }) => {
    await served.client.append(
      "s",
      ["14:59:59", "15:00:01"].map((text) => ({ text, time: `2026-03-04T${text}Z` })),
    );
    await visit("stream=s");
    await becomes(() => texts(page, ".time"), ["23:59:59", "00:00:01"]);
    assert.equal(await page.locator("[data-day]").getAttribute("data-day"), "2026-03-05");
    await page.getByLabel("Settings").click();
    await page.getByLabel("Times in UTC").check();
    await becomes(() => texts(page, ".time"), ["14:59:59", "15:00:01"]);
  },
  { timezoneId: "Asia/Tokyo" },
);

scenario(
  "on a phone nothing sticks out, and the lines get most of the screen",
  async ({ served, page, visit }) => {
    await recordScene(served, `nightly-${"long-".repeat(20)}name`);
    await visit("page=streams", served.token("read,content"));
    await page.locator(".name").waitFor();
    assert.deepEqual(await stickingOut(page), []);
    await page.locator(".name").tap();
    await page.locator(".summary").waitFor();
    assert.deepEqual(await stickingOut(page), []);
    await page.getByRole("button", { name: "Timeline" }).tap();
    assert.ok((await page.locator(".timeline").boundingBox()).height > 740 * 0.65);
    await page.getByRole("searchbox").fill("tax");
    await page.keyboard.press("Enter");
    await page.locator("mark").first().waitFor();
    await page.getByRole("button", { name: "Details" }).last().tap();
    await page.getByRole("button", { name: "Show in context" }).waitFor();
    await page.getByLabel("Filters").tap();
    for (const menu of await page.locator(".menu > summary:visible").all()) {
      await menu.tap();
      assert.deepEqual(await stickingOut(page), []);
      await menu.tap();
    }
  },
  { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
);

scenario("the keyboard alone reaches everything, and everything has a name", async ({ served, page }) => {
  await served.client.append("s", [...lines(1, 300), '{"a":{"b":1}}']);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.goto(`${served.url}#page=streams`);
  await page.locator("input:focus").waitFor();
  await page.keyboard.type(`${served.token("read,content")}\n`);
  await page.locator(".name").waitFor();
  await press("j", "Enter");
  await endsWith(page, '{"a":{"b":1}}');
  await page.locator(".sections a").first().waitFor();

  const stops = [];
  while (stops.at(-1) !== "Back to the list") {
    await press("Shift+Tab");
    stops.push(await page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent));
    assert.ok(stops.length < 40 && stops.at(-1), `the stops so far: ${stops}`);
  }
  const expected = [
    "Settings",
    "Summary",
    "Volume over time",
    "Search",
    "Level",
    "Sources",
    "Next error",
    "Download",
    "Following",
  ];
  assert.deepEqual(
    stops.reverse().filter((stop) => expected.includes(stop)),
    expected,
  );

  await press("k", "k", "j", "Enter");
  assert.deepEqual(await texts(page, ".row:focus .leaf"), ["b: 1"]);
  await press("Tab", "Enter");
  await page.locator(".leaf").waitFor({ state: "hidden" });
  await press("?");
  await page.getByRole("dialog", { name: "Keys" }).getByText("Next error").waitFor();
  await press("Escape", "t", "Escape");
  assert.equal(await page.locator(".menu[open], dialog[open]").count(), 0);
  await page.getByRole("slider").focus();
  await press("Home", "Enter");
  await becomes(() => texts(page, ".marked .body"), ["line 1"]);
  await press("u");
  await page.getByRole("table", { name: "Streams" }).waitFor();
});

scenario("the keyboard opens every fold of a line, and keeps its place", async ({ served, page, visit }) => {
  const line = JSON.stringify({ long: "a ".repeat(1000), many: Array(150).fill(0) });
  await served.client.append("s", [line, line]);
  await visit("stream=s");
  await page.locator(".row").nth(1).waitFor();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    assert.equal(await page.locator(".row:focus-within").getAttribute("data-seq"), "1");
  };
  assert.equal(await page.locator(".row button:not([tabindex='-1'])").count(), 0);
  await press("j", "Enter", "Tab", "Enter");
  assert.equal((await texts(page, ".body"))[0], line);
  await press("Tab", "Enter");
  assert.deepEqual(await texts(page, ".string"), [`"${"a ".repeat(1000)}"`]);
  await press("Tab", "Enter");
  await page.getByRole("button", { name: "50 more", exact: true }).waitFor();
  await press("Tab", "Enter");
  assert.equal((await texts(page, ".leaf")).at(-1), "149: 0");
});
