import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";

import { becomes, endsWith, scenario, texts } from "./rig.js";

async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

scenario("a token signs in to the view that was asked for, and is in no URL", async ({ served, context, page }) => {
  await served.client.append("s", ["hello"]);
  const urls = [];
  context.on("request", (request) => urls.push(request.url()));
  await page.goto(`${served.url}#stream=s`);
  await signIn(page, "wrong");
  await page.getByText("This token is unknown, expired or revoked.").waitFor();
  await signIn(page, served.token("write"));
  await page.getByRole("alert").getByText("read").waitFor();
  await signIn(page, served.admin);
  await endsWith(page, "hello");
  assert.equal(page.url(), `${served.url}#stream=s`);
  assert.deepEqual(
    urls.filter((url) => url.includes(served.admin)),
    [],
  );
});

scenario("a link signs in once, and leaves the address and the history", async ({ served, page }) => {
  await served.client.append("s", ["hello"]);
  const link = served.call(["token", "link", "--url", served.url]);
  await page.goto(link);
  await becomes(() => texts(page, ".name"), ["s"]);
  assert.equal(page.url(), `${served.url}#`);
  await page.goBack();
  assert.equal(page.url(), "about:blank");

  await page.goto(link);
  await page.getByText("You are still signed in").waitFor();
  await page.evaluate(() => localStorage.clear());
  await page.goto(link);
  await page.getByText("This link has been used, or has expired.", { exact: true }).waitFor();
  assert.ok(!page.url().includes("link="));
});

scenario("tabs share signing in and out", async ({ served, context, page }) => {
  const other = await context.newPage();
  for (const tab of [other, page]) await tab.goto(served.url);
  await signIn(page, served.admin);
  await other.getByRole("heading", { name: "Streams", exact: true }).waitFor();
  await page.getByLabel("Settings").click();
  await page.getByRole("button", { name: "Sign out" }).click();
  for (const tab of [other, page]) await tab.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

scenario("a revoked token takes the lines off the page, and says why", async ({ served, page, visit }) => {
  await served.client.append("s", ["hello"]);
  await visit("stream=s", served.token("read,content", "brief"));
  await endsWith(page, "hello");
  served.call(["token", "revoke", "brief"]);
  await page.getByText("Your token has expired or been revoked.").waitFor();
  assert.equal(await page.getByText("hello").count(), 0);
});

scenario("a token that may not read is denied", async ({ served, page, visit }) => {
  await visit("stream=s", served.token("write"));
  await page.getByRole("heading", { name: "Access denied" }).waitFor();
  await page.getByRole("button", { name: "Use another token" }).click();
  await page.getByLabel("Token").waitFor();
});

scenario("it works under a proxy's path", async ({ served, page, faults }) => {
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith("/logs/")) faults.push(incoming.url);
    const { method, headers } = incoming;
    const onward = request(served.url + incoming.url.slice("/logs/".length), { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  await served.client.append("s", ["hello"]);
  await page.goto(served.call(["token", "link", "--url", `http://127.0.0.1:${proxy.address().port}/logs`]));
  await page.getByRole("link", { name: "s", exact: true }).click();
  await endsWith(page, "hello");
  await served.client.append("s", ["again"]);
  await endsWith(page, "again");
  await page.keyboard.press("d");
  const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
  assert.equal(await download.failure(), null);
});
