// A search: what the server is asked, and where in a text it matches.
//
// Plain words are found here. A pattern is left to the server, since the browser's engine has another syntax, and
// can take for ever on a pattern that the server answers at once.

/** @import { View } from "../address.js" */
/** @typedef {[start: number, end: number]} Span */
/** @typedef {(spans: Span[]) => void} OnFound */
/**
 * @typedef {object} Matcher
 * @property {(text: string, onFound: OnFound) => Span[]} spansOf Those that are known at once. If the server finds
 *   some, `onFound` gets them later.
 */

const MAX_SPANS = 500;
/** For one request. What lies beyond in a single text is not highlighted. */
const [MAX_TEXTS, MAX_LENGTH] = [1000, 1 << 18];
/** Where lines come faster than answers, the oldest go without highlights. A text also counts for its elements. */
const [MAX_QUEUED_LENGTH, ELEMENTS_LENGTH] = [1 << 24, 1000];
/** Colour codes, as a terminal or a JSON string has them. */
const UNSEEN = String.raw`(?:(?:\x1b|\\u001b)(?:\[[0-9;:]*[mK]|\(B))*`;
/** With more places for those, the server would refuse the pattern as too large. */
const [MAX_WORDS, MAX_CHARACTERS] = [50, 200];

/**
 * In the syntax of Rust's regex crate. Plain words are typed as they are seen, and found as they were recorded.
 * @param {View} view
 */
export function grepOf({ find, regex, case: heedsCase }) {
  if (!find) return undefined;
  const words = find.match(/[\p{L}\p{N}]+|\\+"?|./gsu) ?? [];
  const isShort = words.length <= MAX_WORDS && find.length <= MAX_CHARACTERS;
  return `${heedsCase ? "" : "(?i)"}${regex ? find : words.map(escaped).join(isShort ? UNSEEN : "")}`;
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

/** Asks the server about texts in their order, many in a request and one request at a time. */
export class PatternMatcher {
  /** @type {Promise<void> | undefined} Resolves once no text is left to ask about. */
  pending;
  /** @type {{text: string, onFound: OnFound}[]} */
  #queue = [];
  #queuedLength = 0;
  #ask;
  #onAnswer;

  /**
   * @param {(texts: string[]) => Promise<Span[][]>} ask It answers for the first few, and for one at least.
   * @param {() => void} onAnswer
   */
  constructor(ask, onAnswer) {
    this.#ask = ask;
    this.#onAnswer = onAnswer;
  }

  /** @param {string} text @param {OnFound} onFound @returns {Span[]} */
  spansOf(text, onFound) {
    // The server takes no half of a surrogate pair, and its replacement is as long.
    const asked = text.slice(0, MAX_LENGTH).toWellFormed();
    this.#queue.push({ text: asked, onFound });
    this.#queuedLength += asked.length + ELEMENTS_LENGTH;
    while (this.#queuedLength > MAX_QUEUED_LENGTH) this.#shift();
    this.pending ??= Promise.resolve().then(() => this.#drain());
    return [];
  }

  async #drain() {
    while (this.#queue.length > 0) {
      let length = 0;
      const asked = this.#queue.slice(0, MAX_TEXTS).filter(({ text }) => (length += text.length) <= MAX_LENGTH);
      const answers = await this.#ask(asked.map(({ text }) => text));
      for (const [index, spans] of answers.entries()) {
        if (this.#queue[0] === asked[index]) this.#shift();
        if (spans.length > 0) asked[index]?.onFound(spans);
      }
      if (answers.some((spans) => spans.length > 0)) this.#onAnswer();
    }
    this.pending = undefined;
  }

  #shift() {
    this.#queuedLength -= (this.#queue.shift()?.text.length ?? 0) + ELEMENTS_LENGTH;
  }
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
