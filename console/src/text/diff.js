// The lines of a diff, numbered where their hunks say how.

import { h } from "../dom.js";
import { literal } from "./rich.js";

/** @type {Record<string, string>} */
const CLASSES = { "+": "added", "-": "removed", " ": "same" };
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

/**
 * @param {string[]} lines As in an `Edit` of crates/query/src/conversation.
 * @param {import("./matcher.js").Matcher} [matcher]
 */
export function diffElement(lines, matcher) {
  const diff = h("div", { class: lines.some((line) => HUNK.test(line)) ? "diff numbered" : "diff" });
  let [before, after] = [NaN, NaN];
  for (const line of lines) {
    const kind = CLASSES[line.charAt(0)] ?? "note";
    const hunk = HUNK.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const numbers = {
      "data-before": ((kind === "same" || kind === "removed") && before++) || undefined,
      "data-after": ((kind === "same" || kind === "added") && after++) || undefined,
    };
    diff.append(h("div", { class: kind, ...numbers }, literal(line.replace(/\r$/, ""), matcher)));
  }
  return diff;
}
