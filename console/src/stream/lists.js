// The summary's plain lists: a figure and a text for each item, which leads to its line.

import { counted, duration, grouped } from "../format.js";
import { relative } from "./changes.js";

/** @import { Summary } from "./run.js" */
/** @typedef {[seq: number | undefined, figure: string, text: string, tone?: string]} Entry */

/**
 * @param {Summary} summary
 * @returns {[title: string, key: string, entries?: Entry[]][]}
 */
export function listsOf(summary) {
  const { endings, errors, loops, warnings, tools, slowest, denied_hosts } = summary;
  const { masked, unreadable, withheld, gaps = [], cwd } = summary;
  const times = (/** @type {number} */ count) => `${grouped(count)}×`;
  /** @type {(Entry | false | 0 | undefined)[]} */
  const notes = [
    ...gaps.map(({ seq, count, reason, lost }) => {
      const text = `gap: ${reason.replace("_", " ")}${lost ? `, ${counted(lost, "record")} lost` : ""}`;
      return /** @type {Entry} */ ([seq, times(count), text, "warn"]);
    }),
    masked && [masked.seq, times(masked.count), "secret masked"],
    unreadable && [unreadable.seq, times(unreadable.count), "broken JSON"],
    withheld && [undefined, times(withheld), "record withheld"],
  ];
  /** @type {Entry[] | undefined} */
  const attempts = endings?.map(({ seq, attempt, text, duration_ms: ms }) => {
    return [seq, `#${attempt}`, ms === undefined ? text : `${duration(ms)}, ${text}`];
  });
  /** @type {Entry[] | undefined} */
  const used = tools?.map(({ seq, name, calls, failed, last_failure: last }) => {
    const text = failed ? `${name}, ${grouped(failed)} failed${last ? `: ${last.text}` : ""}` : name;
    return [last?.seq ?? seq, times(calls), text, failed ? "error" : ""];
  });
  /** @type {Entry[] | undefined} */
  const slow = slowest?.map((it) => [it.seq, duration(it.duration_ms), `${it.name} ${relative(it.input ?? "", cwd)}`]);
  return [
    ["Errors", "errors", errors?.map(({ seq, count, text }) => [seq, times(count), text, "error"])],
    ["Loops", "loops", loops?.map(({ seq, count, calls }) => [seq, times(count), calls.join(" → "), "warn"])],
    ["Attempts", "endings", (summary.attempts ?? 0) > 1 ? attempts : []],
    ["Tools", "tools", used],
    ["Warnings", "warnings", warnings?.map(({ seq, count, text }) => [seq, times(count), text, "warn"])],
    ["Denied hosts", "denied_hosts", denied_hosts?.map(({ seq, count, host }) => [seq, times(count), host, "warn"])],
    ["Slowest calls", "slowest", slow],
    ["In the record", "gaps", notes.filter((note) => Array.isArray(note))],
  ];
}
