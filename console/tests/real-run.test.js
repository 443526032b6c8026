// A real agent's runs, from the lab, on the page of one run.

import assert from "node:assert/strict";

import { assertInert, becomes, hardToRead, held, inSight, scenario, soon, texts } from "./rig.js";

scenario("real runs show what was asked, changed and spent, and their failures", async ({ served, page, visit }) => {
  await served.lab("subagent", "tailspool run --name nightly -- claude -p 'Find the failing test.'");
  await served.lab("fix", "tailspool run --name nightly --max-cost 5 -- claude -p 'Make the tests pass.'");
  await visit("stream=nightly");
  await becomes(
    () => texts(page, ".outcome, .run-picker summary, .summary .markdown"),
    ["succeeded", "Run 2 of 2", "Make the tests pass.", "All 2 tests pass. The total is now rounded half up."],
  );
  assert.deepEqual(await texts(page, ".changes .name"), ["NOTES.md", "cart.rs", "tax.rs"]);
  const { cost_usd } = await served.client.summary("nightly");
  assert.match(await page.locator(".spent figcaption").textContent(), new RegExp(`${cost_usd.toFixed(4)} .* \\$5.00$`));
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    assert.deepEqual(await hardToRead(page), []);
  }
  await page.locator(".changes").getByText("cart.rs").click();
  await page.locator(".sheet .added").getByText("(cents * 108 + 50) / 100").waitFor();
  await page.keyboard.press("Escape");

  await page.keyboard.press("[");
  await page.locator(".summary").getByText("Find the failing test.").waitFor();
  await page.locator(".fold").getByText("1 failed").waitFor();
  await page.keyboard.press("e");
  await soon(async () => assert.match((await inSight(page, ".row.marked:has(.subagent .output)"))[0], /FAIL/));
  await assertInert(page);
});

scenario("what a real agent also tells on stderr is shown once", async ({ served, page, visit }) => {
  await served.lab("fix", "tailspool run --name s -- codex exec 'Make the tests pass.'");
  const tellings = async () => (await held(page)).filter((text) => text.includes("git commit -qam")).length;
  await visit("stream=s&find=git commit -qam&source=stderr");
  await soon(async () => assert.ok((await tellings()) > 0));
  await visit("stream=s");
  await page.locator(".utterance.call").getByText("git commit -qam").waitFor();
  await becomes(() => page.locator(".row:not(:has(.utterance))").getByText("git commit -qam").count(), 0);
});
