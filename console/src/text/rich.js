// Recorded text as nodes: coloured, highlighted, with masks as badges and controls made visible.

import { h, passFocus } from "../dom.js";
import { counted } from "../format.js";
import { CONTROLS, inert, pictureOf } from "./controls.js";
import { screenOf } from "./terminal.js";

/** @import { Matcher, Span } from "./matcher.js" */
/** @import { Screen, Style } from "./terminal.js" */
/** @typedef {{characters: number, rows: number}} FoldLimit */

/** The server may have shortened a text inside one. */
const MASKS = /\[redacted:(?:[\w.-]{1,64}\]|[\w.-]{0,64}…)/g;
const MAX_MASK_LENGTH = 80;
const MASK_OPENING = "[redacted:".length;
/** More masks or controls than this in one text are not given elements of their own. */
const MAX_BADGES = 200;
/** How much of a folded text stands before its first match. */
const LEAD = 60;
/** So little is not worth folding away. */
const SLACK = 60;

/**
 * With every control visible, as for a field or a label.
 * @param {string} text
 * @param {Matcher} [matcher]
 */
export function literal(text, matcher) {
  return unfolded({ text, runs: [] }, matcher);
}

/**
 * @param {Screen} screen
 * @param {Matcher} [matcher]
 * @returns {Node}
 */
export function unfolded(screen, matcher) {
  const nodesWith = (/** @type {Span[]} */ spans) => nodesOf(screen, spans, 0, screen.text.length);
  if (!matcher) return nodesWith([]);
  const element = h("span");
  element.append(nodesWith(matcher.spansOf(screen.text, (found) => element.replaceChildren(nodesWith(found)))));
  return element;
}

/**
 * As a terminal would leave it, and folded if it needs more room. A fold never hides the first match.
 * @param {string | Screen} source
 * @param {FoldLimit} room
 * @param {Matcher} [matcher]
 * @param {HTMLElement} [rest] For a text of which this is only the start: it stands in place of the fold's button.
 * @returns {Node}
 */
export function folded(source, room, matcher, rest) {
  const screen = typeof source === "string" ? screenOf(source) : source;
  const { text } = screen;
  const rowsFrom = (/** @type {number} */ start) => text.slice(start, start + room.characters).split("\n", room.rows);
  const endFrom = (/** @type {number} */ start) => start + rowsFrom(start).join("\n").length;
  if (endFrom(0) + SLACK >= text.length && !rest) return unfolded(screen, matcher);

  const element = h("span");
  const unfold = h("button", { class: "unfold" });
  let isFolded = true;
  /** @type {Span[]} */
  let spans = [];

  /** @param {Span[]} found */
  function draw(found) {
    spans = found;
    if (!isFolded) return element.replaceChildren(nodesOf(screen, spans, 0, text.length));
    const [first = 0, firstEnd = 0] = spans[0] ?? [];
    const lead = Math.max(first - LEAD, text.lastIndexOf("\n", first) + 1);
    const start = firstEnd > endFrom(0) ? whole(text, lead) : 0;
    const end = whole(text, endFrom(start));
    unfold.textContent = counted(text.length - (end - start), "more character");
    element.replaceChildren(start > 0 ? "…" : "", nodesOf(screen, spans, start, end), rest ?? unfold);
  }

  unfold.addEventListener("click", () => {
    passFocus(unfold);
    isFolded = false;
    draw(spans);
  });
  draw(matcher?.spansOf(text, draw) ?? []);
  return element;
}

/**
 * Not between the halves of a character, nor inside a mask.
 * @param {string} text
 * @param {number} place
 */
function whole(text, place) {
  const from = Math.max(0, place - MAX_MASK_LENGTH);
  for (const { index, 0: mask } of text.slice(from, place + MAX_MASK_LENGTH).matchAll(MASKS)) {
    if (from + index < place && place < from + index + mask.length) return from + index;
  }
  return (text.codePointAt(place - 1) ?? 0) > 0xffff ? place - 1 : place;
}

/**
 * @param {Screen} screen
 * @param {Span[]} spans
 * @param {number} start
 * @param {number} end
 */
function nodesOf({ text, runs }, spans, start, end) {
  const nodes = document.createDocumentFragment();
  let [place, run, span, badges] = [start, -1, 0, 0];

  /** @param {ParentNode} parent @param {number} until */
  function write(parent, until) {
    while (place < until) {
      while ((runs[run + 1]?.start ?? Infinity) <= place) run++;
      while ((spans[span]?.[1] ?? Infinity) <= place) span++;
      const [from, to] = spans[span] ?? [Infinity, Infinity];
      const next = Math.min(until, runs[run + 1]?.start ?? Infinity, from > place ? from : to);
      let pieces = withControls(text.slice(place, next));
      if (from <= place) pieces = [h("mark", {}, ...pieces)];
      parent.append(...styled(runs[run]?.style, pieces));
      place = next;
    }
  }

  /** @param {string} piece @returns {(Node | string)[]} */
  function withControls(piece) {
    const pieces = [];
    let read = 0;
    for (const { index, 0: control } of piece.matchAll(CONTROLS)) {
      if (badges++ >= MAX_BADGES) break;
      pieces.push(piece.slice(read, index), h("span", { class: "control" }, pictureOf(control)));
      read = index + control.length;
    }
    return [...pieces, inert(piece.slice(read))];
  }

  for (const { index, 0: marker } of text.slice(start, end).matchAll(MASKS)) {
    if (badges++ >= MAX_BADGES) break;
    write(nodes, start + index);
    // The brackets are there for a copy, and not seen.
    const [opening, closing] = [h("span", { class: "unseen" }), h("span", { class: "unseen" })];
    const badge = h("span", { class: "mask", title: "A secret, masked before it was stored" }, opening);
    write(opening, place + MASK_OPENING);
    write(badge, start + index + marker.length - 1);
    write(closing, place + 1);
    badge.append(closing);
    nodes.append(badge);
  }
  write(nodes, end);
  return nodes;
}

/**
 * @param {Style | undefined} style
 * @param {(Node | string)[]} pieces
 */
function styled(style, pieces) {
  if (!style || (!style.color && !style.background && style.traits.length === 0)) return pieces;
  const classes = [...style.traits, style.color && "inked", style.background && "backed"];
  const element = h("span", { class: classes.filter(Boolean).join(" ") }, ...pieces);
  if (style.color) element.style.setProperty("--ink", style.color);
  if (style.background) element.style.setProperty("--back", style.background);
  return [element];
}
