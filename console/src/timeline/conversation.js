// An agent's JSON as a conversation. The server's adapters read each line; here lines are set in relation.

import { h } from "../dom.js";
import { grouped } from "../format.js";
import { isKind } from "../server.js";
import { folded, literal } from "../text/rich.js";

/** @import { Matcher } from "../text/matcher.js" */
/** @import { LogLine } from "./lines.js" */
/** @typedef {{input: number, output: number}} Tokens */

/**
 * @typedef {object} Part As in crates/parse/src/agents.
 * @property {string} kind
 * @property {string} [text]
 * @property {string} [id]
 * @property {string} [name]
 * @property {string} [input]
 * @property {string} [model]
 * @property {boolean} [failed]
 * @property {boolean} [delta]
 * @property {Tokens} [turn]
 * @property {Tokens} [running]
 * @property {number} [cost_usd]
 */
/** @typedef {{seq: number, agent: string, id?: string, subagent?: boolean, parts: Part[]}} Reading */
/** @typedef {{kind: string, who: string, text: string, subagent?: boolean}} Utterance */

const LINES_PER_REQUEST = 500;
const [PROSE, PREVIEW] = [
  { characters: 1500, rows: 16 },
  { characters: 300, rows: 3 },
];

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
      if (this.#isRefused || !line.content || line.follows || !line.text.startsWith("{")) return false;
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
 * What each of an agent's lines adds: nothing, if it only repeats another or is a later piece of a message.
 * @param {LogLine[]} lines
 * @param {Readings} readings
 * @param {boolean} isUnbroken No line is left out between these.
 */
export function conversationOf(lines, readings, isUnbroken) {
  /** @type {Map<LogLine, Utterance[]>} */
  const all = new Map();
  /** @type {Map<string, string | undefined>} Which source had a message first. */
  const sources = new Map();
  /** @type {Map<string, string>} Their names. */
  const calls = new Map();
  /** @type {Utterance | undefined} */
  let growing;
  let [lastMessage, lastCall] = ["", ""];

  /** @param {Part} part @param {Reading} reading @returns {Utterance[]} */
  function utterancesOf({ kind, text = "", id = "", name = "", input = "", model, failed, delta }, reading) {
    const say = (kind = "", who = "", text = "") => ({ kind, who, text, subagent: reading.subagent });
    if (delta && growing && isUnbroken) {
      growing.text += text;
      return [];
    }
    growing = delta ? say(kind, reading.agent, text) : undefined;
    if (growing) return [growing];
    if (kind === "message" || kind === "error") lastMessage = text;
    if (kind === "message") return [say(kind, reading.agent, text)];
    if (["prompt", "thinking", "warning", "error"].includes(kind)) return [say(kind, kind, text)];
    if (kind === "session") {
      calls.clear();
      return [say(kind, kind, model ?? reading.agent)];
    }
    if (kind === "tool_call" && calls.get(id) !== name) {
      calls.set(id, name);
      lastCall = id;
      return [say("call", name, input)];
    }
    if (kind === "tool_result") {
      // Of calls side by side, it must say which one it answers.
      const who = `${failed ? "✗" : "↳"}${id !== lastCall && calls.has(id) ? ` ${calls.get(id)}` : ""}`;
      return [say(failed ? "result failed" : "result", who, text.trim() || (failed ? "failed" : "done"))];
    }
    if (kind !== "end") return [];
    const answer = failed ? say("error", "error", text) : say("message", reading.agent, text);
    const ending = say("end", failed ? "failed" : "finished", totalsOf(reading));
    return text && text !== lastMessage ? [answer, ending] : [ending];
  }

  for (const line of lines) {
    const reading = readings.of(line);
    if (!reading) continue;
    if (reading.id && !sources.has(reading.id)) sources.set(reading.id, line.source);
    const isRepeat = reading.id && sources.get(reading.id) !== line.source;
    all.set(line, isRepeat ? [] : reading.parts.flatMap((part) => utterancesOf(part, reading)));
  }
  return all;
}

/** @param {Reading} reading */
function totalsOf({ parts }) {
  const { turn, running: tokens = turn, cost_usd: cost } = parts.find((part) => part.kind === "totals") ?? {};
  const used = tokens && `${grouped(tokens.input)} tokens in, ${grouped(tokens.output)} out`;
  return [used, cost !== undefined && dollars(cost)].filter(Boolean).join(", ");
}

/** @param {number} cost */
export function dollars(cost) {
  return `$${cost.toFixed(cost < 1 ? 4 : 2)}`;
}

/**
 * @param {Utterance} utterance
 * @param {Matcher} [matcher]
 */
export function utteranceElement({ kind, who, text, subagent }, matcher) {
  const room = ["message", "prompt", "error"].includes(kind) ? PROSE : PREVIEW;
  return h(
    "div",
    { class: `utterance ${kind}${subagent ? " subagent" : ""}` },
    h("span", { class: "who" }, literal(who, matcher), " "),
    folded(text.trim(), room, matcher),
  );
}
