// Folds a subagent's work: lines that follow each other become one row, until the reader opens it.

import { h } from "../dom.js";
import { counted, grouped } from "../format.js";
import { literal } from "../text/rich.js";

/** @import { Utterance } from "./conversation.js" */
/** @import { LogLine } from "./lines.js" */
/** @typedef {{lines: LogLine[], calls: number, failures: number, gist: string, isOpen: boolean}} Fold */

/** A longer stretch is several folds, so that the lines that can be held fill a screen. */
const RECORDS_PER_FOLD = 128;
const GIST_LENGTH = 200;

/**
 * The fold of each line that is in one.
 * @param {LogLine[]} lines
 * @param {Map<LogLine, Utterance[]>} conversation
 * @param {(line: LogLine) => boolean} isOpen One such line opens its fold.
 */
export function foldsOf(lines, conversation, isOpen) {
  /** @type {Map<LogLine, Fold>} */
  const folds = new Map();
  /** @type {Fold | undefined} */
  let fold;
  const stretchOf = (/** @type {LogLine | undefined} */ line) => Math.floor((line?.seq ?? 0) / RECORDS_PER_FOLD);
  for (const line of lines) {
    const utterances = conversation.get(line);
    if (utterances?.length === 0) continue;
    if (!utterances?.every(({ part }) => part.subagent)) {
      fold = undefined;
      continue;
    }
    if (!fold || stretchOf(line) > stretchOf(fold.lines[0]) + 1) {
      fold = { lines: [], calls: 0, failures: 0, gist: "", isOpen: false };
    }
    fold.lines.push(line);
    fold.isOpen ||= isOpen(line);
    for (const { kind, who, text, part } of utterances) {
      if (kind === "call") fold.calls++;
      if (kind === "error" || part.failed) fold.failures++;
      if (kind === "call") fold.gist = `${who} ${text}`.slice(0, GIST_LENGTH);
      if (kind === "message" || kind === "prompt") fold.gist = text.slice(0, GIST_LENGTH);
    }
    folds.set(line, fold);
  }
  return folds;
}

/**
 * It tells the latest thing that the subagent did.
 * @param {Fold} fold
 */
export function foldButton({ calls, failures, gist, isOpen }) {
  return h(
    "button",
    { class: "disclose fold", "aria-expanded": String(isOpen), tabindex: -1 },
    h("strong", {}, "Subagent"),
    calls > 0 && h("span", {}, ` ${counted(calls, "call")}`),
    failures > 0 && h("span", { class: "failures" }, ` ${grouped(failures)} failed`),
    !isOpen && h("span", { class: "gist" }, " ", literal(gist.replace(/\s+/g, " "))),
  );
}
