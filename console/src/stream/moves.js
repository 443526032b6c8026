// The reader's moves from line to line: by a step, or to the next match or error.

import { NO_POSITION, currentView, go } from "../address.js";
import { within } from "../pacing.js";
import { isAbort } from "../server.js";
import { say } from "../shell.js";
import { showInContext } from "../timeline/row.js";
import { filterInForce, filterOf, isNarrowing } from "./filter.js";
import { nearest } from "./seek.js";

/** @import { Row } from "../timeline/rows.js" */

export class Moves {
  #context;
  #stream;
  #timeline;
  #listener;
  /** @type {AbortController | undefined} */
  #seeking;

  /**
   * @param {import("../main.js").Context} context
   * @param {string} stream
   * @param {import("../timeline/timeline.js").Timeline} timeline
   * @param {{moved: () => void, failed: (error: unknown) => void, lacksSearch: () => void}} listener
   */
  constructor(context, stream, timeline, listener) {
    this.#context = context;
    this.#stream = stream;
    this.#timeline = timeline;
    this.#listener = listener;
  }

  stopSeeking() {
    this.#seeking?.abort();
  }

  /** The row that keys act on: the focused one, or else the marked one, if it is in sight. */
  #current() {
    const { rows, viewport, marked } = this.#timeline;
    const [sight, focused] = [viewport.inSight(), rows.focused()];
    return sight.find((row) => row === focused) ?? sight.find((row) => row.line === marked);
  }

  /** @param {(row: Row) => unknown} act */
  withRow(act) {
    const row = this.#current();
    if (!row?.line.seq) return say("Choose a line first, with j or k.");
    this.#timeline.pause();
    row.element.focus({ preventScroll: true });
    return act(row);
  }

  /** @param {number} step */
  step(step) {
    const { rows, viewport } = this.#timeline;
    const current = this.#current();
    const row = current ? rows.all[rows.all.indexOf(current) + step] : viewport.inSight().at(step > 0 ? 0 : -1);
    if (!row) return;
    this.#timeline.pause();
    row.element.focus({ preventScroll: true });
    viewport.reveal(row);
    this.#listener.moved();
    this.#timeline.paint();
  }

  toggleContext() {
    const row = this.#current() ?? this.#timeline.numberedInSight().at(-1);
    if (!this.#timeline.rows.options.isFiltered) go({ context: false });
    else if (row) showInContext(row.line);
  }

  /**
   * From the current line or else the edge of what is in sight, and round the stream's end.
   * @param {"match" | "error"} what
   * @param {boolean} isBack
   */
  async seek(what, isBack) {
    const view = currentView();
    if (what === "match" && !view.find) return this.#listener.lacksSearch();
    this.stopSeeking();
    const { signal } = (this.#seeking = within(this.#context.signal));
    const among = what === "error" ? { ...filterInForce(view), level: undefined } : filterOf(view);
    /** @type {import("./filter.js").Filter} */
    const filter = { ...among, ...(what === "error" && { level: "error" }), signal };
    // The line that was gone to last may not be drawn yet.
    const current =
      this.#timeline.rows.focused() || view.at ? this.#current()?.line.seq : (view.line ?? this.#current()?.line.seq);
    const edge = this.#timeline.numberedInSight().at(isBack ? -1 : 0)?.line.seq;
    const search = { stream: this.#stream, filter, isBack, skipsRepeats: what === "error" && !view.raw };
    const slow = setTimeout(() => say(`Looking for the ${isBack ? "previous" : "next"} ${what}…`, true), 300);
    try {
      const start = isBack ? (current ?? (edge && edge + 1)) : current ? current + 1 : edge;
      const near = await nearest(this.#context.server, search, start, signal);
      const line = near ?? (await nearest(this.#context.server, search, undefined, signal));
      const isNarrowed = isNarrowing(what === "error" ? among : { ...among, grep: undefined });
      const none = isNarrowed ? `No ${what} matches the filters.` : `There is no ${what}.`;
      say(near ? "" : line ? `Wrapped around to the ${isBack ? "last" : "first"} ${what}.` : none);
      if (!line) return;
      if (this.#timeline.rows.focused()) this.#timeline.viewport.element.focus();
      go({ ...NO_POSITION, line });
    } catch (error) {
      say("");
      if (!isAbort(error)) this.#listener.failed(error);
    } finally {
      clearTimeout(slow);
    }
  }
}
