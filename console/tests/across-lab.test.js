// The pages across runs, on runs of real agents. It needs the agent lab.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { becomes, cellsOfRows, scenario, texts } from "./rig.js";

scenario("real agents' runs are listed, searched, added up and grouped", async ({ served, page, visit }) => {
  await served.lab("fix", "tailspool run --name fixed -- claude -p 'Make the tests pass.'");
  const ledger = readFileSync(join(served.home, "lab/ledger.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  const tokens = ledger.reduce((sum, { input, cached, output }) => sum + input + cached + output, 0);
  await served.lab("loop", "! tailspool run --name stuck --max-loops 4 -- pi -p 'Keep testing.'");
  await visit("", served.token("read,content"));
  await becomes(() => texts(page, ".name"), ["Keep testing.", "Make the tests pass."]);
  const [stuck, fixed] = await cellsOfRows(page);
  assert.deepEqual([stuck[1], fixed[1]], ["gave up loop", "succeeded"]);
  assert.deepEqual([stuck[3].split(" ")[0], fixed[3], fixed[4]], ["pi", "claude 9 calls", "shop main"]);
  await visit("file=src/tax.rs");
  await becomes(() => texts(page, ".name"), ["Make the tests pass."]);

  await visit("page=search&q=now rounded half up");
  await page.locator(".excerpt").first().click();
  await page.locator(".row.marked").getByText("All 2 tests pass").waitFor();

  await visit("page=failures");
  await page
    .getByRole("row", { name: /Ended a run/ })
    .locator(".name")
    .click();
  await becomes(() => texts(page, ".run-list .name"), ["Keep testing."]);

  await visit("page=usage&by=agent");
  const total = page.getByRole("row", { name: /claude/ }).locator("td[title]");
  assert.equal(await total.last().getAttribute("title"), tokens.toLocaleString("en-US"));
  await page.getByRole("link", { name: "pi", exact: true }).click();
  await becomes(() => texts(page, ".name"), ["Keep testing."]);
});
