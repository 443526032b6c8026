// Remakes docs/console.png, from a run of the real Claude Code in the agent lab. It needs the lab and pngquant.
// After `cargo build`: node console/tests/picture.js

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { launch } from "../../tests/support/chromium.js";
import { Served } from "./served.js";

const ASKED = "The checkout total is a cent too low. Make the tests pass, and commit.";
const ANSWER = `**All 2 tests pass.** The total was cut off where it should be rounded.

- \`total\` in \`src/cart.rs\` now rounds half up.
- \`NOTES.md\` says why.`;
/** What the lab's model answers, as mock_api.py describes it. */
const STEPS = [
  ["usage", 9000, 14_000, 700],
  ["pace", 0.15],
  ["bash", "sh test.sh"],
  ["read", "src/cart.rs"],
  ["edit", "src/cart.rs", "(cents * 108) / 100", "(cents * 108 + 50) / 100"],
  ["write", "NOTES.md", "Totals are rounded half up, as on the invoice.\n"],
  ["bash", "sh test.sh"],
  ["bash", "git add -A && git commit -qm 'Round the total half up'"],
  ["say", ANSWER],
];

const [served, browser] = [await Served.start(), await launch()];
try {
  const scenario = join(served.home, "scenario.json");
  writeFileSync(scenario, JSON.stringify({ "": STEPS }));
  await served.lab(scenario, `tailspool run --name nightly --label team=checkout --max-cost 1 -- claude -p '${ASKED}'`);
  const page = await browser.newPage({
    viewport: { width: 1280, height: 800 },
    colorScheme: "dark",
    timezoneId: "UTC",
  });
  await page.goto(`${served.call(["token", "link", "--subject", "on-call"])}&stream=nightly&run=1`);
  for (const part of [".output", ".spent", ".changes .file", ".markdown li"])
    await page.locator(part).first().waitFor();
  await page
    .locator(".row:has(.prompt)")
    .first()
    .evaluate((row) => row.scrollIntoView());
  await page.waitForURL(/at=/);
  const path = fileURLToPath(new URL("../../docs/console.png", import.meta.url));
  await page.screenshot({ path });
  execFileSync("pngquant", ["--force", "--nofs", "--speed=1", "--output", path, path]);
} finally {
  await browser.close();
  await served.close();
}
