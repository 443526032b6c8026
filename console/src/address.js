// The view, which lives in the URL's fragment: so it survives a reload, and links to it are plain links.

import { timestamp } from "./format.js";

/** @import { Level } from "../../clients/typescript/src/index.js" */

/**
 * @typedef {object} View Without `run`, `line`, `at` and `time`, a stream is followed.
 * @property {string} [stream] Without one, a list.
 * @property {string} [find]
 * @property {boolean} [regex]
 * @property {boolean} [case]
 * @property {boolean} [context] The filters are suspended, and a search only highlights.
 * @property {Level} [level]
 * @property {string[]} [source]
 * @property {boolean} [raw] An agent's JSON is shown as it is.
 * @property {number} [run] A record of the run that is shown, and where the timeline opens.
 * @property {number} [line] The marked line.
 * @property {number} [at] The line on top, once the reader has scrolled.
 * @property {string} [time]
 * @property {string} [since] With `until` or without, the stretch of time that is shown.
 * @property {string} [until]
 * @property {PageName} [page] Which list. Without one, the runs.
 * @property {string} [filter] Of the list of streams, as are the next two.
 * @property {string} [state]
 * @property {string} [sort]
 * @property {string} [last] Such as `24h`, in place of `since` and `until`. It chooses runs, as do the next eight.
 * @property {string[]} [outcome]
 * @property {boolean} [failed]
 * @property {string[]} [agent]
 * @property {string[]} [label] Each `KEY=VALUE`.
 * @property {string} [file]
 * @property {string} [model]
 * @property {string} [repo]
 * @property {string} [failure]
 * @property {string} [q] What is searched for in every run.
 * @property {string} [by] What usage is split by.
 * @property {"hour" | "day" | "week"} [step] Of its bars.
 * @property {boolean} [tokens] They show tokens, not cost.
 */

/** @typedef {"search" | "usage" | "failures" | "streams"} PageName */

/** @type {Level[]} */
const LEVELS = ["debug", "info", "warn", "error"];
/** @type {View} */
export const NO_POSITION = { run: undefined, line: undefined, at: undefined, time: undefined };

/** @returns {View} What makes no sense is left out. */
export function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.get("stream")) return listView(given);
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
    run: seq("run"),
    line: seq("line"),
    at: seq("at"),
    time: time("time"),
    ...(since && until && since >= until ? {} : { since, until }),
  };
}

/**
 * @param {URLSearchParams} given
 * @returns {View}
 */
function listView(given) {
  const text = (/** @type {string} */ key) => given.get(key) || undefined;
  const all = (/** @type {string} */ key) => given.getAll(key).filter(Boolean);
  const page = /** @type {const} */ (["search", "usage", "failures", "streams"]).find((own) => own === text("page"));
  const [filter, state, sort] = [text("filter"), text("state"), text("sort")];
  if (page === "streams" || (!page && (filter || state || sort))) return { page: "streams", filter, state, sort };
  const last = /^[1-9]\d{0,3}[mhd]$/.exec(text("last") ?? "")?.[0];
  const step = /** @type {const} */ (["hour", "day", "week"]).find((own) => own === text("step"));
  return {
    page,
    ...(page === "search" && { q: text("q"), regex: given.has("regex") }),
    ...(page === "usage" && {
      by: /^(agent|repo|label:.+)$/s.exec(text("by") ?? "")?.[0],
      step,
      tokens: given.has("tokens"),
    }),
    ...(last ? { last } : { since: timestamp(text("since") ?? ""), until: timestamp(text("until") ?? "") }),
    outcome: all("outcome"),
    failed: given.has("failed"),
    agent: all("agent"),
    label: all("label").filter((label) => label.indexOf("=") > 0),
    file: text("file"),
    model: text("model"),
    repo: text("repo"),
    failure: text("failure"),
  };
}

/**
 * The part that chooses runs.
 * @param {View} view
 * @returns {View}
 */
export function filtersOf({ last, since, until, outcome, failed, agent, label, file, model, repo, failure }) {
  return { last, since, until, outcome, failed, agent, label, file, model, repo, failure };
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
