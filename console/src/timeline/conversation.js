// An agent's JSON as a conversation. The server says what each line adds; here the lines are set in relation.

import { isKind } from "../server.js";
import { attachesSession, isPatch, keptResultOf } from "./events.js";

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
 * @property {boolean} [cut]
 * @property {string} [output]
 */
/** @typedef {{seq: number, agent: string, parts: Part[]}} Reading */
/**
 * @typedef {object} Utterance
 * @property {string} kind Class names.
 * @property {string} who
 * @property {string} text
 * @property {Part} part
 * @property {number} nth Among its line's parts that are like it.
 * @property {string} [kept] The stream that has the whole result.
 */

const LINES_PER_REQUEST = 500;
const OUTPUTS = ["stdout", "stderr"];

/**
 * An event or a span of OpenTelemetry.
 * @param {LogLine} line
 */
function isTelemetry({ fields = {} }) {
  return "event.name" in fields || "span.kind" in fields;
}

/** What the server makes of the lines that are held. */
export class Readings {
  /** @type {Map<number | undefined, {length: number, reading?: Reading}>} */
  #known = new Map();
  #isRefused = false;
  /** Then plain output may only repeat its session. */
  #hasAgent = false;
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
      if (this.#isRefused || line.follows) return false;
      const mayBeEcho = this.#hasAgent && line.kind === "line" && OUTPUTS.includes(line.source ?? "");
      const mayBeRead = line.content && (/^\[?\{/.test(line.text) || isPatch(line) || mayBeEcho);
      if (!mayBeRead && !isTelemetry(line)) return false;
      const known = this.#known.get(line.seq);
      return !known || (!known.reading && known.length !== lengthOf(line));
    });
  }

  /** @param {LogLine[]} lines Of which it may leave some for another call. */
  async fetch(lines) {
    const asked = lines.slice(-LINES_PER_REQUEST);
    try {
      const { readings, next = Infinity } = await this.#ask(asked.map((line) => line.seq ?? 0));
      this.#hasAgent ||= readings.length > 0;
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
  const kept = lines.flatMap((line) => keptResultOf(line) ?? []);
  /** @type {Utterance | undefined} */
  let growing;
  /** @type {string | undefined} The call in the row above. */
  let above;

  /** @param {Part} part @param {Reading} reading @returns {Utterance[]} */
  function utterancesOf(part, reading) {
    const { kind, text = "", id, cut, output = "" } = part;
    const utterance = utteranceOf(part, reading, id === above);
    if (kind !== "edit") above = kind === "call" ? id : undefined;
    if (kind === "piece" && growing && isUnbroken && !cut) {
      growing.text += text;
      return [];
    }
    growing = kind === "piece" && !cut ? utterance : undefined;
    if (kind !== "result") return [utterance];
    // Where a guard does not know the call's id, its digest names the stream.
    const own = kept.find((it) => it.id === id || text.includes(it.stream) || output.includes(it.stream));
    return [{ ...utterance, kept: own?.stream }];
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
 * @param {Part} part
 * @param {Reading} reading
 * @param {boolean} isUnderItsCall
 * @returns {Utterance}
 */
function utteranceOf(part, { agent, parts }, isUnderItsCall) {
  const { kind, failed } = part;
  const nth = parts.filter((other) => isLike(other, part)).indexOf(part);
  const say = (kind = "", who = "") => ({ kind, who, text: textOf(part), part, nth });
  if (kind === "message" || kind === "piece") return say("message", agent);
  if (kind === "session") return { ...say(kind, kind), text: part.model || agent };
  if (kind === "call") return say(kind, part.name);
  if (kind === "edit") return say(kind, part.path);
  if (kind === "end") return failed ? say("end failed", "failed") : say(kind, "finished");
  if (kind !== "result") return say(kind, kind);
  const call = part.call && !isUnderItsCall ? ` ${part.call}:` : "";
  return say(failed ? "result failed" : "result", `${failed ? "✗" : "↳"}${call}`);
}

/** @param {Part} part */
export function textOf({ kind, text, input, lines, totals, failed }) {
  if (kind === "result") return text || (failed ? "failed" : "done");
  return text ?? input ?? lines?.join("\n") ?? totals ?? "";
}

/**
 * @param {Part} one
 * @param {Part} other
 */
export function isLike(one, other) {
  return one.kind === other.kind && one.id === other.id;
}
