// The elements of the lines that are held. A row is made once and kept while its line stays the same, so that
// selection, focus and open details survive whatever happens around it.

import { NO_POSITION, go } from "../address.js";
import { arrange, h } from "../dom.js";
import { clock } from "../format.js";
import { withCharacters } from "../text/json.js";
import { conversationOf } from "./conversation.js";
import { attemptOf } from "./events.js";
import { rowOf, showInContext, toggleDetails } from "./row.js";
import { foldsOf } from "./subagents.js";

/** @import { Readings, Utterance } from "./conversation.js" */
/** @import { LogLine } from "./lines.js" */
/** @import { RowOptions } from "./row.js" */
/** @import { Fold } from "./subagents.js" */
/** @typedef {{line: LogLine, element: HTMLElement, version: string, day: string, fold?: Fold}} Row */

/** In a long run of lines that say nothing, one in so many has a row: a screen is then full some time. */
const QUIET_LINES_PER_ROW = 64;

export class Rows {
  element = h("div", { class: "rows", click: (event) => this.#click(event) });
  /** @type {Row[]} In order. */
  all = [];
  /** @type {RowOptions} */
  options;
  /** @type {Row[]} Made for the next showing. */
  #prepared = [];
  /** @type {Map<string, {inUtterances: boolean, inJson: boolean}>} Where the search matches an agent's lines. */
  #matched = new Map();
  /** @type {Map<string, boolean>} Whether the reader has opened or closed the fold that a line is in. */
  #unfolded = new Map();
  #markedKey = "";
  #onFold;

  /**
   * @param {RowOptions} options
   * @param {() => void} onFold
   */
  constructor(options, onFold) {
    this.options = options;
    this.#onFold = onFold;
  }

  /** Has all made anew when they are next shown. */
  invalidate() {
    for (const row of this.all) row.version = "";
    this.#prepared = [];
    this.#matched.clear();
  }

  /**
   * Makes the new rows out of sight, where they can wait for their highlights and their Markdown.
   * @param {LogLine[]} lines
   * @param {Readings | undefined} readings
   */
  prepare(lines, readings) {
    this.#prepared = this.#rowsOf(lines, readings, undefined);
  }

  /**
   * @param {LogLine[]} lines
   * @param {Readings | undefined} readings Without them, an agent's lines stay JSON.
   * @param {LogLine | undefined} marked It has a row, whatever it says.
   */
  show(lines, readings, marked) {
    const shown = byKey(this.all);
    const focused = this.focused();
    let lastDay = "";
    this.all = this.#rowsOf(lines, readings, marked);
    this.#prepared = [];
    for (const { line, element, day } of this.all) {
      const old = shown.get(line.key)?.element;
      if (old !== element && old?.querySelector(".details")) toggleDetails(element, line, this.options);
      element.classList.toggle("marked", line === marked);
      const attempt = attemptOf(line);
      if (attempt) element.dataset.attempt = `${this.options.actions.nameRun(line)} Attempt ${attempt}`.trim();
      if (day && lastDay && day !== lastDay) element.dataset.day ??= day;
      lastDay = day || lastDay;
    }
    const elements = this.all.map((row) => row.element);
    arrange(this.element, elements);
    if (focused && !focused.element.isConnected) {
      const heir = this.all.find((row) => row.line.key === focused.line.key)?.element;
      (heir ?? this.element.parentElement)?.focus({ preventScroll: true });
    }
  }

  focused() {
    return this.#around(document.activeElement);
  }

  /**
   * The first row that reaches below a height in the scrolled area.
   * @param {number} height
   */
  indexAt(height) {
    let [low, high] = [0, this.all.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const element = this.all[middle]?.element;
      if (element && element.offsetTop + element.offsetHeight <= height) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {Row} row */
  toggle(row) {
    if (row.fold?.isOpen === false) this.#toggleFold(row.fold);
    else toggleDetails(row.element, row.line, this.options);
  }

  /** @param {Fold} fold */
  #toggleFold({ lines, isOpen }) {
    for (const { key } of lines) this.#unfolded.set(key, !isOpen);
    this.#onFold();
  }

  /**
   * A search or a filter shows each line that it finds.
   * @param {LogLine[]} lines
   * @param {Map<LogLine, Utterance[]> | undefined} conversation
   * @param {LogLine | undefined} marked Opens its fold, when it is first marked.
   * @returns {Map<LogLine, Fold>}
   */
  #foldsOf(lines, conversation, marked) {
    if (!conversation || this.options.matcher || this.options.isFiltered) return new Map();
    if (marked && marked.key !== this.#markedKey) this.#unfolded.set(marked.key, true);
    this.#markedKey = marked?.key ?? this.#markedKey;
    if (this.#unfolded.size > lines.length) {
      const held = new Set(lines.map(({ key }) => key));
      this.#unfolded = new Map([...this.#unfolded].filter(([key]) => held.has(key)));
    }
    return foldsOf(lines, conversation, ({ key }) => this.#unfolded.get(key) === true);
  }

  /**
   * @param {LogLine[]} lines
   * @param {Readings | undefined} readings
   * @param {LogLine | undefined} marked
   */
  #rowsOf(lines, readings, marked) {
    const known = [this.all, this.#prepared].map(byKey);
    const conversation = readings && conversationOf(lines, readings, !this.options.isFiltered);
    const hiding = this.#hidingMatch(conversation ?? new Map());
    const folds = this.#foldsOf(lines, conversation, marked);
    /** @type {Row[]} */
    const rows = [];
    let quiet = 0;
    for (const line of lines) {
      let utterances = conversation?.get(line);
      if (hiding.has(line) || (line === marked && utterances?.length === 0)) utterances = undefined;
      quiet = utterances?.length === 0 ? quiet + 1 : 0;
      if (quiet > 0 && (quiet < QUIET_LINES_PER_ROW || (line.seq ?? 0) % QUIET_LINES_PER_ROW !== 0)) continue;
      const around = folds.get(line);
      const fold = around?.lines[0] === line ? around : undefined;
      if (around?.isOpen === false && !fold) continue;

      const said = utterances?.map(({ who, text, kept }) => `${who} ${text.length} ${kept}`);
      const folded = fold && [fold.isOpen, fold.lines.length, fold.gist];
      const version = `${line.lastSeq} ${line.text.length} ${line.cut} ${line.count} ${said} ${folded}`;
      const old = known.map((own) => own.get(line.key)).find((row) => row?.version === version);
      const element = old?.element ?? rowOf(line, utterances, this.options, fold);
      rows.push({ line, element, version, fold, day: old?.day ?? (line.time ? clock(line.time).day : "") });
    }
    return rows;
  }

  /**
   * The lines in which the search matches the JSON, and not what is shown of it.
   * @param {Map<LogLine, Utterance[]>} conversation
   */
  #hidingMatch(conversation) {
    const { matcher, isSearched } = this.options;
    const before = this.#matched;
    /** @type {Set<LogLine>} */
    const hiding = new Set();
    if (!matcher) return hiding;
    /** @param {string} text @param {() => void} onMatch */
    const search = (text, onMatch) => matcher.spansOf(text, onMatch).length > 0 && onMatch();
    this.#matched = new Map();
    for (const [line, utterances] of conversation) {
      const key = `${line.key} ${line.lastSeq} ${line.text.length}`;
      const matched = before.get(key) ?? { inUtterances: false, inJson: false };
      if (!before.has(key)) {
        // Answers come in this order, so no line passes for JSON while it waits for the rest.
        const shown = utterances.map(({ who, text, part }) => `${who} ${text}\n${part.output ?? ""}`);
        for (const text of shown) search(text, () => (matched.inUtterances = true));
        search(withCharacters(line.text), () => (matched.inJson = true));
      }
      this.#matched.set(key, matched);
      if ((matched.inJson && !matched.inUtterances) || (isSearched && utterances.length === 0)) hiding.add(line);
    }
    return hiding;
  }

  /** @param {Element | null} inner */
  #around(inner) {
    const element = inner?.closest(".row");
    return element ? this.all.find((row) => row.element === element) : undefined;
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const target = event.target instanceof Element ? event.target : null;
    const row = this.#around(target);
    if (!row || !target) return;
    if (target.matches(".opener")) toggleDetails(row.element, row.line, this.options);
    if (row.fold && target.closest(".fold")) this.#toggleFold(row.fold);
    if (target.matches(".in-context")) showInContext(row.line);
    if (target.matches(".time") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      go({ ...NO_POSITION, line: row.line.seq });
    }
  }
}

/** @param {Row[]} rows */
function byKey(rows) {
  return new Map(rows.map((row) => [row.line.key, row]));
}
