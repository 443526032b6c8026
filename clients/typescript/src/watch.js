// Follows a stream by server-sent events. `EventSource` cannot send a token, so they are read here.

import { TailspoolError } from "./errors.js";
import { foreign, parsePage, queryString, refusal, resumed } from "./wire.js";

/** @import { Item, Page, Query } from "./values.js" */

/** Twice the most that a page takes. */
const MAX_EVENT_LENGTH = 1 << 20;

/**
 * A stream's items as they come, each once, from `Client.watch`.
 *
 * It reconnects for as long as it takes, and waits for a stream that does not exist. A refusal is
 * thrown. Leaving a loop over it closes the connection; another loop goes on from there.
 */
export class Watch {
  #session;
  #path;
  #query;
  /** @type {Item[]} What is left of the last page, in reverse. */
  #unread = [];
  /** @type {Page | undefined} */
  #page;

  /**
   * @param {import("./session.js").Session} session
   * @param {string} path
   * @param {Query} query
   */
  constructor(session, path, query) {
    this.#session = session;
    this.#path = path;
    this.#query = query;
  }

  /**
   * Goes on exactly after the last item. There is one whenever a page has been used up.
   * @returns {string | undefined}
   */
  get cursor() {
    return this.#unread.length > 0 ? undefined : this.#query.cursor;
  }

  /** @returns {AsyncGenerator<Item, void>} */
  async *[Symbol.asyncIterator]() {
    for await (const page of this.pages()) {
      [this.#page, this.#unread] = [page, page.items.reverse()];
      while (this.#unread.length > 0) {
        this.#query.signal?.throwIfAborted();
        yield /** @type {Item} */ (this.#unread.pop());
      }
    }
  }

  /**
   * In place of the items, whole pages: one on each connection, and one when the state changes.
   * @returns {AsyncGenerator<Page, void>}
   */
  async *pages() {
    const { signal } = this.#query;
    if (this.#page && this.#unread.length > 0) {
      yield { ...this.#page, items: this.#unread.splice(0).reverse(), older: undefined };
    }
    for (let failures = 0; ; failures++) {
      try {
        const target = this.#path + queryString(this.#query);
        const chunks = this.#session.chunks({ target, mediaType: "text/event-stream", signal });
        for await (const page of pagesIn(chunks)) {
          signal?.throwIfAborted();
          this.#query = resumed(this.#query, page.cursor);
          failures = 0;
          yield page;
        }
        throw new TailspoolError("unavailable", "the server ended the watch");
      } catch (error) {
        const isPassing = error instanceof TailspoolError && ["unavailable", "not_found"].includes(error.kind);
        if (!isPassing) throw error;
        // All that it will hold is new.
        if (error.kind === "not_found" && typeof this.#query.tail === "number") {
          this.#query = resumed(this.#query);
        }
        await this.#session.pause(error, failures, signal);
      }
    }
  }
}

/**
 * A server sends each page on one line.
 * @param {AsyncIterable<string>} chunks
 */
async function* pagesIn(chunks) {
  let [begun, name] = ["", ""];
  for await (const chunk of chunks) {
    const lines = (begun + chunk).split("\n");
    begun = lines.pop() ?? "";
    if (begun.length > MAX_EVENT_LENGTH) throw foreign();
    for (const line of lines) {
      const value = line.slice(line.indexOf(":") + 1);
      if (line.startsWith("event:")) name = value.trim();
      else if (line.startsWith("data:") && name === "page") yield parsePage(value);
      else if (line.startsWith("data:") && name === "problem") throw refusal(value);
    }
  }
}
