// One line, event, gap or withheld count as an element, and the details that it opens into.

import { NO_POSITION, currentView, go, href } from "../address.js";
import { h } from "../dom.js";
import { clock, counted } from "../format.js";
import { copy } from "../shell.js";
import { inert } from "../text/controls.js";
import { jsonTree, looksLikeJson, tinted } from "../text/json.js";
import { folded, literal } from "../text/rich.js";
import { screenOf } from "../text/terminal.js";
import { utteranceElement } from "./conversation.js";
import { attemptOf } from "./events.js";

/** @import { Matcher } from "../text/matcher.js" */
/** @import { Utterance } from "./conversation.js" */
/** @import { LogLine } from "./lines.js" */

/**
 * @typedef {object} RowOptions How a row is shown.
 * @property {string} stream
 * @property {Matcher} [matcher]
 * @property {boolean} isFiltered Lines are left out around it.
 */

const LINE = { characters: innerWidth < 720 ? 240 : 600, rows: 8 };
const JSON_LINE = { characters: LINE.characters / 2, rows: 3 };
const FIELD = { characters: 120, rows: 1 };
const RECORDED = { characters: 2000, rows: 20 };
const FIELDS_IN_ROW = 8;

/**
 * @param {LogLine} line
 * @param {Utterance[] | undefined} utterances
 * @param {RowOptions} options
 */
export function rowOf(line, utterances, options) {
  const { kind, seq, time, level, source = "" } = line;
  const row = h("div", { class: `row ${kind} ${level ?? ""}`, tabindex: -1, "data-seq": seq });
  if (kind === "withheld" || kind === "gap") {
    const what = kind === "gap" ? "Gap" : `${counted(line.count ?? 0, "record")} withheld`;
    const why = kind === "gap" ? literal(line.text) : "the token lacks the content scope";
    row.append(h("div", { class: "body" }, h("strong", {}, what), ": ", why));
    return row;
  }
  const { day, second, fraction } = clock(time ?? "");
  const title = `${day} ${second}${fraction}, line ${seq}${level ? `, ${level}` : ""}`;
  const address = href({ stream: options.stream, line: seq });
  const link = { class: "time", href: address, tabindex: -1, title, draggable: "false" };
  row.append(
    h("button", { class: "opener", tabindex: -1, "aria-label": "Details", "aria-expanded": "false" }),
    h("a", { ...link, "data-fraction": fraction }, second),
    h("span", { class: "source", title: inert(source) }, inert(source)),
    h("div", { class: "body" }, ...bodyOf(line, utterances, options.matcher)),
  );
  if (options.isFiltered) row.append(h("button", { class: "in-context", tabindex: -1 }, "Context"));
  const attempt = attemptOf(line);
  if (attempt) row.dataset.attempt = `Attempt ${attempt}`;
  setTabStops(row, false);
  return row;
}

/**
 * @param {LogLine} line
 * @param {Utterance[] | undefined} utterances
 * @param {Matcher} [matcher]
 * @returns {import("../dom.js").Child[]}
 */
function bodyOf({ kind, text, reason = "", fields = {}, follows, cut }, utterances, matcher) {
  if (utterances?.length === 0)
    return [h("span", { class: "dim", title: "Bookkeeping and repeats, which the JSON view shows" }, "⋯")];
  if (utterances) return utterances.map((utterance) => utteranceElement(utterance, matcher));
  const screen = screenOf(text);
  const pairs = Object.entries(fields).map(([key, value]) => `${key}=${value}`);
  const shown = pairs.slice(0, FIELDS_IN_ROW).flatMap((text) => [" ", folded({ text, runs: [] }, FIELD, matcher)]);
  return [
    kind === "event" && h("span", { class: "reason" }, literal(reason)),
    kind === "event" && " ",
    follows !== undefined && h("span", { class: "aside", title: "The start of this line lies further back" }, "…"),
    looksLikeJson(screen.text) ? folded(tinted(screen), JSON_LINE, matcher) : folded(screen, LINE, matcher),
    cut !== undefined && h("span", { class: "aside" }, ` and ${counted(cut, "character")} that only a download has`),
    pairs.length > 0 && h("span", { class: "fields" }, ...shown, pairs.length > FIELDS_IN_ROW && " …"),
  ];
}

/**
 * @param {HTMLElement} row
 * @param {LogLine} line
 * @param {RowOptions} options
 */
export function toggleDetails(row, line, options) {
  const [opener, open] = [row.querySelector(".opener"), row.querySelector(".details")];
  if (!opener) return;
  if (open?.contains(document.activeElement)) row.focus({ preventScroll: true });
  opener.ariaExpanded = String(!open);
  if (open) open.remove();
  else row.append(detailsOf(line, options));
  setTabStops(row, !open);
}

/**
 * Tab stops only in rows that are open, or it would never get out of the timeline.
 * @param {HTMLElement} row
 * @param {boolean} isOpen
 */
function setTabStops(row, isOpen) {
  for (const button of row.querySelectorAll(".body .unfold")) button.setAttribute("tabindex", isOpen ? "0" : "-1");
}

/**
 * @param {LogLine} line
 * @param {RowOptions} options
 */
function detailsOf(line, options) {
  const { seq, lastSeq, time, source, level, via, text, fields = {} } = line;
  const facts = { line: lastSeq === seq ? `${seq}` : `${seq}, in parts up to ${lastSeq}`, time, source, level, via };
  const given = [...Object.entries(facts), ...Object.entries(fields)].filter(([, value]) => value !== undefined);
  const shown = (/** @type {string} */ text) => h("dd", {}, folded({ text, runs: [] }, LINE, options.matcher));
  const pairs = given.flatMap(([key, value = ""]) => [h("dt", {}, literal(key)), shown(value)]);
  const screen = screenOf(text);
  const tree = looksLikeJson(screen.text) ? jsonTree(screen.text, options.matcher) : undefined;
  if (screen.text !== text) pairs.push(h("dt", {}, "as recorded"), h("dd", {}, folded({ text, runs: [] }, RECORDED)));
  const actions = h(
    "div",
    { class: "actions" },
    h("button", { click: () => copy(inert(screen.text), "text") }, "Copy text"),
    h("button", { click: () => copyLink(line, options) }, "Copy link"),
    options.isFiltered && h("button", { click: () => showInContext(line) }, "Show in context"),
  );
  return h("div", { class: "details" }, tree, h("dl", {}, ...pairs), actions);
}

/**
 * @param {LogLine} line
 * @param {RowOptions} options
 */
export function copyLink({ seq }, { stream }) {
  return copy(new URL(href({ stream, line: seq }), location.href).href, "link");
}

/**
 * Lifts every filter, and keeps the highlights.
 * @param {LogLine} line
 */
export function showInContext({ seq }) {
  go({ ...NO_POSITION, line: seq, context: Boolean(currentView().find), level: undefined, source: [] });
}
