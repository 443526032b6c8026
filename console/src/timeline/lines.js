// Joins the parts of lines, and the pieces of records, into one line each. A line stands where it began.
//
// Joining gives the same in any grouping, so pages can be joined one by one and again with each other.

/** @import { Item, Level } from "../../../clients/typescript/src/index.js" */

/**
 * @typedef {object} LogLine Never changed, only replaced.
 * @property {string} key The same while the line grows at its end.
 * @property {Item["kind"]} kind
 * @property {string} text
 * @property {number} [seq] Of its first part here.
 * @property {number} [lastSeq]
 * @property {number} [follows] The record that it goes on from, if its start is not here.
 * @property {number} [cut] How many characters were let go from its end.
 * @property {number} [count] Of withheld records.
 * @property {string} [time]
 * @property {string} [source]
 * @property {Level} [level]
 * @property {string} [reason]
 * @property {Record<string, string>} [fields]
 * @property {boolean} [content]
 * @property {string} [via]
 */

const MAX_LENGTH = 1 << 18;
let unnumbered = 0;

/**
 * @param {Item} item
 * @returns {LogLine}
 */
export function lineOf(item) {
  if (item.kind === "withheld") return { ...item, key: `-${unnumbered++}`, text: "" };
  if (item.kind === "gap") return { ...item, key: String(item.seq ?? `-${unnumbered++}`), lastSeq: item.seq };
  const { kind, seq, time, source, text, level, reason, fields, content, via, offset, continues } = item;
  const [key, follows] = offset ? [`${seq}.${offset}`, seq] : [String(seq), continues];
  const line = { key, kind, seq, lastSeq: seq, follows, time, source, text, level, reason, fields, content, via };
  return text.length > MAX_LENGTH ? extended({ ...line, text: "" }, line) : line;
}

/**
 * @param {LogLine[]} lines Oldest first.
 * @returns {LogLine[]}
 */
export function joined(lines) {
  /** @type {LogLine[]} */
  const all = [];
  /** @type {Map<number | undefined, number>} Where the line that ends in a record is. */
  const places = new Map();
  for (const line of lines) {
    const last = all.at(-1);
    if (line.kind === "withheld" && last?.kind === "withheld") {
      all[all.length - 1] = { ...last, count: (last.count ?? 0) + (line.count ?? 0) };
      continue;
    }
    const place = (line.follows ? places.get(line.follows) : undefined) ?? all.length;
    const start = all[place];
    all[place] = start ? extended(start, line) : line;
    places.set(line.lastSeq, place);
  }
  return all;
}

/**
 * A line that is too long keeps its start; or, if it is redrawn, its last state.
 * @param {LogLine} start
 * @param {LogLine} rest
 * @returns {LogLine}
 */
function extended(start, rest) {
  const line = { ...start, lastSeq: rest.lastSeq, text: start.text + rest.text, cut: rest.cut };
  if (!start.cut && line.text.length <= MAX_LENGTH) return line;
  const redraw = rest.text.trimEnd().lastIndexOf("\r");
  if (redraw >= 0 && rest.text.length - redraw <= MAX_LENGTH) return { ...line, text: rest.text.slice(redraw) };
  const text = start.cut ? start.text : line.text.slice(0, MAX_LENGTH);
  return { ...line, text, cut: (start.cut ?? 0) + line.text.length - text.length + (rest.cut ?? 0) };
}
