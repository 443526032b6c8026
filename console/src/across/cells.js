// The parts of a run's row, as the runs and the search both show them.

import { href } from "../address.js";
import { h } from "../dom.js";
import { DAY_MS, clock, moment } from "../format.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";

/** @import { Run } from "../../../clients/typescript/src/index.js" */

const MAX_TITLE = 300;
const CAUSES = new Map([
  ["cost", "cost limit"],
  ["tokens", "token limit"],
  ["quota", "usage limit"],
  ["budget", "out of restarts"],
  ["repeated", "same error again"],
  ["fatal", "fatal error"],
  ["transient", "transient error"],
]);

/** @param {Run} run */
export function keyOfRun({ stream, first_seq }) {
  return `${stream} ${first_seq}`;
}

/**
 * Named by what it was asked, or else by the best that the token may see.
 * @param {Run} run
 */
export function runLink({ stream, first_seq, prompt, command }) {
  const text = oneLine(prompt?.text ?? command ?? stream);
  const kind = !prompt && command ? "name typed" : "name";
  return h("a", { class: kind, href: href({ stream, run: first_seq }), title: inert(text) }, literal(text));
}

/** @param {Run} run */
export function outcomeBadge({ outcome }) {
  return h("span", { class: `state ${outcome ?? "idle"}` }, outcome?.replace("_", " ") ?? "recorded");
}

/**
 * @param {string} time
 * @returns {[minute: HTMLElement, day: string]}
 */
export function when(time) {
  const { day, second } = clock(time);
  const days = { [clock(Date.now()).day]: "Today", [clock(Date.now() - DAY_MS).day]: "Yesterday" };
  return [h("time", { datetime: time, title: moment(time) }, second.slice(0, 5)), days[day] ?? day];
}

/** @param {string} cause As a summary's diagnosis names it. */
export function causeInWords(cause) {
  return CAUSES.get(cause) ?? cause.replaceAll("_", " ");
}

/** @param {{kind: string, text: string}} failure */
export function failureText({ kind, text }) {
  return oneLine(kind === "cause" ? causeInWords(text) : text) || "(no text)";
}

/**
 * A cell's second line.
 * @param {...import("../dom.js").Child} children
 */
export function minor(...children) {
  return h("span", { class: "minor" }, ...children);
}

/** @param {string} text */
export function oneLine(text) {
  return text.trim().slice(0, MAX_TITLE).toWellFormed().replace(/\s+/g, " ");
}

/**
 * Its last part tells most, and the tooltip has it whole.
 * @param {string} repo
 */
export function repoName(repo) {
  return inert(repo.split("/").findLast(Boolean) ?? repo);
}
