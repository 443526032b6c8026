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

/** The words in each cell of a list's rows. */
export function cellsOfRows(page) {
  const words = (rows) =>
    rows.map((row) => [...row.children].map((cell) => cell.innerText.replace(/\s+/g, " ").trim()));
  return page.locator(".items .item").evaluateAll(words);
}

/** What reaches beyond the screen's sides. */
export function stickingOut(page) {
  return page
    .locator("button, input, select, summary, nav a, table, .panel, .row, .item, .state")
    .evaluateAll((all) => {
      const isOut = ({ left, right }) => left < 0 || right > document.documentElement.clientWidth;
      return all
        .filter((element) => element.checkVisibility() && isOut(element.getBoundingClientRect()))
        .map(({ outerHTML }) => outerHTML);
    });
}

/** The texts whose contrast with what lies behind them is under WCAG's 4.5. */
export function hardToRead(page) {
  return page.evaluate(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
      for (const colour of colours) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 1, 1);
      const linear = (byte) => (byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const behind = (element) =>
      element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
    const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim()) && element.checkVisibility();
    return [...document.body.querySelectorAll("*")].filter(hasText).flatMap((element) => {
      const [back, ink] = [luminance(behind(element)), luminance([getComputedStyle(element).color])];
      const contrast = Math.max(back / ink, ink / back);
      return contrast < 4.5 ? [`${element.textContent}: ${contrast.toFixed(2)}`] : [];
    });
  });
}

/** Nothing recorded has run, or become markup, a link elsewhere or a control character. */
export async function assertInert(page) {
  const found = await page.evaluate(() => ({
    ran: window.ran,
    elements: document.querySelectorAll("body script, body img:not([src$='icon.svg']), [onerror]").length,
    links: [...document.links].map((link) => link.getAttribute("href")).filter((href) => !href.startsWith("#")),
    controls: [
      document.title,
      document.body.textContent,
      ...[...document.querySelectorAll("[title]")].map(({ title }) => title),
    ]
      .join()
      .match(/(?![\n\t])[\p{Cc}\p{Cf}]/gu),
  }));
  assert.deepEqual(found, { ran: undefined, elements: 0, links: [], controls: null });
}
