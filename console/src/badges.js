// A stream's state and labels, as the list and a stream's page both show them.

import { href } from "./address.js";
import { h } from "./dom.js";
import { inert } from "./text/controls.js";

/** @import { Stream } from "../../clients/typescript/src/index.js" */

/**
 * The server's state, except that a run that has ended goes by its verdict, and a stream that it cannot read is told apart.
 * @param {Stream & {problem?: string}} stream
 */
export function standing({ state, exit_code, outcome, problem }) {
  if (problem !== undefined) return "unreadable";
  if (outcome === "stopped") return outcome;
  return state === "exited" && exit_code ? "failed" : state;
}

/** @param {Stream} stream */
export function stateBadge(stream) {
  return h("span", { class: `state ${standing(stream)}` }, stream.outcome?.replace("_", " ") ?? standing(stream));
}

/**
 * Each leads to the streams that share it.
 * @param {Stream} stream
 * @param {number} most
 * @param {number} [tabindex]
 */
export function labelBadges({ labels }, most, tabindex) {
  const all = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  // A collector's own, such as k8s.pod.uid, tell least.
  all.sort((a, b) => Number(/^[^=]*\./.test(a)) - Number(/^[^=]*\./.test(b)));
  const badges = all.slice(0, most).map((label) => {
    const text = inert(label.slice(0, 300));
    const filter = /^[^-\s"][^\s"]*=[^\s"]+$/.test(label) ? label : `"${label.replace(/["\\]/g, "\\$&")}"`;
    return h("a", { class: "label", href: href({ page: "streams", filter }), title: text, tabindex }, text);
  });
  const others = all.slice(most, most + 50).join(", ");
  const title = inert(others.slice(0, 2000));
  return all.length > most ? [...badges, h("span", { class: "label", title }, `+${all.length - most}`)] : badges;
}
