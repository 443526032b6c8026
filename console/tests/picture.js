// Remakes docs/console.png. It needs pngquant. After `cargo build`: node console/tests/picture.js

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

import { launch } from "../../tests/support/chromium.js";
import { recordScene } from "./scene.js";
import { Served } from "./served.js";

const [served, browser] = [await Served.start(), await launch()];
try {
  await recordScene(served);
  const page = await browser.newPage({
    viewport: { width: 1200, height: 754 },
    colorScheme: "dark",
    timezoneId: "UTC",
  });
  await page.goto(`${served.call(["token", "link", "--url", served.url])}&stream=nightly`);
  for (const part of [".utterance", ".outcome", ".flag"]) await page.locator(part).last().waitFor();
  const path = fileURLToPath(new URL("../../docs/console.png", import.meta.url));
  await page.screenshot({ path });
  execFileSync("pngquant", ["--force", "--nofs", "--speed=1", "--output", path, path]);
} finally {
  await browser.close();
  await served.close();
}
