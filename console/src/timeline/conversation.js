// An agent's JSON as a conversation. The server says what each line adds; here that is laid out.

import { h } from "../dom.js";
import { isKind } from "../server.js";
import { folded, literal } from "../text/rich.js";
import { attachesSession } from "./events.js";

/** @import { Matcher } from "../text/matcher.js" */
/** @import { LogLine } from "./lines.js" */

/**
 * @typedef {object} Part A `Remark` of crates/query/src/conversation.
 * @property {string} kind
 * @property {string} [text]
 * @property {string} [id]
 * @property {string} [name]
 * @property {string} [input]
 * @property {string} [model]
 * @property {string} [path]
 * @property {string[]} [lines]
 * @property {string} [call]
 * @property {boolean} [failed]
 * @property {string} [totals]
 * @property {boolean} [subagent]
 */
/** @typedef {{seq: number, agent: string, parts: Part[]}} Reading */
/** @typedef {{kind: string, who: string, text: string, subagent?: boolean}} Utterance */

/** @type {Record<string, string>} */
const DIFF_CLASSES = { "+": "added", "-": "removed" };
const LINES_PER_REQUEST = 500;
const PROSE = { characters: 1500, rows: 16 };
const PREVIEW = { characters: 300, rows: 3 };

/** What the server makes of the lines that are held. */
export class Readings {
  /** @type {Map<number | undefined, {length: number, reading?: Reading}>} */
  #known = new Map();
  #isRefused = false;
  #ask;

  /** @param {(lines: number[]) => Promise<{readings: Reading[], next?: number}>} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  /** @param {LogLine} line */
  of(line) {
    return line.follows ? undefined : this.#known.get(line.seq)?.reading;
  }

  /**
   * Those of the lines that have not been asked about. All other lines are forgotten.
   * @param {LogLine[]} lines
   */
  missing(lines) {
    const held = new Set(lines.map((line) => line.seq));
    for (const seq of this.#known.keys()) if (!held.has(seq)) this.#known.delete(seq);
    return lines.filter((line) => {
      if (this.#isRefused || !line.content || line.follows || !/^\[?\{/.test(line.text)) return false;
      const known = this.#known.get(line.seq);
      return !known || (!known.reading && known.length !== lengthOf(line));
    });
  }

  /** @param {LogLine[]} lines Of which it may leave some for another call. */
  async fetch(lines) {
    const asked = lines.slice(-LINES_PER_REQUEST);
    try {
      const { readings, next = Infinity } = await this.#ask(asked.map((line) => line.seq ?? 0));
      const bySeq = new Map(readings.map((reading) => [reading.seq, reading]));
      for (const line of asked) {
        const seq = line.seq ?? 0;
        if (seq < next) this.#known.set(seq, { length: lengthOf(line), reading: bySeq.get(seq) });
      }
    } catch (error) {
      if (!isKind(error, "denied") && !isKind(error, "not_found")) throw error;
      this.#isRefused = true;
    }
  }
}

/** @param {LogLine} line */
function lengthOf({ text, cut = 0 }) {
  return text.length + cut;
}

/**
 * What each of an agent's lines adds: nothing, if it is bookkeeping, a repeat, or a later piece of a message.
 * @param {LogLine[]} lines
 * @param {Readings} readings
 * @param {boolean} isUnbroken No line is left out between these.
 */
export function conversationOf(lines, readings, isUnbroken) {
  /** @type {Map<LogLine, Utterance[]>} */
  const all = new Map();
  /** @type {Utterance | undefined} */
  let growing;
  /** @type {string | undefined} The call in the row above. */
  let above;

  /** @param {Part} part @param {Reading} reading @returns {Utterance[]} */
  function utterancesOf(part, { agent }) {
    const { kind, text = "", id, failed, subagent } = part;
    const say = (kind = "", who = "", text = "") => ({ kind, who, text, subagent });
    const isUnderItsCall = id === above;
    if (kind !== "edit") above = kind === "call" ? id : undefined;
    if (kind === "piece" && growing && isUnbroken) {
      growing.text += text;
      return [];
    }
    growing = kind === "piece" ? say("message", agent, text) : undefined;
    if (growing) return [growing];
    if (kind === "message") return [say(kind, agent, text)];
    if (kind === "session") return [say(kind, kind, part.model || agent)];
    if (kind === "call") return [say(kind, part.name, part.input)];
    if (kind === "edit") return [say(kind, part.path, part.lines?.join("\n"))];
    if (kind === "end") return [say(kind, failed ? "failed" : "finished", part.totals)];
    if (kind !== "result") return [say(kind, kind, text)];
    const who = `${failed ? "✗" : "↳"}${part.call && !isUnderItsCall ? ` ${part.call}:` : ""}`;
    return [say(failed ? "result failed" : "result", who, text || (failed ? "failed" : "done"))];
  }

  for (const line of lines) {
    const reading = readings.of(line);
    if (attachesSession(line)) all.set(line, []);
    else if (!reading) above = undefined;
    else all.set(line, reading.parts.flatMap((part) => utterancesOf(part, reading)));
  }
  return all;
}

/**
 * @param {Utterance} utterance
 * @param {Matcher} [matcher]
 */
export function utteranceElement({ kind, who, text, subagent }, matcher) {
  const room = ["message", "prompt", "error"].includes(kind) ? PROSE : PREVIEW;
  const diffLine = (/** @type {string} */ line) =>
    h("div", { class: DIFF_CLASSES[line.charAt(0)] ?? "dim" }, literal(line.replace(/\r$/, ""), matcher));
  return h(
    "div",
    { class: `utterance ${kind}${subagent ? " subagent" : ""}` },
    who !== "" && h("span", { class: "who" }, literal(who, matcher), " "),
    kind !== "edit" && folded(text.trim(), room, matcher),
    kind === "edit" && text !== "" && h("div", { class: "diff" }, ...text.split("\n").map(diffLine)),
  );
}
