// Finds the nearest record that passes a filter, however far off it is.

import { isKind } from "../server.js";

/** @import { Server } from "../server.js" */
/** @import { Client, Item, LogRecord, Query } from "../../../clients/typescript/src/index.js" */

/** Gaps and withheld counts pass every filter, so one item is not enough. */
const SIZE = { limit: 16, max_bytes: 16_384 };
/** After so many repeats in a row, one is gone to after all. */
const MAX_SKIPPED = 100;

/**
 * An agent's failure is often both printed and attached, and the conversation has a row for only one.
 * @param {Server} server
 * @param {{stream: string, filter: Query, isBack: boolean, skipsRepeats: boolean}} search
 * @param {number | undefined} start Going back, exclusive. By default, the stream's edge.
 * @param {AbortSignal} signal
 */
export async function nearest(server, { stream, filter, isBack, skipsRepeats }, start, signal) {
  const isRepeat = async (/** @type {number} */ seq) => {
    try {
      const { readings } = await server.conversation(stream, [seq], { source: filter.source }, signal);
      return readings[0]?.parts.length === 0;
    } catch (error) {
      if (isKind(error, "denied")) return false;
      throw error;
    }
  };
  for (let skipped = 0; ; skipped++) {
    const { client } = server;
    const found = isBack
      ? await lastBefore(client, stream, filter, start)
      : await firstFrom(client, stream, filter, start ?? 1);
    const maySkip = found?.content && skipsRepeats && skipped < MAX_SKIPPED;
    if (!found || !maySkip || !(await isRepeat(found.seq))) return found?.seq;
    start = isBack ? found.seq : found.seq + 1;
  }
}

/**
 * @param {Client} client
 * @param {string} stream
 * @param {Query} filter
 * @param {number} from
 */
async function firstFrom(client, stream, filter, from) {
  for await (const page of client.pages(stream, { ...filter, ...SIZE, from })) {
    const found = page.items.find(startsLine);
    if (found) return found;
  }
  return undefined;
}

/**
 * @param {Client} client
 * @param {string} stream
 * @param {Query} filter
 * @param {number} [end] Exclusive. By default, the stream's.
 */
async function lastBefore(client, stream, filter, end) {
  // Only a page has a cursor to go back from.
  let page = await client.page(stream, { ...filter, ...SIZE, limit: 1, ...(end ? { from: end } : { tail: 0 }) });
  while (page.older) {
    page = await client.page(stream, { ...filter, ...SIZE, before: page.older });
    const found = page.items.findLast(startsLine);
    if (found) return found;
  }
  return undefined;
}

/**
 * @param {Item} item
 * @returns {item is LogRecord}
 */
function startsLine(item) {
  return (item.kind === "line" || item.kind === "event") && !item.continues && !item.offset;
}
