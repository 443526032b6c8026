// Gives each test a server and a browser profile of its own. An error in a page, a breach of its policy, or a
// request to another origin fails the test.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { launch } from "../../tests/support/chromium.js";
import { Served } from "./served.js";

/** Only a hang takes this long. */
const TIMEOUT_MS = Number(process.env.TIMEOUT_MS ?? 90_000);
const browser = await launch();
after(() => browser.close());

/** `body` gets `served`, `context`, a `page`, and `visit`, which signs in and shows a view. */
export function scenario(name, body, { flags = [], ...options } = {}) {
  test(name, { timeout: 4 * TIMEOUT_MS }, async () => {
    const served = await Served.start(...flags);
    const context = await browser.newContext({ viewport: { width: 1100, height: 700 }, timezoneId: "UTC", ...options });
    const faults = [];
    context.setDefaultTimeout(TIMEOUT_MS);
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    context.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()));
    const page = await context.newPage();
    const visit = async (view, token = served.admin) => {
      if (page.url() === "about:blank") {
        await page.goto(`${served.url}healthz`);
        await page.evaluate((token) => localStorage.setItem("tailspool:/:token", token), token);
      }
      await page.goto(`${served.url}#${view}`);
    };
    try {
      await body({ served, context, page, visit, faults });
    } finally {
      await context.close();
      await served.close();
      assert.deepEqual(faults, []);
    }
  });
}

/** Tries the check until it passes. */
export async function soon(check) {
  for (const start = Date.now(); ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - start > TIMEOUT_MS) throw error;
    }
  }
}

export function becomes(read, expected) {
  return soon(async () => assert.deepEqual(await read(), expected));
}

/** The texts of the rows that the page holds. */
export function held(page) {
  return page.evaluate(() => [...document.querySelectorAll(".row .body")].map((body) => body.textContent));
}

/** The texts of the rows that can be seen. */
export function inSight(page, selector = ".row") {
  return page.evaluate((selector) => {
    const { top, bottom } = document.querySelector(".timeline").getBoundingClientRect();
    const isSeen = (box) => box.bottom > top + 2 && box.top < bottom - 2;
    const rows = [...document.querySelectorAll(selector)].filter((row) => isSeen(row.getBoundingClientRect()));
    return rows.map((row) => row.querySelector(".body").textContent);
  }, selector);
}

export function endsWith(page, text) {
  return becomes(async () => (await inSight(page)).at(-1), text);
}

export function marks(page, text) {
  return becomes(() => inSight(page, ".row.marked"), [text]);
}

export function texts(page, selector) {
  return page.locator(selector).allTextContents();
}

/** The rows are `line N` with no N left out or repeated. */
export async function assertUnbroken(page) {
  const numbers = (await held(page)).map((text) => Number(text.split(" ")[1]));
  assert.ok(numbers.length > 0);
  assert.deepEqual(
    numbers,
    numbers.map((_, index) => numbers[0] + index),
  );
  return numbers;
}

export function scrollBy(page, pixels) {
  return page.evaluate((pixels) => document.querySelector(".timeline").scrollBy(0, pixels), pixels);
}

export function isFollowing(page, expected) {
  return becomes(() => page.locator(".follow").getAttribute("aria-pressed"), String(expected));
}

/** Under automation every tab counts as visible, so the page is told otherwise. */
export function setHidden(page, hidden) {
  return page.evaluate((hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}
