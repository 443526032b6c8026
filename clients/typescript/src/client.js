// The calls. Every request is safe to repeat, and is repeated while that may help.

import { Session } from "./session.js";
import { Watch } from "./watch.js";
import { appendBody, invalid, pairs, parse, parsePage, queryString, resumed, runsQuery, streamPath } from "./wire.js";

/** @import { FailuresPage, RunsPage, RunsQuery, SearchPage, SearchQuery } from "./runs.js" */
/** @import { Summary, UsagePage, UsageQuery } from "./runs.js" */
/** @import { Appended, ClientOptions, NewRecord, Page, Query, Stream } from "./values.js" */

/** How often a server that is still indexing is asked again while it finishes no stream. */
const MAX_IDLE_ROUNDS = 15;

/** A client of one server. */
export class Client {
  #session;
  #takesPartialAnswers;
  /**
   * Our own producers that are not in use. A producer's batches must arrive in order, so appends
   * that overlap take one each.
   * @type {{producer: string, batch: number}[]}
   */
  #idle = [];

  /**
   * @param {string | URL} url
   * @param {string | (() => string | Promise<string>)} token A function is asked before each request.
   * @param {ClientOptions} [options]
   */
  constructor(url, token, options = {}) {
    this.#session = new Session(url, token, options);
    this.#takesPartialAnswers = options.partialAnswers;
  }

  /**
   * All streams that have these labels, in order of name.
   * @param {{labels?: Record<string, string>, signal?: AbortSignal}} [options]
   * @returns {Promise<Stream[]>}
   */
  async list(options) {
    /** @type {Stream[]} */
    const streams = [];
    for await (const page of this.listPages(options)) streams.push(...page);
    return streams;
  }

  /**
   * The same a page at a time, so that the first of many can be shown at once. `onUnreadable` hears of each
   * stream that the server cannot read, before its page.
   * @param {{labels?: Record<string, string>, signal?: AbortSignal,
   *   onUnreadable?: (name: string, detail: string) => void}} [options]
   * @returns {AsyncGenerator<Stream[], void>}
   */
  async *listPages({ labels = {}, signal, onUnreadable } = {}) {
    const label = pairs(labels);
    /** @type {string | undefined} */
    let cursor;
    do {
      const target = `/v1/streams${queryString({ label, cursor })}`;
      const page = parse(await this.#session.text({ target, signal }), "streams");
      for (const { name, detail } of page.unreadable ?? []) onUnreadable?.(name, detail);
      yield page.streams;
      cursor = page.cursor;
    } while (cursor);
  }

  /**
   * One stream.
   * @param {string} name
   * @param {{signal?: AbortSignal}} [options]
   * @returns {Promise<Stream>}
   */
  async stream(name, { signal } = {}) {
    return parse(await this.#session.text({ target: streamPath(name), signal }), "last_seq");
  }

  /**
   * One page. `before` takes another page's `older`, and goes back.
   * @param {string} stream
   * @param {Query & {before?: string}} [query]
   * @returns {Promise<Page>}
   */
  async page(stream, query = {}) {
    const target = `${streamPath(stream)}/records${queryString(query)}`;
    return parsePage(await this.#session.text({ target, signal: query.signal }));
  }

  /**
   * The pages up to the stream's end. Only the last may be empty.
   * @param {string} stream
   * @param {Query} [query]
   * @returns {AsyncGenerator<Page, void>}
   */
  async *pages(stream, query = {}) {
    let page = await this.page(stream, query);
    while (page.more) {
      if (page.items.length > 0) yield page;
      page = await this.page(stream, resumed(query, page.cursor));
    }
    yield page;
  }

  /**
   * What the stream holds, and then what is added. It connects when it is iterated.
   * @param {string} stream
   * @param {Query} [query]
   * @returns {Watch}
   */
  watch(stream, query = {}) {
    return new Watch(this.#session, `${streamPath(stream)}/watch`, query);
  }

  /**
   * Stores the records once, however often they have to be sent. They are on disk when it resolves.
   * With a `producer` and a rising `batch`, the call itself may be repeated, also by another process.
   * @param {string} stream
   * @param {Iterable<string | Uint8Array | NewRecord>} records
   * @param {{producer?: string, batch?: number, signal?: AbortSignal}} [options]
   * @returns {Promise<Appended>}
   */
  async append(stream, records, { producer, batch, signal } = {}) {
    if (producer === undefined && batch === undefined) {
      const own = this.#idle.pop() ?? { producer: randomName(), batch: 0 };
      own.batch++;
      return this.append(stream, records, { ...own, signal }).finally(() => this.#idle.push(own));
    }
    if (!producer || !/^[!-~]{1,200}$/.test(producer) || !Number.isSafeInteger(batch)) {
      throw invalid("give both `producer`, of 1 to 200 visible ASCII characters, and `batch`");
    }
    const headers = {
      "content-type": "application/x-ndjson",
      "tailspool-producer": producer,
      "tailspool-batch": String(batch),
    };
    const call = { target: `${streamPath(stream)}/records`, headers, body: appendBody(records), signal };
    return parse(await this.#session.text(call), "last_seq");
  }

  /**
   * What happened in the stream's last run, or in the run that holds the record `at`.
   * @param {string} stream
   * @param {{at?: number, budget?: number, signal?: AbortSignal}} [options] `budget` is in bytes of JSON.
   * @returns {Promise<Summary>}
   */
  async summary(stream, options = {}) {
    const target = `${streamPath(stream)}/summary${queryString(options)}`;
    return parse(await this.#session.text({ target, signal: options.signal }), "last_seq");
  }

  /**
   * One page of the runs of all streams, newest first.
   * @param {RunsQuery} [query]
   * @returns {Promise<RunsPage>}
   */
  runs(query = {}) {
    return this.#ask("runs", query);
  }

  /**
   * One page of the places where these words were said, newest first. It may be empty and still have a cursor.
   * @param {string} text
   * @param {SearchQuery} [query]
   * @returns {Promise<SearchPage>}
   */
  search(text, query = {}) {
    return this.#ask("search", { ...query, q: text });
  }

  /**
   * One page of tokens and cost, with the total of all pages.
   * @param {UsageQuery} [query]
   * @returns {Promise<UsagePage>}
   */
  usage(query = {}) {
    return this.#ask("usage", query);
  }

  /**
   * One page of what goes wrong, the most widespread first.
   * @param {RunsQuery} [query]
   * @returns {Promise<FailuresPage>}
   */
  failures(query = {}) {
    return this.#ask("failures", query);
  }

  /**
   * Every page of `runs`.
   * @param {RunsQuery} [query]
   */
  runsPages(query = {}) {
    return everyPage(query, (next) => this.runs(next));
  }

  /**
   * Every page of `search`.
   * @param {string} text
   * @param {SearchQuery} [query]
   */
  searchPages(text, query = {}) {
    return everyPage(query, (next) => this.search(text, next));
  }

  /**
   * Every page of `usage`.
   * @param {UsageQuery} [query]
   */
  usagePages(query = {}) {
    return everyPage(query, (next) => this.usage(next));
  }

  /**
   * Every page of `failures`.
   * @param {RunsQuery} [query]
   */
  failuresPages(query = {}) {
    return everyPage(query, (next) => this.failures(next));
  }

  /**
   * A server answers within seconds, with what it has read by then. So it is asked until it has read all.
   * @param {string} route
   * @param {RunsQuery & {q?: string}} query
   */
  async #ask(route, query) {
    const target = `/v1/${route}${runsQuery(query)}`;
    let [leastUnread, idleRounds] = [Infinity, 0];
    for (;;) {
      const page = parse(await this.#session.text({ target, signal: query.signal }), "coverage");
      const unread = page.coverage.unread_streams;
      idleRounds = unread < leastUnread ? 0 : idleRounds + 1;
      if (!unread || this.#takesPartialAnswers || idleRounds === MAX_IDLE_ROUNDS) return page;
      leastUnread = Math.min(leastUnread, unread);
    }
  }
}

/**
 * @template {RunsQuery} Q
 * @template {{cursor?: string}} P
 * @param {Q} query
 * @param {(query: Q) => Promise<P>} ask
 * @returns {AsyncGenerator<P, void>}
 */
async function* everyPage(query, ask) {
  let { cursor } = query;
  do {
    const page = await ask({ ...query, cursor });
    cursor = page.cursor;
    yield page;
  } while (cursor);
}

/** A browser has `randomUUID` only on HTTPS. */
function randomName() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
