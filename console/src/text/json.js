// A line of JSON: tinted in its row, and as a tree whose branches are made when they are opened.

import { h, passFocus } from "../dom.js";
import { counted, grouped } from "../format.js";
import { folded, literal } from "./rich.js";

/** @import { Matcher } from "./matcher.js" */
/** @import { Screen } from "./terminal.js" */

const TINTED_LENGTH = 1000;
const [KEY, VALUE] = [{ traits: ["faint"] }, { traits: [] }];
/** About how many entries a tree shows by itself. */
const OPEN_ENTRIES = 40;
const ENTRIES_AT_A_TIME = 100;
const STRING_ROOM = { characters: 1000, rows: 12 };

/** @param {string} text */
export function looksLikeJson(text) {
  return /^\s*(?:\{\s*"|\[\s*[{["])/.test(text);
}

/**
 * With its `\u` escapes as the characters that they stand for, unless those are ASCII.
 * @param {string} json
 */
export function withCharacters(json) {
  return json.replace(/\\(?:u(?!00[0-7])([\da-fA-F]{4})|.)/g, (escape, /** @type {string | undefined} */ digits) =>
    digits ? String.fromCharCode(parseInt(digits, 16)) : escape,
  );
}

/**
 * Keys step back, so that values can be read.
 * @param {Screen} screen
 * @returns {Screen}
 */
export function tinted({ text, runs }) {
  if (runs.length > 0) return { text, runs };
  const strings = [...text.slice(0, TINTED_LENGTH).matchAll(/[{,]?\s*"(?:[^"\\]|\\.)*"(\s*:)?/g)];
  const keys = strings.filter((string) => string[1]);
  const edges = keys.flatMap(({ index, 0: key }) => [index, index + key.length]);
  return { text, runs: edges.map((start, nth) => ({ start, style: nth % 2 === 0 ? KEY : VALUE })) };
}

/**
 * Nothing, if the text is no JSON.
 * @param {string} text
 * @param {Matcher} [matcher]
 */
export function jsonTree(text, matcher) {
  // A number becomes a symbol of how it was written, since a double would round a long id.
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  const keepNumerals = (_, value, context) => (typeof value === "number" ? Symbol(context?.source ?? value) : value);
  let root;
  try {
    root = JSON.parse(text, keepNumerals);
  } catch {
    return undefined;
  }
  let room = OPEN_ENTRIES;

  /** @param {string} key @param {unknown} value @returns {HTMLElement} */
  function entry(key, value) {
    const name = h("span", { class: "key" }, literal(key.slice(0, 500), matcher), ": ");
    if (typeof value === "string") {
      const screen = { text: `"${value}"`, runs: [] };
      return h("div", { class: "leaf" }, name, h("span", { class: "string" }, folded(screen, STRING_ROOM, matcher)));
    }
    if (typeof value !== "object" || value === null) {
      const word = String(typeof value === "symbol" ? value.description : value);
      return h("div", { class: "leaf" }, name, h("span", { class: "word" }, literal(word, matcher)));
    }
    const entries = Object.entries(value);
    const shape = Array.isArray(value) ? `[${counted(entries.length, "item")}]` : `{${counted(entries.length, "key")}}`;
    const branch = h("details", {}, h("summary", {}, name, h("span", { class: "dim" }, shape)));
    const grow = () => branch.append(h("div", { class: "branch" }, ...some(entries)));
    branch.open = entries.length < room;
    if (branch.open) grow();
    else branch.addEventListener("toggle", grow, { once: true });
    return branch;
  }

  /** @param {[string, unknown][]} entries @returns {HTMLElement[]} */
  function some(entries) {
    const [now, later] = [entries.slice(0, ENTRIES_AT_A_TIME), entries.slice(ENTRIES_AT_A_TIME)];
    room -= now.length;
    const more = h("button", { class: "unfold" }, `${grouped(later.length)} more`);
    more.addEventListener("click", () => {
      passFocus(more);
      more.replaceWith(...some(later));
    });
    return [...now.map(([key, value]) => entry(key, value)), ...(later.length > 0 ? [more] : [])];
  }

  return h("div", { class: "tree" }, ...some(Object.entries(root)));
}
