// What is known of a stream beside its lines, kept current: its status, the run that is shown, and the chart.
//
// The status is cheap, and asked for often. The others are read again only once it has changed.

import { labelBadges, stateBadge } from "../badges.js";
import { fill, h } from "../dom.js";
import { ago, counted, moment, size, timestamp } from "../format.js";
import { repeat, within } from "../pacing.js";
import { explain, isKind } from "../server.js";
import { inert } from "../text/controls.js";
import { Chart } from "./chart.js";
import { counts } from "./histogram.js";
import { holds } from "./run.js";
import { RunPicker } from "./runs.js";
import { SummaryPanel } from "./summary.js";

/** @import { Stream } from "../../../clients/typescript/src/index.js" */
/** @import { Run } from "./run.js" */

/**
 * @typedef {object} Listener
 * @property {(before: Stream | undefined) => void} statusCame
 * @property {(before: Run | undefined) => void} runCame Or the list of runs.
 */

const [STATUS_MS, CHART_MS, SUMMARY_MS] = [1000, 1000, 3000];
const BAR_PX = 9;
const MAX_LISTED_RUNS = 300;

export class Overview {
  /** @type {Stream | undefined} Nothing before the first answer, and while there is no such stream. */
  status;
  /** Then, the server's words for that. */
  absence = "";
  /** @type {Run | undefined} */
  run;
  chart = new Chart();
  #context;
  #stream;
  #listener;
  #facts = h("div", { class: "facts" });
  /** @type {import("./histogram.js").Histogram | undefined} */
  #histogram;
  /** @type {{since?: string, until?: string}} That the reader has chosen. */
  #stretch = {};
  #chartedKey = "";
  /** @type {number | undefined} A record of the run to show. By default it is the last. */
  #wanted;
  /** @type {{at?: number, isAnswered: boolean}} */
  #asked = { isAnswered: false };
  /** @type {{chart?: AbortController, summary?: AbortController}} */
  #refreshing = {};

  /**
   * @param {import("../main.js").Context} context
   * @param {string} stream
   * @param {import("../text/markdown.js").Markdown} markdown
   * @param {Listener} listener
   */
  constructor(context, stream, markdown, listener) {
    const { shell, server, signal, fail } = context;
    this.#context = context;
    this.#stream = stream;
    this.#listener = listener;
    this.summary = new SummaryPanel(context, markdown);
    this.picker = new RunPicker(stream);
    this.summary.header.append(this.picker.element);
    shell.heading.replaceChildren(h("h1", { title: inert(stream) }, inert(stream)), this.#facts);
    const refresh = async () => {
      const before = this.status;
      this.status = await server.client.stream(stream, { signal }).catch((error) => {
        if (!isKind(error, "not_found")) throw error;
        this.absence = error.message;
        return undefined;
      });
      this.#showFacts();
      if (before?.state !== this.status?.state && this.#refreshing.summary) this.readAnew();
      listener.statusCame(before);
    };
    repeat(STATUS_MS, signal, refresh).catch(fail);
  }

  /** Once the first lines are shown: they are what the reader waits for. */
  begin() {
    if (!this.#refreshing.summary) this.readAnew();
  }

  readAnew() {
    this.#keepCharting();
    this.#keepSummarizing();
  }

  /** @param {import("../address.js").View} view */
  show({ since, until }) {
    this.#stretch = { since, until };
    this.#fitChart();
  }

  /** @param {number} [seq] By default, the last. */
  showRunOf(seq) {
    this.#wanted = seq;
    const { at, isAnswered } = this.#asked;
    if (isAnswered && at !== seq && this.run && !holds(this.run, seq)) this.#keepSummarizing();
  }

  redraw() {
    this.#showFacts();
    this.#showChart();
    if (this.run) this.summary.show(this.run);
    this.picker.show(this.run);
  }

  #showChart() {
    this.chart.show(this.#histogram, Boolean(this.#stretch.since || this.#stretch.until));
  }

  #showFacts() {
    const { status } = this;
    if (!status) return fill(this.#facts);
    const { updated } = status;
    fill(
      this.#facts,
      // An outcome is a run's, and stands in its headline.
      !this.run?.summary.outcome && stateBadge(status),
      h("span", { class: "wide" }, counted(status.last_seq + 1 - status.first_seq, "record")),
      h("span", { class: "wide" }, size(status.disk_bytes)),
      h("time", { class: "wide", datetime: updated, title: moment(updated) }, ago(updated)),
      h("span", { class: "labels wide" }, ...labelBadges(status, 4)),
    );
  }

  #keepSummarizing() {
    const { server } = this.#context;
    let isFirstAnswer = true;
    this.#asked = { isAnswered: false };
    this.#keepCurrent("summary", SUMMARY_MS, async (signal) => {
      const before = this.run;
      // A run that another has followed does not change.
      if (isFirstAnswer || !before || before.is_last) {
        this.#asked = { at: this.#wanted, isAnswered: false };
        const asked = this.#asked;
        const { first_seq = 1, last_seq = 0 } = this.status ?? {};
        const at = asked.at && asked.at < last_seq ? Math.max(asked.at, first_seq) : undefined;
        this.run = await server.summary(this.#stream, at, signal).finally(() => (asked.isAnswered = true));
        isFirstAnswer = false;
        this.redraw();
        this.#fitChart();
        this.#listener.runCame(before);
      }
      if (this.picker.element.hidden) return;
      const listing = server.client.runs({ streams: [this.#stream], limit: MAX_LISTED_RUNS, signal });
      // Without the list, runs go by their times.
      await listing.then((page) => this.picker.list(page)).catch(() => {});
      this.#listener.runCame(this.run);
    });
  }

  /** The reader's stretch; or else, among several runs, that of the one that is shown. */
  get #charted() {
    const { since, until, is_first = true, is_last = true } = this.run ?? {};
    if (this.#stretch.since || this.#stretch.until) return this.#stretch;
    const end = is_last ? undefined : timestamp(Date.parse(until ?? "") + 1);
    return is_first && is_last ? {} : { since, until: end };
  }

  #fitChart() {
    if (this.#refreshing.chart && JSON.stringify(this.#charted) !== this.#chartedKey) this.#keepCharting();
  }

  #keepCharting() {
    const buckets = Math.max(40, Math.min(Math.round(innerWidth / BAR_PX), 300));
    const charted = this.#charted;
    this.#chartedKey = JSON.stringify(charted);
    /** @type {import("./histogram.js").Histogram | undefined} */
    let known;
    this.#keepCurrent("chart", CHART_MS, async (signal) => {
      /** @param {import("./histogram.js").Question} question */
      const ask = (question) => this.#context.server.histogram(this.#stream, question, signal);
      for await (known of counts(ask, { buckets, ...charted }, known)) {
        this.#histogram = known;
        this.chart.refuse("");
        this.#showChart();
      }
    });
  }

  /**
   * @param {"chart" | "summary"} name
   * @param {number} leastRestMs
   * @param {(signal: AbortSignal) => Promise<void>} read
   */
  #keepCurrent(name, leastRestMs, read) {
    this.#refreshing[name]?.abort();
    const { signal } = (this.#refreshing[name] = within(this.#context.signal));
    let readUpTo = -1;
    const refresh = async () => {
      const last = this.status?.last_seq ?? readUpTo;
      if (last === readUpTo) return;
      readUpTo = last;
      // The lines are still worth reading. What ends the whole page is met by the status too.
      await read(signal).catch((error) => {
        if (signal.aborted || isKind(error, "not_found")) return;
        this[name].refuse(inert(`The ${name} cannot be read. ${explain(error)}`));
      });
    };
    repeat(leastRestMs, signal, refresh);
  }
}
