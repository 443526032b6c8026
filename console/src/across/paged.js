// Fills a table from an answer that comes in pages: as far as the reader has scrolled, and again to keep it current.

import { fill, h } from "../dom.js";
import { repeat, within } from "../pacing.js";

/** @import { Coverage } from "../../../clients/typescript/src/index.js" */
/** @import { Table } from "../list/table.js" */

/**
 * @template T
 * @typedef {{items: T[], cursor?: string, coverage: Coverage}} Part
 */

/**
 * @template T
 * @typedef {object} Question
 * @property {(page: {cursor?: string, limit: number}) => Promise<Part<T>>} read
 * @property {(answer: Part<T>) => void} onAnswer Gets all that has been read.
 * @property {(error: unknown) => void} onRefusal
 * @property {() => HTMLElement} whyEmpty
 * @property {string} busy
 * @property {number} [refreshMs] Without it, the question is asked again only until every stream has been read.
 * @property {AbortSignal} signal
 */

/** So many rows are read beyond those in sight, once fewer than a third of that are left. */
const ROWS_AHEAD = 90;
const MAX_PAGE_ITEMS = 1000;
const UNREAD_MS = 500;

/** @template T */
export class PagedAnswer {
  #table;
  #question;
  /** @type {Part<T> | undefined} */
  #answer;
  #wanted;
  /** Reads take turns, since each starts from what the one before has left. */
  #turn = Promise.resolve();

  /**
   * @param {Table<T>} table
   * @param {Question<T>} question
   */
  constructor(table, question) {
    this.#table = table;
    this.#question = question;
    table.restart();
    fill(table.foot, h("p", { class: "placeholder busy" }, question.busy));
    this.#wanted = table.needed + ROWS_AHEAD;
    table.onScroll = () => {
      if (!this.#answer?.cursor || table.needed + ROWS_AHEAD / 3 < this.#wanted) return;
      this.#wanted = table.needed + ROWS_AHEAD;
      this.#inTurn(() => this.#read(this.#answer));
    };
    const refreshing = within(question.signal);
    repeat(question.refreshMs ?? UNREAD_MS, refreshing.signal, async () => {
      this.#wanted = Math.max(this.#wanted, table.needed + ROWS_AHEAD);
      await this.#inTurn(() => this.#read());
      if (!question.refreshMs && !this.#answer?.coverage.unread_streams) refreshing.abort();
    });
  }

  redraw() {
    if (this.#answer) this.#table.show(this.#answer.items);
  }

  /** @param {() => Promise<void>} work */
  #inTurn(work) {
    this.#turn = this.#turn.then(work).catch(this.#question.onRefusal);
    return this.#turn;
  }

  /** @param {Part<T>} [answer] To go on from. */
  async #read(answer) {
    const isFirst = !this.#answer;
    const goesOn = answer !== undefined;
    const lacksMore = () => !answer || (answer.cursor !== undefined && answer.items.length < this.#wanted);
    while (lacksMore()) {
      const limit = Math.min(this.#wanted - (answer?.items.length ?? 0), MAX_PAGE_ITEMS);
      const page = await this.#question.read({ cursor: answer?.cursor, limit });
      this.#question.signal.throwIfAborted();
      answer = { ...page, items: this.#table.distinct([...(answer?.items ?? []), ...page.items]) };
      // A refresh shows only when it is whole, or the list would shrink meanwhile.
      if (isFirst || goesOn || !lacksMore()) this.#show(answer, isFirst && lacksMore());
    }
  }

  /**
   * @param {Part<T>} answer
   * @param {boolean} isPart
   */
  #show(answer, isPart) {
    const { busy, whyEmpty, onAnswer } = this.#question;
    const { items, cursor, coverage } = answer;
    this.#answer = answer;
    onAnswer(answer);
    const isComing = cursor !== undefined || coverage.unread_streams > 0;
    const waiting = h("p", { class: items.length > 0 ? "more busy" : "placeholder busy" }, busy);
    fill(this.#table.foot, isComing ? waiting : items.length === 0 && whyEmpty());
    this.#table.show(items, isPart);
  }
}
