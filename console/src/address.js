// The view, which lives in the URL's fragment: so it survives a reload, and links to it are plain links.

import { timestamp } from "./format.js";

/** @import { Level } from "../../clients/typescript/src/index.js" */

/**
 * @typedef {object} View Without `line`, `at` and `time`, a stream is followed.
 * @property {string} [stream] Without one, the list.
 * @property {string} [find]
 * @property {boolean} [regex]
 * @property {boolean} [case]
 * @property {boolean} [context] Lines that do not match are shown too.
 * @property {Level} [level]
 * @property {string[]} [source]
 * @property {boolean} [raw] An agent's JSON is shown as it is.
 * @property {number} [line] The marked line.
 * @property {number} [at] The line on top, once the reader has scrolled.
 * @property {string} [time]
 * @property {string} [since] With `until`, the stretch that the chart shows.
 * @property {string} [until]
 * @property {string} [filter] Of the list, as are the next two.
 * @property {string} [state]
 * @property {string} [sort]
 */

/** @type {Level[]} */
const LEVELS = ["debug", "info", "warn", "error"];
/** @type {View} */
export const NO_POSITION = { line: undefined, at: undefined, time: undefined };

/** @returns {View} What makes no sense is left out. */
export function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (/** @type {string} */ key) => given.get(key) || undefined;
  const seq = (/** @type {string} */ key) => (/^[1-9]\d{0,14}$/.test(text(key) ?? "") ? Number(text(key)) : undefined);
  const time = (/** @type {string} */ key) => timestamp(text(key) ?? "");
  const [since, until] = [time("since"), time("until")];
  return {
    stream: text("stream"),
    find: text("find"),
    regex: given.has("regex"),
    case: given.has("case"),
    context: given.has("context"),
    level: LEVELS.find((level) => level === text("level")),
    source: given.getAll("source").filter(Boolean),
    raw: given.has("raw"),
    line: seq("line"),
    at: seq("at"),
    time: time("time"),
    ...(since && until && since < until ? { since, until } : {}),
    filter: text("filter"),
    state: text("state"),
    sort: text("sort"),
  };
}

/** @param {View} view */
export function href(view) {
  const parameters = new URLSearchParams();
  for (const [key, values] of Object.entries(view)) {
    for (const value of [values].flat()) if (value) parameters.append(key, value === true ? "1" : String(value));
  }
  return `#${String(parameters).replaceAll("%3A", ":")}`;
}

/**
 * Shows another view. Back returns to this one.
 * @param {View} changes
 */
export function go(changes) {
  const next = href({ ...currentView(), ...changes });
  if (next !== href(currentView())) history.pushState(null, "", next);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Notes what the page already shows.
 * @param {View} changes
 */
export function note(changes) {
  const next = href({ ...currentView(), ...changes });
  if (next !== href(currentView())) history.replaceState(history.state, "", next);
}
