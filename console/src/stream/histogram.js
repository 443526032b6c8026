// A stream's counts over time, kept current by counting only what is new.

import { timestamp } from "../format.js";

/**
 * @typedef {Partial<Record<"seq" | "trace" | "debug" | "info" | "warn" | "error" | "withheld" | "restarts"
 *   | "restart_seq" | "gaps" | "gap_seq", number>>} Bucket
 */
/** @typedef {{since: string, until: string, buckets: Bucket[], next_seq: number, more: boolean}} Histogram */
/** @typedef {{buckets: number, since?: string, until?: string, from?: number}} Question */

/** A growing stream's chart has this much room on its right, so that it is seldom counted anew. */
const [ROOM_SHARE, LEAST_ROOM_MS] = [0.1, 10_000];

/**
 * Yields the counts as they grow.
 * @param {(question: Question) => Promise<Histogram>} ask
 * @param {Question} wanted
 * @param {Histogram} [known] An earlier answer to the same.
 * @returns {AsyncGenerator<Histogram, void>}
 */
export async function* counts(ask, wanted, known) {
  let question = wanted;
  if (known && !wanted.until) {
    const whole = await ask({ buckets: 1, since: wanted.since, from: known.next_seq });
    const [since, until] = [Date.parse(whole.since), Date.parse(whole.until)];
    const room = Math.max(LEAST_ROOM_MS, ROOM_SHARE * (until - since));
    if (whole.until > known.until || whole.since < known.since || since - Date.parse(known.since) > room) {
      question = { ...wanted, until: timestamp(until + room) };
      known = undefined;
    }
  }
  do {
    const goingOn = known && { since: known.since, until: known.until, from: known.next_seq };
    const answer = await ask({ ...question, ...goingOn });
    known = { ...answer, buckets: answer.buckets.map((bucket, index) => sum(known?.buckets[index] ?? {}, bucket)) };
    yield known;
  } while (known.more);
}

/**
 * @param {Bucket} earlier
 * @param {Bucket} later
 * @returns {Bucket}
 */
function sum(earlier, later) {
  /** @type {Record<string, number>} */
  const both = { ...later };
  for (const [key, value] of Object.entries(earlier))
    both[key] = key.endsWith("seq") ? value : value + (both[key] ?? 0);
  return both;
}
