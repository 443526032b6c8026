// An unbroken stretch of a stream under one filter, which grows and shrinks at both ends.
//
// It is held in chunks, each with the cursors of its two ends. So whatever is let go can be read again, and
// a page is taken only if it still joins the end that it was asked for: nothing is lost or doubled.

import { sleep, within } from "../pacing.js";
import { joined, lineOf } from "./lines.js";
import { claimSlot, hasSlot } from "./slots.js";

/** @import { Client, Page, Query } from "../../../clients/typescript/src/index.js" */
/** @import { LogLine } from "./lines.js" */
/** @typedef {{lines: LogLine[], older?: string, cursor: string}} Chunk */

const CHUNK_LINES = 150;
const POLL_MS = 1000;
/** A follower that has read so many without reaching the end goes there, and leaves the rest to be scrolled to. */
const MOST_RECORDS_BEHIND = 3000;

export class Feed {
  /** @type {Chunk[]} */
  chunks = [];
  /** More is known to lie after the last chunk. */
  hasNewer = false;
  /** A page that was asked for has come since the lines were last taken. */
  hasUnseenPage = false;
  /** How often the stream has turned out to be another of the same name. */
  replacements = 0;
  #client;
  #stream;
  #query;
  #onChange;
  #unseenLines = 0;

  /**
   * @param {Client} client
   * @param {string} stream
   * @param {Query} filter With the signal that ends the feed.
   * @param {() => void} onChange
   */
  constructor(client, stream, filter, onChange) {
    this.#client = client;
    this.#stream = stream;
    this.#query = { ...filter, limit: CHUNK_LINES };
    this.#onChange = onChange;
  }

  get hasOlder() {
    return this.chunks[0]?.older !== undefined;
  }

  /** All that it holds, to be shown. */
  take() {
    [this.#unseenLines, this.hasUnseenPage] = [0, false];
    return joined(this.chunks.flatMap((chunk) => chunk.lines));
  }

  /** @param {{from?: number, since?: string}} [start] Without one, or with one that is not reached, the end. */
  async open(start) {
    if (start) {
      let page = await this.#page(start);
      // Such a gap is counted from where reading starts.
      const [first] = page.items;
      if (first?.kind === "gap" && first.reason === "retention" && !first.seq) page = await this.#page({ from: 1 });
      if (page.items.length > 0 || page.more) return this.#restart(page);
    }
    // A `tail` counts no events, and a search for one shows nothing until it has found them all.
    this.#restart(await this.#page({ tail: 0 }));
  }

  async loadOlder() {
    const before = this.chunks[0]?.older;
    const page = await this.#page({ before });
    const first = this.chunks[0];
    if (!first || first.older !== before) return;
    if (isOfSuccessor(page)) return this.#restart(page);
    const chunk = chunkOf(page);
    this.chunks.splice(0, 1, ...merged(chunk, first));
    this.#onChange();
  }

  /** @param {AbortSignal} [signal] */
  async loadNewer(signal = this.#query.signal) {
    const cursor = this.chunks.at(-1)?.cursor;
    const page = await this.#page({ cursor, signal });
    if (this.chunks.at(-1)?.cursor === cursor) this.#append(page);
  }

  /**
   * Takes in what is added, from exactly where it stands.
   * @param {AbortSignal} signal Ends it.
   */
  async follow(signal) {
    let watching = within(signal);
    claimSlot(signal, () => watching.abort());
    for (let behind = 0; !signal.aborted;) {
      if (behind >= MOST_RECORDS_BEHIND) {
        const end = await this.#page({ tail: 0, signal });
        this.#restart(end.older ? await this.#page({ before: end.older, signal }) : end);
        behind = 0;
      } else if (hasSlot()) {
        watching.abort();
        watching = within(signal);
        behind = await this.#watch(watching.signal);
      } else {
        await this.loadNewer(signal);
        behind = this.hasNewer ? behind + CHUNK_LINES : 0;
        if (behind === 0) await sleep(POLL_MS, signal);
      }
    }
  }

  dropNewest() {
    this.chunks.pop();
    this.hasNewer = true;
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<number>} How many records it had read, when it ended, without reaching the end.
   */
  async #watch(signal) {
    let [behind, cursor] = [0, this.chunks.at(-1)?.cursor];
    try {
      for await (const page of this.#client.watch(this.#stream, { ...this.#query, cursor, signal }).pages()) {
        if (this.chunks.at(-1)?.cursor !== cursor) break;
        this.#append(page);
        cursor = page.cursor;
        // What has come faster than it could be shown never will be.
        while (this.#unseenLines > 2 * CHUNK_LINES && this.chunks.length > 2) this.chunks.shift();
        behind = page.more ? behind + page.items.length : 0;
        if (behind >= MOST_RECORDS_BEHIND) break;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return behind;
  }

  /** @param {Query & {before?: string}} start */
  async #page(start) {
    const page = await this.#client.page(this.#stream, { ...this.#query, ...start });
    this.hasUnseenPage = true;
    return page;
  }

  /** @param {Page} page */
  #append(page) {
    const last = this.chunks.at(-1);
    if (!last || isOfSuccessor(page)) return this.#restart(page);
    // A page tells of nothing older where retention has been, and the chunk before may be let go.
    this.chunks.splice(-1, 1, ...merged(last, { ...chunkOf(page), older: last.cursor }));
    this.#unseenLines += page.items.length;
    this.hasNewer = page.more;
    this.#onChange();
  }

  /** @param {Page} page */
  #restart(page) {
    if (isOfSuccessor(page)) this.replacements++;
    this.chunks = [{ ...chunkOf(page), ...(isOfSuccessor(page) && { older: undefined }) }];
    this.hasNewer = page.more;
    this.#onChange();
  }
}

/** @param {Page} page */
function isOfSuccessor({ items: [first] }) {
  return first?.kind === "gap" && first.reason === "replaced";
}

/**
 * @param {Page} page
 * @returns {Chunk}
 */
function chunkOf({ items, older, cursor }) {
  return { lines: joined(items.map(lineOf)), older, cursor };
}

/**
 * As one chunk if they are small, so that a trickle, or a line without end, makes few.
 * @param {Chunk} first
 * @param {Chunk} second
 * @returns {Chunk[]}
 */
function merged(first, second) {
  if (first.lines.length + second.lines.length > CHUNK_LINES) return [first, second];
  return [{ lines: joined([...first.lines, ...second.lines]), older: first.older, cursor: second.cursor }];
}
