import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";

import { endsWith, scenario, setHidden, soon } from "./rig.js";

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
  await page.getByRole("navigation").waitFor();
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
  await other.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  await page.getByLabel("Settings").click();
  await page.getByRole("button", { name: "Sign out" }).click();
  for (const tab of [other, page]) await tab.getByLabel("Token").waitFor();
  await other.getByText("You have signed out in another tab.").waitFor();
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
  // A pasted token may be in use elsewhere.
  await served.client.list();
});

scenario("a pasted link signs in, the page says as whom, and signing out revokes it", async ({ served, page }) => {
  const link = (subject) => served.call(["token", "link", "--subject", subject, "--streams", "ci-*"]);
  const subjects = () => served.call(["token", "list"]).match(/ada|bob|cy/g) ?? [];
  await page.goto(served.url);
  for (const [subject, pasted] of [
    ["ada", (whole) => whole],
    ["bob", (whole) => whole.split("=")[1]],
  ]) {
    const text = pasted(link(subject));
    await signIn(page, ` ${text} `);
    await page.getByLabel("Settings").getByText(subject).click();
    await page.getByText(`Signed in as ${subject}`).waitFor();
    await page.getByText("Can access only ci-*").waitFor();
    await page.getByRole("button", { name: "Sign out" }).click();
    await soon(() => assert.deepEqual(subjects(), []));
    await signIn(page, text);
    await page.getByRole("alert").getByText("expired").waitFor();
  }

  for (const subject of ["ada", "cy"]) {
    await page.goto(link(subject));
    await page.getByLabel("Settings").getByText(subject).waitFor();
  }
  await soon(() => assert.deepEqual(subjects(), ["cy"]));
});

scenario("a link that may not read is refused, and costs no session", async ({ served, page, visit }) => {
  await served.client.append("s", ["hello"]);
  await visit("stream=s");
  await endsWith(page, "hello");
  await page.goto(`${served.call(["token", "link", "--scope", "write"])}&stream=s`);
  await page.getByText(/lacks the `read` scope.*You are still signed in as before/).waitFor();
  await served.client.append("s", ["again"]);
  await endsWith(page, "again");
});

scenario("a revoked token takes the lines off, and each tab says why", async ({ served, context, page, visit }) => {
  await served.client.append("s", ["hello"]);
  await visit("stream=s", served.token("read,content", "brief"));
  await endsWith(page, "hello");
  const tabs = [page];
  for (const view of ["", "page=search", "page=streams"]) {
    tabs.push(await context.newPage());
    await tabs.at(-1).goto(`${served.url}#${view}`);
    await tabs.at(-1).getByLabel("Settings").getByText("brief").waitFor();
  }
  await setHidden(tabs[3], true);
  served.call(["token", "revoke", "brief"]);
  for (const tab of tabs) await tab.getByText("Your token has expired or been revoked.").waitFor();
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
  await page.getByRole("link", { name: "Streams", exact: true }).click();
  await page.getByRole("link", { name: "s", exact: true }).click();
  await endsWith(page, "hello");
  await served.client.append("s", ["again"]);
  await endsWith(page, "again");
  await page.keyboard.press("d");
  const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
  assert.equal(await download.failure(), null);
});
