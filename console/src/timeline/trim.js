// Lets go of what is far out of sight. It goes by height, so that nothing is dropped that would be loaded again.

/** @import { LogLine } from "./lines.js" */

/** In screens beyond what is in sight. */
const KEEP_WITHIN = 3;
/** Even a selection, or a run of lines without rows, holds no more. */
export const MAX_CHUNKS = 40;

/**
 * @param {import("./feed.js").Feed} feed
 * @param {import("./timeline.js").Timeline} shown
 * @returns {boolean} Whether anything was let go.
 */
export function trim(feed, { lines, rows, viewport, isFollowing }) {
  const margin = KEEP_WITHIN * viewport.height;
  const [first, last] = [rows.indexAt(viewport.top - margin), rows.indexAt(viewport.top + viewport.height + margin)];
  const placeOf = (/** @type {number} */ row) => lines.findIndex((line) => line === rows.all[row]?.line);
  const above = new Set(lines.slice(0, Math.max(0, placeOf(first))).map((line) => line.key));
  const below = new Set(last < rows.all.length ? lines.slice(placeOf(last) + 1).map((line) => line.key) : []);
  // What is joined to an earlier row has none of its own, and goes with its neighbours.
  const isAmong = (/** @type {Set<string>} */ keys, /** @type {LogLine[]} */ own) =>
    own.some(({ key }) => keys.has(key)) && own.every(({ key, follows, count }) => keys.has(key) || follows || count);
  const before = feed.chunks.length;
  const firstBelow = isFollowing ? -1 : feed.chunks.findIndex((chunk) => isAmong(below, chunk.lines));
  while (firstBelow > 0 && feed.chunks.length > firstBelow) feed.dropNewest();
  const lastAbove = feed.chunks.slice(0, -1).findLastIndex((chunk) => isAmong(above, chunk.lines));
  feed.chunks.splice(0, lastAbove + 1);
  while (feed.chunks.length > MAX_CHUNKS) {
    if (isFollowing || viewport.top > viewport.below) feed.chunks.shift();
    else feed.dropNewest();
  }
  return feed.chunks.length < before;
}
