// Which streams the list shows, and in what order.

import { standing } from "../badges.js";

/**
 * With a problem, the server cannot read it, and only its name is known.
 * @typedef {import("../../../clients/typescript/src/index.js").Stream & {problem?: string}} Listed
 */

/** @type {Map<string, (stream: Listed) => string | number>} */
const ORDERS = new Map(
  Object.entries({
    name: (/** @type {Listed} */ stream) => stream.name,
    state: standing,
    restarts: (/** @type {Listed} */ stream) => stream.restarts,
    exit: (/** @type {Listed} */ stream) => stream.exit_code ?? -1,
    size: (/** @type {Listed} */ stream) => stream.disk_bytes,
    // All that run are as recent as can be, or they would swap places at each refresh. Trouble stands with them.
    activity: (/** @type {Listed} */ stream) => (stream.state === "running" || stream.problem ? "now" : stream.updated),
  }),
);
const RUN_LABEL = "tailspool.run";
export const USUAL_ORDER = "-activity";

/**
 * Each word must be exactly one of the labels if it has `=` or is in quotes, and else a part of the name or of a
 * label, in any case. A leading `-` excludes.
 * @param {Listed[]} streams
 * @param {string} filter
 */
export function matching(streams, filter) {
  const tests = [...filter.matchAll(/(-?)(?:"((?:[^"\\]|\\.)*)"|(\S+))/gs)].map(([, minus, quoted, word = ""]) => {
    const label = quoted?.replace(/\\(.)/gs, "$1") ?? (/.=./.test(word) ? word : undefined);
    return { isWanted: !minus, label, part: word.toLowerCase() };
  });
  if (tests.length === 0) return streams;
  return streams.filter(({ name, labels }) => {
    const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
    const all = [name, ...pairs].join(" ").toLowerCase();
    return tests.every(
      ({ isWanted, label, part }) => isWanted === (label ? pairs.includes(label) : all.includes(part)),
    );
  });
}

/**
 * They open from the calls in their run. One whose run is not there has no other way in, and stays.
 * @param {Listed[]} streams
 */
export function withoutKeptResults(streams) {
  const names = new Set(streams.map(({ name }) => name));
  return streams.filter(({ name, labels }) => labels[RUN_LABEL] === name || !names.has(labels[RUN_LABEL] ?? ""));
}

/**
 * Equals stay in the server's order, which is by name.
 * @param {Listed[]} streams
 * @param {string} order A column, after `-` for the greatest first.
 */
export function sorted(streams, order) {
  const keyOf = ORDERS.get(order.replace(/^-/, ""));
  if (!keyOf) return streams;
  const sign = order.startsWith("-") ? -1 : 1;
  const keyed = streams.map((stream) => ({ stream, key: keyOf(stream) }));
  return keyed.sort((a, b) => sign * (a.key < b.key ? -1 : Number(a.key > b.key))).map(({ stream }) => stream);
}
