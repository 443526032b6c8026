// For bench/console.py: measures the console, and prints one JSON object.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { launch } from "../../tests/support/chromium.js";
import { busyLine, footprint, showsLine } from "./gauges.js";
import { recordRun } from "./runs.js";
import { Served } from "./served.js";

const [ROUNDS, FLOOD_SECONDS, RUNS] = [7, 60, 10_000];
const [served, browser] = [await Served.start("--rate-limit", "0"), await launch()];
const token = served.token("read,content");

/** With an empty cache. */
async function newPage() {
  const localStorage = [{ name: "tailspool:/:token", value: token }];
  const storageState = { cookies: [], origins: [{ origin: new URL(served.url).origin, localStorage }] };
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, storageState });
  page.setDefaultTimeout(120_000);
  return page;
}

/** From the start of navigation to the frame after the one in which the element has the text. */
async function shownAt(page, selector, text) {
  const has = ([selector, text]) => document.querySelector(selector)?.textContent.includes(text);
  await page.waitForFunction(has, [selector, text]);
  return page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now()))));
}

async function inRounds(view, measure) {
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const page = await newPage();
    await page.goto(`${served.url}#${view}`, { waitUntil: "commit" });
    rounds.push(await measure(page));
    await page.close();
  }
  return rounds;
}

async function open(name, count) {
  served.call(["record", name], Array.from({ length: count }, (_, index) => busyLine(index + 1)).join(""));
  return inRounds(`stream=${name}`, async (page) => ({
    lines: await shownAt(page, ".row:last-child", `line ${count} `),
    whole: Math.max(await shownAt(page, ".axis", ":"), await shownAt(page, ".sections", "Last lines")),
  }));
}

async function flood() {
  const [recorder, page, footprints] = [served.spawn("record", "flood"), await newPage(), []];
  let written = 0;
  recorder.stdin.write(busyLine(++written));
  await page.goto(`${served.url}#stream=flood`);
  await showsLine(page, written);
  for (const seconds of [10, FLOOD_SECONDS]) {
    const [start, first] = [performance.now(), written];
    for (; written < first + 2000 * seconds; await sleep(10)) {
      while (written < first + 2 * (performance.now() - start)) recorder.stdin.write(busyLine(++written));
    }
    const stopped = performance.now();
    await showsLine(page, written);
    footprints.push({ behind_ms: performance.now() - stopped, ...(await footprint(page)) });
  }
  await page.close();
  return footprints;
}

/** One in each stream, ten minutes apart, up to now. */
async function recordRuns() {
  let made = 0;
  const models = ["claude-sonnet-4-5", "claude-haiku-4-5", "claude-opus-4-5"];
  const make = async () => {
    while (made < RUNS) {
      const number = made++;
      const [at, labels] = [Date.now() - (RUNS - number) * 600_000, { team: `t${number % 20}` }];
      const ending = number % 10 === 0 && { toolError: "make: *** [test] Error 2", code: 1 };
      await recordRun(served, `job-${number}`, { at, labels, model: models[number % 3], file: "src/a.rs", ...ending });
    }
  };
  await Promise.all(Array.from({ length: 8 }, make));
  // The catalog is made once, which a section of its own measures.
  while ((await served.client.runs({ limit: 1 })).coverage.unread_streams > 0);
}

async function acrossRuns() {
  return {
    runs: await inRounds("", async (page) => ({ first: await shownAt(page, ".name", "Task job-") })),
    usage: await inRounds("page=usage", async (page) => ({ chart: await shownAt(page, ".usage-times", " ") })),
  };
}

async function list() {
  const [counted, sought] = [`${RUNS.toLocaleString("en-US")} streams`, `job-${RUNS - 24}`];
  return inRounds("page=streams", async (page) => {
    const [first, all] = [await shownAt(page, ".name", ""), await shownAt(page, ".amount", counted)];
    const filter = await page.getByLabel("Filter streams").evaluate((input, sought) => {
      const start = performance.now();
      input.value = sought;
      input.dispatchEvent(new Event("input"));
      return document.body.offsetHeight && performance.now() - start;
    }, sought);
    assert.deepEqual(await page.locator(".name").allTextContents(), [sought]);
    return { first, all, filter };
  });
}

try {
  const [small, large] = [await open("small", 1000), await open("large", 1_000_000)];
  const footprints = await flood();
  for (const name of ["small", "large", "flood"]) await served.request("DELETE", `v1/streams/${name}?force=true`);
  await recordRuns();
  console.log(JSON.stringify({ small, large, flood: footprints, list: await list(), ...(await acrossRuns()) }));
} finally {
  await browser.close();
  await served.close();
}
