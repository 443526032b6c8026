// What the toolbar tells of the whole stream: how many lines match, and which sources there are.
//
// Only what is new is counted again.

import { within } from "../pacing.js";

/** @import { Filter } from "./filter.js" */
/** @typedef {{count: number, sources: string[], next_seq: number, more: boolean}} Counted */

export class Counts {
  #context;
  #stream;
  #toolbar;
  /** @type {Filter} */
  #filter = {};
  #counting = new AbortController();
  /** @type {Tally | undefined} */
  #matches;
  /** @type {Tally | undefined} */
  #all;

  /**
   * @param {import("../main.js").Context} context
   * @param {string} stream
   * @param {import("./toolbar.js").Toolbar} toolbar
   */
  constructor(context, stream, toolbar) {
    this.#context = context;
    this.#stream = stream;
    this.#toolbar = toolbar;
  }

  /** @param {Filter} filter */
  show(filter) {
    if (JSON.stringify(filter) === JSON.stringify(this.#filter)) return;
    this.#filter = filter;
    this.#countMatches();
  }

  /** The stream has grown. */
  update() {
    this.#matches?.update();
  }

  /** The stream is another. */
  restart() {
    this.#all = undefined;
    this.#countMatches();
  }

  findSources() {
    const show = () => this.#all && this.#toolbar.showSources(this.#all);
    this.#all ??= this.#tally({}, this.#context.signal, show);
    this.#all.update();
    show();
  }

  #countMatches() {
    this.#counting.abort();
    this.#counting = within(this.#context.signal);
    const show = () => this.#toolbar.showCount(this.#matches);
    this.#matches = this.#filter.grep ? this.#tally(this.#filter, this.#counting.signal, show) : undefined;
    this.#toolbar.showCount();
    this.update();
  }

  /**
   * @param {Filter} filter
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  #tally(filter, signal, onChange) {
    return new Tally((from) => this.#context.server.tally(this.#stream, { ...filter, from }, signal), onChange);
  }
}

export class Tally {
  count = 0;
  /** @type {Set<string>} */
  sources = new Set();
  /** It has reached the stream's end at least once. */
  isComplete = false;
  #from = 1;
  #isCounting = false;
  #isDue = false;
  #ask;
  #onChange;

  /**
   * @param {(from: number) => Promise<Counted>} ask
   * @param {() => void} onChange
   */
  constructor(ask, onChange) {
    this.#ask = ask;
    this.#onChange = onChange;
  }

  /** A failure is not told here: whatever reads the lines meets it too. */
  async update() {
    this.#isDue = true;
    if (this.#isCounting) return;
    this.#isCounting = true;
    while (this.#isDue) {
      this.#isDue = false;
      const counted = await this.#ask(this.#from).catch(() => undefined);
      if (!counted) break;
      this.count += counted.count;
      for (const source of counted.sources) this.sources.add(source);
      this.#from = counted.next_seq;
      this.#isDue ||= counted.more;
      this.isComplete ||= !counted.more;
      this.#onChange();
    }
    this.#isCounting = false;
  }
}
