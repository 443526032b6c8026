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
export const USUAL_ORDER = "-activity";

/**
 * Each word must be a whole label if it has `=`, and else a part of the name or of a label. A leading `-` excludes.
 * @param {Listed[]} streams
 * @param {string} filter
 */
export function matching(streams, filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return streams;
  return streams.filter(({ name, labels }) => {
    const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
    const all = ` ${[name, ...pairs].join(" ").replace(/\s+/g, " ")} `.toLowerCase();
    const has = (/** @type {string} */ word) => all.includes(/.=./.test(word) ? ` ${word} ` : word);
    return words.every((word) => (/^-./.test(word) ? !has(word.slice(1)) : has(word)));
  });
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
