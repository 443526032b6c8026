// A search: what the server is asked, and where in a text it matches.
//
// Plain words are found here. A pattern is left to the server, since the browser's engine has another syntax, and
// can take for ever on a pattern that the server answers at once.

import { TextQueue } from "./queue.js";

/** @import { View } from "../address.js" */
/** @typedef {[start: number, end: number]} Span */
/** @typedef {(spans: Span[]) => void} OnFound */
/**
 * @typedef {object} Matcher
 * @property {(text: string, onFound: OnFound) => Span[]} spansOf Those that are known at once. If the server finds
 *   some, `onFound` gets them later.
 * @property {TextQueue<Span>} [queue] Of the texts that the server is asked about.
 */

const MAX_SPANS = 500;
/** What lies beyond in a text is not highlighted. */
const MAX_LENGTH = 1 << 18;

/**
 * In the syntax of Rust's regex crate.
 * @param {View} view
 */
export function grepOf({ find, regex, case: heedsCase }) {
  if (!find) return undefined;
  return `${heedsCase ? "" : "(?i)"}${regex ? find : escaped(find)}`;
}

/**
 * @param {View} view
 * @returns {Matcher}
 */
export function wordMatcher({ find = "", case: heedsCase }) {
  const words = new RegExp(escaped(find), heedsCase ? "gu" : "giu");
  return {
    spansOf(text) {
      /** @type {Span[]} */
      const spans = [];
      for (const { index, 0: found } of text.matchAll(words)) {
        if (spans.push([index, index + found.length]) === MAX_SPANS) break;
      }
      return spans;
    },
  };
}

/**
 * @param {(texts: string[]) => Promise<Span[][]>} ask
 * @param {() => void} onAnswers
 * @returns {Matcher}
 */
export function patternMatcher(ask, onAnswers) {
  const queue = new TextQueue(MAX_LENGTH, ask, onAnswers);
  return {
    queue,
    spansOf(text, onFound) {
      queue.add(text, onFound);
      return [];
    },
  };
}

/**
 * Both syntaxes read these escapes alike. Inside JSON, a quote or a backslash has a backslash before it.
 * @param {string} words
 */
function escaped(words) {
  // One choice for a whole run of backslashes: with one for each, the browser would try them all.
  return words.replace(/(\\*)"|\\+|[.+*?()|[\]{}^$]/g, (signs, /** @type {string | undefined} */ run) => {
    if (run !== undefined) return `\\\\{${run.length},${2 * run.length + 1}}"`;
    return signs.startsWith("\\") ? `\\\\{${signs.length},${2 * signs.length}}` : `\\${signs}`;
  });
}
