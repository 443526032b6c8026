// One line, event, gap or withheld count as an element, and the details that it opens into.

import { NO_POSITION, go, href } from "../address.js";
import { h } from "../dom.js";
import { clock, counted } from "../format.js";
import { copy } from "../shell.js";
import { inert } from "../text/controls.js";
import { jsonTree, looksLikeJson, tinted, withCharacters } from "../text/json.js";
import { folded, literal } from "../text/rich.js";
import { screenOf } from "../text/terminal.js";
import { keptResultOf } from "./events.js";
import { foldButton } from "./subagents.js";
import { downloadOffer, keptButton, utteranceElement } from "./utterance.js";

/** @import { Matcher } from "../text/matcher.js" */
/** @import { Utterance } from "./conversation.js" */
/** @import { LogLine } from "./lines.js" */

/**
 * @typedef {object} RowOptions How a row is shown.
 * @property {string} stream
 * @property {Matcher} [matcher]
 * @property {boolean} isFiltered Lines are left out around it.
 * @property {boolean} isSearched It is there because it matches.
 * @property {RowActions} actions
 */
/**
 * @typedef {object} RowActions What a row needs of its page.
 * @property {import("../text/markdown.js").Markdown} markdown
 * @property {(line: LogLine) => Promise<import("./conversation.js").Part[] | undefined>} readWhole
 * @property {(line: LogLine) => void} download
 * @property {(stream: string) => void} openKept
 * @property {(line: LogLine) => string} nameRun Empty if the stream has no other.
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
 * @param {import("./subagents.js").Fold} [fold] That it is the first line of.
 */
export function rowOf(line, utterances, options, fold) {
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
  const body = fold?.isOpen === false ? [] : bodyOf(line, utterances, options);
  row.append(
    h("button", { class: "opener", tabindex: -1, "aria-label": "Details", "aria-expanded": "false" }),
    h("a", { ...link, "data-fraction": fraction }, second),
    h("span", { class: "source", title: inert(source) }, inert(source)),
    h("div", { class: "body" }, fold && foldButton(fold), ...body),
  );
  if (options.isFiltered) row.append(h("button", { class: "in-context", tabindex: -1 }, "Context"));
  setTabStops(row, false);
  return row;
}

/**
 * @param {LogLine} line
 * @param {Utterance[] | undefined} utterances
 * @param {RowOptions} options
 * @returns {import("../dom.js").Child[]}
 */
function bodyOf(line, utterances, options) {
  const { kind, text, reason = "", fields = {}, follows, cut } = line;
  const { matcher } = options;
  if (utterances?.length === 0)
    return [h("span", { class: "dim", title: "Bookkeeping and repeats, which the JSON view shows" }, "⋯")];
  if (utterances) return utterances.map((utterance) => utteranceElement(utterance, line, options));
  const screen = screenOf(looksLikeJson(text) ? withCharacters(text) : text);
  const kept = keptResultOf(line);
  const pairs = Object.entries(fields).map(([key, value]) => `${key}=${value}`);
  const shown = pairs.slice(0, FIELDS_IN_ROW).flatMap((text) => [" ", folded({ text, runs: [] }, FIELD, matcher)]);
  return [
    kind === "event" && h("span", { class: "reason" }, literal(reason, matcher)),
    kind === "event" && " ",
    follows !== undefined && h("span", { class: "aside", title: "This line starts in an earlier record" }, "…"),
    looksLikeJson(screen.text) ? folded(tinted(screen), JSON_LINE, matcher) : folded(screen, LINE, matcher),
    cut !== undefined && downloadOffer(`and ${counted(cut, "character")} in the downloaded line`, line, options),
    kept && keptButton(kept.stream, options),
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
  for (const stop of row.querySelectorAll(".body :is(button, a)")) stop.setAttribute("tabindex", isOpen ? "0" : "-1");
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
  // Its row may show little of it, and what is cut short is no JSON.
  const start = line.cut !== undefined && [
    folded({ text, runs: [] }, RECORDED, options.matcher),
    downloadOffer(`It continues for ${counted(line.cut, "character")}.`, line, options),
  ];
  const actions = h(
    "div",
    { class: "actions" },
    h("button", { click: () => copy(inert(screen.text), "text") }, "Copy text"),
    h("button", { click: () => copyLink(line, options.stream) }, "Copy link"),
    options.isFiltered && h("button", { click: () => showInContext(line) }, "Show in context"),
  );
  const content = start ? h("div", { class: "tree" }, ...start) : tree;
  return h("div", { class: "details" }, content, h("dl", {}, ...pairs), actions);
}

/**
 * @param {LogLine} line
 * @param {string} stream
 */
export function copyLink({ seq }, stream) {
  return copy(new URL(href({ stream, line: seq }), location.href).href, "link");
}

/**
 * Suspends every filter, and keeps the highlights.
 * @param {LogLine} line
 */
export function showInContext({ seq }) {
  go({ ...NO_POSITION, line: seq, context: true });
}
