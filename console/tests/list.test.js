import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { becomes, scenario, texts } from "./rig.js";

const names = (page) => texts(page, ".name");

scenario("the list tells how each stream stands, and keeps up", async ({ served, page, visit }) => {
  await visit("page=streams", served.token("read"));
  await page.getByText("No streams yet").waitFor();
  const run = ["run", "--name", "crashed", "--label", "team=a", "--restarts", "1", "--backoff", "1ms"];
  assert.throws(() => served.call([...run, "--", "sh", "-c", "exit 3"]));
  await becomes(() => names(page), ["crashed"]);
  await becomes(async () => (await texts(page, "[role=cell]")).slice(0, 4), ["crashed", "gave up", "1", "3"]);
  const [size, activity, labels] = (await texts(page, "[role=cell]")).slice(4);
  assert.match(`${size}, ${activity}, ${labels}`, /^[\d.]+ K?i?B, (just now|\w+ ago), team=a$/);

  const recorder = served.spawn("record", "live");
  recorder.stdin.write("hello\n");
  await becomes(() => texts(page, ".streams .state"), ["running", "gave up"]);
  recorder.stdin.end();
  await becomes(() => texts(page, ".streams .state"), ["idle", "gave up"]);
});

scenario("a run goes by its verdict", async ({ served, page, visit }) => {
  assert.throws(() => served.call(["run", "--name", "a", "--done-when", "false", "--", "true"]));
  served.call(["run", "--name", "b", "--done-when", "true", "--", "false"]);
  await visit("page=streams&sort=name", served.token("read"));
  await becomes(() => texts(page, ".streams .state"), ["gave up", "succeeded"]);
  await page.getByRole("button", { name: "failed" }).click();
  await becomes(() => names(page), ["a"]);
});

scenario("a stream that cannot be read is listed, with the cause", async ({ served, page, visit }) => {
  for (const name of ["broken", "whole"]) served.call(["record", name], "hello\n");
  const directory = join(served.home, "store/streams/broken");
  for (const file of readdirSync(directory)) writeFileSync(join(directory, file), "damage");
  await visit("page=streams", served.token("read"));
  await becomes(() => names(page), ["broken", "whole"]);
  await becomes(() => texts(page, ".streams .state"), ["unreadable", "idle"]);
  await page.getByText("nothing can be read from broken").waitFor();
});

scenario("filters and the order live in the address", async ({ served, page, visit }) => {
  for (const [name, team, exit_code] of [
    ["api", "a", 0],
    ["web", "ab", 1],
    ["worker", "a", 2],
  ]) {
    await served.request("PATCH", `v1/streams/${name}`, { labels: { team }, state: "exited", exit_code });
  }
  await visit("page=streams&sort=name", served.token("read"));
  await becomes(() => names(page), ["api", "web", "worker"]);
  await page.getByRole("button", { name: "Last exit" }).click();
  await becomes(() => names(page), ["worker", "web", "api"]);
  await page.keyboard.press("/");
  await page.keyboard.type("team=a");
  await becomes(() => names(page), ["worker", "api"]);
  await page.getByRole("button", { name: "failed" }).click();
  await page.reload();
  await becomes(() => names(page), ["worker"]);
  await page.goBack();
  await becomes(() => names(page), ["worker", "api"]);
  await page.getByLabel("Filter streams").fill("W -ker");
  await becomes(() => names(page), ["web"]);
  await page.getByRole("link", { name: "team=ab" }).click();
  await becomes(() => page.getByLabel("Filter streams").inputValue(), "team=ab");
  await page.getByLabel("Filter streams").fill("nothing");
  await page.getByText("No stream matches").waitFor();
});

scenario("a label in the filter is exactly that label", async ({ served, page, visit }) => {
  const teams = { exact: "a", upper: "A", longer: "a team", quoted: 'a "b" \\', empty: "" };
  for (const [name, team] of Object.entries(teams))
    await served.request("PATCH", `v1/streams/${name}`, { labels: { team } });
  await visit("filter=team%3Da", served.token("read"));
  await becomes(() => names(page), ["exact"]);
  for (const [name, team] of Object.entries(teams)) {
    await page.getByLabel("Filter streams").fill("");
    await page.getByRole("link", { name: `team=${team}`, exact: true }).click();
    await becomes(() => names(page), [name]);
  }
  await visit("page=streams&sort=name&filter=-team%3Da TEAM");
  await becomes(() => names(page), ["empty", "longer", "quoted", "upper"]);
});

scenario("a run's kept tool results are no rows", async ({ served, page, visit }) => {
  served.call(["run", "--name", "job", "--", served.binary, "exec", "--", "seq", "100000"]);
  assert.equal((await served.client.list()).filter(({ name }) => name.startsWith("job.")).length, 1);
  await visit("page=streams", served.token("read"));
  await page.getByText("1 stream", { exact: true }).waitFor();
  assert.deepEqual(await names(page), ["job"]);
});

scenario("new rows move nothing under the pointer, nor in a list that is scrolled", async ({ served, page, visit }) => {
  const add = (name) => served.request("PATCH", `v1/streams/${name}`, {});
  for (let number = 100; number < 160; number++) await add(`s${number}`);
  await visit("page=streams&sort=name", served.token("read"));
  await page.getByText("60 streams", { exact: true }).waitFor();
  const placeOf = (name) => page.getByRole("link", { name, exact: true }).boundingBox();
  await page.getByRole("link", { name: "s103" }).hover();
  const pointedAt = await placeOf("s103");
  for (const name of ["a", "b"]) await add(name);
  await served.request("DELETE", "v1/streams/s101");
  await becomes(() => texts(page, ".gone .name"), ["s101"]);
  assert.deepEqual(await placeOf("s103"), pointedAt);
  await page.getByRole("button", { name: "2 new" }).click();
  await becomes(async () => (await names(page)).slice(0, 4), ["a", "b", "s100", "s102"]);

  await page.mouse.move(0, 0);
  await page.locator(".list").evaluate((list) => list.scrollBy(0, 1000));
  const scrolledTo = await placeOf("s135");
  await add("c");
  await page.getByText("62 streams").waitFor();
  assert.deepEqual(await placeOf("s135"), scrolledTo);
});

scenario("coming back from a stream finds the list where it was left", async ({ served, page, visit }) => {
  for (let number = 100; number < 160; number++) await served.request("PATCH", `v1/streams/s${number}`, {});
  await visit("page=streams&sort=name", served.token("read"));
  await page.getByText("60 streams").waitFor();
  for (const key of "Gkkk") await page.keyboard.press(key);
  const place = await page.locator(":focus").boundingBox();
  const isBack = async () => {
    await becomes(() => texts(page, ":focus"), ["s156"]);
    assert.deepEqual(await page.locator(":focus").boundingBox(), place);
  };
  for (const reloads of [false, true]) {
    for (const comeBack of [() => page.keyboard.press("u"), () => page.goBack()]) {
      await page.keyboard.press("Enter");
      if (reloads) await page.reload();
      await page.getByText("No lines yet").waitFor();
      await comeBack();
      await isBack();
    }
  }
  await page.reload();
  await isBack();
  await served.request("DELETE", "v1/streams/s159");
  await page.getByText("59 streams").waitFor();
});

// The pages are scripted, since 10,000 real streams take long to make. bench/console.py has real ones.
scenario("10,000 streams show from the first page on, with a screen of elements", async ({ page, visit }) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/v1/streams*", async (route) => {
    const first = Number(new URL(route.request().url()).searchParams.get("cursor"));
    const rest = { state: "idle", restarts: 0, disk_bytes: 1, updated: "2026-03-04T10:00:00Z", labels: {} };
    const streams = Array.from({ length: 1000 }, (_, index) => ({ name: `s${10_000 + first + index}`, ...rest }));
    if (first > 0) await released;
    await route.fulfill({ json: { streams, cursor: first < 9000 ? String(first + 1000) : undefined } });
  });
  await visit("page=streams");
  await page.getByText("1,000 streams so far").waitFor();
  assert.equal((await names(page))[0], "s10000");
  release();
  await page.getByText("10,000 streams", { exact: true }).waitFor();
  await page.keyboard.press("G");
  await page.keyboard.press("k");
  await becomes(() => texts(page, ":focus"), ["s19998"]);
  const box = await page.locator(":focus").boundingBox();
  assert.ok(box.y > 100 && box.y < 700, `the last rows are at ${box.y}`);
  assert.ok((await page.locator("*").count()) < 1000);
  await page.getByLabel("Filter streams").fill("15432");
  await becomes(() => names(page), ["s15432"]);
});
