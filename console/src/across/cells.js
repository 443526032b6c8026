// The parts of a run's row, as the runs and the search both show them.

import { href } from "../address.js";
import { h } from "../dom.js";
import { clock, moment } from "../format.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";

/** @import { Run } from "../../../clients/typescript/src/index.js" */

const DAY_MS = 86_400_000;
const MAX_TITLE = 300;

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
 * The time of day, and then the day.
 * @param {string} [time]
 */
export function when(time) {
  if (!time) return [];
  const { day, second } = clock(time);
  const days = { [clock(Date.now()).day]: "Today", [clock(Date.now() - DAY_MS).day]: "Yesterday" };
  return [h("time", { datetime: time, title: moment(time) }, second.slice(0, 5)), " ", minor(days[day] ?? day)];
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
