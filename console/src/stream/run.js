// What the server tells of one run.

/** @typedef {{text: string, seq: number}} Quote */
/** @typedef {{seq: number, time: string, tokens: number, cost_usd?: number}} Point What was spent by then. */
/** @import { File } from "./changes.js" */

/**
 * @typedef {object} Summary As docs/reference/summary.md has it.
 * @property {string} stream
 * @property {string} [outcome]
 * @property {number} [exit_code]
 * @property {string} [agent]
 * @property {string} [started]
 * @property {string} [command]
 * @property {string} [cwd]
 * @property {Quote} [prompt]
 * @property {{commits?: {id: string, subject: string, seq: number}[], changes?: File[], repo?: string,
 *   branch?: string, added: number, removed: number, incomplete?: string[], seq: number}} [git]
 * @property {number} first_seq
 * @property {number} last_seq
 * @property {number} [duration_ms]
 * @property {number} [attempts]
 * @property {(Quote & {attempt: number, duration_ms?: number})[]} [endings]
 * @property {{cause: string, text?: string, seq?: number}} [diagnosis]
 * @property {(Quote & {count: number})[]} [errors]
 * @property {(Quote & {count: number})[]} [warnings]
 * @property {{calls: string[], count: number, seq: number}[]} [loops]
 * @property {number} [tool_calls]
 * @property {{name: string, calls: number, failed?: number, seq: number, last_failure?: Quote}[]} [tools]
 * @property {{name: string, input?: string, duration_ms: number, seq: number}[]} [slowest]
 * @property {File[]} [files]
 * @property {{host: string, count: number, seq: number}[]} [denied_hosts]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {number} [cache_read_tokens]
 * @property {number} [cache_write_tokens]
 * @property {number} [cost_usd]
 * @property {boolean} [cost_estimated]
 * @property {number} [usage_seq]
 * @property {{count: number, seq: number}} [masked]
 * @property {{count: number, seq: number}} [unreadable]
 * @property {number} [withheld]
 * @property {{reason: string, count: number, lost?: number, seq?: number}[]} [gaps]
 * @property {Quote} [last_message]
 * @property {Quote[]} [last_lines]
 * @property {Record<string, number>} [omitted]
 * @property {string[]} [partial_reasons]
 */

/** @typedef {"max_cost" | "max_tokens" | "max_loops" | "timeout_ms" | "idle_timeout_ms"} Limit */
/**
 * @typedef {object} Run
 * @property {Summary} summary
 * @property {Point[]} spending
 * @property {Partial<Record<Limit, number>>} limits
 * @property {string} [since] When its earliest record was stamped.
 * @property {string} [until] And its latest.
 * @property {boolean} is_first
 * @property {boolean} is_last
 */

/**
 * @param {Run} run
 * @param {number} [seq] By default, the stream's end.
 */
export function holds({ summary, is_first, is_last }, seq = Infinity) {
  return (is_first || seq >= summary.first_seq) && (is_last || seq <= summary.last_seq);
}
